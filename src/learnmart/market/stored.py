"""A market that this process reaches directly: a catalog and a blob store."""

import copy
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

from learnmart.errors import ConflictError, DataError, FormatError, NotFoundError, UsageError
from learnmart.market import catalog, integrity, resources
from learnmart.market.blobs import DIGEST, Blobs, read_intact
from learnmart.market.database import Change, Database
from learnmart.market.ranking import Ranker
from learnmart.market.records import (
    Filters,
    Listing,
    Method,
    Page,
    Reference,
    Report,
    SearchResult,
    Submission,
)
from learnmart.market.tokens import Tokens
from learnmart.specs.specification import Specification
from learnmart.storage import digest


class StoredMarket:
    """The `Backend` over a database and blobs. Every write stores its blobs first, then commits its rows."""

    def __init__(self, database: Database, blobs: Blobs, ranker: Ranker | None = None) -> None:
        self.database = database
        self.blobs = blobs
        self.actor = "local"
        self._ranker = ranker or Ranker(database)

    def acting_as(self, actor: str) -> Self:
        """The same market, with its writes entered in the audit log under another name."""
        view = copy.copy(self)
        view.actor = actor
        return view

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.database, self.actor)

    def publish(self, submission: Submission) -> Listing:
        reference, manifest = submission.reference, submission.manifest
        if submission.specification.kind != manifest.inputs.kind:
            raise DataError(
                f"The model takes {manifest.inputs.kind} data but its specification describes "
                f"{submission.specification.kind} data. Specify the data that it was trained on."
            )
        described, specified = manifest.model_dump_json().encode(), submission.specification.to_bytes()
        content = digest(b"\n".join([described, specified, submission.card.model_dump_json().encode()]))
        blobs = [*manifest.parts, digest(described)]
        with self.database.reading() as connection:
            catalog.place(connection, reference, content)  # a conflict is found before anything is written
        with self._storing(blobs, ChainMap({digest(described): described}, submission.parts)) as change:  # type: ignore[arg-type]
            version = catalog.place(change.connection, reference, content)
            if isinstance(version, Listing):
                return version
            listing = listing_of(submission, version, digest(described), digest(specified))
            catalog.insert(change, listing, content, blobs)
            catalog.write_specification(change.connection, change.number, specified)
            self._ranker.store(change, change.number, submission.specification)
            change.record(self.actor, "publish", listing.ref)
        return listing

    def add_specification(self, reference: Reference, specification: Specification) -> Listing:
        with self._changing(reference) as (change, key, listing):
            stored = catalog.read_specification(change.connection, listing.specification)
            extended = Specification.from_bytes(stored or b"").with_specnet(specification).to_bytes()
            if extended != stored:
                listing = listing.model_copy(update={"specification": digest(extended)})
                catalog.write_specification(change.connection, key, extended)
                catalog.update(change, key, listing)
                self._ranker.store(change, key, Specification.from_bytes(extended))
                change.record(self.actor, "add-specification", listing.ref)
        return listing

    def listing(self, reference: Reference) -> Listing:
        with self.database.reading() as connection:
            return catalog.find(connection, reference)[1]

    def versions(self, name: str) -> list[Listing]:
        with self.database.reading() as connection:
            return catalog.history(connection, Reference.parse(name).name)

    def listings(self, filters: Filters, *, after: str | None = None, limit: int = 100) -> Page:
        _require_positive(limit, "limit")
        with self.database.reading() as connection:
            return catalog.page(connection, filters, after, limit)

    def search(self, query: Specification, k: int, *, method: Method, filters: Filters) -> SearchResult:
        _require_positive(k, "k")
        return self._ranker.search(query, k, method, filters)

    def blob(self, digest: str) -> bytes:
        # Only what the catalog names is handed out: not the remains of a purge or of a failed publish.
        with self.database.reading() as connection:
            if not (DIGEST.fullmatch(digest) and catalog.is_used(connection, digest)):
                raise NotFoundError(f"The market has no blob {digest!r}. Look its learnware up again.")
            content = catalog.read_specification(connection, digest)
        return _checked(digest, self.blobs.read(digest) if content is None else content)

    def yank(self, reference: Reference, *, undo: bool = False) -> Listing:
        with self._changing(reference) as (change, key, listing):
            if listing.yanked == undo:
                listing = listing.model_copy(update={"yanked": not undo})
                catalog.update(change, key, listing)
                change.record(self.actor, "unyank" if undo else "yank", listing.ref)
        return listing

    def purge(self, reference: Reference) -> None:
        if reference.version is None:
            raise UsageError(f"A purge cannot be undone, so name the exact version, such as {reference}@1.")
        with self._changing(reference) as (change, key, listing):
            freed = catalog.bury(change, key, listing)
            self._ranker.store(change, key, None)
            change.record(self.actor, "purge", listing.ref)
        integrity.remove_unused(self.database, self.blobs, freed)

    def verify(self, *, collect: bool = False) -> Report:
        return integrity.verify(self.database, self.blobs, collect=collect, actor=self.actor)

    def generators(self) -> list[str]:
        with self.database.reading() as connection:
            return resources.in_use(connection, resources.GENERATOR)

    def install_generator(self, content: bytes) -> None:
        from learnmart.specs.specnet.generator import Generator

        generator, name = Generator.from_bytes(content), digest(content)
        with self._storing([name], {name: content}) as change:
            if name not in resources.in_use(change.connection, resources.GENERATOR):
                resources.add_generator(change, name, generator)
                change.record(self.actor, "install-generator", name)

    def image_encoder(self) -> str | None:
        with self.database.reading() as connection:
            return next(iter(resources.in_use(connection, resources.IMAGE_ENCODER)), None)

    def install_image_encoder(self, content: bytes, parts: Mapping[str, bytes]) -> None:
        name = digest(content)
        _require_same_encoder(name, self.image_encoder())
        with self._storing([*parts, name], {**parts, name: content}) as change:
            if installed := resources.in_use(change.connection, resources.IMAGE_ENCODER):
                _require_same_encoder(name, installed[0])
            else:
                resources.add_image_encoder(change, name, parts)
                change.record(self.actor, "install-image-encoder", name)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _changing(self, reference: Reference) -> Iterator[tuple[Change, int, Listing]]:
        self.listing(reference)  # so that a mistaken name does not create a market
        with self.database.writing() as change:
            yield change, *catalog.find(change.connection, reference)

    @contextmanager
    def _storing(self, names: Iterable[str], contents: Mapping[str, bytes]) -> Iterator[Change]:
        """Start a change once these blobs are safe. Offering a damaged blob again mends it."""
        names = list(names)
        offered = {name: _offered(name, contents) for name in names if read_intact(self.blobs, name) is None}
        self.database.create()
        for name, content in offered.items():
            self.blobs.write(name, content)
        with self.database.writing() as change:
            for name in names:
                # A collection may have taken it for an orphan just now; none can while we hold the lock.
                if not catalog.is_used(change.connection, name) and not self.blobs.has(name):
                    self.blobs.write(name, _offered(name, contents))
            yield change


def listing_of(submission: Submission, version: int, manifest: str, specification: str) -> Listing:
    """How a submission appears once it is published under that number, with those digests."""
    model = submission.manifest
    return Listing(
        **vars(submission.card),
        ref=f"{submission.reference.name}@{version}",
        name=submission.reference.name,
        version=version,
        kind=model.inputs.kind,
        task=model.task,
        inputs=model.inputs,
        classes=model.classes,
        score=model.score,
        rows=model.rows,
        size=sum(model.parts.values()),
        sources=model.sources,
        published=datetime.now(UTC).replace(microsecond=0),
        yanked=False,
        manifest=manifest,
        specification=specification,
    )


def _offered(name: str, contents: Mapping[str, bytes]) -> bytes:
    content = contents.get(name)
    if content is None or digest(content) != name:
        raise FormatError(f"The part {name} is missing or does not match its digest. Build the model again.")
    return content


def _checked(name: str, content: bytes | None) -> bytes:
    if content is None or digest(content) != name:
        raise FormatError(
            f"The market's blob {name} is {'missing' if content is None else 'damaged'}. "
            "`learnmart verify` shows what needs it; publishing that again mends it."
        )
    return content


def _require_positive(number: int, name: str) -> None:
    if number < 1:
        raise UsageError(f"{name} must be at least 1, not {number}.")


def _require_same_encoder(name: str, installed: str | None) -> None:
    if installed not in (None, name):
        raise ConflictError(
            "The market already has another image encoder, and its learnwares could not be compared with "
            "this one's. Use the market's encoder, or start a new market."
        )

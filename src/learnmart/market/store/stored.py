"""A market that this process reaches directly: a catalog and a blob store."""

import copy
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import IO, Any, Self

from learnmart.data.schema import MAX_NAME_LENGTH
from learnmart.errors import (
    ConflictError,
    FormatError,
    LearnmartError,
    NotFoundError,
    StorageError,
    UsageError,
)
from learnmart.market.protocol import (
    MAX_HITS,
    MAX_PAGE,
    AuditEntry,
    Filters,
    Listing,
    Page,
    Reference,
    Report,
    Resources,
    SearchRequest,
    SearchResult,
    Submission,
    check_specification,
)
from learnmart.market.store import catalog, indexing, integrity, ownership, resources
from learnmart.market.store.blobs import DIGEST, Blobs, is_intact, stream_digest
from learnmart.market.store.database import Change, Database
from learnmart.market.store.stored_ranking import StoredRanker
from learnmart.market.store.tokens import Tokens
from learnmart.market.store.variety import varied_search
from learnmart.specs.specification import Specification
from learnmart.storage import digest as digest_of

_NO_BLOB = "0" * 64


class StoredMarket(Tokens):
    """The `Backend` over a database and blobs. Every write stores its blobs first, then commits its rows."""

    def __init__(self, database: Database, blobs: Blobs, loaded_up_to: float, exact_up_to: float) -> None:
        self.database = database
        self.blobs = blobs
        self.actor = "local"
        self.ranker = StoredRanker(database, loaded_up_to, exact_up_to)

    def acting_as(self, actor: str) -> Self:
        """The same market, with its writes entered in the audit log under another name."""
        view = copy.copy(self)
        view.actor = actor
        return view

    def publish(self, submission: Submission) -> Listing:
        reference, manifest = submission.reference, submission.manifest
        submission.check()
        described, specified = manifest.to_bytes(), submission.specification.to_bytes()
        content = digest_of(b"\n".join([described, specified, submission.card.model_dump_json().encode()]))
        blobs = [*manifest.parts, digest_of(described)]
        with self.database.reading() as connection:
            catalog.place(connection, reference, content)  # a conflict is found before anything is written
        with self._storing(blobs, {**submission.parts, digest_of(described): described}) as change:
            version = catalog.place(change.connection, reference, content)
            if isinstance(version, Listing):
                self._mend_specification(change, version, specified)
                return version
            listing = listing_of(submission, version, digest_of(described), digest_of(specified))
            catalog.insert(change, listing, content, blobs)
            catalog.write_specification(change.connection, change.number, specified)
            self._commit(change, change.number, "publish", listing)
        return listing

    def add_specification(self, reference: Reference, specification: Specification) -> Listing:
        with self._changing(reference) as (change, key, listing):
            stored = catalog.read_specification(change.connection, listing.specification)
            if listing.inferred:
                check_specification(specification, listing.kind)
                listing = listing.model_copy(update=_stated_by(specification))
                catalog.refile(change.connection, key, listing)
            else:
                specification = Specification.from_bytes(stored or b"").with_specnet(specification)
            if (content := specification.to_bytes()) != stored:
                listing = listing.model_copy(update={"specification": digest_of(content)})
                catalog.write_specification(change.connection, key, content)
                catalog.update(change, key, listing)
                self._commit(change, key, "add-specification", listing)
        return listing

    def listing(self, reference: Reference) -> Listing:
        with self.database.reading() as connection:
            return catalog.find(connection, reference)[1]

    def versions(self, name: str) -> list[Listing]:
        with self.database.reading() as connection:
            return catalog.history(connection, Reference.parse(name).name)

    def listings(self, filters: Filters, *, after: str | None = None, limit: int = 100) -> Page:
        _require_within(limit, "limit", MAX_PAGE)
        with self.database.reading() as connection:
            return catalog.page(connection, filters, after, limit)

    def position(self, filters: Filters, after: str | None, limit: int) -> catalog.Position:
        with self.database.reading() as connection:
            return catalog.position(connection, filters, after, limit)

    def wholly_yanked(self, owner: str | None) -> list[str]:
        with self.database.reading() as connection:
            return catalog.wholly_yanked(connection, owner)

    def search(self, query: Specification, k: int, **options: Any) -> SearchResult:
        _require_within(k, "k", MAX_HITS)
        request = SearchRequest(query, k, **options)
        return varied_search(self, self.ranker, request) if request.varied else self.ranker.search(request)

    def blob(self, digest: str) -> bytes:
        with self.open_blob(digest) as stream:
            content = stream.read()
        if digest_of(content) != digest:
            raise _damaged(digest)
        return content

    def open_blob(self, name: str) -> IO[bytes]:
        """A blob as a stream, which the reader must check against its name."""
        # Only what the catalog names is handed out: not the remains of a purge or of a failed publish.
        with self.database.reading() as connection:
            if not (DIGEST.fullmatch(name) and catalog.is_used(connection, name)):
                raise NotFoundError(f"The market has no blob {name!r}. Look its learnware up again.")
            specification = catalog.read_specification(connection, name)
        stream = self.blobs.open(name) if specification is None else io.BytesIO(specification)
        if stream is None:
            raise _damaged(name)
        return stream

    def check_blob(self, name: str) -> None:
        """Raise what `blob` would, without holding the blob in memory."""
        with self.open_blob(name) as stream:
            if stream_digest(stream) != name:
                raise _damaged(name)

    def yank(self, reference: Reference, *, undo: bool = False) -> Listing:
        with self._changing(reference) as (change, key, listing):
            if listing.yanked == undo:
                listing = listing.model_copy(update={"yanked": not undo})
                catalog.update(change, key, listing)
                self._commit(change, key, "unyank" if undo else "yank", listing)
        return listing

    def purge(self, reference: Reference) -> None:
        if reference.version is None:
            raise UsageError(f"A purge cannot be undone, so name the exact version, such as {reference}@1.")
        self.listing(reference)
        ownership.enrol(self.database, self.blobs)
        with self._changing(reference) as (change, key, listing):
            freed = catalog.bury(change, key, listing)
            self._commit(change, key, "purge", listing)
        try:
            integrity.remove_unused(self.database, self.blobs, freed)
        except ConflictError as error:
            raise ConflictError(f"{listing.ref} is purged, but its files remain. {error}") from error

    def verify(self, *, collect: bool = False) -> Report:
        return integrity.verify(self.database, self.blobs, collect=collect, actor=self.actor)

    def install_generator(self, content: bytes) -> None:
        from learnmart.specs.specnet.generator import Generator

        generator, name = Generator.from_bytes(content), digest_of(content)
        with self._storing([name], {name: content}) as change:
            if name not in resources.in_use(change.connection, resources.GENERATOR):
                resources.add_generator(change, name, generator)
                change.record(self.actor, "install-generator", name)

    def resources(self) -> Resources:
        with self.database.reading() as connection:
            generators = tuple(resources.in_use(connection, resources.GENERATOR))
            own, encoders = resources.image_encoder(connection), resources.encoders(connection)
        return Resources(
            generators=generators, image_encoder=own, encoders=encoders, spaces=self.ranker.spaces()
        )

    def install_encoder(self, name: str, content: bytes, parts: Mapping[str, bytes]) -> None:
        if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise UsageError(f"An encoder's name is up to {MAX_NAME_LENGTH} printable characters. Change it.")
        space = digest_of(content)
        with self._storing([*parts, space], {**parts, space: content}) as change:
            if space not in resources.encoders(change.connection):
                resources.add_encoder(change, resources.ENCODER, name, space, parts)
                change.record(self.actor, "install-encoder", space)

    def image_encoder(self) -> str | None:
        with self.database.reading() as connection:
            return resources.image_encoder(connection)

    def install_image_encoder(self, content: bytes, parts: Mapping[str, bytes]) -> None:
        space = digest_of(content)
        _require_same_encoder(space, self.image_encoder())
        with self._storing([*parts, space], {**parts, space: content}) as change:
            if installed := resources.image_encoder(change.connection):
                _require_same_encoder(space, installed)
            else:
                resources.add_encoder(change, resources.IMAGE_ENCODER, "", space, parts)
                change.record(self.actor, "install-image-encoder", space)

    def audit(self, *, before: int | None = None, limit: int = 100) -> list[AuditEntry]:
        _require_within(limit, "limit", MAX_PAGE)
        with self.database.reading() as connection:
            return catalog.audit_log(connection, before, limit)

    def check_health(self) -> None:
        """Raise unless the catalog and the blob store both answer."""
        self.image_encoder()
        self.blobs.open(_NO_BLOB)

    def close(self) -> None:
        self.database.close()

    def _commit(self, change: Change, key: int, action: str, listing: Listing) -> None:
        indexing.refresh(change.connection, key)
        change.record(self.actor, action, listing.ref)

    def _mend_specification(self, change: Change, listing: Listing, content: bytes) -> None:
        stored = catalog.read_specification(change.connection, listing.specification)
        if stored != content and digest_of(content) == listing.specification:
            key, _ = catalog.find(change.connection, Reference.parse(listing.ref))
            catalog.write_specification(change.connection, key, content)
            catalog.update(change, key, listing)
            self._commit(change, key, "mend", listing)

    @contextmanager
    def _changing(self, reference: Reference) -> Iterator[tuple[Change, int, Listing]]:
        self.listing(reference)  # so that a mistaken name does not create a market
        with self.database.writing() as change:
            yield change, *catalog.find(change.connection, reference)

    @contextmanager
    def _storing(self, names: Iterable[str], contents: Mapping[str, bytes]) -> Iterator[Change]:
        """Start a change once these blobs are safe. Offering a damaged blob again mends it."""
        names = list(names)
        offered = {name: _offered(name, contents) for name in names if not is_intact(self.blobs, name)}
        self.database.create()
        ownership.enrol(self.database, self.blobs)
        try:
            for name, content in offered.items():
                self.blobs.write(name, content)
            # Again, since another market that enrolled at the same moment may have overwritten the list.
            ownership.enrol(self.database, self.blobs)
            with self.database.writing() as change:
                for name in names:
                    # A collection may have taken it for an orphan just now; none can while we hold the lock.
                    if not catalog.is_used(change.connection, name) and not self.blobs.has(name):
                        self.blobs.write(name, _offered(name, contents))
                yield change
        except (StorageError, ConflictError):
            # Or each failed attempt would leave a full disk fuller.
            with suppress(LearnmartError):
                integrity.remove_unused(self.database, self.blobs, offered)
            raise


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
        **_stated_by(submission.specification),
    )


def _stated_by(specification: Specification) -> dict[str, Any]:
    """What a listing says of its specification."""
    summary = None if specification.kind == "table" else specification.summary
    space, encoder = (summary.space, summary.encoder) if summary else (None, None)
    return {"space": space, "encoder": encoder, "inferred": specification.inferred}


def _offered(name: str, contents: Mapping[str, bytes]) -> bytes:
    content = contents.get(name)
    if content is None or digest_of(content) != name:
        raise FormatError(f"The part {name} is missing or does not match its digest. Build the model again.")
    return content


def _damaged(name: str) -> FormatError:
    return FormatError(
        f"The market's blob {name} is missing or damaged. "
        "`learnmart verify` shows what needs it, and publishing that again mends it."
    )


def _require_within(number: int, name: str, most: int) -> None:
    if not 1 <= number <= most:
        raise UsageError(f"{name} must be from 1 to {most:,}, not {number}.")


def _require_same_encoder(name: str, installed: str | None) -> None:
    if installed not in (None, name):
        raise ConflictError(
            "The market already has another image encoder as its default. "
            "Add this one beside it with install_encoder, and choose it with encoder=."
        )

"""`Market`: what owners and users do with a market. A back end never sees their rows."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from learnmart.data.schema import Label, TaskName
from learnmart.encoders.base import Encoder
from learnmart.encoders.pictures import ImageEncoder
from learnmart.encoders.registry import Choice, open_encoder
from learnmart.errors import LearnmartWarning, UsageError
from learnmart.market.backends import open_backend
from learnmart.market.hits import Hits
from learnmart.market.protocol import (
    Backend,
    Card,
    Filters,
    Listing,
    Method,
    Reference,
    Report,
    Submission,
    every_listing,
)
from learnmart.specs.specification import Specification
from learnmart.storage import PathLike, default_market
from learnmart.validation import checked

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset
    from learnmart.mapping.models import MappingChoice
    from learnmart.market.choosing.for_task import TaskSearch
    from learnmart.market.choosing.shortlist import Shortlist
    from learnmart.market.encoders import MarketEncoders
    from learnmart.models.model import Model
    from learnmart.specs.specnet.generator import Generator


class Market:
    """A market in a folder, behind a server's URL, or in PostgreSQL. It is opened on first use."""

    def __init__(
        self, location: PathLike | None = None, token: str | None = None, *, blobs: str | None = None
    ) -> None:
        self.location = os.fspath(location) if location else default_market()
        self._token = token or os.environ.get("LEARNMART_TOKEN")
        self._blobs = blobs

    @cached_property
    def backend(self) -> Backend:
        return open_backend(self.location, token=self._token, blobs=self._blobs)

    @property
    def _is_remote(self) -> bool:
        return "://" in self.location

    @cached_property
    def _encoders(self) -> MarketEncoders:
        from learnmart.market.encoders import MarketEncoders

        return MarketEncoders(self.backend)

    @cached_property
    def _tasks(self) -> TaskSearch:
        from learnmart.market.choosing.for_task import TaskSearch

        return TaskSearch(self._encoders)

    def close(self) -> None:
        """Let go of connections. The market opens again if it is used."""
        if "backend" in vars(self):
            self.backend.close()
        for name in ("backend", "_encoders", "_tasks"):
            vars(self).pop(name, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(self, name: str, X: Any = None, y: Any = None, model: Any = None, **options: Any) -> Listing:
        """Publish a model of `X` and `y` as the next version of `name`. Takes the options of `prepare`."""
        return self.submit(self.prepare(name, X, y, model, **options))

    def prepare(
        self,
        name: str,
        X: Any = None,
        y: Any = None,
        model: Any = None,
        *,
        description: str = "",
        license: str | None = None,
        tags: Sequence[str] = (),
        task: TaskName | None = None,
        rkme: bool = False,
        epsilon: float | None = None,
        exact: bool = False,
        allow_rows: bool = False,
        seed: int = 0,
        test: tuple[Any, Any] | None = None,
        encoder: Choice = None,
    ) -> Submission:
        """Build all that `publish` would send, and send nothing.

        Without `model`, one is trained. Without `y`, the model labels the rows. Without `X`, its
        specification is the one that it carries, or else is inferred from the model.
        `test` is rows that the model has not seen and their labels, which give its score. `exact` is for
        public data: it adds no noise, and allows classes of under ten rows.
        """
        from learnmart.market.privacy_rules import refuse_rare_terms
        from learnmart.market.publishing import Options, package

        reference = Reference.parse(name)
        card = checked(Card, description=description, license=license, tags=_several(tags))
        sent = self._is_remote
        options = Options(encoder, task, rkme, epsilon, exact, allow_rows, seed, description, test, sent)
        packaged, specification, chosen = package(self._encoders, X, y, model, options)
        if options.guards_words:
            refuse_rare_terms(packaged)
        card = card.model_copy(update={"license": license or packaged.license})
        return Submission(reference, card, packaged.manifest, packaged.parts, specification, chosen)

    def submit(self, submission: Submission) -> Listing:
        """Send what `prepare` built."""
        submission.check()
        if summary := submission.specification.summary:
            self._encoders.offer(summary.space, submission.encoder)
        listing = self.backend.publish(submission)
        if listing.yanked:
            same = f"This is the same as {listing.ref}, which is yanked."
            warnings.warn(f"{same} `yank --undo` puts it back in search.", LearnmartWarning, stacklevel=2)
        return listing

    def respecify(self, ref: str, X: Any, y: Any = None, *, exact: bool = False) -> Listing:
        """Replace a version's inferred specification, or add a vector from the market's newest generator."""
        from learnmart.market.specifying import respecify

        listing = self.show(ref)
        if listing.inferred:
            from learnmart.market.publishing import Options, package

            # The market has the model already, so only the specification is sent.
            model, options = self.load(listing.ref), Options(exact=exact)
            _, specification, encoder = package(self._encoders, X, y, model, options)
            self._encoders.offer(specification.summaries[0].space, encoder)
        else:
            stored = Specification.from_bytes(self.backend.blob(listing.specification))
            specification = respecify(self._encoders, listing, stored, X, y, exact)
        return self.backend.add_specification(Reference.parse(listing.ref), specification)

    def specify(
        self,
        X: Any,
        *,
        rkme: bool = False,
        epsilon: float | None = None,
        exact: bool = False,
        encoder: Choice = None,
    ) -> Specification:
        """The specification of `X`: all that a search sends. `X` may be an iterator of pieces."""
        from learnmart.market.specifying import specify_query

        return specify_query(
            self._encoders, X, encoder, elsewhere=True, rkme=rkme, epsilon=epsilon, exact=exact
        )

    def search(
        self,
        X: Any,
        k: int = 10,
        *,
        for_classes: Iterable[Label] | None = None,
        labels: Any = None,
        method: Method = "auto",
        partial: bool = False,
        varied: bool = False,
        epsilon: float | None = None,
        exact: bool = False,
        encoder: Choice = None,
        **filters: Any,
    ) -> Hits:
        """The `k` nearest learnwares that can run on `X`, which is data or a `Specification`.

        `for_classes` also ranks by whether a model's classes mean these, and `labels` by whether it agrees
        with ten or more: `{row: label}`, or one for each row with gaps. Both are compared on this machine.
        With `partial`, they include table models whose columns only almost match, each with a `proposal`.
        With `varied`, each name and each model comes once, and those no better than chance come last.
        Without `encoder`, the data is specified in every space that the market's learnwares use.
        What is sent has noise unless it is `exact`; a market in a folder is sent nothing.
        The filters are `keywords`, `kind`, `task`, `classes`, `tags`, `license`, `owner` and `max_size`.
        """
        if k < 1:
            raise UsageError(f"k is {k}; ask for at least one hit.")
        if method not in get_args(Method):
            raise UsageError(f"There is no method {method!r}; use {', '.join(get_args(Method))}.")
        wanted, sent = _filters(filters), self._is_remote
        if labels is not None:
            from learnmart.market.choosing.by_labels import Labelled

            if not isinstance(labels, Labelled):
                X = _rows(X, "Labels are compared with the models on your rows")
                labels = Labelled(X, labels)
        if isinstance(X, Specification):
            _check_finished(X, encoder, epsilon, exact, sent)
        else:
            from learnmart.market.specifying import specify_query

            local = not (sent or exact) and epsilon is None
            options = {"rkme": method == "rkme", "epsilon": epsilon, "exact": exact, "local": local}
            X = specify_query(self._encoders, X, encoder, elsewhere=False, **options)
        search = functools.partial(self.backend.search, k=k, method=method, filters=wanted, varied=varied)
        if for_classes is None and labels is None:
            return Hits(X, search, partial)
        hits = Hits(X, functools.partial(search, k=self._tasks.depth(k)), partial)
        hits[:] = self._tasks.rank(hits, wanted, for_classes, labels)[:k]
        return hits

    def shortlist(
        self,
        X: Any,
        k: int = 10,
        *,
        more: bool = True,
        share_classes: bool = False,
        fresh: bool = False,
        mapping: MappingChoice = None,
        **options: Any,
    ) -> Shortlist:
        """The first `k` models that run on `X` and predict differently, for `ActiveReuse`.

        A session fetches `more` if the labels reject these; with `share_classes` it may tell the market which
        classes the labels hold. A resumed one keeps its models unless `fresh`. Takes the options of `search`.
        Unless it has been read, it searches with the classes and labels that `ActiveReuse` is given.
        """
        from learnmart.market.choosing.repeating import RepeatedSearch
        from learnmart.market.choosing.shortlist import Shortlist

        data = _rows(X, "A shortlist tries the models on your rows")
        encoder = functools.partial(self._tasks.name_encoder, data.schema)
        query = RepeatedSearch(self.backend, self.search, self.location, data, options, encoder)
        return Shortlist(query, k, self.load, mapping, more=more, share_classes=share_classes, fresh=fresh)

    def load(self, ref: PathLike) -> Model:
        """Download and check a model. A bare name means the newest version.

        `hf://ORG/NAME[@REVISION]`, or the path of such a folder, gives a Hugging Face classifier instead.
        """
        from learnmart.market.loading import load_model

        return load_model(self.backend, ref)

    def open_model(self, name: str) -> Model:
        """What a command's MODEL names: a `.lw` file, or else what `load` takes."""
        from learnmart.models.model import Model

        return Model.load(name) if name.lower().endswith(".lw") or Path(name).is_file() else self.load(name)

    def show(self, ref: str) -> Listing:
        """What the market says about one version."""
        return self.backend.listing(Reference.parse(ref))

    def versions(self, name: str) -> Sequence[Listing]:
        """Every version of `name`, newest first."""
        return self.backend.versions(Reference.parse(name).name)

    def listings(self, **filters: Any) -> Iterator[Listing]:
        """The newest version of every name that passes the filters of `search`."""
        yield from every_listing(self.backend, _filters(filters))

    def yank(self, ref: str, *, undo: bool = False) -> Listing:
        """Take a version out of search, or put it back. It still loads by its exact reference."""
        return self.backend.yank(Reference.parse(ref), undo=undo)

    def purge(self, ref: str) -> None:
        """Remove a version for good. Its number is never used again."""
        self.backend.purge(Reference.parse(ref))

    def verify(self, *, collect: bool = False) -> Report:
        """Check every version against its blobs; `collect` also deletes blobs that nothing uses."""
        return self.backend.verify(collect=collect)

    def generators(self) -> Sequence[Generator]:
        """The SpecNet generators in use."""
        return self._encoders.generators()

    def install_generator(self, generator: Generator) -> None:
        """Put a trained generator in use. Learnwares without its vector stay findable."""
        self._encoders.offer(generator.encoder_space, None)
        self.backend.install_generator(generator.to_bytes())

    def encoders(self) -> Sequence[Encoder]:
        """The encoders that this market hands out. Their weights are fetched when they first run."""
        return self._encoders.held()

    def encoder(self, X: Any, choice: Choice = None, models: Iterable[Model] = ()) -> Encoder:
        """The encoder that a model of `X` gets here. A copy in the market or `models` spares a download."""
        from learnmart.data.dataset import as_dataset
        from learnmart.models.model import encoders_of

        return self._encoders.choose(as_dataset(X), choice, encoders_of(models))

    def usual_encoders(self) -> Sequence[Encoder]:
        """Those of its encoders that a default may use, so that nothing else need be downloaded."""
        return self._encoders.usual()

    def install_encoder(self, encoder: Encoder | PathLike) -> Encoder:
        """Have the market hand out an encoder, so that its users need no other download."""
        self._encoders.install(opened := open_encoder(encoder, self.encoders()))
        return opened

    def image_encoder(self) -> Encoder:
        """The encoder that this market compares pictures with: its own, else the default one."""
        return self._encoders.image_encoder()

    def install_image_encoder(self, encoder: ImageEncoder) -> None:
        """Choose the default encoder of pictures, in a market that has none yet."""
        self.backend.install_image_encoder(encoder.to_bytes(), encoder.parts)


def _rows(X: Any, purpose: str) -> Dataset:
    from learnmart.data.dataset import as_dataset

    if isinstance(X, Specification):
        raise UsageError(f"{purpose}. Give the data in place of its specification.")
    return as_dataset(X)


def _check_finished(
    query: Specification, encoder: Choice, epsilon: float | None, exact: bool, sent: bool
) -> None:
    if encoder is not None:
        raise UsageError("A finished specification has its encoders already; give the encoder with the data.")
    if epsilon is not None:
        raise UsageError("Noise cannot be added to a finished specification; give epsilon with the data.")
    if sent:
        way_out = "Search with the rows themselves, or with the file from `learnmart peer spec`"
        query.check_shareable(exact, way_out)


def _several(values: Any) -> tuple[str, ...]:
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(str(value) for value in listed)


def _filters(given: dict[str, Any]) -> Filters:
    present = {name: value for name, value in given.items() if value is not None}
    lists = {name: _several(present[name]) for name in ("classes", "tags") if name in present}
    return checked(Filters, **(present | lists))

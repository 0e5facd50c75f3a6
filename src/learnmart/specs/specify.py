"""Make a specification from rows, in one pass and in constant memory."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_labels, infer_task
from learnmart.data.schema import Schema, TaskName
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.encoders.tolerance import implied_tolerance
from learnmart.errors import DataError, LimitError, UsageError
from learnmart.progress import track
from learnmart.specs.class_sums import ClassSums, Groups, large_enough
from learnmart.specs.privacy import MIN_ROWS, bound_rows, check_epsilon, release_sums
from learnmart.specs.rkme.embedding import Rkme, shared_gamma
from learnmart.specs.sampling import Labelled, even_sample
from learnmart.specs.specification import MAX_BYTES, Specification
from learnmart.specs.summary import Summary

if TYPE_CHECKING:
    from learnmart.specs.specnet.generator import Generator

Piece = Dataset | tuple[Dataset, Any]

_CELLS_AT_ONCE = 2**21
_RKME_ROWS, _RKME_CELLS = 20_000, 2**23
QUARTILES = np.arange(1, 4) / 4
# With a costly encoder, this many rows give a mean within a few percent, and an owner's small classes too.
USER_SAMPLE, OWNER_SAMPLE = 1_000, 20_000


def specify(
    data: Dataset | Iterable[Piece],
    labels: Any = None,
    *,
    task: TaskName | None = None,
    encoder: Choice | Sequence[Encoder] = None,
    generators: Iterable["Generator"] = (),
    rkme: bool = False,
    epsilon: float | None = None,
    exact: bool = False,
    allow_few_rows: bool = False,
) -> Specification:
    """Describe `data`, which is one Dataset or a stream of Datasets or of (Dataset, labels) pairs.

    There is one summary for each `encoder`, and an RKME in the space of the first. Owners give labels;
    classes of fewer than ten rows then enter no vector. `epsilon` makes the result differentially private,
    and leaves SpecNet out. `allow_few_rows` describes unlabelled data of fewer than ten rows, for a search
    that stays on this machine.
    """
    if epsilon is not None:
        check_epsilon(epsilon)
        if rkme:
            raise UsageError("An RKME cannot be made differentially private. Leave out the RKME or epsilon.")
    pieces = _labelled(data, labels)
    head = next(pieces, None)
    if head is None:
        raise DataError("The data has no rows. Give at least one.")

    schema = head[0].schema
    choices: Sequence[Choice] = encoder if isinstance(encoder, list | tuple) else [encoder]  # type: ignore[list-item]
    encoders = [choose_encoder(head[0], choice) for choice in choices]
    grouping = _Grouping(head[1], task, private=epsilon is not None)
    usable = list(generators) if epsilon is None else []
    details = [
        _Details(
            [one for one in usable if one.accepts(schema, each.space)], each, rkme and each is encoders[0]
        )
        for each in encoders
    ]
    width = sum(each.dimensions for each in encoders)
    size = min(max(_CELLS_AT_ONCE // width, 1), *(each.batch_rows for each in encoders))
    rows = len(data) if isinstance(data, Dataset) else None
    pieces = itertools.chain([head], pieces)
    del head
    # Under epsilon no row may push another out of a sample, and every row helps against the noise.
    if epsilon is None and any(each.costly for each in encoders):
        sample = even_sample(pieces, OWNER_SAMPLE if grouping.labelled else USER_SAMPLE)
        pieces, rows = iter(sample), sum(len(piece) for piece, _ in sample)

    sums = ClassSums()
    for chunk, chunk_labels in track(_chunks(pieces, size), "Summarising", rows and -(-rows // size)):
        encoded = [each.encode(chunk) for each in encoders]
        codes = sums.add(_joined(encoded, encoders, bounded=epsilon is not None), grouping.of(chunk_labels))
        for detail, features in zip(details, encoded, strict=True):
            detail.add(chunk, features, codes, (sums.counts >= MIN_ROWS) | (not grouping.by_class))

    few_allowed = allow_few_rows and not grouping.labelled
    specification = _publishable(grouping.finish(sums.groups()), schema, encoders, epsilon, few_allowed)
    vectors = {space: vector for detail in details for space, vector in detail.vectors().items()}
    return _extended(specification, vectors, details[0].sample() if rkme else None, encoders[0].row_norm)


def specify_features(
    features: np.ndarray,
    labels: Any = None,
    *,
    space: Encoder | str = "features",
    inputs: Schema | None = None,
    task: TaskName | None = None,
    specnet: Mapping[str, np.ndarray] | None = None,
    rkme: bool = False,
    epsilon: float | None = None,
    exact: bool = False,
    allow_few_rows: bool = False,
) -> Specification:
    """As `specify`, for rows that are already encoded. A bare name of a `space` counts as pictures."""
    encoder = space if isinstance(space, Encoder) else Encoder()
    inputs = inputs or Schema(kind=getattr(encoder, "kind", "image"))
    if isinstance(space, str):
        encoder.name, encoder.kind, encoder.space = space, inputs.kind, space
        encoder.dimensions, encoder.row_norm = features.shape[1], max(len(inputs.columns), 1) ** 0.5
    known = None if labels is None else as_labels(labels, len(features))
    grouping, sums = _Grouping(known, task, private=epsilon is not None), ClassSums()
    codes = sums.add(_joined([features], [encoder], bounded=epsilon is not None), grouping.of(known))
    groups = grouping.finish(sums.groups())
    specification = _publishable(groups, inputs, [encoder], epsilon, allow_few_rows and known is None)
    shown = features[(sums.counts[codes] >= MIN_ROWS) | (not grouping.by_class)] if rkme else None
    return _extended(specification, specnet or {}, shown, encoder.row_norm)


class Summariser:
    """`specify` for rows that lie in many places: each place makes its `sums`, and one merges them.

    `task` is None for rows without labels. A regression's `edges` are the `QUARTILES` of all its labels.
    """

    def __init__(
        self,
        inputs: Schema,
        encoder: Encoder,
        task: TaskName | None,
        edges: np.ndarray | None,
        epsilon: float | None,
    ) -> None:
        if epsilon is not None:
            check_epsilon(epsilon)
        self._inputs, self._encoder, self._epsilon = inputs, encoder, epsilon
        self._grouping = _Grouping.of_task(task, edges)

    def sums(self, pieces: Iterable[Labelled]) -> ClassSums:
        sums, encoder = ClassSums(), self._encoder
        for chunk, labels in _chunks(
            pieces, min(max(_CELLS_AT_ONCE // encoder.dimensions, 1), encoder.batch_rows)
        ):
            features = _joined([encoder.encode(chunk)], [encoder], bounded=self._epsilon is not None)
            sums.add(features, self._grouping.of(labels))
        return sums

    def specification(self, parts: Iterable[ClassSums]) -> Specification:
        total = ClassSums()
        for part in parts:
            total.merge(part)
        groups = self._grouping.finish(total.groups())
        specification = _publishable(groups, self._inputs, [self._encoder], self._epsilon, few_allowed=False)
        return _extended(specification, {}, None, self._encoder.row_norm)


class _Grouping:
    """Which rows share a mean: those of a class, or for regression those of a quartile of the labels."""

    def __init__(self, labels: np.ndarray | None, task: TaskName | None, *, private: bool) -> None:
        self.labelled = labels is not None
        self.by_class = labels is not None and (task or infer_task(labels)) == "classification"
        self._edges = None
        # With edges from the labels one row could move others between groups, which noise does not cover.
        if labels is not None and not self.by_class and not private:
            self._edges = np.quantile(_amounts(labels), QUARTILES)

    @classmethod
    def of_task(cls, task: TaskName | None, edges: np.ndarray | None) -> "_Grouping":
        grouping = cls(None, None, private=False)
        grouping.labelled, grouping.by_class, grouping._edges = (
            task is not None,
            task == "classification",
            edges,
        )
        return grouping

    def of(self, labels: np.ndarray | None) -> np.ndarray | None:
        if (labels is not None) != self.labelled:
            raise DataError("Only some of the rows have labels. Give labels for all of them, or for none.")
        if labels is None or self.by_class:
            return labels
        return None if self._edges is None else np.searchsorted(self._edges, _amounts(labels))

    def finish(self, groups: Groups) -> Groups:
        if self.by_class:
            return groups
        if groups.counts.min() < 2 * MIN_ROWS:
            return groups.pooled()
        return Groups([None] * len(groups.counts), groups.sums, groups.counts)


class _Details:
    """Feeds SpecNet and the RKME's sample, holding a class's rows back until it is known to have ten."""

    def __init__(self, generators: Sequence["Generator"], encoder: Encoder, rkme: bool) -> None:
        self._poolers = {generator.space: generator.pooler() for generator in generators}
        self._waiting: list[tuple[Dataset, np.ndarray, np.ndarray]] = []
        self._sample_size = min(_RKME_ROWS, max(_RKME_CELLS // encoder.dimensions, 100)) if rkme else 0
        self._sample: list[tuple[np.ndarray, np.ndarray]] = []
        self._random = np.random.default_rng(0)

    def add(self, chunk: Dataset, features: np.ndarray, codes: np.ndarray, large: np.ndarray) -> None:
        if not (self._poolers or self._sample_size):
            return
        batches, self._waiting = [*self._waiting, (chunk, features, codes)], []
        for rows, encoded, classes in batches:
            ready, waiting = np.flatnonzero(large[classes]), np.flatnonzero(~large[classes])
            if not len(waiting):
                self._feed(rows, encoded)
            elif not len(ready):
                self._waiting.append((rows, encoded, classes))
            else:
                self._feed(rows.take(ready), encoded[ready])
                self._waiting.append((rows.take(waiting), encoded[waiting], classes[waiting]))

    def vectors(self) -> dict[str, np.ndarray]:
        pooled = {space: pooler.vector() for space, pooler in self._poolers.items()}
        return {space: vector for space, vector in pooled.items() if vector is not None}

    def sample(self) -> np.ndarray:
        self._thin()
        return self._sample[0][1]

    def _feed(self, rows: Dataset, features: np.ndarray) -> None:
        for pooler in self._poolers.values():
            pooler.add(rows, features)
        if self._sample_size:
            self._sample.append((self._random.random(len(features)), features))
            if sum(len(draws) for draws, _ in self._sample) > 2 * self._sample_size:
                self._thin()

    def _thin(self) -> None:
        # The rows with the least random draws are an even sample, however the stream is ordered.
        draws, features = (np.concatenate(part) for part in zip(*self._sample, strict=True))
        kept = np.sort(np.argsort(draws)[: self._sample_size])
        self._sample = [(draws[kept], features[kept])]


def _labelled(data: Dataset | Iterable[Piece], labels: Any) -> Iterator[Labelled]:
    if isinstance(data, Dataset):
        data = [(data, labels)]
    elif labels is not None:
        raise UsageError("A stream carries its own labels. Give it as (rows, labels) pairs.")
    for piece in data:
        rows, known = piece if isinstance(piece, tuple) else (piece, None)
        if not isinstance(rows, Dataset):
            raise UsageError("Expected a Dataset or a stream of them. Pass the rows through `as_dataset`.")
        if len(rows):
            yield rows, None if known is None else as_labels(known, len(rows))


def _chunks(pieces: Iterable[Labelled], size: int) -> Iterator[Labelled]:
    for rows, labels in pieces:
        for start, chunk in zip(itertools.count(0, size), rows.chunks(size)):
            yield chunk, None if labels is None else labels[start : start + size]


def _amounts(labels: np.ndarray) -> np.ndarray:
    amounts = pd.to_numeric(labels, errors="coerce").astype(float)
    if np.isnan(amounts).any():
        raise DataError("Regression needs a number as every label. Correct them, or ask for classification.")
    return amounts


def _joined(encoded: Sequence[np.ndarray], encoders: Sequence[Encoder], *, bounded: bool) -> np.ndarray:
    """All spaces side by side, so that they share their groups, and under epsilon one budget."""
    if bounded:
        encoded = [bound_rows(rows, each.row_norm) for rows, each in zip(encoded, encoders, strict=True)]
    return encoded[0] if len(encoded) == 1 else np.hstack(encoded)


def _publishable(
    groups: Groups, inputs: Schema, encoders: Sequence[Encoder], epsilon: float | None, few_allowed: bool
) -> Specification:
    privacy, row_norm = None, math.hypot(*(each.row_norm for each in encoders))
    if epsilon is not None:
        noised = release_sums(groups.sums, groups.counts, epsilon=epsilon, row_norm=row_norm)
        groups = Groups([groups.labels[at] for at in noised.kept], noised.sums, noised.counts)
        privacy = noised.privacy
    elif not few_allowed:
        groups = large_enough(groups, row_norm)
    groups = groups.capped()
    ends = np.cumsum([each.dimensions for each in encoders])[:-1]
    first, *others = (
        _described(Summary.of(each.space, means, groups.counts, groups.labels), each)
        for each, means in zip(encoders, np.hsplit(groups.sums / groups.counts[:, None], ends), strict=True)
    )
    return Specification(
        inputs=inputs, rows=sum(first.counts), summary=first, other_summaries=tuple(others), privacy=privacy
    )


def _described(summary: Summary, encoder: Encoder) -> Summary:
    """With the encoder's name and tolerance, so that a market need not know it, unless format 1 will do."""
    implied = implied_tolerance(encoder.kind, encoder.space)
    if encoder.tolerance == implied and (encoder.kind != "text" or encoder.space == TEXT_SPACE):
        return summary
    return summary.model_copy(update={"encoder": encoder.name, "tolerance": encoder.tolerance})


def _extended(
    specification: Specification,
    vectors: Mapping[str, np.ndarray],
    sample: np.ndarray | None,
    row_norm: float,
) -> Specification:
    assert specification.summary is not None
    embedding: Rkme | None = None
    if sample is not None:
        from learnmart.specs.rkme.fitting import fit_rkme

        embedding = fit_rkme(sample, specification.summary.space, gamma=shared_gamma(row_norm))
    size = sum(len(summary.vectors) for summary in specification.summaries)
    if size + len(embedding.coordinates if embedding else "") > 0.9 * MAX_BYTES:
        raise LimitError(
            f"The specification would be over the limit of {MAX_BYTES >> 20} MB. Use fewer columns."
        )
    specnet = {space: tuple(np.round(np.asarray(v, float), 5).tolist()) for space, v in vectors.items()}
    return Specification(**{**dict(specification), "specnet": specnet, "rkme": embedding})

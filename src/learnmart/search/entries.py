"""The two sides of a comparison: a learnware as the index keeps it, and a query. Light to import."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from learnmart.data.schema import ColumnType, Label, Schema, TaskName, label_key, name_key
from learnmart.data.tasks import Classification, Regression
from learnmart.encoders.spaces import BLOCK, GAP, WORD
from learnmart.encoders.tolerance import implied_tolerance
from learnmart.search.noise import added_and_forgiven, forgiven_share, sampling_errors
from learnmart.specs.privacy import NoiseLevels
from learnmart.specs.rkme.embedding import Rkme, shared_gamma
from learnmart.specs.specification import Specification, column_keys
from learnmart.specs.summary import cut

_EMPTY = 0.9995
_UNKNOWN_SCORE = 0.75
_NOISE_DEVIATIONS = 5


@dataclass(frozen=True)
class Need:
    """A column that a model reads."""

    key: str
    name: str
    type: ColumnType


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns that a model reads, and those it is compared over. Models with equal ones share it."""

    needs: tuple[Need, ...]
    compared: tuple[str, ...]  # keys
    names: tuple[str, ...]  # of the compared columns


@dataclass(slots=True, eq=False)
class Entry:
    """One learnware. `means` covers only its layout's compared columns."""

    key: int
    space: tuple[str, int]  # the encoder's, and the width of a block
    layout: Layout
    means: np.ndarray
    counts: tuple[int, ...]
    classes: tuple[str | None, ...]  # keys, or None for a group that is not one class
    task: TaskName
    noise: NoiseLevels
    handicap: float
    specnet: dict[str, np.ndarray] | None
    rkme: Rkme | None
    inferred: bool

    @classmethod
    def of(
        cls, key: int, specification: Specification, needs: Schema, score: float | None, rows: int | None
    ) -> "Entry":
        summary, rkme = specification.summary, specification.rkme
        assert summary is not None
        means, empty = summary.means, b""
        if specification.inputs.columns:
            # A column that the owner left empty taught the model nothing.
            gaps = summary.shares @ means[:, GAP::BLOCK]
            empty = _is_empty(gaps, specification.noise.on_mean(summary.counts)).tobytes()
        wanted = tuple([(column.name, column.type) for column in needs.columns])
        layout, places = _layout(column_keys(specification.inputs), wanted, empty)
        if places is not None:
            means = cut(means, places)
            rkme = rkme if rkme is None or rkme.is_raw else cut_rkme(rkme, places)
        vectors = {space: np.array(vector, np.float32) for space, vector in specification.specnet.items()}
        return cls(
            key=key,
            space=(summary.space, means.shape[1] // (len(layout.compared) or 1)),
            layout=layout,
            means=means,
            counts=summary.counts,
            classes=_class_keys(summary.labels),
            # Formats 1 and 2 state no task, but name a classifier's classes.
            task=specification.task or (Regression if summary.labels[0] is None else Classification).name,
            noise=specification.noise,
            handicap=_handicap(score, rows or specification.rows),
            specnet=vectors or None,
            rkme=rkme,
            inferred=specification.inferred,
        )

    @property
    def privacy(self) -> float:
        """The expected squared length of the privacy noise on a block of the mean of all its rows."""
        return self.space[1] * self.noise.on_mean(self.counts) ** 2

    def vector(self, space: str, like: np.ndarray) -> np.ndarray:
        """Its SpecNet vector in `space`, or NaNs if it has none of the right length."""
        own = self.specnet.get(space) if self.specnet else None
        return own if own is not None and len(own) == len(like) else np.full(len(like), np.nan)


@dataclass(frozen=True)
class View:
    """A query as one layout sees it. `shared` holds the layout's columns that the query has values for.

    `sampling` is the mean's expected error, and `forgiven` the privacy noise that comes off each distance.
    """

    layout: Layout
    lacking: tuple[str, ...]
    shared: np.ndarray
    unshared: np.ndarray
    places: np.ndarray
    mean: np.ndarray
    sampling: float
    forgiven: float

    @property
    def blocks(self) -> int:
        return len(self.shared)

    def shared_part(self, means: np.ndarray) -> np.ndarray:
        return cut(means, self.shared) if len(self.unshared) else means


class Query:
    """A user's specification, prepared for comparison with many learnwares."""

    def __init__(self, specification: Specification) -> None:
        summary = specification.summary
        assert summary is not None
        self.specification = specification
        self.tolerance = summary.tolerance or implied_tolerance(specification.kind, summary.space)
        keys = column_keys(specification.inputs)
        self.space = (summary.space, summary.dimensions // (len(keys) or 1))
        self._blocks = summary.mean.reshape(len(keys) or 1, -1)
        self._places = {key: place for place, key in enumerate(keys)}
        self._views: dict[Layout, View] = {}

        self.rows, coordinate = sum(summary.counts), specification.noise.on_mean(summary.counts)
        self.privacy = self.space[1] * coordinate**2
        """The expected squared length of the privacy noise on a block."""
        self._sampling = sampling_errors(np.vecdot(self._blocks, self._blocks) - self.privacy, self.rows)
        self.empty: set[str] = set()
        # For each type that a model may ask for, the columns that cannot be read as it.
        self._unreadable: dict[ColumnType, set[str]] = {}
        if keys:
            gaps, words = self._blocks[:, GAP], self._blocks[:, WORD]
            self.empty = {keys[at] for at in np.flatnonzero(_is_empty(gaps, coordinate))}
            worded = {keys[at] for at in np.flatnonzero(words > _NOISE_DEVIATIONS * coordinate)}
            dates = {column.key for column in specification.inputs.columns if column.type == "date"}
            self._unreadable = {
                "number": (worded | dates) - self.empty,
                "date": set(keys) - dates - self.empty,
            }

    def meets(self, layout: Layout) -> bool:
        """False if they are tables without a column in common. That is much quicker to see than a view."""
        return not layout.compared or not self._places.keys().isdisjoint(layout.compared)

    def view(self, layout: Layout) -> View:
        if layout not in self._views:
            self._views[layout] = self._look(layout)
        return self._views[layout]

    def moved(self, layout: Layout, mean: np.ndarray) -> "Query":
        """This query with another mean over the columns that it shares with `layout`."""
        other, places = copy.copy(self), self.view(layout).places
        other._blocks, other._views = self._blocks.copy(), {}
        other._blocks[places] = mean.reshape(len(places), -1)
        return other

    def _look(self, layout: Layout) -> View:
        unreadable = {need.key for need in layout.needs if need.key in self._unreadable.get(need.type, ())}
        lacking = tuple(
            f"{need.name} (as {need.type}s)" if need.key in unreadable else need.name
            for need in layout.needs
            if need.key in unreadable or need.key not in self._places
        )
        found = [self._places.get(key, -1) for key in layout.compared] or [0]
        if unusable := self.empty | unreadable:
            usable = [-1 if key in unusable else at for key, at in zip(layout.compared, found, strict=False)]
            found = usable if max(usable, default=-1) >= 0 else found
        places = np.array(found)
        shared = np.flatnonzero(places >= 0)
        mean, sampling, forgiven = self._blocks[places[shared]].ravel(), 0.0, 0.0
        if len(shared):
            sampling = float(self._sampling[places[shared]].mean())
            forgiven = self.privacy * forgiven_share(len(mean))
        unshared = np.flatnonzero(places < 0)
        return View(layout, lacking, shared, unshared, places[shared], mean, sampling, forgiven)


def privacy_of(entries: Sequence[Entry], counts: np.ndarray, dimensions: int) -> np.ndarray:
    """`added_and_forgiven` for each of some entries of one space, given their padded counts."""
    levels = np.array([entry.noise for entry in entries])
    return added_and_forgiven(counts, levels, entries[0].space[1], dimensions)


def joint_privacy(entries: Sequence[Entry], dimensions: int) -> np.ndarray:
    """The same for their means end to end. The noises of two entries are independent."""
    size, start = sum(len(entry.counts) for entry in entries), 0
    joined = np.zeros((2, size, size))
    for entry in entries:
        own, start = slice(start, start + len(entry.counts)), start + len(entry.counts)
        joined[:, own, own] = privacy_of([entry], np.array([entry.counts]), dimensions)[:, 0]
    return joined


def _is_empty(gaps: np.ndarray, noise: float) -> np.ndarray:
    """Which columns have only gaps, as far as noise of this deviation lets one tell."""
    return gaps > max(_EMPTY - _NOISE_DEVIATIONS * noise, 0.7, _NOISE_DEVIATIONS * noise)


def cut_rkme(rkme: Rkme, places: np.ndarray) -> Rkme:
    """A table's RKME over some of its columns."""
    return Rkme.of(rkme.space, cut(rkme.points, places), rkme.weights, shared_gamma(math.sqrt(len(places))))


@lru_cache(maxsize=4096)
def _layout(
    keys: tuple[str, ...], wanted: tuple[tuple[str, ColumnType], ...], empty: bytes
) -> tuple[Layout, np.ndarray | None]:
    needs = tuple(Need(name_key(name), name, kind) for name, kind in wanted)
    needed = {need.key: need.name for need in needs}
    places = [place for place, key in enumerate(keys) if key in needed] or list(range(len(keys)))
    places = [place for place in places if not empty[place]] or places
    compared = tuple(keys[place] for place in places)
    layout = Layout(needs, compared, tuple(needed.get(key, key) for key in compared))
    return layout, None if len(places) == len(keys) else np.array(places)


@lru_cache(maxsize=4096)
def _class_keys(labels: tuple[Label | None, ...]) -> tuple[str | None, ...]:
    return tuple(None if label is None else label_key(label) for label in labels)


def _handicap(score: float | None, rows: int) -> float:
    """From 0, for a perfect score and very many rows, to 1."""
    quality = _UNKNOWN_SCORE if score is None else min(max(score, 0), 1)
    return 0.8 * (1 - quality) + 0.2 / (1 + math.log10(max(rows, 1)))

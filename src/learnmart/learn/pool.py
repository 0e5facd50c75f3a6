"""The unlabelled rows as a learner sees them: a matrix for each view, at hand for a random sample."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from learnmart.learn.settings import Settings
from learnmart.learn.views import VIEWS, Matrix, View

SAMPLE_ROWS = 5_000
"""A step looks at this many rows, so its time does not grow with the pool."""

Rows = Mapping[str, Matrix]
"""Some rows, under the name of each view or source."""
Read = Callable[[np.ndarray], Rows]
"""From positions in the pool to the matrices of some sources."""


class Pool:
    """`duplicate_of` gives each row's first equal, and one label serves them all.

    It begins with no view: `with_features` and `with_views` add them.
    """

    def __init__(
        self, duplicate_of: np.ndarray, settings: Settings, seed: int = 0, sample_rows: int = SAMPLE_ROWS
    ) -> None:
        self.duplicate_of, self.settings, self.seed, self.size = (
            duplicate_of,
            settings,
            seed,
            len(duplicate_of),
        )
        self.shuffled = np.random.default_rng(seed).permutation(self.size)
        firsts = np.sort(np.unique(duplicate_of[self.shuffled], return_index=True)[1])
        self.order = duplicate_of[self.shuffled[firsts]]
        """The distinct rows as they come in `shuffled`, so that a repeated row tends to come early."""
        self.sampled = self.order[:sample_rows]
        self.drawn = self.shuffled[: firsts[sample_rows] if sample_rows < len(firsts) else self.size]
        """A uniform sample with its repeats, of which `sampled` has the distinct rows."""
        self.views: dict[str, View] = {}
        self.kernels: list[str] = []
        """The views of the features that get a kernel."""
        self.sample: dict[str, Matrix] = {}
        self.means: dict[str, np.ndarray] = {}
        self.spreads: dict[str, float] = {}
        """Each view's variance over the sample, summed over its columns."""
        self.said: dict[str, np.ndarray] = {}
        """Each prior's outputs for the sample."""
        self._reads: list[Read] = []
        self._held: Rows
        self._forget()

    def with_features(self, read: Read, sort_of: Callable[[str, Matrix], str]) -> Self:
        """This pool with the views that its settings give the sort of each source."""

        def fit(sources: Rows) -> dict[str, View]:
            rng, views = np.random.default_rng(self.seed), {}
            for source, rows in sources.items():
                wanted = self.settings.kernels[sort_of(source, rows)]
                for name in dict.fromkeys([*wanted, "leading"]):
                    if view := VIEWS[name](source, rows, rng):
                        views[f"{name} {source}"] = view
                kernels.extend(name for each in wanted if (name := f"{each} {source}") in views)
            return views

        kernels = list(self.kernels)
        pool = self.with_views(read, fit)
        pool.kernels = kernels
        return pool

    def with_views(self, read: Read, fit: Callable[[Rows], Mapping[str, View]]) -> Self:
        """This pool with the views that `fit` makes from the sample of some more sources."""
        pool, sources = copy.copy(self), read(self.sampled)
        views = dict(fit(sources))
        seen = {name: view(sources[view.source]) for name, view in views.items()}
        means = {name: np.asarray(rows.mean(axis=0, dtype=np.float64)) for name, rows in seen.items()}
        pool.views, pool.sample, pool.means = self.views | views, self.sample | seen, self.means | means
        pool.spreads = self.spreads | {name: _spread(seen[name], means[name]) for name in seen}
        pool._reads = [*self._reads, read]
        pool._forget()
        return pool

    def without(self, source: str) -> Self:
        """This pool less the views of one source."""
        pool = copy.copy(self)
        pool.views = {name: view for name, view in self.views.items() if view.source != source}
        pool.kernels = [name for name in self.kernels if name in pool.views]
        pool.sample = {name: self.sample[name] for name in pool.views}
        pool._forget()
        return pool

    def viewed(self, sources: Rows) -> Rows:
        """Any rows, from the matrices of their sources."""
        return {name: view(sources[view.source]) for name, view in self.views.items()}

    def at(self, positions: Sequence[int] | np.ndarray) -> Rows:
        """The rows at `positions`. Those outside the sample are read, and kept."""
        distinct = self.duplicate_of[np.asarray(positions, np.intp)]
        with self._reading:
            if len(missing := np.unique(distinct[self._places[distinct] < 0])):
                more = self.viewed(
                    {name: rows for read in self._reads for name, rows in read(missing).items()}
                )
                self._held = stacked([self._held, more])
                self._places[missing] = self._places.max() + 1 + np.arange(len(missing))
            return take(self._held, self._places[distinct])

    def open_rows(self, closed: Sequence[int] | np.ndarray) -> tuple[np.ndarray, Rows, np.ndarray]:
        """Rows to choose a question from: their positions, the rows, and which of them are still open."""
        taken = np.zeros(self.size, bool)
        taken[self.duplicate_of[np.asarray(closed, np.intp)]] = True
        is_open = ~taken[self.sampled]
        if len(self.sampled) == len(self.order) or is_open.mean() > 0.5:
            return self.sampled, self.sample, is_open
        positions = self.order[~taken[self.order]][: len(self.sampled)]
        return positions, self.at(positions), np.ones(len(positions), bool)

    def named(self, view: str) -> list[str]:
        """The views of this sort, such as "leading": one for each source that has it."""
        return [name for name in self.views if name.startswith(f"{view} ")]

    def _forget(self) -> None:
        self._held = self.sample
        self._reading: threading.Lock = threading.Lock()
        self._places: np.ndarray = np.full(self.size, -1)
        self._places[self.sampled] = np.arange(len(self.sampled))


def take(rows: Rows, places: np.ndarray | slice) -> Rows:
    return {name: matrix[places] for name, matrix in rows.items()}


def joined(rows: Rows, views: Sequence[str]) -> np.ndarray:
    """These dense views side by side."""
    return np.hstack([rows[name] for name in views])


def by_view(weights: np.ndarray, rows: Rows, views: Sequence[str]) -> dict[str, np.ndarray]:
    """Weights on the columns of `joined`, as those on each view."""
    ends = np.cumsum([rows[name].shape[1] for name in views])
    return dict(zip(views, np.split(weights, ends[:-1]), strict=True))


def stacked(parts: Sequence[Rows]) -> Rows:
    """One after another."""
    return {name: _stacked([part[name] for part in parts]) for name in parts[0]}


def count(rows: Rows) -> int:
    return next(iter(rows.values())).shape[0]


def _spread(rows: Matrix, mean: np.ndarray) -> float:
    if sparse.issparse(rows):
        return float((rows * rows).sum() / rows.shape[0] - mean @ mean)
    return float(rows.var(axis=0, dtype=np.float64).sum())


def _stacked(matrices: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.vstack(matrices)

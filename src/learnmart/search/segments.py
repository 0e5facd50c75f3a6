"""The fast pass of a search: an estimate of every learnware's distance from one product. Light to import.

The nearest point of the plane through a learnware's class means is linear in their products with the query.
Pulled back onto the hull, it is the exact answer for two classes and a close one for more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from learnmart.search.comparison import break_ties, summary_distance
from learnmart.search.entries import Entry, Layout, Query, View, privacy_of
from learnmart.search.hull import definite
from learnmart.search.mapped import mapped
from learnmart.search.noise import sampling_errors
from learnmart.specs.summary import cut

# Large enough to spread NumPy's cost per call, small enough to rebuild between two searches.
SEGMENT_ENTRIES = 2**14
SEGMENT_CELLS = 2**23
_RIDGE = 1e-5


@dataclass(frozen=True)
class _Stack:
    layout: Layout
    span: slice
    means: np.ndarray  # classes, entries, dimensions


class Hulls(NamedTuple):
    """All but the means that an estimate needs of entries with equally many classes. The entry is last."""

    gram: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    shares: np.ndarray
    plain_length: np.ndarray
    noise: np.ndarray
    handicap: np.ndarray

    @classmethod
    def of(cls, entries: Sequence[Entry], gram: np.ndarray) -> "Hulls":
        """Given the products of each entry's means with each other, per block."""
        counts = np.array([entry.counts for entry in entries], float)
        privacy, forgiven = privacy_of(entries, counts, entries[0].means.shape[1])
        errors = sampling_errors(np.diagonal(gram - privacy, axis1=1, axis2=2), counts)
        gram = gram - forgiven
        shares = counts / counts.sum(axis=1, keepdims=True)
        plain_length, noise = np.einsum("na,nab,nb->n", shares, gram, shares), np.vecdot(shares**2, errors)
        handicaps = np.array([entry.handicap for entry in entries])
        arrays = gram, *_plane_projection(gram), shares, plain_length, noise, handicaps
        # Turning them all around does no harm, since the square ones are symmetric.
        return cls(*(np.ascontiguousarray(array.T, np.float32) for array in arrays))

    def estimate(
        self, products: np.ndarray, lengths: np.ndarray, scales: np.ndarray | float = 1
    ) -> np.ndarray:
        """Squared distances, from a query's squared length and its products with the means."""
        weights = np.maximum(np.einsum("abn,bn->an", self.slope, products) + self.intercept, 0)
        weights /= np.maximum(weights.sum(axis=0), 1e-6)
        hull = (lengths - 2 * _inner(weights, products) + _quadratic(self.gram, weights)) * scales
        plain = (lengths - 2 * _inner(self.shares, products) + self.plain_length) * scales
        return break_ties(summary_distance(hull, plain, self.noise), self.handicap)


class Segment:
    """Entries of one space with equally many classes. A large one keeps their vectors in a file."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        by_layout: dict[Layout, list[Entry]] = {}
        for entry in entries:
            by_layout.setdefault(entry.layout, []).append(entry)
        entries = [entry for members in by_layout.values() for entry in members]
        stacks = [np.stack([entry.means for entry in members], axis=1) for members in by_layout.values()]
        grams = [
            means.swapaxes(0, 1) @ means.transpose(1, 2, 0) / (len(layout.compared) or 1)
            for layout, means in zip(by_layout, stacks, strict=True)
        ]
        self.hulls = Hulls.of(entries, np.concatenate(grams))
        self.keys = np.array([entry.key for entry in entries], np.int64)
        self.key_range = range(self.keys.min(), self.keys.max() + 1)
        self.alive = np.ones(len(self.keys), bool)
        self.cells = sum(means.size for means in stacks)
        self.is_large = 2 * self.cells >= SEGMENT_CELLS or 2 * len(entries) >= SEGMENT_ENTRIES

        self.entries = entries
        if self.is_large:
            stacks = mapped(stacks)
        self._stacks: list[_Stack] = []
        start = 0
        for (layout, members), means in zip(by_layout.items(), stacks, strict=True):
            for entry, own in zip(members, means.swapaxes(0, 1), strict=True):
                entry.means = own
            self._stacks.append(_Stack(layout, slice(start, start + len(members)), means))
            start += len(members)

    def living(self) -> list[Entry]:
        return [self.entries[at] for at in np.flatnonzero(self.alive).tolist()]

    def estimate(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's squared distance (infinite if it shares no column), and whether it can run."""
        products = np.zeros(self.hulls.shares.shape, np.float32)
        lengths = np.full(len(self.keys), np.inf, np.float32)
        scales = np.ones(len(self.keys), np.float32)
        runs = np.zeros(len(self.keys), bool)
        for stack in filter(lambda stack: query.meets(stack.layout), self._stacks):
            view = query.view(stack.layout)
            if view.blocks:
                width = view.blocks + len(view.unshared)
                across, length = self._products(stack, view)
                length -= view.forgiven * view.blocks
                products[:, stack.span], lengths[stack.span] = across / width, length / width
                scales[stack.span], runs[stack.span] = width / view.blocks, not view.lacking
        return self.hulls.estimate(products, lengths, scales), runs

    def _products(self, stack: _Stack, view: View) -> tuple[np.ndarray, np.ndarray]:
        rows = stack.means.reshape(-1, stack.means.shape[2])
        if not len(view.unshared):
            return (rows @ view.mean).reshape(stack.means.shape[:2]), view.mean @ view.mean
        padded = np.zeros((view.blocks + len(view.unshared), len(view.mean) // view.blocks), np.float32)
        padded[view.shared] = view.mean.reshape(view.blocks, -1)
        # Columns that the query lacks are taken to be just like each owner's, so they add no distance.
        absent = cut(rows, view.unshared).reshape(*stack.means.shape[:2], -1)
        filling = np.einsum("cn,cnd->nd", self.hulls.shares[:, stack.span], absent)
        across = (rows @ padded.ravel()).reshape(absent.shape[:2]) + np.einsum("cnd,nd->cn", absent, filling)
        return across, view.mean @ view.mean + np.einsum("nd,nd->n", filling, filling)


def entries_at(segments: Sequence[Segment], places: np.ndarray) -> list[Entry]:
    """The entries at these places, counted through the segments end to end."""
    starts = np.cumsum([0, *(len(segment.keys) for segment in segments)])
    within = np.searchsorted(starts, places, side="right") - 1
    pairs = zip(within.tolist(), (places - starts[within]).tolist(), strict=True)
    return [segments[segment].entries[at] for segment, at in pairs]


def _plane_projection(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S and i such that S·products + i are the weights, summing to one, of the plane's nearest point."""
    scale = 1 + np.abs(np.trace(gram, axis1=1, axis2=2))[:, None, None]
    inverse = np.linalg.inv(definite(gram + _RIDGE * scale * np.eye(gram.shape[1])))
    totals = inverse.sum(axis=2)
    intercept = totals / totals.sum(axis=1, keepdims=True)
    return inverse - intercept[:, :, None] * totals[:, None, :], intercept


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("cn,cn->n", first, second)


def _quadratic(gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _inner(np.einsum("abn,bn->an", gram, weights), weights)

"""The fast pass of a search: an estimate of every learnware's distance from one product. Light to import.

The nearest point of the plane through a learnware's class means is linear in their products with the query.
Pulled back onto the hull, it is the exact answer for two classes and a close one for more.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnmart.search.comparison import break_ties, summary_distance
from learnmart.search.entries import Entry, Layout, Query, View, cut, mean_noise

# Large enough to spread NumPy's cost per call, small enough to rebuild between two searches.
SEGMENT_ENTRIES = 2**14
SEGMENT_CELLS = 2**23
_RIDGE = 1e-5


@dataclass(frozen=True)
class _Stack:
    layout: Layout
    span: slice
    means: np.ndarray  # classes, entries, dimensions


class Segment:
    """Entries of one space with equally many classes. Per-entry arrays have the entry as their last axis."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        by_layout: dict[Layout, list[Entry]] = {}
        for entry in entries:
            by_layout.setdefault(entry.layout, []).append(entry)
        self.entries: list[Entry] = []
        self._stacks: list[_Stack] = []
        grams = []
        for layout, members in by_layout.items():
            means = np.stack([entry.means for entry in members], axis=1)
            by_entry = means.swapaxes(0, 1)
            for entry, own in zip(members, by_entry, strict=True):
                entry.means = own
            start = len(self.entries)
            self.entries += members
            self._stacks.append(_Stack(layout, slice(start, len(self.entries)), means))
            blocks = len(layout.compared) or 1
            grams.append(by_entry @ by_entry.mT / blocks)

        self.keys = np.array([entry.key for entry in self.entries], np.int64)
        self.alive = np.ones(len(self.keys), bool)
        self.cells = sum(stack.means.size for stack in self._stacks)
        gram = np.concatenate(grams).astype(float)
        counts = np.array([entry.counts for entry in self.entries], float)
        privacy = np.array([[entry.privacy_noise] for entry in self.entries])
        errors = mean_noise(np.diagonal(gram, axis1=1, axis2=2), counts, privacy, means.shape[2] // blocks)
        shares = counts / counts.sum(axis=1, keepdims=True)
        slope, intercept = _plane_projection(gram)
        self._gram, self._slope, self._intercept, self._shares = (
            np.ascontiguousarray(np.moveaxis(array, 0, -1), np.float32)
            for array in (gram, slope, intercept, shares)
        )
        self._plain_length = _quadratic(self._gram, self._shares)
        self._noise = np.vecdot(shares**2, errors).astype(np.float32)
        self._handicaps = np.array([entry.handicap for entry in self.entries], np.float32)

    def estimate(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's squared distance (infinite if it shares no column), and whether it can run."""
        products = np.zeros(self._shares.shape, np.float32)
        lengths = np.full(len(self.keys), np.inf, np.float32)
        scales = np.ones(len(self.keys), np.float32)
        runs = np.zeros(len(self.keys), bool)
        for stack in filter(lambda stack: query.meets(stack.layout), self._stacks):
            view = query.view(stack.layout)
            if view.blocks:
                width = view.blocks + len(view.unshared)
                across, length = self._products(stack, view)
                products[:, stack.span], lengths[stack.span] = across / width, length / width
                scales[stack.span], runs[stack.span] = width / view.blocks, not view.lacking

        weights = np.maximum(np.einsum("abn,bn->an", self._slope, products) + self._intercept, 0)
        weights /= np.maximum(weights.sum(axis=0), 1e-6)
        hull = (lengths - 2 * _inner(weights, products) + _quadratic(self._gram, weights)) * scales
        plain = (lengths - 2 * _inner(self._shares, products) + self._plain_length) * scales
        distances = summary_distance(hull, plain, self._noise)
        return break_ties(distances, self._handicaps), runs

    def _products(self, stack: _Stack, view: View) -> tuple[np.ndarray, np.ndarray]:
        rows = stack.means.reshape(-1, stack.means.shape[2])
        if not len(view.unshared):
            return (rows @ view.mean).reshape(stack.means.shape[:2]), view.mean @ view.mean
        padded = np.zeros((view.blocks + len(view.unshared), len(view.mean) // view.blocks), np.float32)
        padded[view.shared] = view.mean.reshape(view.blocks, -1)
        # Columns that the query lacks are taken to be just like each owner's, so they add no distance.
        absent = cut(rows, view.unshared).reshape(*stack.means.shape[:2], -1)
        filling = np.einsum("cn,cnd->nd", self._shares[:, stack.span], absent)
        across = (rows @ padded.ravel()).reshape(absent.shape[:2]) + np.einsum("cnd,nd->cn", absent, filling)
        return across, view.mean @ view.mean + np.einsum("nd,nd->n", filling, filling)


def _plane_projection(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S and i such that S·products + i are the weights, summing to one, of the plane's nearest point."""
    scale = 1 + np.trace(gram, axis1=1, axis2=2)[:, None, None]
    inverse = np.linalg.inv(gram + _RIDGE * scale * np.eye(gram.shape[1]))
    totals = inverse.sum(axis=2)
    intercept = totals / totals.sum(axis=1, keepdims=True)
    return inverse - intercept[:, :, None] * totals[:, None, :], intercept


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("cn,cn->n", first, second)


def _quadratic(gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _inner(np.einsum("abn,bn->an", gram, weights), weights)

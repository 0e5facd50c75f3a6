"""The unlabelled rows as a learner sees them: their features and the models' outputs, as arrays."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
from scipy import sparse

from learnmart.data.schema import Label
from learnmart.reuse.strategies.projections import Matrix, fit_views

SAMPLE_ROWS = 5_000
"""A step looks at this many rows, so its time does not grow with the pool."""
FITTING_ROWS = 20_000
DENSE_WIDTH = 1_000
DENSE_SHARE = 0.1


@dataclass(frozen=True)
class Rows:
    """Some rows' features, and beside them a constant, their views and the models' outputs, all centred."""

    features: Matrix
    dense: np.ndarray
    positions: np.ndarray | None = None
    """Where they are in the pool, if they are."""


class Pool:
    """`outputs[j]` holds model j's probabilities of `model_classes[j]`, or without classes its values."""

    def __init__(
        self,
        features: Matrix,
        outputs: Sequence[np.ndarray] = (),
        model_classes: Sequence[Sequence[Label]] = (),
        seed: int = 0,
    ) -> None:
        self.size, width = features.shape
        if (
            sparse.issparse(features)
            and width <= DENSE_WIDTH
            and features.nnz >= DENSE_SHARE * self.size * width
        ):
            features = features.toarray()
        self.features = features.astype(np.float32, copy=False)
        self.seed = seed
        rng = np.random.default_rng(seed)
        self.twin = _first_of_equal_rows(self.features, outputs, rng)
        shuffled = self.twin[rng.permutation(self.size)]
        self.order = shuffled[np.sort(np.unique(shuffled, return_index=True)[1])]
        """The distinct rows in a random order, so that any prefix is a fair sample."""

        fitting = self.features[self.order[:FITTING_ROWS]]
        self.mean = np.asarray(fitting.mean(axis=0), np.float32)
        self.spread = max(float((fitting * fitting).sum() / fitting.shape[0] - self.mean @ self.mean), 1e-6)
        self.views = fit_views(fitting, self.mean, rng)

        self.sampled = self.order[:SAMPLE_ROWS]
        self._lay_out(outputs, model_classes)

    def with_models(self, outputs: Sequence[np.ndarray], model_classes: Sequence[Sequence[Label]]) -> Self:
        """The same rows, views and order, with other models."""
        other = copy.copy(self)
        other._lay_out(outputs, model_classes)
        return other

    def _lay_out(self, outputs: Sequence[np.ndarray], model_classes: Sequence[Sequence[Label]]) -> None:
        self.outputs = [np.asarray(output, np.float32) for output in outputs]
        self.model_classes = [tuple(classes) for classes in model_classes]
        widths = [1, *(len(view.bias) for view in self.views.values()), *(o.shape[1] for o in self.outputs)]
        blocks = [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]
        self.view_blocks = dict(zip(self.views, blocks[1:], strict=False))
        self.model_blocks = blocks[1 + len(self.views) :]
        self.centre = np.zeros(sum(widths), np.float32)
        self.sample = self.at(self.sampled)
        self.centre[1:] = self.sample.dense[:, 1:].mean(axis=0, dtype=np.float64)
        self.sample.dense[:] -= self.centre
        self.variances = np.square(self.sample.dense).mean(axis=0, dtype=np.float64)

    def at(self, positions: Sequence[int] | np.ndarray) -> Rows:
        """The pool's rows at `positions`."""
        index = np.asarray(positions, np.intp)
        rows = self.describe(self.features[index], [output[index] for output in self.outputs])
        return Rows(rows.features, rows.dense, index)

    def chunks(self) -> Iterator[Rows]:
        """Every row, in order."""
        for start in range(0, self.size, SAMPLE_ROWS):
            yield self.at(np.arange(start, min(start + SAMPLE_ROWS, self.size)))

    def describe(self, features: Matrix, outputs: Sequence[np.ndarray]) -> Rows:
        """Any rows, in the pool's terms."""
        views = (view(features) for view in self.views.values())
        dense = np.hstack([np.ones((features.shape[0], 1)), *views, *outputs], dtype=np.float32)
        return Rows(features, dense - self.centre)

    def open_rows(self, closed: Sequence[int] | np.ndarray) -> tuple[np.ndarray, Rows, np.ndarray]:
        """Rows to choose a question from: their positions, the rows, and which of them are still open."""
        taken = np.zeros(self.size, bool)
        taken[self.twin[np.asarray(closed, np.intp)]] = True
        is_open = ~taken[self.sampled]
        if len(self.sampled) == len(self.order) or is_open.mean() > 0.5:
            return self.sampled, self.sample, is_open
        positions = self.order[~taken[self.order]][:SAMPLE_ROWS]
        return positions, self.at(positions), np.ones(len(positions), bool)

    def kernel(self, rows: Rows) -> np.ndarray:
        """Inner products of these rows' centred features, scaled to average one on the pool's diagonal."""
        products = rows.features @ rows.features.T
        products = (products.toarray() if sparse.issparse(products) else products).astype(np.float64)
        along = rows.features @ self.mean
        return (products - along[:, None] - along + self.mean @ self.mean) / self.spread

    def linear_form(self, support: Rows, dual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias of the function that is `dual` times the kernel with `support`."""
        scaled = (dual / self.spread).astype(np.float32)
        weights = support.features.T @ scaled - np.outer(self.mean, scaled.sum(axis=0))
        return weights, -self.mean @ weights

    def kernel_times(self, rows: Rows, support: Rows, dual: np.ndarray) -> np.ndarray:
        """The kernel between `rows` and `support` times `dual`, without forming that kernel."""
        weights, bias = self.linear_form(support, dual)
        return rows.features @ weights + bias


def _first_of_equal_rows(
    features: Matrix, outputs: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """For each row, the first that the learner cannot tell from it. One label serves them all."""
    # A sparse product sums each row alone and in one order, so equal rows give equal bits; BLAS does not.
    probe = rng.standard_normal(features.shape[1])
    chunks = (features[start : start + SAMPLE_ROWS] for start in range(0, features.shape[0], SAMPLE_ROWS))
    marks = [np.concatenate([sparse.csr_array(chunk) @ probe for chunk in chunks])]
    marks += [output[:, 0].round(3) for output in outputs]
    _, first, inverse = np.unique(np.column_stack(marks), axis=0, return_index=True, return_inverse=True)
    return first[inverse]

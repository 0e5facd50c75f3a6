"""The unlabelled rows as a learner sees them: their features and the models' outputs, as arrays."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
from scipy import sparse

from learnmart.data.schema import Label
from learnmart.learn.projections import Matrix, fit_views, is_encoded

SAMPLE_ROWS = 5_000
"""A step looks at this many rows, so its time does not grow with the pool."""
FITTING_ROWS = 20_000
"""The views are fitted to at most this many rows; more would not move them."""
DENSE_WIDTH, DENSE_SHARE = 1_000, 0.1
"""Sparse features that are no wider and at least this full are a table's, and are made dense."""
LEAST_PROBABILITY = 0.01
"""Shared among a model's classes before logarithms are taken, so that a zero can be overruled."""

Computed = tuple[Matrix, Sequence[np.ndarray], np.ndarray | None]
"""Some rows' features, each model's outputs, and their vectors if there are any."""


@dataclass(frozen=True)
class Rest:
    """The rows of a pool that costs too much to encode at once."""

    twin: np.ndarray
    order: np.ndarray
    compute: Callable[[np.ndarray], Computed]
    words: Matrix | None = None
    """The features of more rows than have vectors, to fit the views to."""


@dataclass(frozen=True)
class Rows:
    """Some rows' features, and beside them a constant, their views and the models' outputs, all centred."""

    features: Matrix
    dense: np.ndarray
    positions: np.ndarray | None = None
    """Where they are in the pool, if they are."""


class Pool:
    """`outputs[j]` holds model j's probabilities of `model_classes[j]`, or without classes its values.

    `vectors` are a sentence encoder's, beside the words in `features`, and `name_vectors` puts classes in
    the same space. With `rest`, the arrays hold only the first rows of `rest.order`. `copies` are the
    positions of the models that repeat an earlier one.
    """

    def __init__(
        self,
        features: Matrix,
        outputs: Sequence[np.ndarray] = (),
        model_classes: Sequence[Sequence[Label]] = (),
        seed: int = 0,
        *,
        vectors: np.ndarray | None = None,
        name_vectors: Callable[[Sequence[Label]], np.ndarray | None] | None = None,
        rest: Rest | None = None,
        copies: Collection[int] = (),
    ) -> None:
        held, width = features.shape
        narrow = sparse.issparse(features) and vectors is None and width <= DENSE_WIDTH
        if narrow and features.nnz >= DENSE_SHARE * held * width:
            features = features.toarray()
        self.features, self.vectors = features.astype(np.float32, copy=False), vectors
        self.seed, self.name_vectors, self._rest = seed, name_vectors, rest
        rng = np.random.default_rng(seed)
        self.twin = rest.twin if rest else _first_of_equal_rows(self.features, outputs, vectors, rng)
        self.order = rest.order if rest else shuffled(self.twin, rng)
        """The distinct rows in a random order, so that any prefix is a fair sample."""
        self.size = len(self.twin)
        self._places = np.full(self.size, -1)
        """Where each row is in the arrays, once it is."""
        self._places[self.order[:held] if rest else slice(None)] = np.arange(held)

        places = self._places[self.order[: min(held, FITTING_ROWS)]]
        fitting = self.features[places] if rest is None or rest.words is None else rest.words
        self.mean = np.asarray(fitting.mean(axis=0), np.float32)
        self.spread = max(float((fitting * fitting).sum() / fitting.shape[0] - self.mean @ self.mean), 1e-6)
        self.encoded = vectors is not None or is_encoded(fitting)
        self.views = fit_views(fitting, None if vectors is None else vectors[places], rng)

        self.sampled = self.order[: min(held, SAMPLE_ROWS)]
        self._lay_out(outputs, model_classes, copies)

    def with_models(self, outputs: Sequence[np.ndarray], model_classes: Sequence[Sequence[Label]]) -> Self:
        """The same rows, views and order, with other models."""
        other = copy.copy(self)
        other._lay_out(outputs, model_classes)
        return other

    def _lay_out(
        self,
        outputs: Sequence[np.ndarray],
        model_classes: Sequence[Sequence[Label]],
        copies: Collection[int] = (),
    ) -> None:
        self.voters = np.array([model not in copies for model in range(len(outputs))], bool)
        """Which models have a say: a copy has none, since its original speaks for it."""
        self.model_classes = [tuple(classes) for classes in model_classes]
        self.outputs = [
            np.asarray(output, np.float32 if classes else np.float64)
            for output, classes in zip(outputs, self.model_classes, strict=True)
        ]
        widths = [1, *(len(view.bias) for view in self.views.values())]
        widths += [*(output.shape[1] for output in self.outputs), *map(len, self.model_classes)]
        blocks = (slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True))
        next(blocks)
        self.view_blocks = {name: next(blocks) for name in self.views}
        self.model_blocks = [next(blocks) for _ in self.outputs]
        self.logit_blocks = list(blocks)
        self.centre, self.scale = np.zeros(sum(widths)), np.ones(sum(widths))
        """A dense column is the raw one less its centre, over its scale, which is one but for values."""
        features, said, vectors = self._held(self.sampled)
        raw = self._raw(features, said, vectors)
        self.centre[1:] = np.concatenate([each.mean(axis=0, dtype=np.float64) for each in raw])[1:]
        for block, values, classes in zip(self.model_blocks, said, self.model_classes, strict=True):
            self.scale[block] = 1 if classes else values.std() or 1
        self.sample = Rows(features, self._standardised(raw), self.sampled)
        self.variances = np.square(self.sample.dense).mean(axis=0, dtype=np.float64)
        self._in_sample = np.full(self.size, -1)
        self._in_sample[self.sampled] = np.arange(len(self.sampled))

    def columns_of(self, model: int) -> np.ndarray:
        """The dense columns that come from a model: its outputs and their logarithms."""
        return np.r_[self.model_blocks[model], self.logit_blocks[model]]

    def raw_weights(self, block: slice, weights: np.ndarray) -> np.ndarray:
        """The dense weights that give a block's raw columns times `weights`."""
        dense = np.zeros((len(self.centre), weights.shape[1]))
        dense[block], dense[0] = self.scale[block, None] * weights, self.centre[block] @ weights
        return dense

    def at(self, positions: Sequence[int] | np.ndarray) -> Rows:
        """The pool's rows at `positions`."""
        index = np.asarray(positions, np.intp)
        if ((places := self._in_sample[index]) >= 0).all():
            return Rows(self.sample.features[places], self.sample.dense[places], index)
        return replace(self.describe(*self._held(index)), positions=index)

    def said(self, positions: Sequence[int]) -> Sequence[np.ndarray]:
        """Each model's outputs for these rows."""
        return self._held(np.asarray(positions, np.intp))[1]

    def at_hand(self) -> np.ndarray:
        """Every row's position or, if some are yet to be encoded, those of the sample."""
        partial = self._rest and len(self.sampled) < len(self.order)
        return np.sort(self.sampled) if partial else np.arange(self.size)

    def chunks(self, positions: np.ndarray | None = None) -> Iterator[Rows]:
        """These rows, or all, in order. Rows that must be computed for this are not kept."""
        positions = np.arange(self.size) if positions is None else positions
        for start in range(0, len(positions), SAMPLE_ROWS):
            index = positions[start : start + SAMPLE_ROWS]
            if self._rest and (self._places[self.twin[index]] < 0).any():
                yield replace(self.describe(*self._rest.compute(index)), positions=index)
            else:
                yield self.at(index)

    def describe(
        self, features: Matrix, outputs: Sequence[np.ndarray], vectors: np.ndarray | None = None
    ) -> Rows:
        """Any rows, in the pool's terms."""
        if sparse.issparse(features) and not sparse.issparse(self.features):
            features = features.toarray()
        return Rows(features, self._standardised(self._raw(features, outputs, vectors)))

    def _raw(
        self, features: Matrix, outputs: Sequence[np.ndarray], vectors: np.ndarray | None
    ) -> list[np.ndarray]:
        views = (view(vectors if view.of_vectors else features) for view in self.views.values())
        pairs = zip(outputs, self.model_classes, strict=True)
        logits = (np.log(output + LEAST_PROBABILITY / len(classes)) for output, classes in pairs if classes)
        return [np.ones((features.shape[0], 1)), *views, *outputs, *logits]

    def _standardised(self, raw: Sequence[np.ndarray]) -> np.ndarray:
        dense, start = np.empty((len(raw[0]), len(self.centre)), np.float32), 0
        for columns in raw:
            block = slice(start, start := start + columns.shape[1])
            dense[:, block] = (columns - self.centre[block]) / self.scale[block]
        return dense

    def _held(self, positions: np.ndarray) -> Computed:
        """These rows' features, outputs and vectors, which are computed and kept if need be."""
        if self._rest:
            positions = self.twin[positions]
            if len(missing := np.unique(positions[self._places[positions] < 0])):
                features, outputs, vectors = self._rest.compute(missing)
                start, self.features = self.features.shape[0], _stacked(self.features, features)
                self.outputs = list(map(_stacked, self.outputs, outputs))
                self.vectors = None if vectors is None else _stacked(self.vectors, vectors)
                self._places[missing] = start + np.arange(len(missing))
        places = self._places[positions]
        vectors = None if self.vectors is None else self.vectors[places]
        return self.features[places], [output[places] for output in self.outputs], vectors

    def open_rows(self, closed: Sequence[int] | np.ndarray) -> tuple[np.ndarray, Rows, np.ndarray]:
        """Rows to choose a question from: their positions, the rows, and which of them are still open."""
        taken = np.zeros(self.size, bool)
        taken[self.twin[np.asarray(closed, np.intp)]] = True
        is_open = ~taken[self.sampled]
        if len(self.sampled) == len(self.order) or is_open.mean() > 0.5:
            return self.sampled, self.sample, is_open
        positions = self.order[~taken[self.order]][: len(self.sampled)]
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


def shuffled(twin: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The distinct rows in a random order, in which a row that is repeated tends to come early."""
    drawn = twin[rng.permutation(len(twin))]
    return drawn[np.sort(np.unique(drawn, return_index=True)[1])]


def _stacked(held: Matrix, more: Matrix) -> Matrix:
    if sparse.issparse(held):
        return sparse.vstack([held, more], format="csr")
    return np.vstack([held, more.toarray() if sparse.issparse(more) else more], dtype=held.dtype)


def _first_of_equal_rows(
    features: Matrix, outputs: Sequence[np.ndarray], vectors: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """For each row, the first that the learner cannot tell from it. One label serves them all."""
    # A sparse product sums each row alone and in one order, so equal rows give equal bits; BLAS does not.
    probe = rng.standard_normal(features.shape[1])
    chunks = (features[start : start + SAMPLE_ROWS] for start in range(0, features.shape[0], SAMPLE_ROWS))
    marks = [np.concatenate([sparse.csr_array(chunk) @ probe for chunk in chunks])]
    marks += [output[:, 0].round(3) for output in outputs]
    marks += [] if vectors is None else list(vectors[:, :8].T.round(3))
    _, first, inverse = np.unique(np.column_stack(marks), axis=0, return_index=True, return_inverse=True)
    return first[inverse]

"""What every strategy ends in: scores that are linear in a row's features, views and model outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnmart.learn.pool import Pool, Rows


@dataclass(frozen=True)
class Predictor:
    """One column of weights per class, whose scores are logits, or one column that gives the value."""

    pool: Pool
    support: Rows
    dual: np.ndarray
    dense_weights: np.ndarray
    prior_weights: np.ndarray | None = None
    """The part of `dense_weights` that the models bring, where some of it lies on a view."""

    def times(self, factor: float, columns: Sequence[int] | slice = slice(None)) -> "Predictor":
        """The predictor of these columns' scores, multiplied by `factor`."""
        dual, weights = factor * self.dual[:, columns], factor * self.dense_weights[:, columns]
        prior = None if self.prior_weights is None else factor * self.prior_weights[:, columns]
        return Predictor(self.pool, self.support, dual, weights, prior)

    def scores(self, rows: Rows) -> np.ndarray:
        varying = rows.dense[:, 1:] @ self.dense_weights[1:].astype(np.float32)
        varying += self.pool.kernel_times(rows, self.support, self.dual)
        # The constant keeps double precision, since a value may lie far from zero.
        return varying + self.dense_weights[0].astype(np.float64)

    def reliance(self) -> np.ndarray:
        """Each model's share of how much the scores vary over the pool."""
        sample = self.pool.sample
        each = map(self.pool.columns_of, range(len(self.pool.outputs)))
        parts = [sample.dense[:, columns] @ self.dense_weights[columns] for columns in each]
        from_models = sum(parts, np.zeros((len(sample.dense), self.dual.shape[1])))
        if self.prior_weights is not None:
            for block in self.pool.view_blocks.values():
                from_models += sample.dense[:, block] @ self.prior_weights[block]
        borrowed, learnt = variation(from_models), variation(self.scores(sample) - from_models)
        sizes = np.array([variation(part) for part in parts])
        return sizes / max(sizes.sum(), 1e-30) * borrowed / max(borrowed + learnt, 1e-30)


def variation(scores: np.ndarray) -> float:
    """How much scores vary from row to row, apart from what all classes share, which the softmax cancels."""
    contrasts = scores - scores.mean(axis=1, keepdims=True) if scores.shape[1] > 1 else scores
    return float(np.sqrt(contrasts.var(axis=0, dtype=np.float64).sum()))

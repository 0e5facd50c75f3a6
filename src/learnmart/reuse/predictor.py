"""What every strategy ends in: scores that are linear in a row's features, views and model outputs."""

from dataclasses import dataclass

import numpy as np

from learnmart.reuse.pool import Pool, Rows


@dataclass(frozen=True)
class Predictor:
    """One column of weights per class, whose scores are logits, or one column that gives the value."""

    pool: Pool
    support: Rows
    dual: np.ndarray
    dense_weights: np.ndarray

    def scores(self, rows: Rows) -> np.ndarray:
        from_dense = rows.dense @ self.dense_weights.astype(np.float32)
        return from_dense + self.pool.kernel_times(rows, self.support, self.dual)

    def reliance(self) -> np.ndarray:
        """Each model's share of how much the scores vary over the pool."""
        sample = self.pool.sample
        parts = [sample.dense[:, block] @ self.dense_weights[block] for block in self.pool.model_blocks]
        sizes = np.array([_variation(part) for part in (*parts, self.scores(sample) - sum(parts))])
        return sizes[:-1] / max(sizes.sum(), 1e-12)


def _variation(scores: np.ndarray) -> float:
    # What all classes' scores share cancels in the softmax.
    contrasts = scores - scores.mean(axis=1, keepdims=True) if scores.shape[1] > 1 else scores
    return float(np.sqrt(contrasts.var(axis=0, dtype=np.float64).sum()))

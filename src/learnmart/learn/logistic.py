"""Logistic regression over a pool's features and views, alone or as a bagged committee."""

from dataclasses import dataclass

import numpy as np

from learnmart.errors import LimitError
from learnmart.learn.pool import Pool, Rows
from learnmart.learn.predictor import Predictor

FEATURE_VARIANCE = 5.0
VIEW_VARIANCES = {"leading": 6.0, "whitened": 1.5, "curved": 3.0, "vectors": 5.0, "topics": 6.0}
BIAS_VARIANCE = 1.0
MEMBERS = 5
BAG_SHARE = 0.7
ITERATIONS = 20
MAX_LABELS = 3_000


@dataclass(frozen=True)
class Logistic:
    """A Gaussian prior over the weights: `variances` for each dense one, around `centre` (dense, classes)."""

    pool: Pool
    variances: np.ndarray
    centre: np.ndarray

    @classmethod
    def from_scratch(cls, pool: Pool, classes: int) -> "Logistic":
        """The learner that ignores the models."""
        variances = np.zeros(len(pool.centre))
        variances[0] = BIAS_VARIANCE
        for name, block in pool.view_blocks.items():
            variances[block] = VIEW_VARIANCES.get(name, 0) / max(pool.variances[block].sum(), 1e-6)
        return cls(pool, variances, np.zeros((len(variances), classes)))

    def fit(self, rows: Rows, labels: np.ndarray, bags: np.ndarray | None = None) -> Predictor:
        """Fit once for each column of `bags`, which says which rows count. The scores lie side by side."""
        if len(labels) > MAX_LABELS:
            raise LimitError(
                f"ACMR takes at most {MAX_LABELS:,} labels. Use the strategy 'auto', which has no limit."
            )
        bags = np.ones((len(labels), 1)) if bags is None else bags
        kernel = FEATURE_VARIANCE * self.pool.kernel(rows) + (rows.dense * self.variances) @ rows.dense.T
        dual = _maximise(kernel, rows.dense @ self.centre, labels, bags)
        weights = np.tile(self.centre, bags.shape[1]) + self.variances[:, None] * (rows.dense.T @ dual)
        return Predictor(self.pool, rows, FEATURE_VARIANCE * dual, weights)

    def disagreement(
        self, rows: Rows, labels: np.ndarray, asked: Rows, rng: np.random.Generator
    ) -> np.ndarray:
        """Query by committee (Seung et al., 1992): how far bagged learners' votes on `asked` are split."""
        bags = rng.random((len(labels), MEMBERS)) < BAG_SHARE
        scores = self.fit(rows, labels, bags).scores(asked)
        scores = np.ascontiguousarray(scores.T).reshape(MEMBERS, self.centre.shape[1], -1)
        votes = (scores == scores.max(axis=1, keepdims=True)).sum(axis=0)
        mean = scores.mean(axis=0)
        # Five votes tie often; the committee's mean confidence, which stays within one vote, breaks the ties.
        return 1 - votes.max(axis=0) - 1 / np.exp(mean - mean.max(axis=0)).sum(axis=0)


def _maximise(kernel: np.ndarray, offsets: np.ndarray, labels: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """The dual weights (rows, bags x classes) of softmax regression.

    Böhning's bound on the curvature lets one inverse serve every step, class and bag.
    """
    rows, classes = offsets.shape
    step = np.linalg.inv(np.eye(rows) + kernel / 2)
    targets, counted = np.eye(classes)[:, None, labels], bags.T
    # Laid out as (classes, bags, rows), since NumPy is slow to reduce over a short last axis.
    previous = dual = fitted = ahead = np.zeros((classes, bags.shape[1], rows))
    for iteration in range(ITERATIONS):
        logits = ahead + offsets.T[:, None]
        odds = np.exp(logits - logits.max(axis=0))
        working = ahead / 2 + counted * (targets - odds / odds.sum(axis=0))
        dual = (working.reshape(classes * len(counted), rows) @ step).reshape(working.shape)
        previous, fitted = fitted, 2 * (working - dual)
        ahead = fitted + iteration / (iteration + 3) * (fitted - previous)
    return dual.transpose(2, 1, 0).reshape(rows, classes * len(counted))

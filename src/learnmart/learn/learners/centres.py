"""A centre for each class, which its labels move and the unlabelled rows then draw into place.

So a label speaks for its whole class, and not only for its neighbours.
"""

from collections.abc import Sequence

import numpy as np

from learnmart.data.tasks import Task
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, Rows, by_view, joined, take
from learnmart.learn.views import principal_directions, unit_rows

ROUNDS = 3
"""Of soft k-means. Later rounds move the centres little, and then mostly away from the classes."""
PRIOR_ROWS = 3.0
"""In a class's anchor, the priors count as so many labelled rows."""
ANCHOR = 0.5
"""The anchor's weight in a centre, against 1 for the mean of its rows."""
DAMPING = 20.0
"""A direction with this many times the mean variance counts half. The strongest are often of something other
than the classes, as topics are to tone, and would draw the centres away."""
FEWEST_ROWS = 50
"""In a smaller pool a centre would be a few rows, and give them away."""
SHARPNESS = 2.0
"""Rows are shared out among the centres this much more firmly than they are predicted."""


class Centres:
    """Soft k-means over the pool's sample in these `views`, side by side."""

    def __init__(self, pool: Pool, task: Task, views: Sequence[str]) -> None:
        self._pool, self._task, self._views = pool, task, views
        sample = joined(pool.sample, views)
        self._directions, variances = principal_directions(sample)
        self._gains = (1 + variances / (DAMPING * sample.var(axis=0).mean())) ** -0.5
        self._rows = unit_rows(self._damped(sample))

    def along(self, directions: Linear) -> np.ndarray:
        """Anchors that rank the rows as these directions do."""
        width, means = len(directions.bias), self._pool.means
        parts = [directions.weights.get(name, np.zeros((len(means[name]), width))).T for name in self._views]
        return unit_rows(self._damped(np.hstack(parts), -1))

    def amid(self, scores: Linear) -> np.ndarray:
        """Anchors amid the rows that these scores give each class."""
        shares = self._task.link(scores.scores(self._pool.sample)).astype(np.float32)
        return unit_rows((shares - shares.mean(axis=0)).T @ self._rows)

    def fit(self, rows: Rows, truth: np.ndarray, offset: np.ndarray | None = None) -> Linear:
        """`offset` holds the priors' anchors."""
        anchors = self._task.as_outputs(truth).T @ unit_rows(self._damped(joined(rows, self._views)))
        centres = anchors = unit_rows(anchors if offset is None else anchors + PRIOR_ROWS * offset).astype(
            np.float32
        )
        sizes = np.zeros(len(anchors), np.float32)
        for _ in range(ROUNDS if len(self._rows) >= FEWEST_ROWS else 0):
            cosines = self._rows @ centres.T
            shares = self._task.link(cosines * np.float32(SHARPNESS * _gain(cosines)) + sizes)
            centres = unit_rows(unit_rows(shares.T @ self._rows) + ANCHOR * anchors) * anchors.any(
                axis=1, keepdims=True
            )
            sizes = np.log(shares.sum(axis=0) + PRIOR_ROWS)
        weights = by_view(self._damped(centres).T, rows, self._views)
        return standardised(Linear(weights, np.zeros(len(centres))), self._pool.sample) + Linear(
            {}, sizes / SHARPNESS
        )

    def _damped(self, rows: np.ndarray, power: int = 1) -> np.ndarray:
        change = (rows @ self._directions) * (self._gains**power - 1).astype(np.float32)
        return rows + change @ self._directions.T


def standardised(cosines: Linear, sample: Rows) -> Linear:
    """Encoders' cosines differ in scale, so logits get a set spread: what it takes to beat so many rivals."""
    return cosines * _gain(cosines.scores(take(sample, slice(1_000))))


def _gain(cosines: np.ndarray) -> float:
    found = (cosines - cosines.mean(axis=0) - cosines.mean(axis=1, keepdims=True) + cosines.mean()).std()
    return float((1 + np.log(cosines.shape[1])) / 2 / max(found, 0.01))

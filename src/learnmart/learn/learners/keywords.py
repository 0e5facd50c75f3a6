"""Words that give a class away, such as "thanks" for gratitude.

A kernel spreads what a label teaches over all of its words, so it is slow to find the few that matter.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from learnmart.data.tasks import Task
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, Rows

CHANCE = 1e-3
"""A word counts half if chance alone would put it in so many of a class's labelled rows this often."""
POOL_ROWS = 10
"""Beside the other classes' labelled rows, the pool's share of a word counts as so many rows."""


class Keywords:
    """Log ratios as in naive Bayes, for the words of these `views` that a class has too often for chance."""

    def __init__(self, pool: Pool, task: Task, views: Sequence[str]) -> None:
        self._task = task
        self._shares = {name: (pool.sample[name] > 0).sum(axis=0) / len(pool.sampled) for name in views}
        # A word's usual value in a row that has it.
        self._values = {name: pool.means[name] / np.maximum(self._shares[name], 1e-9) for name in views}

    @classmethod
    def of(cls, pool: Pool, task: Task) -> Self | None:
        views = [name for name in pool.kernels if sparse.issparse(pool.sample[name])]
        return cls(pool, task, views) if views and task.has_classes and task.width > 1 else None

    def fit(self, rows: Rows, wanted: np.ndarray) -> Linear:
        weights = {}
        for name, shares in self._shares.items():
            counts = sparse.coo_array((rows[name] > 0).T @ sparse.csr_array(wanted))
            telling = (counts.data > 1) & (shares[counts.row] > 0)
            words, classes, inside = (each[telling] for each in (counts.row, counts.col, counts.data))
            sizes, outside = wanted.sum(axis=0)[classes], counts.sum(axis=1)[words] - inside
            elsewhere = (outside + POOL_ROWS * shares[words]) / (len(wanted) - sizes + POOL_ROWS)
            ratios = np.log((inside + 0.5) / (sizes + 1) / elsewhere).clip(0)
            by_chance = bdtrc(inside - 1, sizes.astype(int), shares[words])
            weights[name] = np.zeros((len(shares), self._task.width), np.float32)
            weights[name][words, classes] = ratios * CHANCE / (CHANCE + by_chance) / self._values[name][words]
        return Linear(weights, np.zeros(self._task.width))

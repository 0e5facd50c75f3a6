"""A straight line in a few of a table's columns, for values that follow a formula.

Kernels spread a label over all columns, and trees take steps, so both are slow to find one.
"""

from collections.abc import Sequence

import numpy as np

from learnmart.data.tasks import Task
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Rows, by_view, joined
from learnmart.learn.predictor import Linked

PENALTIES = np.logspace(-3, 3, 7)
MOST_ROWS = 3_000
FENCE = 2.0
"""A value is wild if it is further than so many spans of the middle four fifths from those."""


def fit_line(task: Task, views: Sequence[str], rows: Rows, truth: np.ndarray, offset: Linear) -> Linked:
    """`offset` plus adaptive ridge regression: a second fit penalises a column less the more it mattered."""
    from sklearn.linear_model import RidgeCV

    misses = truth - offset.scores(rows)[:, 0]
    low, high = np.quantile(misses, [0.1, 0.9])
    tame = np.flatnonzero(np.abs(misses - misses.clip(low, high)) <= FENCE * (high - low))[-MOST_ROWS:]
    columns, misses = joined(rows, views)[tame].astype(np.float64), misses[tame]
    sizes = np.abs(RidgeCV(PENALTIES).fit(columns, misses).coef_)
    sizes /= np.sqrt(np.square(sizes).mean()) or 1
    line = RidgeCV(PENALTIES).fit(columns * sizes, misses)
    weights = by_view((line.coef_ * sizes)[:, None], rows, views)
    return Linked(task, offset + Linear(weights, np.array([line.intercept_])))

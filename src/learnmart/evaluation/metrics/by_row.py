"""Metrics that add up a loss for each row."""

from abc import abstractmethod

import numpy as np

from learnmart.evaluation.metrics.base import Scored, Scorer, ratio
from learnmart.evaluation.uncertainty import (
    loss_interval,
    share_of,
)
from learnmart.models.intervals import Interval, r2_interval

UNSEEN_ERROR = 2
"""Rare errors rule a mean of squares, so a sample is taken to have missed one this many times its largest."""


class _Mean(Scorer):
    """The mean of each row's loss. A sample may have missed one as large as `worst`."""

    is_loss = True

    @abstractmethod
    def each(self, rows: Scored) -> np.ndarray: ...

    def worst(self, rows: Scored) -> float:
        return 0.0

    def value(self, rows: Scored) -> np.ndarray:
        return self.each(rows).mean(axis=-1)

    def interval(self, rows: Scored, level: float) -> Interval:
        return loss_interval(self.each(rows), rows.copies, level, self.worst(rows))

    def influence(self, rows: Scored) -> np.ndarray:
        each = self.each(rows)
        return (each - each.mean()) / len(each)

    def mistake(self, rows: Scored) -> float:
        return self.worst(rows) / len(rows.truth)


class Accuracy(_Mean):
    is_loss = False

    def each(self, rows: Scored) -> np.ndarray:
        return rows.truth == rows.decided

    def worst(self, rows: Scored) -> float:
        return 1.0

    def interval(self, rows: Scored, level: float) -> Interval:
        return share_of(self.each(rows), rows.copies, level)[1]

    def baseline(self, rows: Scored) -> float:
        return rows.counts.max() / len(rows.truth)


class Brier(_Mean):
    """As in scikit-learn, the score of two classes is that of one."""

    reads_probabilities = True

    def each(self, rows: Scored) -> np.ndarray:
        squares = np.square(rows.outputs).sum(axis=1) - 2 * rows.at_truth(rows.outputs) + 1
        return squares.clip(0) * self.worst(rows) / 2

    def worst(self, rows: Scored) -> float:
        return 1.0 if rows.task.width == 2 else 2.0

    def interval(self, rows: Scored, level: float) -> Interval:
        low, high = super().interval(rows, level)
        return low, min(high, self.worst(rows))


class LogLoss(_Mean):
    reads_probabilities = True

    def each(self, rows: Scored) -> np.ndarray:
        return -np.log(rows.at_truth(rows.outputs).clip(np.finfo(float).eps, 1))

    def worst(self, rows: Scored) -> float:
        return float(-np.log(0.01))


class AbsoluteError(_Mean):
    def each(self, rows: Scored) -> np.ndarray:
        return np.abs(rows.truth - rows.decided)


class RootSquaredError(_Mean):
    def each(self, rows: Scored) -> np.ndarray:
        return np.square(rows.truth - rows.decided)

    def value(self, rows: Scored) -> np.ndarray:
        return np.sqrt(super().value(rows))

    def interval(self, rows: Scored, level: float) -> Interval:
        squares = self.each(rows)
        low, high = loss_interval(squares, rows.copies, level, UNSEEN_ERROR**2 * squares.max())
        return low**0.5, high**0.5

    def influence(self, rows: Scored) -> np.ndarray:
        return super().influence(rows) / (2 * self.value(rows) or 1)


class R2(Scorer):
    """NaN where every label is the same."""

    def value(self, rows: Scored) -> np.ndarray:
        return 1 - ratio(np.square(rows.truth - rows.decided).mean(axis=-1), rows.truth.var(axis=-1))

    def interval(self, rows: Scored, level: float) -> Interval:
        r2 = float(self.value(rows))
        moves = np.square(self.influence(rows) / (1 - r2 or 1)) * rows.copies
        return r2_interval(r2, 1, level, moves.sum() + UNSEEN_ERROR**2 * (moves * rows.copies).max())

    def influence(self, rows: Scored) -> np.ndarray:
        errors, spread = np.square(rows.truth - rows.decided), np.square(rows.truth - rows.truth.mean())
        return (spread * errors.sum() / spread.sum() - errors) / spread.sum()

"""Metrics of several labels on a row, each of which is scored as two classes."""

from collections.abc import Iterator

import numpy as np

from learnmart.evaluation.metrics.base import Scored, Scorer, ratio
from learnmart.evaluation.uncertainty import (
    paired_reach,
)
from learnmart.models.intervals import Interval


class OverLabels(Scorer):
    """A score of two classes for several labels: of all `pooled`, or the mean over the labels that occur."""

    def __init__(self, binary: Scorer, *, pooled: bool = False) -> None:
        self._binary, self._pooled = binary, pooled

    def value(self, rows: Scored) -> np.ndarray:
        parts = [(each.truth.any(axis=-1), self._binary.value(each)) for each in self._parts(rows)]
        values = np.array([np.where(occurs, value, np.nan) for occurs, value in parts])
        return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))

    def influence(self, rows: Scored) -> np.ndarray:
        moves = [self._binary.influence(each) for each in self._judged(rows)]
        return np.mean(moves, axis=0).reshape(len(rows.truth), -1).sum(axis=1)

    def mistake(self, rows: Scored) -> float:
        costs = [self._binary.mistake(each) for each in self._judged(rows)]
        return max(costs) / len(costs)

    def bias(self, rows: Scored) -> float:
        return float(np.mean([0.5 / (each.truth.sum() + 1) for each in self._judged(rows)]))

    def interval(self, rows: Scored, level: float) -> Interval:
        reach = paired_reach(self.influence(rows), self.mistake(rows), rows.copies, level) + self.bias(rows)
        return max(float(self.value(rows)) - reach, 0.0), min(float(self.value(rows)) + reach, 1.0)

    def _parts(self, rows: Scored) -> Iterator[Scored]:
        return map(rows.of_label, [None] if self._pooled else range(rows.task.width))

    def _judged(self, rows: Scored) -> list[Scored]:
        return [each for each in self._parts(rows) if each.truth.any() and self._binary.counted(each).any()]

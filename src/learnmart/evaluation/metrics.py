"""The one table of metrics: each one's value, its interval, and each row's influence on it.

A row's influence is how far the value moves when that row counts twice, to the first order.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from learnmart.data.tasks import Classification, Task
from learnmart.evaluation.uncertainty import (
    effective_rows,
    f1_interval,
    loss_interval,
    mean_interval,
    missed_classes,
    paired_reach,
    share_of,
)
from learnmart.models.intervals import Interval, r2_interval, share_interval

UNSEEN_ERROR = 2
"""Rare errors rule a mean of squares, so a sample is taken to have missed one this many times its largest."""
_APPLIES = Classification((False, True), positive=True)


def score(
    task: Task, outputs: np.ndarray, decided: np.ndarray, truth: np.ndarray, name: str | None = None
) -> np.ndarray:
    """The metric `name`, or else the task's own. It is NaN for a ranking of rows that are all of one class.

    `truth` may have a first axis of draws, each of which gets its value.
    """
    rows = Scored(task, outputs, decided, truth, np.ones(len(outputs)))
    return SCORERS[name or task.metric or task.metrics[0]].value(rows)


@dataclass(frozen=True)
class Scored:
    """What a model said of some rows, beside their truth. Each row is one of `copies` that stand for one.

    A class beyond the task's is one that the model lacks.
    """

    task: Task
    outputs: np.ndarray
    decided: np.ndarray
    truth: np.ndarray
    copies: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        arrays = (self.outputs, self.decided, self.truth, self.copies)
        return type(self)(self.task, *(each[rows] for each in arrays))

    def guessed(self) -> Self:
        """The same rows under a model that ignores them, and gives each their mean."""
        mean = self.task.as_outputs(self.truth).mean(axis=0, dtype=float, keepdims=True)
        decided = np.broadcast_to(self.task.decide(mean), self.decided.shape)
        return replace(self, outputs=np.broadcast_to(mean, self.outputs.shape), decided=decided)

    def of_label(self, place: int | None) -> Self:
        """One of several labels as two classes. With None, all of them, one row's after another's."""
        some = slice(None) if place is None else slice(place, place + 1)
        chances, truth = self.outputs[:, some].ravel(), self.truth[..., some]
        flags = (
            self.decided[:, some].ravel().astype(np.intp),
            truth.reshape(*truth.shape[:-2], -1).astype(np.intp),
        )
        return type(self)(_APPLIES, np.c_[1 - chances, chances], *flags, self.copies.repeat(truth.shape[-1]))

    def totals(self, amounts: np.ndarray | None = None) -> np.ndarray:
        """The sum of `amounts`, or the number of rows, in each true class of each draw."""
        shape = (*self.truth.shape[:-1], self.width)
        weights = None if amounts is None else amounts.ravel()
        return np.bincount(self.cells, weights, math.prod(shape)).reshape(shape)

    def at_truth(self, table: np.ndarray) -> np.ndarray:
        """Each row's entry for its true class."""
        return table[np.arange(len(table)), self.truth]

    @cached_property
    def width(self) -> int:
        return int(max(self.task.width, self.truth.max() + 1, self.decided.max() + 1))

    @cached_property
    def cells(self) -> np.ndarray:
        """The truth as one flat list, in which each draw has classes of its own."""
        draws = np.atleast_2d(self.truth)
        return (draws + self.width * np.arange(len(draws))[:, None]).ravel()

    @cached_property
    def ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """How many rows have a lower output for each row's true class than it has, and how many no higher."""
        needed, ranks = np.zeros(self.outputs.shape, bool), np.zeros((2, *self.outputs.shape), np.int32)
        needed[np.arange(len(needed)), self.truth] = True
        for place, column in enumerate(self.outputs.T):
            ranks[:, needed[:, place], place] = _ranks(column[needed[:, place]], column)
        return self.at_truth(ranks[0]), self.at_truth(ranks[1])

    @cached_property
    def counts(self) -> np.ndarray:
        return self.totals()

    @cached_property
    def effective_counts(self) -> np.ndarray:
        """How many independent rows each class's rows are worth."""
        return self.counts**2 / self.totals(self.copies).clip(1)


class Scorer(ABC):
    """One metric. Only `value` takes draws of the truth."""

    is_loss = False
    """Whether lower is better."""
    reads_probabilities = False
    """Whether it can judge only rows of the classes that the model has."""

    @abstractmethod
    def value(self, rows: Scored) -> np.ndarray: ...

    @abstractmethod
    def interval(self, rows: Scored, level: float) -> Interval: ...

    @abstractmethod
    def influence(self, rows: Scored) -> np.ndarray: ...

    def mistake(self, rows: Scored) -> float:
        """How far one more mistake would move the value. A good model may show none in a small sample."""
        return 0.0

    def bias(self, rows: Scored) -> float:
        """How far the value may be off in a way that the rows' influences do not show."""
        return 0.0

    def counted(self, rows: Scored) -> np.ndarray:
        """Which classes the value is about."""
        return rows.counts > 0

    def baseline(self, rows: Scored) -> float:
        """The value for a model that ignores the rows."""
        return float(self.value(rows.guessed()))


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
        return 1 - _ratio(np.square(rows.truth - rows.decided).mean(axis=-1), rows.truth.var(axis=-1))

    def interval(self, rows: Scored, level: float) -> Interval:
        r2 = float(self.value(rows))
        moves = np.square(self.influence(rows) / (1 - r2 or 1)) * rows.copies
        return r2_interval(r2, 1, level, moves.sum() + UNSEEN_ERROR**2 * (moves * rows.copies).max())

    def influence(self, rows: Scored) -> np.ndarray:
        errors, spread = np.square(rows.truth - rows.decided), np.square(rows.truth - rows.truth.mean())
        return (spread * errors.sum() / spread.sum() - errors) / spread.sum()


class _OverClasses(Scorer):
    """The positive class's score, or else the mean over the classes that occur."""

    singles_out = True
    """Whether a positive class is the only one that counts."""
    row_worth = 1.0
    """How much of a class's score one more mistake costs, times the class's rows."""

    @abstractmethod
    def by_class(self, rows: Scored) -> np.ndarray: ...

    @abstractmethod
    def class_influence(self, rows: Scored, place: int) -> np.ndarray: ...

    def class_intervals(self, rows: Scored, values: np.ndarray, level: float) -> list[Interval]:
        """Each class's score varies much as a share of its rows does."""
        return [share_interval(*each, level) for each in zip(values, rows.effective_counts, strict=True)]

    def value(self, rows: Scored) -> np.ndarray:
        counted = self.counted(rows)
        return _ratio(np.where(counted, self.by_class(rows), 0).sum(axis=-1), counted.sum(axis=-1))

    def interval(self, rows: Scored, level: float) -> Interval:
        return self._interval_around(self.by_class(rows), rows, level)

    def _interval_around(self, values: np.ndarray, rows: Scored, level: float) -> Interval:
        counted, intervals = self.counted(rows), np.array(self.class_intervals(rows, values, level))
        if rows.task.positive is not None and self.singles_out:
            return tuple(intervals[counted][0].tolist())
        low, high = mean_interval(values[counted], intervals[counted], rows.effective_counts[counted], level)
        # The mean is also over classes that the sample missed, which may score anything.
        missed = missed_classes(rows.counts)
        share = missed / (missed + counted.sum())
        return low * (1 - share), high * (1 - share) + share

    def influence(self, rows: Scored) -> np.ndarray:
        places = np.flatnonzero(self.counted(rows)).tolist()
        return sum((self.class_influence(rows, place) for place in places), np.zeros(1)) / len(places)

    def mistake(self, rows: Scored) -> float:
        counts = rows.counts[self.counted(rows)]
        return self.row_worth / max(counts.min(), 1) / len(counts)

    def bias(self, rows: Scored) -> float:
        """Over many classes chance cancels, but not the errors of small ones: half a row of each."""
        counts = rows.effective_counts[self.counted(rows)]
        return float(np.mean(0.5 / (counts + 1))) if len(counts) > 2 else 0.0


class BalancedAccuracy(_OverClasses):
    singles_out = False

    def by_class(self, rows: Scored) -> np.ndarray:
        return rows.totals(rows.truth == rows.decided) / rows.counts.clip(1)

    def class_influence(self, rows: Scored, place: int) -> np.ndarray:
        actual, said = rows.truth == place, rows.decided == place
        return actual * (said - said[actual].mean()) / actual.sum()


class F1(_OverClasses):
    row_worth = 0.5

    def counted(self, rows: Scored) -> np.ndarray:
        positive = rows.task.positive_place
        return rows.counts > 0 if positive is None else np.arange(rows.width) == positive

    def by_class(self, rows: Scored) -> np.ndarray:
        mentions = rows.counts + np.bincount(rows.decided, minlength=rows.width)
        return 2 * rows.totals(rows.truth == rows.decided) / mentions.clip(1)

    def class_intervals(self, rows: Scored, values: np.ndarray, level: float) -> list[Interval]:
        involved = [rows.copies[(rows.truth == at) | (rows.decided == at)] for at in range(rows.width)]
        return [f1_interval(f1, effective_rows(involved[at]), level) for at, f1 in enumerate(values)]

    def interval(self, rows: Scored, level: float) -> Interval:
        """F1 is concave in its counts, so a mean over small classes is too low."""
        low, high = super().interval(rows, level)
        return low, min(high + self.bias(rows) / 2, 1)

    def class_influence(self, rows: Scored, place: int) -> np.ndarray:
        actual, said = rows.truth == place, rows.decided == place
        hits, mentions = 2.0 * (actual & said), 1.0 * actual + said
        total = mentions.sum() or 1
        return (hits - hits.sum() / total * mentions) / total


class _Ranking(_OverClasses):
    reads_probabilities = True
    row_worth = 0.5

    def counted(self, rows: Scored) -> np.ndarray:
        positive = rows.task.positive_place
        asked = positive is None or np.arange(rows.width) == positive
        return asked & (rows.counts > 0) & (rows.counts < len(rows.outputs))


class Auc(_Ranking):
    def by_class(self, rows: Scored) -> np.ndarray:
        beaten, own = rows.totals(np.add(*rows.ranks) / 2) - rows.counts**2 / 2, rows.counts
        return beaten / (own * (len(rows.outputs) - own)).clip(1)

    def class_influence(self, rows: Scored, place: int) -> np.ndarray:
        """Each row's part in DeLong's variance."""
        scores, is_class = rows.outputs[:, place], rows.truth == place
        influence = np.zeros(len(scores))
        for side, sign in ((~is_class, -1), (is_class, 1)):
            beaten = np.add(*_ranks(scores[side], scores[~side])) / (2 * (~side).sum())
            influence[side] = sign * (beaten - beaten.mean()) / side.sum()
        return influence

    def interval(self, rows: Scored, level: float) -> Interval:
        """Wilson's interval at DeLong's variance, with one more row of each class ranked at random."""
        auc, own = float(self.value(rows)), rows.effective_counts
        fewer = np.minimum(own, own.sum() - own)[self.counted(rows)]
        pull = np.linalg.norm(1 / fewer) / len(fewer)
        variance = np.square(self.influence(rows)) @ rows.copies + pull**2 / 3
        centre = (auc + pull / 2) / (1 + pull)
        return share_interval(auc, centre * (1 - centre) / variance, level)

    def mistake(self, rows: Scored) -> float:
        fewer = np.minimum(rows.counts, len(rows.truth) - rows.counts)[self.counted(rows)]
        return self.row_worth / fewer.min() / len(fewer)


class AveragePrecision(_Ranking):
    def by_class(self, rows: Scored, own_row: bool = True) -> np.ndarray:
        # At each row's own score for its class: how many rows are flagged, and how many are of that class.
        flagged = len(rows.outputs) - rows.ranks[0]
        # One sort serves every class of every draw, as each has a range of keys to itself.
        starts = rows.cells.reshape(rows.truth.shape) * (len(rows.outputs) + 1)
        keys = np.sort(starts + flagged, axis=None)
        found = keys.searchsorted(starts + flagged, "right") - keys.searchsorted(starts)
        if not own_row:
            found, flagged = found - rows.copies, flagged - rows.copies
        return rows.totals(found.clip(0) / flagged.clip(1)) / rows.counts.clip(1)

    def interval(self, rows: Scored, level: float) -> Interval:
        """Each row counts as a hit in its own precision, which flatters a class of few rows."""
        without = self._interval_around(self.by_class(rows, own_row=False), rows, level)
        return without[0], super().interval(rows, level)[1]

    def class_influence(self, rows: Scored, place: int) -> np.ndarray:
        levels, is_class = np.unique(-rows.outputs[:, place], return_inverse=True)[1], rows.truth == place
        found, flagged = np.bincount(levels, is_class), np.cumsum(np.bincount(levels))
        precision = np.cumsum(found) / flagged
        # A row also counts in the precision at every hit that is ranked with it or below it.
        as_hit = np.cumsum((found / flagged)[::-1])[::-1][levels]
        as_flagged = np.cumsum((found * precision / flagged)[::-1])[::-1][levels]
        value = found @ precision / found.sum()
        return (is_class * (precision[levels] - value + as_hit) - as_flagged) / found.sum()


class _OverLabels(Scorer):
    """A score of two classes for several labels: of all `pooled`, or the mean over the labels that occur."""

    def __init__(self, binary: Scorer, *, pooled: bool = False) -> None:
        self._binary, self._pooled = binary, pooled

    def value(self, rows: Scored) -> np.ndarray:
        values = np.array(
            [
                np.where(each.truth.any(axis=-1), self._binary.value(each), np.nan)
                for each in self._parts(rows)
            ]
        )
        return _ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))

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


def _ranks(values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    among = np.sort(among)
    return among.searchsorted(values), among.searchsorted(values, "right")


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


SCORERS: dict[str, Scorer] = {
    "accuracy": Accuracy(),
    "balanced_accuracy": BalancedAccuracy(),
    "f1": F1(),
    "auc": Auc(),
    "average_precision": AveragePrecision(),
    "brier": Brier(),
    "log_loss": LogLoss(),
    "mae": AbsoluteError(),
    "rmse": RootSquaredError(),
    "r2": R2(),
    "micro_f1": _OverLabels(F1(), pooled=True),
    "macro_f1": _OverLabels(F1()),
    "mean_average_precision": _OverLabels(AveragePrecision()),
}

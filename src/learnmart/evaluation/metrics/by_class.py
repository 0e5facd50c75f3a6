"""Metrics of one class against the others, or their mean over the classes."""

from abc import abstractmethod

import numpy as np

from learnmart.evaluation.metrics.base import Scored, Scorer, ranks_among, ratio
from learnmart.evaluation.uncertainty import (
    effective_rows,
    f1_interval,
    mean_interval,
    missed_classes,
)
from learnmart.models.intervals import Interval, share_interval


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
        return ratio(np.where(counted, self.by_class(rows), 0).sum(axis=-1), counted.sum(axis=-1))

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
            beaten = np.add(*ranks_among(scores[side], scores[~side])) / (2 * (~side).sum())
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
        keys = starts + flagged
        earlier = np.cumsum(rows.counts) - rows.counts.ravel()
        found = ranks_among(keys, keys.ravel())[1] - earlier[rows.cells].reshape(keys.shape)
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

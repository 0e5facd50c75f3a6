"""Intervals for scores that are not a plain share of rows. All take the rows to be drawn independently."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv
from scipy.stats import rankdata

from learnmart.models.intervals import Interval, share_interval


def loss_interval(losses: np.ndarray, level: float, worst: float = 0.0) -> Interval:
    """Fay and Feuer's gamma interval for a mean of skewed losses.

    A sample tends to miss the large ones, so the upper end counts one more: the largest seen, or `worst`.
    """
    unit = max(float(losses.max()), worst)
    if not unit:
        return 0.0, 0.0
    scaled = losses / unit
    total, variance = scaled.sum(), len(losses) * scaled.var(ddof=1) if len(losses) > 1 else 1.0

    def quantile(mean: float, variance: float, share: float) -> float:
        return gammaincinv(mean**2 / variance, share) * variance / mean if mean and variance else mean

    low, high = quantile(total, variance, (1 - level) / 2), quantile(total + 1, variance + 1, (1 + level) / 2)
    return float(low * unit / len(losses)), float(high * unit / len(losses))


def f1_interval(f1: float, rows: int, level: float) -> Interval:
    """F1 rises with the share of hits among the `rows` that are of the class or are said to be."""
    low, high = share_interval(f1 / (2 - f1), rows, level)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def mean_over_classes(
    values: Sequence[float], intervals: Sequence[Interval], rows: Sequence[int], level: float
) -> tuple[float, Interval]:
    """The mean of the classes' scores, with the wider of two intervals.

    Adding the classes' own in squares suits a few uneven classes; one share of all rows suits many.
    """
    mean, count = float(np.mean(values)), len(values)
    below, above = np.linalg.norm(np.array(intervals) - np.array(values)[:, None], axis=0) / count
    low, high = share_interval(mean, count**2 / sum(1 / each for each in rows), level)
    return mean, (max(min(low, mean - below), 0.0), min(max(high, mean + above), 1.0))


def auc_influence(scores: np.ndarray, is_class: np.ndarray) -> tuple[float, np.ndarray]:
    """The AUC, and each row's part in DeLong's variance of it."""
    ranks, influence = rankdata(scores), np.zeros(len(scores))
    for side, sign in ((~is_class, -1), (is_class, 1)):
        beaten = (ranks[side] - rankdata(ranks[side])) / (~side).sum()
        influence[side] = sign * (beaten - beaten.mean()) / side.sum()
    return float(beaten.mean()), influence


def mean_auc(
    scores: np.ndarray, truth: np.ndarray, places: Sequence[int], level: float
) -> tuple[float, Interval]:
    """The mean AUC of these classes, each against the rest, with Wilson's interval at DeLong's variance."""
    aucs, influence, unseen = [], np.zeros(len(truth)), 0.0
    for place in places:
        auc, own = auc_influence(scores[:, place], is_class := truth == place)
        aucs.append(auc)
        influence += own
        unseen += 1 / min(is_class.sum(), (~is_class).sum()) ** 2
    # Few rows hide the rare badly ranked one, so the variance counts one more that is ranked at random.
    auc, count = float(np.mean(aucs)), len(places)
    variance, pull = (influence @ influence + unseen / 3) / count**2, np.sqrt(unseen) / count
    centre = (auc + pull / 2) / (1 + pull)
    return auc, share_interval(auc, centre * (1 - centre) / variance, level)

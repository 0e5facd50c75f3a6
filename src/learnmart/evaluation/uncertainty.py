"""Intervals for scores that are not a plain share of rows.

Rows are taken to be drawn independently, except that each is one of `copies` that stand for one.
"""

import numpy as np
from scipy.special import gammaincinv, stdtrit

from learnmart.models.intervals import Interval, share_interval


def effective_rows(copies: np.ndarray) -> float:
    """How many independent rows these are worth (Kish's effective sample size)."""
    return len(copies) ** 2 / max(float(copies.sum()), 1)


def share_of(flags: np.ndarray, copies: np.ndarray, level: float) -> tuple[float, Interval]:
    """The share of these rows that are flagged, and its interval."""
    share = float(flags.sum() / max(len(flags), 1))
    return share, share_interval(share, effective_rows(copies), level)


def loss_interval(losses: np.ndarray, copies: np.ndarray, level: float, worst: float = 0.0) -> Interval:
    """Fay and Feuer's gamma interval for a mean of skewed losses.

    A sample tends to miss the large ones, so the upper end counts one more: the largest seen, or `worst`.
    """
    unit, rows = max(float((losses * copies).max()), worst * copies.mean()), effective_rows(copies)
    if not unit:
        return 0.0, 0.0
    scaled = losses / unit
    total, variance = scaled.sum(), 1.0
    if rows > 1:
        variance = np.square(scaled - scaled.mean()) @ copies * rows / (rows - 1)

    def quantile(mean: float, variance: float, share: float) -> float:
        return gammaincinv(mean**2 / variance, share) * variance / mean if mean and variance else mean

    low, high = quantile(total, variance, (1 - level) / 2), quantile(total + 1, variance + 1, (1 + level) / 2)
    return float(low * unit / len(losses)), float(high * unit / len(losses))


def f1_interval(f1: float, rows: float, level: float) -> Interval:
    """F1 rises with the share of hits among the `rows` that are of the class or are said to be."""
    low, high = share_interval(f1 / (2 - f1), rows, level)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def mean_interval(values: np.ndarray, intervals: np.ndarray, rows: np.ndarray, level: float) -> Interval:
    """For the mean of the classes' scores, the wider of two intervals.

    Adding the classes' own in squares suits a few uneven classes; one share of all rows suits many.
    """
    mean, count = float(values.mean()), len(values)
    below, above = np.linalg.norm(intervals - values[:, None], axis=0) / count
    low, high = share_interval(mean, count**2 / (1 / rows.clip(1)).sum(), level)
    return float(max(min(low, mean - below), 0)), float(min(max(high, mean + above), 1))


def missed_classes(counts: np.ndarray) -> float:
    """How many classes with no row may occur: Chao's estimate from the rarest that do, and one more."""
    never, once, twice = ((counts == times).sum() for times in range(3))
    return float(min(never, 1 + once * (once - 1) / (2 * (twice + 1))))


def paired_reach(moves: np.ndarray, mistake: float, copies: np.ndarray, level: float) -> float:
    """Half the interval of a difference between two models, given each row's influence on it.

    The rows are taken to have missed one disagreement each way, as Bonett and Price do for shares.
    """
    unseen = max(mistake * copies.mean(), np.abs(moves * copies).max())
    spread = np.sqrt(np.square(moves) @ copies + 2 * unseen**2)
    return float(stdtrit(max(effective_rows(copies) - 1, 1), (1 + level) / 2) * spread)

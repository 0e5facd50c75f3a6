"""Confidence intervals for scores, in closed form. Light to import, since listings show them."""

import math
from numbers import Real
from statistics import NormalDist

from learnmart.errors import UsageError

Interval = tuple[float, float]

LEVEL = 0.95
"""The confidence level of every interval, unless another is asked for."""
R2_VARIANCE = 24
"""Rows times the variance of log(1 - R²). Normal errors give at most 4; long-tailed ones, about this."""


def check_share(name: str, share: float) -> float:
    """`share`, if it lies strictly between 0 and 1."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise UsageError(f"The {name} is {share!r}. Give a share between 0 and 1: 90% is 0.9.")
    return float(share)


def normal_quantile(level: float) -> float:
    """How many standard deviations to either side hold `level` of a normal distribution."""
    return NormalDist().inv_cdf((1 + level) / 2)


def share_interval(share: float, rows: float, level: float = LEVEL) -> Interval:
    """Wilson's interval with a correction for continuity, which keeps its level near 0 and 1."""
    if rows <= 0:
        return 0.0, 1.0
    z = normal_quantile(level)

    def end(side: int) -> float:
        moved = share + side / (2 * rows)
        if not 0 < moved < 1:
            return min(max(moved, 0.0), 1.0)
        reach = z * math.sqrt(moved * (1 - moved) / rows + (z / (2 * rows)) ** 2)
        return (moved + z * z / (2 * rows) + side * reach) / (1 + z * z / rows)

    return end(-1), end(1)


def r2_interval(r2: float, rows: int, level: float = LEVEL, variance: float = R2_VARIANCE) -> Interval:
    """A normal interval on the logarithm of the unexplained share."""
    factor = math.exp(min(normal_quantile(level) * math.sqrt(variance / max(rows, 1)), 10))
    return 1 - (1 - r2) * factor, 1 - (1 - r2) / factor

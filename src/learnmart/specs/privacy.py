"""Differential privacy for a summary: Gaussian noise on the classes' counts and sums, under one budget.

Light to import. Two data sets are neighbours when one is the other with a row added. That row changes one
class's count by 1, and its sum and the total by at most the encoder's bound. The counts are released first,
then the sums of the classes large enough to keep. Both use one scale of noise, and their squared
sensitivities add up to 1, so together they cost what one release of sensitivity 1 does (zCDP composition).
If the row is the only one of its class, the danger is instead that the class shows at all, which the
threshold makes rarer than delta. Whatever is worked out from the released numbers alone is covered too.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

from learnmart.data.schema import Record
from learnmart.errors import PrivacyError, UsageError, require_extra

DELTA = 1e-5
MIN_EPSILON, MAX_EPSILON = 0.001, 100.0
# No published vector or point rests on fewer rows than this.
MIN_ROWS = 10

# The counts' share of the squared sensitivity. They are few, so the sums get nearly all of it.
_COUNT_SHARE = 0.1
# The total's share of the rest. Search leans most on the overall mean, and adding up the noised classes
# alone would give it the noise of them all.
_TOTAL_SHARE = 0.75
# How many times more is spent on the total than on the classes; `fits` allows for the difference.
CONTRAST_NOISE = _TOTAL_SHARE / (1 - _TOTAL_SHARE)
# Covers rows whose float32 length rounds to just above the bound, and rounding in their sum.
_ROUNDING_ALLOWANCE = 1.001


class Privacy(Record):
    """The guarantee of a noised specification, and how much noise gave it."""

    epsilon: float = Field(ge=MIN_EPSILON, le=MAX_EPSILON)
    delta: float = Field(gt=0, lt=1)
    # Each coordinate of the total has this standard deviation, times the root of the number of classes.
    noise: float = Field(gt=0)


@dataclass(frozen=True)
class PrivateSums:
    """What may be published about the classes at positions `kept`. The others must go unmentioned."""

    kept: np.ndarray
    sums: np.ndarray
    counts: np.ndarray
    privacy: Privacy


def check_epsilon(epsilon: float) -> None:
    """Fail before any row is read if this budget cannot be used."""
    if not MIN_EPSILON <= epsilon <= MAX_EPSILON:
        raise UsageError(
            f"Epsilon must be between {MIN_EPSILON:g} and {MAX_EPSILON:g}, not {epsilon:g}. "
            "Smaller is more private; 1 is a common choice."
        )
    require_extra("opendp.measurements", "privacy", "A differentially private specification")


def bound_rows(features: np.ndarray, row_norm: float = 1.0) -> np.ndarray:
    """Shorten rows longer than `row_norm`. The guarantee holds only for sums of such rows."""
    rows = np.nan_to_num(features.astype(np.float64), nan=0.0, posinf=0.0, neginf=0.0)
    return rows * (row_norm / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), row_norm))


def release_sums(
    sums: np.ndarray, counts: np.ndarray, *, epsilon: float, row_norm: float = 1.0
) -> PrivateSums:
    """Add unseeded noise to the sum (classes by dimensions) and the count of each class.

    Pass every class, however small, in an order that does not depend on the rows, such as by name. Dropping
    small classes beforehand would let one row decide about ten. Unlabelled rows are one class.
    """
    check_epsilon(epsilon)
    noised_counts = _noised(np.asarray(counts), 1 / math.sqrt(_COUNT_SHARE), epsilon)
    kept = np.flatnonzero(noised_counts >= rows_needed(epsilon))
    if not kept.size:
        raise PrivacyError(
            f"Too few rows for epsilon {epsilon:g}: a class needs about {rows_needed(epsilon):,} to show "
            "through the noise. Give more rows or a larger epsilon."
        )
    unit = row_norm * _ROUNDING_ALLOWANCE / math.sqrt(1 - _COUNT_SHARE)
    exact = np.asarray(sums, np.float64)[kept]
    by_class = _noised(exact, unit / math.sqrt(1 - _TOTAL_SHARE), epsilon)
    total = _noised(exact.sum(axis=0), unit / math.sqrt(_TOTAL_SHARE), epsilon)
    # Least squares reconciles the two accounts of the total.
    precision = 1 - _TOTAL_SHARE + _TOTAL_SHARE * len(kept)
    return PrivateSums(
        kept=kept,
        sums=by_class + (total - by_class.sum(axis=0)) * _TOTAL_SHARE / precision,
        counts=np.rint(noised_counts[kept]).astype(np.int64),
        privacy=Privacy(
            epsilon=epsilon, delta=DELTA, noise=_scale_for(epsilon) * unit / math.sqrt(precision)
        ),
    )


def rows_needed(epsilon: float) -> int:
    """The noised count that a class must reach. One of under ten rows does so with a chance below delta."""
    count_noise = _scale_for(epsilon) / math.sqrt(_COUNT_SHARE)
    return MIN_ROWS + math.ceil(count_noise * math.sqrt(2 * math.log(1 / DELTA)))


def _noised(values: np.ndarray, unit: float, epsilon: float) -> np.ndarray:
    """`values` with noise that spends the whole budget on a change of length `unit`."""
    mechanism = _gaussian(_scale_for(epsilon), values.size)
    return np.reshape(mechanism(values.ravel() / unit), values.shape) * unit


@cache
def _scale_for(epsilon: float) -> float:
    """The least noise for which OpenDP's own accounting grants (epsilon, delta) at sensitivity 1."""
    from opendp.mod import binary_search_param

    return float(binary_search_param(_gaussian, d_in=1.0, d_out=(float(epsilon), DELTA), bounds=(0.05, 1e5)))


def _gaussian(scale: float, size: int = 2**31 - 1) -> Any:
    # A grid of 2^-30 is four times quicker than the default. OpenDP charges for the rounding by `size`,
    # so the scale found for the largest vector is enough for any.
    from opendp import combinators, domains, measurements, metrics, mod

    mod.enable_features("contrib")
    vectors = domains.vector_domain(domains.atom_domain(T=float, nan=False), size)
    noise = measurements.make_gaussian(vectors, metrics.l2_distance(T=float), scale, k=-30)
    return combinators.make_fix_delta(combinators.make_zCDP_to_approxDP(noise), DELTA)

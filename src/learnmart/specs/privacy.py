"""Differential privacy for a summary: one Gaussian release of every class's count and sum.

Light to import. Two data sets are neighbours when one is the other with a row added. That row changes one
class's count by 1 and its sum by at most the encoder's bound, so all classes share one budget. If it is the
only row of its class, the danger is instead that the class shows at all, which a threshold makes rarer than
delta. Whatever is worked out from the released numbers alone is covered too.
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
# Covers rows whose float32 length rounds to just above the bound, and rounding in their sum.
_ROUNDING_ALLOWANCE = 1.001


class Privacy(Record):
    """The guarantee of a noised specification, and how much noise gave it."""

    epsilon: float = Field(ge=MIN_EPSILON, le=MAX_EPSILON)
    delta: float = Field(gt=0, lt=1)
    noise: float = Field(gt=0)  # standard deviation on each coordinate of a sum; divide by a count for a mean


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
    scale = _scale_for(epsilon)
    sum_unit = row_norm * _ROUNDING_ALLOWANCE / math.sqrt(1 - _COUNT_SHARE)
    count_unit = 1 / math.sqrt(_COUNT_SHARE)
    exact = np.column_stack([np.asarray(sums, np.float64) / sum_unit, np.asarray(counts) / count_unit])
    noised = np.reshape(_gaussian(scale, exact.size)(exact.ravel()), exact.shape)
    noised_counts = noised[:, -1] * count_unit
    kept = np.flatnonzero(noised_counts >= rows_needed(epsilon))
    if not kept.size:
        raise PrivacyError(
            f"Too few rows for epsilon {epsilon:g}: a class needs about {rows_needed(epsilon):,} to show "
            "through the noise. Give more rows or a larger epsilon."
        )
    return PrivateSums(
        kept=kept,
        sums=noised[kept, :-1] * sum_unit,
        counts=np.rint(noised_counts[kept]).astype(np.int64),
        privacy=Privacy(epsilon=epsilon, delta=DELTA, noise=scale * sum_unit),
    )


def rows_needed(epsilon: float) -> int:
    """The noised count that a class must reach. One of under ten rows does so with a chance below delta."""
    count_noise = _scale_for(epsilon) / math.sqrt(_COUNT_SHARE)
    return MIN_ROWS + math.ceil(count_noise * math.sqrt(2 * math.log(1 / DELTA)))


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

"""The reduced kernel mean embedding (RKME): a few weighted points that stand in for many rows.

Light to import. `fitting.py` makes one from rows.
"""

import base64
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from learnmart.data.schema import MAX_NAME_LENGTH, Record
from learnmart.errors import UsageError

MAX_POINTS = 2_000
# Far above real values, and low enough that no square or product overflows.
MAX_MAGNITUDE = 1e30

_RAW_PREFIX = "raw-columns:"
_KERNEL_CELLS_AT_ONCE = 1_000_000

Precision = Literal["<f4", "<f8"]


class Rkme(Record):
    """Weighted points under the kernel `exp(-gamma * |x - y|²)`. Build one with `Rkme.of`."""

    space: str = Field(max_length=MAX_NAME_LENGTH)
    gamma: float = Field(gt=0, le=MAX_MAGNITUDE)
    weights: tuple[Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)], ...] = Field(
        min_length=1, max_length=MAX_POINTS
    )
    precision: Precision
    coordinates: str = Field(repr=False)  # base64, point after point

    @classmethod
    def of(cls, space: str, points: np.ndarray, weights: ArrayLike, gamma: float) -> Self:
        """Wrap arrays. Points stay float32 if they are; anything else is kept as float64."""
        precision: Precision = "<f4" if points.dtype == np.float32 else "<f8"
        return cls(
            space=space,
            gamma=gamma,
            weights=tuple(np.asarray(weights, dtype=float).tolist()),
            precision=precision,
            coordinates=base64.b64encode(points.astype(precision).tobytes()).decode(),
        )

    @property
    def points(self) -> np.ndarray:
        """A read-only array with one point per row."""
        content = base64.b64decode(self.coordinates, validate=True)
        return np.frombuffer(content, self.precision).reshape(len(self.weights), -1)

    @property
    def squared_length(self) -> float:
        return inner_product(self, self)

    @property
    def is_raw(self) -> bool:
        """Whether the points are in a table's own units, as the `learnware` package keeps them."""
        return self.space.startswith(_RAW_PREFIX)

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        points = self.points
        if not (points.size and np.abs(points).max() <= MAX_MAGNITUDE):
            raise ValueError(f"points must be numbers no larger than {MAX_MAGNITUDE:g}")
        if self.is_raw and self.space != raw_space(points.shape[1]):
            raise ValueError("the points are not as wide as their space")
        return self


def raw_space(columns: int) -> str:
    """The space of a table's unnamed, unscaled numeric columns."""
    return f"{_RAW_PREFIX}{columns}"


def shared_gamma(row_norm: float = 1.0) -> float:
    """The bandwidth for an encoder whose rows have this length.

    It is the median heuristic worked out in advance: unrelated rows are about orthogonal, so their squared
    distance is twice the squared length. A median taken from each party's own rows would give each its own
    kernel, and their embeddings could not be compared.
    """
    return 1 / (2 * row_norm**2)


def gaussian_kernel(first: np.ndarray, second: np.ndarray, gamma: float) -> np.ndarray:
    """The kernel between every row of `first` and every row of `second`, in float64."""
    # Moving the origin among the points keeps the digits that large raw values would cancel.
    origin = second[0].astype(np.float64)
    first, second = first - origin, second - origin
    squared = first @ (-2 * second.T)
    squared += np.einsum("ij,ij->i", first, first)[:, None]
    squared += np.einsum("ij,ij->i", second, second)
    np.maximum(squared, 0, out=squared)
    squared *= -gamma
    return np.exp(squared, out=squared)


def evaluate(rkme: Rkme, rows: np.ndarray) -> np.ndarray:
    """The embedding's value at each row: how well it explains that row."""
    points, weights = rkme.points, np.array(rkme.weights)
    step = max(1, _KERNEL_CELLS_AT_ONCE // max(points.shape))
    values = np.empty(len(rows))
    for start in range(0, len(rows), step):
        values[start : start + step] = (
            gaussian_kernel(rows[start : start + step], points, rkme.gamma) @ weights
        )
    return values


def comparable(first: Rkme, second: Rkme) -> bool:
    """Whether two embeddings share a space, a width and a kernel."""
    same_kernel = first.space == second.space and first.gamma == second.gamma
    return same_kernel and first.points.shape[1] == second.points.shape[1]


def inner_product(first: Rkme, second: Rkme) -> float:
    """The inner product of two embeddings."""
    if not comparable(first, second):
        raise UsageError(
            f"An RKME in {first.space!r} with gamma {first.gamma:g} cannot be compared with one in "
            f"{second.space!r} with gamma {second.gamma:g}. Make both with the same encoder and gamma."
        )
    return float(evaluate(first, second.points) @ second.weights)


def squared_mmd(first: Rkme, second: Rkme) -> float:
    """The squared maximum mean discrepancy: the squared distance between two embeddings."""
    return max(0.0, first.squared_length - 2 * inner_product(first, second) + second.squared_length)


def similarity(first: Rkme, second: Rkme) -> float:
    """From 0 to 1, which is for equal embeddings."""
    # A narrow kernel shrinks all embeddings, and a wide one makes them all alike, so a distance is set
    # against their length or against the spread of the rows in them, whichever is less.
    lengths = first.squared_length + second.squared_length
    return max(1 - squared_mmd(first, second) / max(min(lengths, 1 - lengths / 2), 1e-12), 0)

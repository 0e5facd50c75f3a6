"""The summary: means of encoded rows, one per class for an owner, one for a user. Light to import."""

import base64
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from learnmart.data.schema import MAX_NAME_LENGTH, Label, Record
from learnmart.encoders.spaces import BLOCK, TEXT_SPACE
from learnmart.encoders.tolerance import Tolerance, implied_tolerance

if TYPE_CHECKING:
    from learnmart.encoders.base import Encoder

MAX_GROUPS = 100
MAX_ROWS = 10**12
# Means lie within ±1 until privacy noise is added.
MAX_MAGNITUDE = 100.0

Space = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class Summary(Record):
    """Means of groups of rows. A group's label is None unless it is one class. Build with `Summary.of`."""

    space: Space
    labels: tuple[Label | None, ...] = Field(min_length=1, max_length=MAX_GROUPS)
    counts: tuple[Annotated[int, Field(ge=1, le=MAX_ROWS)], ...] = Field(max_length=MAX_GROUPS)
    vectors: str = Field(repr=False)  # base64 of little-endian float16, mean after mean
    # Both are left out where the space implies them.
    encoder: Space | None = Field(default=None, exclude_if=lambda name: name is None)
    tolerance: Tolerance | None = Field(default=None, exclude_if=lambda tolerance: tolerance is None)
    # How many times the specification's privacy noise this summary has.
    noise_factor: float = Field(default=1, ge=1, le=10, exclude_if=lambda factor: factor == 1)

    @classmethod
    def of(cls, space: str, means: np.ndarray, counts: np.ndarray, labels: Sequence[Label | None]) -> Self:
        # Three digits are far finer than any sample's noise, and more would only describe single rows.
        rounded = np.clip(means, -MAX_MAGNITUDE, MAX_MAGNITUDE).astype("<f2") + np.float16(0)
        return cls(
            space=space,
            labels=tuple(labels),
            counts=tuple(counts.tolist()),
            vectors=base64.b64encode(rounded.tobytes()).decode(),
        )

    def made_with(self, encoder: "Encoder") -> Self:
        """With the encoder's name and tolerance, so that a market need not know it."""
        implied = implied_tolerance(encoder.kind, encoder.space)
        if encoder.tolerance == implied and (encoder.kind != "text" or encoder.space == TEXT_SPACE):
            return self
        return self.model_copy(update={"encoder": encoder.name, "tolerance": encoder.tolerance})

    @property
    def means(self) -> np.ndarray:
        """One float32 row per group."""
        stored = np.frombuffer(base64.b64decode(self.vectors, validate=True), "<f2")
        return stored.astype(np.float32).reshape(len(self.counts), -1)

    @property
    def shares(self) -> np.ndarray:
        """Each group's share of the rows."""
        return np.array(self.counts) / sum(self.counts)

    @property
    def mean(self) -> np.ndarray:
        """The mean of all groups' rows."""
        return (self.shares @ self.means).astype(np.float32)

    @property
    def dimensions(self) -> int:
        return (len(self.vectors.rstrip("=")) * 3 // 4) // (2 * len(self.counts))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.labels) != len(self.counts):
            raise ValueError("each group needs one label and one count")
        if any(isinstance(label, str) and len(label) > MAX_NAME_LENGTH for label in self.labels):
            raise ValueError(f"a label is over {MAX_NAME_LENGTH} characters")
        means = self.means
        if not (means.size and np.abs(means).max() <= MAX_MAGNITUDE):
            raise ValueError(f"means must be numbers no larger than {MAX_MAGNITUDE:g}")
        return self


def cut(vectors: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The blocks at `places` of each table vector."""
    return vectors.reshape(len(vectors), -1, BLOCK)[:, places].reshape(len(vectors), -1)

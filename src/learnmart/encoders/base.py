"""What every encoder is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from learnmart.data.schema import KIND_NAMES, Kind, Schema
from learnmart.encoders.definitions import CodeDefinition, Definition
from learnmart.encoders.tolerance import Tolerance, implied_tolerance
from learnmart.errors import DataError
from learnmart.progress import track
from learnmart.validation import checked

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset


class Encoder:
    """Turns rows of one `kind` into float32 vectors of length `row_norm`, the same for everyone.

    A subclass sets `name`, `kind`, `space` and `dimensions`, and implements `encode_batch`. Only vectors of
    one `space` are ever compared, so a change to what an encoder computes needs a new one.
    """

    name: str
    kind: Kind
    space: str
    dimensions: int
    row_norm = 1.0
    batch_rows = 512
    costly = False
    """Whether a row takes so long that its vector is cached, and a specification rests on a sample."""

    @property
    def tolerance(self) -> Tolerance:
        """How far apart data may be in this space, and still fit."""
        return implied_tolerance(self.kind, self.space)

    @property
    def definition(self) -> Definition | None:
        """How a model stores the encoder. None if models use features fitted to their own rows instead."""
        fields = {name: getattr(self, name) for name in ("kind", "name", "space", "dimensions")}
        return checked(CodeDefinition, **fields)

    @property
    def parts(self) -> Mapping[str, bytes]:
        """The graphs and tokenizers that the definition names, by digest."""
        return {}

    def for_inputs(self, inputs: Schema) -> Encoder:
        """The encoder for rows of this schema. Only that of tables depends on it."""
        return self

    def encode(self, data: Dataset) -> np.ndarray:
        """One vector for each row, computed `batch_rows` at a time."""
        if data.kind != self.kind:
            raise DataError(
                f"Expected {KIND_NAMES[self.kind]}, not {data.kind} data. Give one kind of data at a time."
            )
        if 0 < len(data) <= self.batch_rows:
            return self.encode_batch(data)
        vectors = np.empty((len(data), self.dimensions), np.float32)
        starts = range(0, len(data), self.batch_rows)
        for start, rows in zip(track(starts, "Encoding"), data.chunks(self.batch_rows), strict=True):
            vectors[start : start + len(rows)] = self.encode_batch(rows)
        return vectors

    def encode_batch(self, rows: Dataset, /) -> np.ndarray:
        """An array of `len(rows)` by `dimensions`."""
        raise NotImplementedError

    def encode_names(self, phrases: Sequence[str]) -> np.ndarray | None:
        """A vector for each name or description of a class, near those of its rows. None if it cannot."""
        from learnmart.data.dataset import Texts

        return self.encode(Texts(phrases)) if self.kind == "text" else None

    def seconds_per_row(self, data: Dataset) -> float:
        """About what one of these rows takes on one core. It is never timed, so choices made by it repeat."""
        return 0.01 if self.costly else 0.0

    def __repr__(self) -> str:
        return f"<Encoder {self.name}: {KIND_NAMES[self.kind]} to {self.dimensions} numbers>"

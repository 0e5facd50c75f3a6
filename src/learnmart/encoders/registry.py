"""Which frozen encoder turns a kind of data into vectors."""

from typing import Protocol

import numpy as np

from learnmart.data.dataset import Dataset, Images
from learnmart.data.schema import Schema
from learnmart.encoders.columns import TableEncoder
from learnmart.encoders.pictures import ImageEncoder, default_encoder
from learnmart.encoders.words import TextEncoder
from learnmart.errors import DataError


class RowEncoder(Protocol):
    """Maps rows to float32 vectors of length `row_norm`. Only vectors of one `space` can be compared."""

    space: str
    dimensions: int
    row_norm: float

    def encode(self, data: Dataset) -> np.ndarray: ...


def row_encoder(schema: Schema, image_encoder: ImageEncoder | None = None) -> RowEncoder:
    """The encoder for data of this schema. Pictures get the default one unless another is given."""
    if schema.kind == "table":
        return TableEncoder(schema)
    if schema.kind == "text":
        return TextEncoder()
    return _PictureRows(image_encoder or default_encoder())


class _PictureRows:
    row_norm = 1.0

    def __init__(self, encoder: ImageEncoder) -> None:
        self._encoder = encoder
        self.space = encoder.space
        self.dimensions = encoder.dimensions

    def encode(self, data: Dataset) -> np.ndarray:
        if not isinstance(data, Images):
            raise DataError(f"Expected pictures, not {data.kind} data. Give one kind of data at a time.")
        return self._encoder.encode(data)

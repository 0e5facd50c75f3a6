"""Image preprocessing, stated as data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from learnmart.data.schema import Record

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE = 1024
MAX_ASPECT = 8
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]


class Pixels(Record):
    """Turn pictures into a float32 batch: `(value / divide_by - mean) / std`.

    Pictures are stretched to `width` by `height`. With `shorter_side`, they are instead scaled until
    their shorter side has that length, and their middle is cut out.
    """

    op: Literal["pixels"] = "pixels"
    width: Side
    height: Side
    shorter_side: int | None = Field(default=None, ge=1, le=2 * MAX_SIDE)
    interpolation: Literal["nearest", "bilinear", "bicubic", "box"] = "bilinear"
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    channels_last: bool = False
    divide_by: float = Field(default=255.0, gt=0)
    mean: tuple[float, ...] = (0.0,)
    std: tuple[Annotated[float, Field(gt=0)], ...] = (1.0,)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not {len(self.mean), len(self.std)} <= {1, self.depth}:
            raise ValueError("mean and std need one value, or one for each channel")
        if self.shorter_side is not None and self.shorter_side < max(self.width, self.height):
            raise ValueError("shorter_side must be at least the width and the height")
        return self

    @property
    def depth(self) -> int:
        return 1 if self.channels == "grey" else 3

    def apply(self, pictures: Iterable[Image]) -> np.ndarray:
        batch = np.array([np.asarray(self._fit(picture)) for picture in pictures], np.uint8)
        batch = batch.reshape(-1, self.height, self.width, self.depth)
        if self.channels == "bgr":
            batch = batch[..., ::-1]
        values = np.ascontiguousarray(batch.transpose(0, 3, 1, 2), np.float32)
        values /= np.float32(self.divide_by)
        values -= np.array(self.mean, np.float32)[:, None, None]
        values /= np.array(self.std, np.float32)[:, None, None]
        return np.ascontiguousarray(values.transpose(0, 2, 3, 1)) if self.channels_last else values

    def _fit(self, picture: Image) -> Image:
        from PIL.Image import Resampling

        if self.channels == "grey":
            picture = picture.convert("L")
        method = Resampling[self.interpolation.upper()]
        if self.shorter_side is None:
            return picture.resize((self.width, self.height), method)
        # Of a very long picture only the middle is scaled, since the whole could fill the memory.
        longest = MAX_ASPECT * min(picture.size)
        if max(picture.size) > longest:
            picture = _middle(picture, min(picture.width, longest), min(picture.height, longest))
        wide, high = (self.shorter_side * side // min(picture.size) for side in picture.size)
        return _middle(picture.resize((wide, high), method), self.width, self.height)


def _middle(picture: Image, width: int, height: int) -> Image:
    left, top = round((picture.width - width) / 2), round((picture.height - height) / 2)
    return picture.crop((left, top, left + width, top + height))

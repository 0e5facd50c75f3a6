"""A trained SpecNet, `t(max_i h(x_i))`, run with NumPy alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from learnmart.data.schema import Schema
from learnmart.errors import UsageError
from learnmart.specs.specnet.fusion import Calibration
from learnmart.specs.specnet.layout import CONVOLUTIONS, PICTURE_SIDE, Header, Tensors, pack, unpack
from learnmart.specs.specnet.novelty import Novelty
from learnmart.specs.specnet.pooling import SetMaximum
from learnmart.storage import digest

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset

ROWS_AT_ONCE = 256


def pixels_of(images: Dataset) -> np.ndarray:
    """What the convolutional network sees: uint8, (rows, side, side, 3)."""
    from learnmart.data.dataset import Images
    from learnmart.encoders.pixels import Pixels

    if not isinstance(images, Images):
        raise UsageError("The convolutional SpecNet needs images. Use the network named 'features'.")
    resize = Pixels(width=PICTURE_SIDE, height=PICTURE_SIDE, channels_last=True, divide_by=1)
    return np.concatenate([resize.apply([images.open(row)]).astype(np.uint8) for row in range(len(images))])


class Generator:
    """Turns a data set into a SpecNet vector. Its `space` is the digest of its file."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._header, self._tensors = unpack(content)
        self.space = digest(content)
        self.network = self._header.network
        self.inputs = self._header.inputs
        self.encoder_space = self._header.encoder_space
        self.calibration = self._header.calibration
        self.set_size = self._header.set_size
        self.class_means = self._tensors["class_means"]
        self.trait_count = len(self._tensors["h1.bias"])
        self.dimensions = len(self._tensors["t1.bias"]) + 1

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(content)

    @classmethod
    def from_weights(cls, header: Header, tensors: Tensors) -> Self:
        return cls(pack(header, tensors))

    def to_bytes(self) -> bytes:
        return self._content

    def calibrated(self, calibration: Calibration) -> Self:
        return self.from_weights(self._header.model_copy(update={"calibration": calibration}), self._tensors)

    def accepts(self, schema: Schema, encoder_space: str) -> bool:
        """Whether this generator can describe data with that schema and encoder."""
        return (
            schema.kind == self.inputs.kind
            and encoder_space == self.encoder_space
            and not self.inputs.missing_from(schema)
        )

    def pooler(self) -> Pooler:
        return Pooler(self)

    def traits(self, rows: np.ndarray) -> np.ndarray:
        """The paper's h: numbers in [0, 1] for each row of features, or each picture from `pixels_of`."""
        if self.network == "conv":
            rows = rows.astype(np.float32) / 127.5 - 1
            for layer in CONVOLUTIONS:
                rows = np.maximum(self._apply(layer, _patches(rows)), 0)
            rows = rows.reshape(len(rows), -1)
        # The sigmoid, in a form that cannot overflow.
        return 0.5 + 0.5 * np.tanh(0.5 * self._apply("h1", np.maximum(self._apply("h0", rows), 0)))

    def embed(self, pooled: np.ndarray) -> np.ndarray:
        """The paper's t, scaled to length one."""
        output = self._apply("t1", np.maximum(self._apply("t0", pooled), 0))
        return output / max(float(np.linalg.norm(output)), 1e-12)

    def _apply(self, layer: str, values: np.ndarray) -> np.ndarray:
        product = values.reshape(-1, values.shape[-1]) @ self._tensors[f"{layer}.weight"]
        return product.reshape(*values.shape[:-1], -1) + self._tensors[f"{layer}.bias"]


class Pooler:
    """Takes rows in any order and any chunks, in constant memory, and gives their vector."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._maximum = SetMaximum(generator.trait_count, generator.set_size)
        self._novelty = Novelty(generator.class_means)

    def add(self, data: Dataset, features: np.ndarray) -> None:
        """Take in `data`, whose rows the row encoder turned into `features`."""
        generator = self._generator
        if data.kind == "table" and data.schema != generator.inputs:
            from learnmart.encoders.columns import ColumnEncoder

            features = ColumnEncoder(generator.inputs).encode(data)
        if features.shape[1] != generator.class_means.shape[1]:
            raise UsageError(
                "This generator was trained with another encoder. Train it again for this market."
            )
        for start in range(0, len(features), ROWS_AT_ONCE):
            positions = np.arange(start, min(start + ROWS_AT_ONCE, len(features)))
            rows = pixels_of(data.take(positions)) if generator.network == "conv" else features[positions]
            self.add_traits(generator.traits(rows), features[positions])

    def add_traits(self, traits: np.ndarray, features: np.ndarray) -> None:
        """Take in rows that have been through `Generator.traits` already."""
        self._maximum.add(traits)
        self._novelty.add(features)

    def vector(self) -> np.ndarray | None:
        """The embedding and then the novelty, or None while one row would be in over half of the sets."""
        if self._maximum.rows < 2 * self._generator.set_size:
            return None
        embedding = self._generator.embed(self._maximum.pooled())
        return np.append(embedding, self._novelty.value()).astype(np.float32)


def _patches(pictures: np.ndarray) -> np.ndarray:
    """The 3 by 3 neighbourhood of every second pixel, which makes a convolution a matrix product."""
    padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1), (0, 0)))
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2].transpose(0, 1, 2, 4, 5, 3)
    return windows.reshape(*windows.shape[:3], -1)

"""A trained SpecNet, `t(max_i h(x_i))`, run with NumPy alone."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from learnmart.data.schema import Schema
from learnmart.errors import UsageError
from learnmart.specs.privacy import Noise
from learnmart.specs.specification import Specification, over_columns
from learnmart.specs.specnet.fusion import Calibration
from learnmart.specs.specnet.layout import CONVOLUTIONS, PICTURE_SIDE, Header, Tensors, pack, unpack
from learnmart.specs.specnet.pooling import mean_maximum, novelty, sampling_error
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

    def own_part(self, vectors: np.ndarray, schema: Schema) -> np.ndarray:
        """What this generator reads of encoded rows, or of their means."""
        vectors = over_columns(vectors, schema, self.inputs)
        if vectors.shape[1] != self.class_means.shape[1]:
            raise UsageError(
                "This generator was trained with another encoder. Train it again for this market."
            )
        return vectors

    def traits_of(self, data: Dataset, features: np.ndarray) -> np.ndarray:
        """The traits of `data`, whose rows the row encoder turned into `features`."""
        if self.network != "conv":
            return self.traits(features)
        return np.concatenate([self.traits(pixels_of(rows)) for rows in data.chunks(ROWS_AT_ONCE)])

    def vector(self, traits: np.ndarray, features: np.ndarray) -> np.ndarray | None:
        """The exact embedding and then the novelty; None while one row would be in over half of the sets."""
        if len(traits) < 2 * self.set_size:
            return None
        embedding = self.embed(mean_maximum(traits, self.set_size))
        strangeness = novelty(self.class_means, features.mean(axis=0, dtype=float), sampling_error(features))
        return np.append(embedding, strangeness).astype(np.float32)

    def vector_for(
        self, specification: Specification, traits: np.ndarray, noise: Noise | None, share: float
    ) -> np.ndarray | None:
        """As `vector`, for this share of the budget. The novelty costs none, since the summary gives it."""
        own = specification.in_space(self.encoder_space)
        assert own is not None and own.summary is not None
        if own.rows < 2 * self.set_size or len(traits) < self.set_size:
            return None
        pooled = mean_maximum(traits, self.set_size)
        if noise is not None:
            # Adding a row moves each trait of this total by less than the size of a set.
            total, bound = len(traits) * (pooled - 0.5), self.set_size * math.sqrt(len(pooled))
            pooled = np.clip(noise.add(self.space, total, share, bound) / own.rows + 0.5, 0, 1)
        (mean,) = self.own_part(own.summary.mean[None].astype(float), own.inputs)
        added = len(mean) * own.noise.on_mean(own.summary.counts) ** 2
        sampling = max(max(len(self.inputs.columns), 1) - mean @ mean + added, 0) / (own.rows - 1)
        return np.append(self.embed(pooled), novelty(self.class_means, mean, sampling + added))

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


def _patches(pictures: np.ndarray) -> np.ndarray:
    """The 3 by 3 neighbourhood of every second pixel, which makes a convolution a matrix product."""
    padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1), (0, 0)))
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2].transpose(0, 1, 2, 4, 5, 3)
    return windows.reshape(*windows.shape[:3], -1)

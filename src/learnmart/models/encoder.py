"""Frozen image encoders: what image specifications, features and trained models are built on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from learnmart.data.schema import Record
from learnmart.models.pixels import Pixels
from learnmart.progress import track
from learnmart.storage import digest

if TYPE_CHECKING:
    from learnmart.data.dataset import Images
    from learnmart.models.model import Model
    from learnmart.models.runtime import Session

BATCH = 32


class EncoderDefinition(Record):
    """Preprocessing, and the digest of the graph that takes it to centred unit rows."""

    format: Literal[1] = 1
    pixels: Pixels
    graph: str = Field(pattern="^[0-9a-f]{64}$")
    dimensions: int = Field(ge=1, le=16_384)


class ImageEncoder:
    """Maps pictures to centred rows of length one. Its graph is fetched when first needed."""

    def __init__(self, definition: EncoderDefinition, fetch: Callable[[str], bytes]) -> None:
        self.definition = definition
        self.dimensions = definition.dimensions
        self.space = digest(self.to_bytes())
        self._fetch = fetch

    def to_bytes(self) -> bytes:
        """A little JSON that names the parts; its digest is the space."""
        return self.definition.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, content: bytes, fetch: Callable[[str], bytes]) -> ImageEncoder:
        return cls(EncoderDefinition.model_validate_json(content), fetch)

    @cached_property
    def parts(self) -> Mapping[str, bytes]:
        return {self.definition.graph: self._fetch(self.definition.graph)}

    def encode(self, images: Images) -> np.ndarray:
        vectors = np.empty((len(images), self.dimensions), np.float32)
        for start in track(range(0, len(images), BATCH), "Encoding pictures"):
            rows = range(start, min(start + BATCH, len(images)))
            vectors[rows] = self._session.run(
                {"pixels": self.definition.pixels.apply(map(images.open, rows))}
            )
        return vectors

    @cached_property
    def _session(self) -> Session:
        from learnmart.models.runtime import Session

        return Session(self.parts[self.definition.graph])


@cache
def default_encoder() -> ImageEncoder:
    """ResNet-18 at 64 pixels. Its weights (47 MB) are downloaded once, at a pinned revision."""
    from learnmart.models import resnet

    graph = resnet.resnet_graph(resnet.download_weights(), resnet.shipped_centre())
    return _encoder(resnet.PIXELS, graph, resnet.DIMENSIONS)


@cache
def pixel_encoder(size: int = 8) -> ImageEncoder:
    """The pixels of a small colour thumbnail. It needs no download, and suits digits and icons."""
    from learnmart.models.graphs import GraphWriter

    graph = GraphWriter()
    values = graph.add("Flatten", "pixels")
    # Taking out all of a picture's brightness would make plain black and plain white the same.
    level = graph.add("Mul", graph.add("ReduceMean", values, np.array([1], np.int64)), np.float32(0.75))
    rows = graph.unit_rows(graph.add("Sub", values, level))
    content = graph.finish({"pixels": (3, size, size)}, rows, 3 * size**2).SerializeToString()
    return _encoder(Pixels(width=size, height=size, interpolation="box", mean=(0.5,)), content, 3 * size**2)


def encoder_of(models: Iterable[Model]) -> ImageEncoder | None:
    """The encoder inside the first of `models` that is built on one."""
    return next((model.encoder for model in models if model.encoder is not None), None)


def _encoder(pixels: Pixels, graph: bytes, dimensions: int) -> ImageEncoder:
    definition = EncoderDefinition(pixels=pixels, graph=digest(graph), dimensions=dimensions)
    return ImageEncoder(definition, {definition.graph: graph}.__getitem__)

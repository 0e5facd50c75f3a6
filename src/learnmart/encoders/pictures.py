"""Encoders of pictures."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from learnmart.encoders.definitions import PictureDefinition
from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.pixels import Pixels
from learnmart.encoders.tolerance import Tolerance
from learnmart.errors import LearnmartWarning, NotFoundError, UnavailableError
from learnmart.storage import digest

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset, Images
    from learnmart.graphs.writer import GraphWriter

# A batch holds about as many pixels as 16 pictures of 64 by 64. Larger ones are no faster, and keep fewer
# cores busy.
PIXELS_AT_ONCE = 2**16
# A thumbnail is computed faster than it is looked up.
MIN_COSTLY_WIDTH = 32
# For estimates of time: the seconds of a pixel in a transformer of width one.
USUAL_PIXEL_SECONDS = 2e-11
CAPTION = "this is a photo of {}."


class ImageEncoder(NetworkEncoder):
    """Maps pictures to centred rows of length one."""

    batch_rows = 128
    read_captions: Callable[[Sequence[str]], np.ndarray] | None = None
    """Gives captions unit vectors in this space. It is no part of the definition, so no model holds it."""

    @classmethod
    def of(
        cls,
        pixels: Pixels,
        graph: bytes,
        dimensions: int,
        name: str | None = None,
        tolerance: Tolerance | None = None,
    ) -> ImageEncoder:
        """The encoder that runs an ONNX graph on pictures preprocessed in this way."""
        definition = PictureDefinition(pixels=pixels, graph=digest(graph), dimensions=dimensions)
        return cls(definition, {definition.graph: graph}.__getitem__, name, tolerance)

    @property
    def costly(self) -> bool:  # type: ignore[override]
        return self.definition.pixels.width >= MIN_COSTLY_WIDTH

    def check(self) -> None:
        self._check_graph(1, "only pixels")

    def encode_names(self, phrases: Sequence[str]) -> np.ndarray | None:
        if (read := self.read_captions) is None:
            return None
        captions = [CAPTION.format(phrase) for phrase in phrases]
        try:
            return self._cached(map(str.encode, captions), lambda new: read([captions[at] for at in new]))
        except (UnavailableError, NotFoundError) as error:
            warnings.warn(f"{error} The class names go unused.", LearnmartWarning, stacklevel=2)
            return None

    def seconds_per_row(self, data: Dataset) -> float:
        pixels = self.definition.pixels
        return self.seconds or USUAL_PIXEL_SECONDS * pixels.width * pixels.height * self.dimensions**2

    def _contents(self, rows: Images) -> Iterator[bytes]:
        for row in range(len(rows)):
            yield rows.encoded(row) or repr((picture := rows.open(row)).size).encode() + picture.tobytes()

    def _compute(self, rows: Images) -> np.ndarray:
        pixels = self.definition.pixels
        batches = rows.chunks(max(PIXELS_AT_ONCE // (pixels.width * pixels.height), 1))
        return self._run([pixels.apply(map(batch.open, range(len(batch))))] for batch in batches)


def levelled(graph: GraphWriter, rows: str) -> str:
    """Unit rows less their own mean. Where no activation is negative, all pictures share that level."""
    return graph.unit_rows(graph.add("Sub", rows, graph.add("ReduceMean", rows, [1])))


@cache
def pixel_encoder(size: int = 8) -> ImageEncoder:
    """The pixels of a small colour thumbnail. It needs no download, and suits digits and icons."""
    from learnmart.graphs.writer import GraphWriter

    graph = GraphWriter()
    values = graph.add("Flatten", "pixels")
    # Taking out all of a picture's brightness would make plain black and plain white the same.
    level = graph.add("Mul", graph.add("ReduceMean", values, [1]), np.float32(0.75))
    rows = graph.unit_rows(graph.add("Sub", values, level))
    content = graph.finish({"pixels": (3, size, size)}, rows, 3 * size**2).SerializeToString()
    pixels = Pixels(width=size, height=size, interpolation="box", mean=(0.5,))
    return ImageEncoder.of(pixels, content, 3 * size**2, "pixels" if size == 8 else f"pixels-{size}")

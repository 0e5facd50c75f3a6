"""Frozen image encoders: what image specifications, features and trained models are built on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from learnmart.data.schema import Record
from learnmart.encoders import cache as vector_cache
from learnmart.encoders.pixels import Pixels
from learnmart.graphs.parts import Digest, Part
from learnmart.progress import track
from learnmart.storage import digest
from learnmart.validation import read_record

if TYPE_CHECKING:
    from learnmart.data.dataset import Images

# The space of `default_encoder()`, for those who must know it without the download.
DEFAULT_SPACE = "d50e5fb5c120669e4f0ee5176e1b8e5abd991d617763b47819f3a0d5878b3771"

BATCH = 32
CHUNK = 512
# A thumbnail is computed faster than it is looked up.
MIN_CACHED_WIDTH = 32


class EncoderDefinition(Record):
    """Preprocessing, and the digest of the graph that takes it to centred unit rows."""

    format: Literal[1] = 1
    pixels: Pixels
    graph: Digest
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
        return cls(read_record(EncoderDefinition, content, "The image encoder", 2**16), fetch)

    @property
    def parts(self) -> Mapping[str, bytes]:
        return {self.definition.graph: self._graph.content}

    def encode(self, images: Images) -> np.ndarray:
        """One float32 row for each picture. A network's rows for files are kept in the cache folder."""
        vectors = np.empty((len(images), self.dimensions), np.float32)
        starts = range(0, len(images), CHUNK)
        for start in track(starts, "Encoding pictures") if len(starts) > 1 else starts:
            rows = range(start, min(start + CHUNK, len(images)))
            keys = self._cache_keys(images, rows)
            held = vector_cache.recall(list(keys.values())) if keys else {}
            new = [row for row in rows if len(held.get(keys.get(row, b""), b"")) != vectors[row].nbytes]
            for row in set(rows).difference(new):
                vectors[row] = np.frombuffer(held[keys[row]], np.float32)
            if new:
                vectors[new] = self._run(images, new)
            if keys and new:
                vector_cache.remember({keys[row]: vectors[row].tobytes() for row in new if row in keys})
        return vectors

    def _cache_keys(self, images: Images, rows: range) -> dict[int, bytes]:
        if self.definition.pixels.width < MIN_CACHED_WIDTH:
            return {}
        files = ((row, images.encoded(row)) for row in rows)
        return {row: digest((self.space + digest(file)).encode()).encode() for row, file in files if file}

    def _run(self, images: Images, rows: list[int]) -> np.ndarray:
        from learnmart.graphs.checks import check_graph
        from learnmart.graphs.runtime import session_of, thread_count

        self._graph.read(check_graph)
        # Threads that share one batch all wait whenever decoding takes a core; those of two batches do not.
        at_once = min(thread_count(), 2)
        session = session_of(self._graph, at_once)
        results: list[Future[np.ndarray]] = []
        with ThreadPoolExecutor(at_once) as runner:
            for first in range(0, len(rows), BATCH):
                pixels = self.definition.pixels.apply(map(images.open, rows[first : first + BATCH]))
                if len(results) > at_once:
                    results[-at_once - 1].result()
                results.append(runner.submit(session.run, [pixels], self.dimensions))
        return np.concatenate([result.result() for result in results])

    @cached_property
    def _graph(self) -> Part:
        return Part.verified(self.definition.graph, self._fetch(self.definition.graph))


@cache
def default_encoder() -> ImageEncoder:
    """ResNet-18 at 64 pixels. Its weights (47 MB) are downloaded once, at a pinned revision."""
    from learnmart.encoders import resnet

    graph = resnet.resnet_graph(resnet.download_weights(), resnet.shipped_centre())
    return _encoder(resnet.PIXELS, graph, resnet.DIMENSIONS)


@cache
def pixel_encoder(size: int = 8) -> ImageEncoder:
    """The pixels of a small colour thumbnail. It needs no download, and suits digits and icons."""
    from learnmart.graphs.writer import GraphWriter

    graph = GraphWriter()
    values = graph.add("Flatten", "pixels")
    # Taking out all of a picture's brightness would make plain black and plain white the same.
    level = graph.add("Mul", graph.add("ReduceMean", values, np.array([1], np.int64)), np.float32(0.75))
    rows = graph.unit_rows(graph.add("Sub", values, level))
    content = graph.finish({"pixels": (3, size, size)}, rows, 3 * size**2).SerializeToString()
    return _encoder(Pixels(width=size, height=size, interpolation="box", mean=(0.5,)), content, 3 * size**2)


def _encoder(pixels: Pixels, graph: bytes, dimensions: int) -> ImageEncoder:
    definition = EncoderDefinition(pixels=pixels, graph=digest(graph), dimensions=dimensions)
    return ImageEncoder(definition, {definition.graph: graph}.__getitem__)

"""Steps that read pictures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from learnmart.data.schema import Schema
from learnmart.encoders.pictures import EncoderDefinition, ImageEncoder
from learnmart.encoders.pixels import Pixels
from learnmart.models.steps.base import Parts, Runner, Step, require


class Pictures(Step, Pixels):
    """Preprocessed pixels, for a graph that takes them."""

    def reads(self) -> Schema:
        return Schema(kind="image")

    def held(self, sizes: Sequence[int]) -> int:
        # A network's activations are many times larger than its input.
        return 64 * self.size

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(self.size == self.width * self.height * self.depth, "its sizes differ")
        return lambda batch, _: self.apply(map(batch.data.open, range(len(batch.data))))


class Encode(Step):
    """The rows that a frozen image encoder gives."""

    op: Literal["encode"] = "encode"
    encoder: EncoderDefinition

    def reads(self) -> Schema:
        return Schema(kind="image")

    def digests(self) -> tuple[str, ...]:
        return (self.encoder.graph,)

    def image_encoder(self, parts: Parts) -> ImageEncoder:
        return ImageEncoder(self.encoder, lambda name: parts[name].content)

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from learnmart.graphs.checks import check_graph

        require(self.size == self.encoder.dimensions, "its sizes differ")
        require(parts[self.encoder.graph].read(check_graph) == 1, "its graph takes more than pixels")
        encoder = self.image_encoder(parts)
        return lambda batch, _: encoder.encode(batch.data)

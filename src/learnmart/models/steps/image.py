"""The step that reads pictures for a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from learnmart.data.schema import Schema
from learnmart.encoders.pixels import Pixels
from learnmart.models.steps.base import Parts, Runner, Step, require
from learnmart.models.steps.blocks import Block

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter


class Pictures(Step, Pixels):
    """Preprocessed pixels, for a graph that takes them."""

    def takes(self) -> Schema:
        return Schema(kind="image")

    def held(self, sizes: Sequence[int]) -> int:
        # A network's activations are many times larger than its input.
        return 64 * self.size

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(self.size == self.width * self.height * self.depth, "its sizes differ")
        return lambda batch, _: self.apply(map(batch.data.open, range(len(batch.data))))

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        from learnmart.models.steps.resizing import preprocessed

        return preprocessed(writer, self)

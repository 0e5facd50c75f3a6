"""The step that reads pictures for a graph."""

from __future__ import annotations

from collections.abc import Sequence

from learnmart.data.schema import Schema
from learnmart.encoders.pixels import Pixels
from learnmart.models.steps.base import Parts, Runner, Step, require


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

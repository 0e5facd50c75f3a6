"""What the steps that read text share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from learnmart.data.schema import Column, Schema
from learnmart.models.steps.base import Batch, Parts, Runner, Step
from learnmart.models.steps.blocks import Block

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

TYPICAL_TERMS = 4096


class TextStep(Step):
    """Reads the text, or with `column` one column of a table."""

    column: Column | None = None

    def takes(self) -> Schema:
        return Schema(kind="text") if self.column is None else Schema(kind="table", columns=(self.column,))

    def held(self, sizes: Sequence[int]) -> int:
        return TYPICAL_TERMS

    def strings(self, writer: ModelWriter) -> str:
        """The texts in a graph, of shape [N, 1]."""
        return writer.read(self.readers(writer.parts)) if self.column else writer.take("text", object, [1])


class Text(TextStep):
    """The text as it is, for a graph that takes strings."""

    op: Literal["text"] = "text"

    def held(self, sizes: Sequence[int]) -> int:
        # Such graphs count terms in a dense array as wide as their vocabulary.
        return 2**17

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        return lambda batch, _: np.array(texts_for(self, batch), object)[:, None]

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        return self.strings(writer)


def texts_for(step: Any, batch: Batch) -> Sequence[str]:
    """The texts of a step that may have a `column`."""
    return step.readers({})[0].column(batch).tolist() if step.mapping else batch.texts(step.column)

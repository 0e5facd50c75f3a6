"""The step that runs a frozen encoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field

from learnmart.data.schema import Column, Schema
from learnmart.encoders.base import Encoder
from learnmart.encoders.definitions import Definition
from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.registry import restore_encoder
from learnmart.models.steps.base import Batch, Parts, Runner, Step, Values, require


class Encode(Step):
    """An encoder's vector for each picture or text, or with `column` for the text in a table's column."""

    # It runs its graph many times for one batch, and each run has the limit on time to itself.
    patience: ClassVar[int] = 20

    op: Literal["encode"] = "encode"
    encoder: Definition
    column: Column | None = Field(default=None, exclude_if=lambda column: column is None)

    def takes(self) -> Schema:
        return Schema(kind="table", columns=(self.column,)) if self.column else Schema(kind=self.encoder.kind)

    def digests(self) -> tuple[str, ...]:
        return self.encoder.digests()

    def held(self, sizes: Sequence[int]) -> int:
        # Batches of a few hundred rows keep the progress bar moving.
        return max(self.size, 2**16)

    def restored(self, parts: Parts) -> Encoder:
        return restore_encoder(self.encoder, lambda name: parts[name].content)

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from learnmart.data.dataset import Texts

        require(self.size == self.encoder.dimensions, "its sizes differ")
        require(self.column is None or self.encoder.kind == "text", "only text is encoded from a column")
        if isinstance(encoder := self.restored(parts), NetworkEncoder):
            encoder.check()

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            return encoder.encode(Texts(batch.texts(self.column)) if self.column else batch.data)

        return run

"""The step that runs a frozen encoder."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from learnmart.data.schema import Column, Schema
from learnmart.encoders.base import Encoder
from learnmart.encoders.definitions import Definition, PictureDefinition, SentenceDefinition
from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.networks.tokens import Tokenizer
from learnmart.encoders.registry import restore_encoder
from learnmart.encoders.sentences import BOILERPLATE, MAX_CHARACTERS, SentenceEncoder
from learnmart.models.steps.base import Batch, Parts, Runner, Step, Values, require
from learnmart.models.steps.blocks import Block
from learnmart.models.steps.text import texts_for
from learnmart.models.steps.transformer import each_text

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

# For a tokenizer's file. The first branch takes a text that holds nothing else, and \K then keeps all of it.
_BOILERPLATE = rf"\A(?>\s*{BOILERPLATE.pattern})+\s*\z\K|{BOILERPLATE.pattern}"
_WITHOUT_BOILERPLATE = [
    {"type": "Replace", "pattern": {"Regex": _BOILERPLATE}, "content": " "},
    {"type": "Strip", "strip_left": True, "strip_right": True},
]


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

    def graphs(self) -> tuple[str, ...]:
        return self.digests()[:1]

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
            return encoder.encode(Texts(texts_for(self, batch)) if self.column else batch.data)

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        from learnmart.models.steps.resizing import preprocessed

        if isinstance(self.encoder, PictureDefinition):
            return writer.stored(self.encoder.graph, [preprocessed(writer, self.encoder.pixels)], self.size)
        if not isinstance(encoder := self.restored(writer.parts), SentenceEncoder):
            writer.refuse(f"its encoder {encoder.name!r} is Python code")
        add, definition = writer.add, encoder.definition
        tokenizer = json.loads(writer.parts[definition.tokenizer].content)
        stages = [*_WITHOUT_BOILERPLATE, *filter(None, [tokenizer.get("normalizer")])]
        tokenizer |= {"normalizer": {"type": "Sequence", "normalizers": stages}, "truncation": None}

        def total(ids: str) -> str:
            windows = _windows(writer, ids, definition)
            vectors = writer.stored(
                definition.graph, [windows, add("Expand", 1, add("Shape", windows))], self.size
            )
            return add("ReduceSum", _unit(writer, vectors), [0])

        means = _unit(writer, each_text(writer, self, tokenizer, MAX_CHARACTERS, total))
        return _unit(writer, add("Sub", means, encoder.centre.astype(float)))


def _windows(writer: ModelWriter, ids: str, definition: SentenceDefinition) -> str:
    """`encoders.sentences.windows`, each between the special tokens that `ids` begins and ends with."""
    add, tokenizer = writer.add, writer.parts[definition.tokenizer].read(Tokenizer)
    room = max(tokenizer.room(definition.window), 1)
    tokens = add("Sub", add("Shape", ids), len(tokenizer.before) + len(tokenizer.after))
    count = add("Clip", add("Div", add("Add", tokens, room - 1), room), 1, definition.most_windows)
    later = add("Sub", count, 1)
    length = add("Min", add("Div", add("Add", tokens, later), count), room)
    starts = add("Div", add("Mul", writer.counting(count), add("Sub", tokens, length)), add("Max", later, 1))
    offsets = add("Add", writer.counting(length), len(tokenizer.before))
    pieces = add("Gather", ids, add("Add", add("Unsqueeze", starts, [1]), offsets))
    shape = add("Concat", count, [1], axis=0)
    before, after = (
        [add("Expand", token, shape) for token in each] for each in (tokenizer.before, tokenizer.after)
    )
    return writer.side_by_side(*before, pieces, *after)


def _unit(writer: ModelWriter, rows: str) -> str:
    length = writer.add("Sqrt", writer.add("ReduceSumSquare", rows, [1]))
    return writer.add("Div", rows, writer.add("Max", length, 1e-12))

"""A Hugging Face text classifier: a tokenizer and the ONNX graph that takes its tokens."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from learnmart.data.schema import name_key
from learnmart.encoders.networks.tokens import CHARACTERS_PER_TOKEN, Tokenizer, check_tokenizer
from learnmart.graphs.parts import Digest
from learnmart.models.steps.base import Batch, Parts, Runner, Values, require
from learnmart.models.steps.blocks import Block
from learnmart.models.steps.text import TextStep, texts_for

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

MAX_TOKENS = 8192
_ROLES = {"mask": "mask", "type": "types", "segment": "types", "position": "positions"}
_PADDING = {
    "strategy": "BatchLongest",
    "direction": "Right",
    "pad_to_multiple_of": None,
    "pad_id": 0,
    "pad_type_id": 0,
    "pad_token": "[PAD]",
}


class Transformer(TextStep):
    """The graph's first output for the first `max_tokens` tokens of each text or, with `keeps_end`, the last.

    A graph that takes positions gets them counted from `first_position`.
    """

    op: Literal["transformer"] = "transformer"
    part: Digest
    tokenizer: Digest
    max_tokens: int = Field(ge=4, le=MAX_TOKENS)
    first_position: int = Field(default=0, ge=0, le=MAX_TOKENS, exclude_if=lambda first: not first)
    keeps_end: bool = Field(default=False, exclude_if=lambda keeps: not keeps)

    def graphs(self) -> tuple[str, ...]:
        return (self.part,)

    def held(self, sizes: Sequence[int]) -> int:
        # Small batches keep the progress bar moving, and each batch within the limit on time.
        return self.size + 2**22

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from learnmart.graphs.checks import check_graph
        from learnmart.graphs.runtime import session_of

        graph, definition = parts[self.part], parts[self.tokenizer]
        taken = graph.read(check_graph)
        require(1 <= taken <= 4, "its graph takes more than tokens, a mask, types and positions")
        definition.read(check_tokenizer)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            session, tokenizer = session_of(graph), definition.read(Tokenizer)
            length = session.inputs[0].shape[-1]
            fixed = min(length, self.max_tokens) if isinstance(length, int) else None
            results = []
            # One text at a time: a quantised graph's result would depend on the rest of its batch.
            for piece in tokenizer.ids(
                texts_for(self, batch), tokenizer.room(self.max_tokens), self.keeps_end
            ):
                ids, mask = tokenizer.batch([piece], fixed)
                positions = np.arange(ids.shape[1])[None] + self.first_position
                feeds = {"ids": ids, "mask": mask, "types": np.zeros_like(ids), "positions": positions}
                results.append(session.run([feeds[role_of(each.name)] for each in session.inputs], self.size))
            return np.concatenate(results)

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        add, part, shapes = writer.add, writer.parts[self.tokenizer], writer.inputs_of(self.part)
        fixed = min(next(iter(shapes.values()))[-1], self.max_tokens)
        side = "Left" if self.keeps_end else "Right"
        cut = {"direction": side, "max_length": self.max_tokens, "strategy": "LongestFirst", "stride": 0}

        def scores(ids: str) -> str:
            mask = add("Expand", 1, add("Shape", ids))
            if fixed:
                ids, mask = (add("Slice", add("Pad", each, [0, fixed]), [0], [fixed]) for each in (ids, mask))
            positions = add("Add", writer.counting(writer.side(ids)), self.first_position)
            feeds = {"ids": ids, "mask": mask, "types": add("Sub", ids, ids), "positions": positions}
            return writer.stored(
                self.part, [add("Unsqueeze", feeds[role_of(n)], [0]) for n in shapes], self.size
            )

        characters = (
            None if self.keeps_end else CHARACTERS_PER_TOKEN * part.read(Tokenizer).room(self.max_tokens)
        )
        return each_text(writer, self, json.loads(part.content) | {"truncation": cut}, characters, scores)


def each_text(
    writer: ModelWriter,
    step: Any,
    tokenizer: dict[str, Any],
    characters: int | None,
    write: Callable[[str], str],
) -> str:
    """What `write` makes of each text's tokens. The caller makes those, from its first `characters`."""
    content = json.dumps(tokenizer | {"padding": _PADDING}).encode()
    file = writer.once(content, lambda: f"tokenizer{_suffix(len(writer.tokenizers))}.json")
    writer.tokenizers[file] = content
    feed = {"tokenizer": file, "column": _source(writer, step), "characters": characters}
    ids, mask = writer.once(tuple(feed.values()), _declare, writer, feed)

    def alone(row: str) -> str:
        kept = writer.cast(writer.add("Reshape", writer.add("Gather", mask, row), [-1]), bool)
        return write(writer.add("Compress", writer.add("Gather", ids, row), kept))

    return writer.each_row(writer.side(ids), step.size, alone)


def _source(writer: ModelWriter, step: Any) -> str | None:
    """The caller's column that the tokenizer gets, or None if the mapping leaves it empty."""
    if step.column is None:
        return "text"
    rule = step.mapping.rule(step.column.name)
    if rule.values or rule.converts or rule.fill is not None:
        writer.refuse(f"its mapping rewrites the text in {step.column.name!r} before a tokenizer reads it")
    return None if rule.source is None else writer.columns[name_key(rule.source)].name


def _declare(writer: ModelWriter, feed: dict[str, Any]) -> list[str]:
    ids, mask = (name + _suffix(len(writer.token_feeds)) for name in ("input_ids", "attention_mask"))
    while ids in writer.inputs or mask in writer.inputs:  # a column has that name
        ids, mask = f"{ids}_", f"{mask}_"
    writer.token_feeds.append(feed | {"ids": ids, "mask": mask})
    return [writer.take(name, np.int64, [f"{ids}_length"]) for name in (ids, mask)]


def _suffix(earlier: int) -> str:
    return f"_{earlier + 1}" if earlier else ""


def role_of(name: str) -> str:
    """What a graph's input takes, going by its name."""
    return next((role for sign, role in _ROLES.items() if sign in name.lower()), "ids")

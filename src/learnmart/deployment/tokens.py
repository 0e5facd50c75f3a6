"""The steps that run a network on a text's tokens. Their tokenizer stays outside the graph, in a file."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from learnmart.encoders.networks.tokens import CHARACTERS_PER_TOKEN, Tokenizer
from learnmart.encoders.sentences import BOILERPLATE, MAX_CHARACTERS, SentenceEncoder
from learnmart.models.steps.encode import Encode
from learnmart.models.steps.transformer import Transformer, role_of
from learnmart.models.translation.writer import ModelWriter, ints

_PADDING = {
    "strategy": "BatchLongest",
    "direction": "Right",
    "pad_to_multiple_of": None,
    "pad_id": 0,
    "pad_type_id": 0,
    "pad_token": "[PAD]",
}
# The first branch takes a text that holds nothing else, and \K then keeps all of it.
_WITHOUT_BOILERPLATE = [
    {
        "type": "Replace",
        "pattern": {"Regex": rf"\A(?>\s*{BOILERPLATE.pattern})+\s*\z\K|{BOILERPLATE.pattern}"},
        "content": " ",
    },
    {"type": "Strip", "strip_left": True, "strip_right": True},
]


@dataclass
class TokenInputs:
    """The inputs that a caller makes with a tokenizer, and the tokenizers' files by name."""

    writer: ModelWriter
    feeds: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    def classify(self, step: Transformer, source: str | None) -> str:
        writer, part = self.writer, self.writer.program.parts[step.tokenizer]
        shapes = writer.inputs_of(step.part)
        fixed = min(next(iter(shapes.values()))[-1], step.max_tokens)
        cut = {"direction": "Right", "max_length": step.max_tokens, "strategy": "LongestFirst", "stride": 0}
        characters = CHARACTERS_PER_TOKEN * part.read(Tokenizer).room(step.max_tokens)
        inputs = self._declare(json.loads(part.content) | {"truncation": cut}, source, characters)

        # One text at a time, as the step does it: a quantised graph's result depends on its batch.
        def alone(row: str) -> str:
            ids = _unpadded(writer, row, *inputs)
            mask = writer.add("Expand", np.int64(1), writer.add("Shape", ids))
            ids, mask = (_fitted(writer, each, fixed) for each in (ids, mask))
            positions = writer.add("Add", writer.counting(writer.side(ids)), np.int64(step.first_position))
            feeds = {"ids": ids, "mask": mask, "types": writer.add("Sub", ids, ids), "positions": positions}
            given = [writer.add("Unsqueeze", feeds[role_of(name)], ints(0)) for name in shapes]
            return writer.stored(step.part, given, step.size)

        return writer.each_row(writer.side(inputs[0]), step.size, alone)

    def encode(self, step: Encode, source: str | None) -> str:
        """What `SentenceEncoder` does: the mean of a text's windows, centred, of length one."""
        writer, encoder = self.writer, step.restored(self.writer.program.parts)
        assert isinstance(encoder, SentenceEncoder)
        part = writer.program.parts[encoder.definition.tokenizer]
        definition = json.loads(part.content)
        stages = [*_WITHOUT_BOILERPLATE, *filter(None, [definition.get("normalizer")])]
        changes = {"normalizer": {"type": "Sequence", "normalizers": stages}, "truncation": None}
        inputs = self._declare(definition | changes, source, MAX_CHARACTERS)

        def alone(row: str) -> str:
            windows = _windows(
                writer, _unpadded(writer, row, *inputs), part.read(Tokenizer), encoder.definition
            )
            mask = writer.add("Expand", np.int64(1), writer.add("Shape", windows))
            vectors = writer.stored(encoder.definition.graph, [windows, mask], step.size)
            return writer.add("ReduceSum", _unit(writer, vectors), ints(0))

        means = _unit(writer, writer.each_row(writer.side(inputs[0]), step.size, alone))
        return _unit(writer, writer.add("Sub", means, encoder.centre.astype(np.float64)))

    def _declare(self, definition: dict[str, Any], source: str | None, characters: int) -> tuple[str, str]:
        content = json.dumps(definition | {"padding": _PADDING}).encode()
        file = next((name for name, held in self.files.items() if held == content), None)
        file = file or f"tokenizer{_suffix(len(self.files))}.json"
        self.files[file] = content
        wanted = {"tokenizer": file, "column": source, "characters": characters}
        feed = next((each for each in self.feeds if wanted.items() <= each.items()), None)
        if feed is None:
            suffix = _suffix(len(self.feeds))
            names = (self.writer.free_name(name + suffix) for name in ("input_ids", "attention_mask"))
            self.feeds.append(feed := wanted | dict(zip(("ids", "mask"), names, strict=True)))
        ids, mask = (
            self.writer.take(feed[role], np.int64, [f"{feed['ids']}_length"]) for role in ("ids", "mask")
        )
        return ids, mask


def _suffix(earlier: int) -> str:
    return f"_{earlier + 1}" if earlier else ""


def _unpadded(writer: ModelWriter, row: str, ids: str, mask: str) -> str:
    kept = writer.cast(writer.add("Reshape", writer.add("Gather", mask, row), ints(-1)), bool)
    return writer.add("Compress", writer.add("Gather", ids, row), kept)


def _fitted(writer: ModelWriter, values: str, length: int) -> str:
    if not length:
        return values
    return writer.add("Slice", writer.add("Pad", values, ints(0, length)), ints(0), ints(length))


def _windows(writer: ModelWriter, ids: str, tokenizer: Tokenizer, definition: Any) -> str:
    """`encoders.sentences.windows`, each between the special tokens that `ids` begins and ends with."""
    one, room = ints(1), ints(max(tokenizer.room(definition.window), 1))

    def rounded_up(whole: str, divisor: Any) -> str:
        return writer.add("Div", writer.add("Sub", writer.add("Add", whole, divisor), one), divisor)

    tokens = writer.add("Sub", writer.add("Shape", ids), ints(len(tokenizer.before) + len(tokenizer.after)))
    count = writer.add("Min", writer.add("Max", rounded_up(tokens, room), one), ints(definition.most_windows))
    length = writer.add("Min", rounded_up(tokens, count), room)
    starts = writer.add("Mul", writer.counting(count), writer.add("Sub", tokens, length))
    starts = writer.add("Div", starts, writer.add("Max", writer.add("Sub", count, one), one))
    offsets = writer.add("Add", writer.counting(length), ints(len(tokenizer.before)))
    pieces = writer.add("Gather", ids, writer.add("Add", writer.add("Unsqueeze", starts, one), offsets))
    shape = writer.add("Concat", count, one, axis=0)
    before, after = (
        [writer.add("Expand", ints(*each), shape)] if each else []
        for each in (tokenizer.before, tokenizer.after)
    )
    return writer.side_by_side(*before, pieces, *after)


def _unit(writer: ModelWriter, rows: str) -> str:
    length = writer.add("Sqrt", writer.add("ReduceSumSquare", rows, ints(1)))
    return writer.add("Div", rows, writer.add("Max", length, np.float64(1e-12)))

"""A Hugging Face text classifier: a tokenizer and the ONNX graph that takes its tokens."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from learnmart.errors import require_extra
from learnmart.graphs.parts import Digest
from learnmart.models.steps.base import Batch, Parts, Runner, Values, require
from learnmart.models.steps.words import TextStep

MAX_TOKENIZER_BYTES = 64 * 2**20
MAX_COMPONENTS = 16
CHARACTERS_PER_TOKEN = 40
# The patterns that SentencePiece tokenizers carry; they only squeeze spaces.
_HARMLESS_PATTERNS = (" {2,}", r"\s{2,}|[\n\r\t]")


class Transformer(TextStep):
    """The graph's first output for each text, cut to `max_tokens` tokens."""

    op: Literal["transformer"] = "transformer"
    part: Digest
    tokenizer: Digest
    max_tokens: int = Field(ge=4, le=8192)

    def held(self, sizes: Sequence[int]) -> int:
        # Small batches keep the progress bar moving, and each batch within the limit on time.
        return self.size + 2**22

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from learnmart.graphs.checks import check_graph
        from learnmart.graphs.runtime import session_of

        graph, tokenizer = parts[self.part], parts[self.tokenizer]
        require(1 <= graph.read(check_graph) <= 3, "its graph takes more than tokens, a mask and types")
        tokenizer.read(_check_tokenizer)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            encode, session = tokenizer.read(_encoder, self.max_tokens), session_of(graph)
            length = session.inputs[0].shape[-1]
            results = []
            # One text at a time: on a CPU, padding costs more than batching saves.
            for text in batch.texts(self.column):
                ids = encode(text[: CHARACTERS_PER_TOKEN * self.max_tokens].encode(errors="replace").decode())
                feed = np.zeros(
                    (3, 1, min(length, self.max_tokens) if isinstance(length, int) else len(ids)), np.int64
                )
                feed[0, 0, : len(ids)], feed[1, 0, : len(ids)] = ids, 1
                roles = (
                    1 if "mask" in each.name else 2 if "type" in each.name else 0 for each in session.inputs
                )
                results.append(session.run([feed[role] for role in roles], self.size))
            return np.concatenate(results)

        return run


def _check_tokenizer(content: bytes) -> None:
    require(len(content) <= MAX_TOKENIZER_BYTES, "its tokenizer is over 64 MiB")
    definition = json.loads(content)
    require(not definition["model"].get("dropout"), "its tokenizer is random")
    require(
        definition["model"].get("max_input_chars_per_word", 0) <= 200, "its tokenizer takes endless words"
    )
    require(len(str(definition.get("post_processor"))) <= 4096, "its tokenizer lengthens the text")
    components = list(_objects([definition.get("normalizer"), definition.get("pre_tokenizer")]))
    require(len(components) <= MAX_COMPONENTS, "its tokenizer has too many stages")
    for component in components:
        require(
            component.get("Regex", " {2,}") in _HARMLESS_PATTERNS, "its tokenizer has a regular expression"
        )
        # Longer replacements, stage after stage, would grow a text exponentially.
        longer = len(component.get("content", "")) > 1 or len(component.get("prepend", "")) > 8
        require(not longer and _longest_mapping(component) <= 64, "its tokenizer lengthens the text")
    kinds = [component.get("type") for component in components]
    require(max(map(kinds.count, ("Precompiled", "ByteLevel"))) <= 1, "its tokenizer lengthens the text")


def _longest_mapping(component: dict[str, Any]) -> int:
    """SentencePiece's table is the size of a trie, the trie, and then strings that end in a zero byte."""
    table = base64.b64decode(component.get("precompiled_charsmap") or "")
    return max(map(len, table[4 + int.from_bytes(table[:4], "little") :].split(b"\0")))


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _objects(inner)


def _encoder(content: bytes, max_tokens: int) -> Callable[[str], list[int]]:
    tokenizers = require_extra("tokenizers", "tokenizers", "Running a Hugging Face text classifier")
    truncation = {"direction": "Right", "max_length": max_tokens, "strategy": "LongestFirst", "stride": 0}
    definition = json.loads(content) | {"truncation": truncation, "padding": None, "decoder": None}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(definition))
    # Encoding moved to a compiled object in tokenizers 1.0, and transformers still pins an older release.
    compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return lambda text: list(compiled.encode(text).ids)

"""Checks, loads and runs a Hugging Face tokenizer."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from learnmart.errors import ModelError
from learnmart.validation import one_line

MAX_TOKENIZER_BYTES = 64 * 2**20
MAX_COMPONENTS = 16
# Text is cut to this many characters for each token wanted, so a huge text costs no more than a long one.
CHARACTERS_PER_TOKEN = 40
# The patterns that SentencePiece tokenizers carry; they only squeeze spaces, or drop SigLIP's punctuation.
_HARMLESS_PATTERNS = (
    " {2,}",
    r"\s{2,}|[\n\r\t]",
    r"\s+",
    r"""[!"\#\$%\&'\(\)\*\+,\-\.:;=\?@\[\\\]\^_`\{\|\}\~]""",
)


class Tokenizer:
    """A `tokenizer.json` that has passed the checks. `part.read(Tokenizer)` loads a shared one once.

    `before` and `after` are the special tokens that go round each text.
    """

    def __init__(self, content: bytes) -> None:
        import tokenizers

        plain = json.dumps(_checked(content) | {"truncation": None, "padding": None, "decoder": None})
        try:
            loaded: Any = tokenizers.Tokenizer.from_str(plain)
            # Encoding moved to a compiled object in tokenizers 1.0, and transformers pins an older release.
            self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
            whole, (inner,) = list(self._tokenizer.encode("a").ids), self.ids(["a"])
            start = next(i for i in range(len(whole) + 1) if whole[i : i + len(inner)] == inner)
        except Exception as error:  # the library raises plain exceptions
            raise ModelError(
                f"The tokenizer does not load ({one_line(error)}). Use another model."
            ) from error
        self.before: list[int] = whole[:start]
        self.after: list[int] = whole[start + len(inner) :]

    def ids(self, texts: Iterable[str], most: int | None = None, last: bool = False) -> list[list[int]]:
        """Each text's tokens, or the first or `last` `most` of them, with no special tokens or padding."""
        if most is None:
            cut = kept = slice(None)
        elif last:
            cut, kept = slice(-CHARACTERS_PER_TOKEN * most, None), slice(-most, None)
        else:
            cut, kept = slice(CHARACTERS_PER_TOKEN * most), slice(most)
        return [self._tokenizer.encode(text[cut], add_special_tokens=False).ids[kept] for text in texts]

    def room(self, window: int) -> int:
        """How many tokens of text fit in a window, beside the special ones."""
        return max(window - len(self.before) - len(self.after), 0)

    def batch(self, pieces: Sequence[Sequence[int]], length: int | None = None) -> list[np.ndarray]:
        """The ids and the mask that a graph takes: each piece between the special tokens, then padding."""
        rows = [[*self.before, *piece, *self.after][:length] for piece in pieces]
        ids, mask = np.zeros((2, len(rows), length or max(1, *map(len, rows))), np.int64)
        for number, row in enumerate(rows):
            ids[number, : len(row)], mask[number, : len(row)] = row, 1
        return [ids, mask]


def check_tokenizer(content: bytes) -> None:
    """Refuse a tokenizer that is random, or that could take time or memory without bound."""
    _checked(content)


def _checked(content: bytes) -> dict[str, Any]:
    _require(len(content) <= MAX_TOKENIZER_BYTES, "is over 64 MiB")
    try:
        _check(definition := json.loads(content))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"The tokenizer is damaged ({one_line(error)}). Fetch it again.") from error
    return definition


def _check(definition: dict[str, Any]) -> None:
    _require(not definition["model"].get("dropout"), "is random")
    _require(definition["model"].get("max_input_chars_per_word", 0) <= 200, "takes endless words")
    _require(len(str(definition.get("post_processor"))) <= 4096, "lengthens the text")
    components = list(_objects([definition.get("normalizer"), definition.get("pre_tokenizer")]))
    _require(len(components) <= MAX_COMPONENTS, "has too many stages")
    for component in components:
        _require(component.get("Regex", " {2,}") in _HARMLESS_PATTERNS, "has a regular expression")
        # Longer replacements, stage after stage, would grow a text exponentially.
        longer = len(component.get("content", "")) > 1 or len(component.get("prepend", "")) > 8
        _require(not longer and _longest_mapping(component) <= 64, "lengthens the text")
    kinds = [component.get("type") for component in components]
    _require(max(map(kinds.count, ("Precompiled", "ByteLevel"))) <= 1, "lengthens the text")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ModelError(f"The model is not safe to run: its tokenizer {fault}. Use another model.")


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

"""The frozen encoder for text: which words a row contains, hashed with signs. No vocabulary is kept.

Nothing here, nor in `stop_words.txt`, may change without a new `TEXT_SPACE`.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache
from importlib import resources

import numpy as np

from learnmart.data.dataset import Dataset, Texts
from learnmart.data.scripts import UNSPACED_IN_HASHED_WORDS
from learnmart.encoders.base import Encoder
from learnmart.encoders.spaces import TEXT_DIMENSIONS, TEXT_SPACE

# Ranges are spelled out because `\w` follows each Python's Unicode version, and cuts words at vowel signs.
_SEPARATORS = (
    "\x00-/:-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u2bff\u2e00-\u303f\u30fb"
    "\ud800-\udfff\ufe00-\ufe6f\ufeff\ufffd"
)
_EMOJI = "\U0001f000-\U0001faff"
_SPACED_WORD = re.compile(f"[^{_SEPARATORS}{UNSPACED_IN_HASHED_WORDS}{_EMOJI}]+|[{_EMOJI}]")
_UNSPACED_RUN = re.compile(f"[{UNSPACED_IN_HASHED_WORDS}]+")

STOP_WORDS = frozenset(resources.files(__package__).joinpath("stop_words.txt").read_text("utf-8").split())


class WordEncoder(Encoder):
    """Rows of length one. Texts without a telling word all share one direction."""

    name, kind, space, dimensions = "words", "text", TEXT_SPACE, TEXT_DIMENSIONS
    batch_rows = 4096
    definition = None

    def encode_batch(self, data: Dataset) -> np.ndarray:
        assert isinstance(data, Texts)
        rows = np.empty((len(data), TEXT_DIMENSIONS), np.float32)
        for row, text in zip(rows, data.texts, strict=True):
            slots = np.fromiter(map(_slot, _words(text)), np.intp)
            counts = np.bincount(slots, minlength=2 * TEXT_DIMENSIONS)
            row[:] = counts[:TEXT_DIMENSIONS] - counts[TEXT_DIMENSIONS:]
        rows[~rows.any(axis=1), 0] = 1
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return rows


def _words(text: str) -> set[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = set(_SPACED_WORD.findall(folded))
    if not folded.isascii():
        for run in _UNSPACED_RUN.findall(folded):
            words.update(run[start : start + 2] for start in range(max(len(run) - 1, 1)))
    return words - STOP_WORDS


@lru_cache(maxsize=2**15)
def _slot(word: str) -> int:
    """A coordinate, in the upper half of the range when its sign is negative."""
    return int.from_bytes(hashlib.sha256(word.encode()).digest()[:2], "little") % (2 * TEXT_DIMENSIONS)

"""Our own text features: TF-IDF over words and neighbouring pairs, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Literal

import numpy as np

from learnmart.data.schema import Column, Schema
from learnmart.data.scripts import UNSPACED
from learnmart.graphs.parts import Digest, strings, unpack
from learnmart.models.steps.base import Batch, Parts, Runner, Step, Values, require

_UNSPACED = re.compile(f"[{UNSPACED}]")
TYPICAL_TERMS = 4096


class _Spacing(dict[int, str | None]):
    """A table for `str.translate`, filled on demand, after which white space separates the words."""

    def __missing__(self, point: int) -> str | None:
        character = chr(point)
        category = unicodedata.category(character)
        if character in "'’" or category == "Cf" or 0xFE00 <= point <= 0xFE0F:
            self[point] = None
        elif category[0] not in "LNM" and category != "So":
            self[point] = " "
        elif category == "So" or _UNSPACED.match(character):
            # Emoji and characters of scripts without spaces stand alone; pairs then find most words.
            self[point] = f" {character} "
        else:
            self[point] = character
        return self[point]


_spacing = _Spacing()


def spaced(text: str) -> str:
    """The text folded, with spaces between its words and nothing else."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_spacing)


@dataclass(frozen=True)
class Tokens:
    """Texts as one run of tokens: which of the `distinct` words each is, and which row it is in."""

    distinct: list[str]
    codes: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Tokens:
        import pandas as pd

        split = [spaced(text).split() for text in texts]
        codes, distinct = pd.factorize(np.fromiter(chain.from_iterable(split), object))
        return cls(
            distinct.tolist(), codes, np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, split)))
        )

    def words(self, numbers: dict[str, int]) -> np.ndarray:
        """Each token's number in a vocabulary, or -1."""
        return np.fromiter(map(numbers.get, self.distinct, repeat(-1)), np.int32)[self.codes]

    def pairs(self, words: np.ndarray, vocabulary: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and codes of known words that stand side by side."""
        kept = (words[:-1] >= 0) & (words[1:] >= 0) & (self.rows[:-1] == self.rows[1:])
        return self.rows[1:][kept], words[:-1][kept].astype(np.int64) * vocabulary + words[1:][kept]


class TextStep(Step):
    """Reads the text, or with `column` one column of a table."""

    column: Column | None = None

    def takes(self) -> Schema:
        return Schema(kind="text") if self.column is None else Schema(kind="table", columns=(self.column,))

    def held(self, sizes: Sequence[int]) -> int:
        return TYPICAL_TERMS


class Text(TextStep):
    """The text as it is, for a graph that takes strings."""

    op: Literal["text"] = "text"

    def held(self, sizes: Sequence[int]) -> int:
        # Such graphs count terms in a dense array as wide as their vocabulary.
        return 2**17

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        return lambda batch, _: np.array(batch.texts(self.column), object)[:, None]


class Words(TextStep):
    """`(1 + log(count)) * weight` for each word and then each pair, in rows of length one."""

    op: Literal["words"] = "words"
    part: Digest

    def vocabulary(self, parts: Parts) -> list[str]:
        tensors = parts[self.part].read(unpack)
        words = strings(tensors["words"])
        pairs = (divmod(code, len(words)) for code in tensors["pairs"].tolist())
        return words + [f"{words[first]} {words[second]}" for first, second in pairs]

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        import pandas as pd
        from scipy import sparse

        tensors = parts[self.part].read(unpack)
        words, weights, codes = strings(tensors["words"]), tensors["weights"], tensors["pairs"]
        numbers, pairs = {word: number for number, word in enumerate(words)}, pd.Index(codes)
        require(weights.shape == (self.size,) and len(words) + len(pairs) <= self.size, "its sizes differ")
        require(codes.dtype == np.int64 and ((codes >= 0) & (codes < len(words) ** 2)).all(), "bad pairs")

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            tokens = batch.shared(("tokens", self.column), lambda: Tokens.of(batch.texts(self.column)))
            single = tokens.words(numbers)
            pair_rows, pair_codes = tokens.pairs(single, len(words))
            paired = pairs.get_indexer(pair_codes).astype(np.int32)
            rows = np.concatenate([tokens.rows[single >= 0], pair_rows[paired >= 0]])
            terms = np.concatenate([single[single >= 0], paired[paired >= 0] + len(words)])
            # Going by way of the transpose sorts by counting, which is twice as fast as sorting each row.
            counts = sparse.coo_array(
                (np.ones(len(rows), np.float32), (rows, terms)), (len(batch.data), self.size)
            )
            counts = counts.tocsc().tocsr()
            counts.data = (1 + np.log(counts.data)) * weights[counts.indices]
            return normalised(counts, 2)

        return run


def normalised(rows: Values, order: int) -> Values:
    """Scale the rows of a CSR array, in place, to a norm of one."""
    lengths = np.diff(rows.indptr)
    totals = np.bincount(
        np.repeat(np.arange(len(lengths)), lengths), np.abs(rows.data) ** order, len(lengths)
    )
    rows.data /= np.repeat(np.where(totals > 0, totals ** (1 / order), 1).astype(rows.dtype), lengths)
    return rows

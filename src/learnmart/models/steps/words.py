"""Our own text features: TF-IDF over words and neighbouring pairs, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TYPE_CHECKING, Literal

import numpy as np

from learnmart.data.scripts import UNSPACED
from learnmart.graphs.parts import Digest, strings, unpack
from learnmart.models.steps import grams
from learnmart.models.steps.base import Batch, Parts, Runner, Values, require
from learnmart.models.steps.blocks import Block
from learnmart.models.steps.text import TextStep, texts_for

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

_UNSPACED = re.compile(f"[{UNSPACED}]")
# Kana take these as characters of their own in half-width and decomposed text.
_VOICING = "\u3099\u309a"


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
        source = self.model_dump_json(include={"column", "mapping"})

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            tokens = batch.shared(source, lambda: Tokens.of(texts_for(self, batch)))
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

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> Block:
        add, tensors, texts = writer.add, writer.tensors(self.part), self.strings(writer)
        # Words are compared decomposed, since composing is not done character by character.
        words = [unicodedata.normalize("NFD", word) for word in strings(tensors["words"])]
        alphabet = grams.Alphabet([*words, _VOICING])
        run = alphabet.read(writer, texts, _folded)
        voiced = grams.shifted(
            writer, add("Gather", alphabet.flags(_VOICING.__contains__), run.items), 1, False
        )
        space = add("And", add("Gather", alphabet.flags(str.isspace), run.items), run.same_row(writer, 1))
        run = run.where(writer, add("Not", add("And", space, voiced)))

        numbers = {alphabet.spell(word): number for number, word in enumerate(words, 1)}
        run = grams.Stretches(writer, run, ~alphabet.flags(str.isspace)).words(numbers)
        pairs = (divmod(code, len(words)) for code in tensors["pairs"].tolist())
        terms = [*((word + 1,) for word in range(len(words))), *((one + 1, two + 1) for one, two in pairs)]
        found = grams.find_grams(writer, run, {term: at for at, term in enumerate(terms)}, len(words) + 1)
        return grams.weighed(writer, texts, found, tensors["weights"], "logarithm", 2)


def _folded(character: str) -> str:
    return re.sub(f" +([{_VOICING}])", r"\1", unicodedata.normalize("NFD", spaced(character)))


def normalised(rows: Values, order: int) -> Values:
    """Scale the rows of a CSR array, in place, to a norm of one."""
    lengths = np.diff(rows.indptr)
    totals = np.bincount(
        np.repeat(np.arange(len(lengths)), lengths), np.abs(rows.data) ** order, len(lengths)
    )
    rows.data /= np.repeat(np.where(totals > 0, totals ** (1 / order), 1).astype(rows.dtype), lengths)
    return rows

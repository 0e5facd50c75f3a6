"""scikit-learn's text vectorisers, kept as their vocabulary and options and rebuilt from those."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from learnmart.graphs.parts import Digest, strings, unpack
from learnmart.models.steps import grams
from learnmart.models.steps.base import Batch, Parts, Runner, Values, require
from learnmart.models.steps.blocks import Block
from learnmart.models.steps.text import TextStep, texts_for
from learnmart.models.steps.words import normalised

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

_CLASS = r"(?:\\[wWdDsS]|\[\^?(?:[^\[\]\\]|\\[^\[\]])+\])"
_RUN = rf"{_CLASS}{{1,4}}(?:[+*]|\{{\d\d?,\d{{0,2}}\}})?"
_PLAIN_PATTERN = re.compile(rf"(?:\(\?u\))?(?:\\b{_RUN}\\b|(?:\\b)?{_RUN})")
_PIECES = re.compile(rf"(?:\(\?u\))?(\\b)?((?:{_CLASS})+)([+*]|\{{(\d+),(\d*)\}})?(\\b)?")

Fold = Callable[[str], str]
GramLength = Annotated[int, Field(ge=1, le=8)]


def is_plain_pattern(pattern: str) -> bool:
    """Whether a token pattern is a few character classes of which only the last repeats.

    Python's engine backtracks, so a freer pattern from a stranger could run for ever.
    """
    return len(pattern) <= 200 and _PLAIN_PATTERN.fullmatch(pattern) is not None


class Terms(TextStep):
    """A CountVectorizer followed by a TfidfTransformer; the options have scikit-learn's names."""

    op: Literal["terms"] = "terms"
    part: Digest
    analyzer: Literal["word", "char", "char_wb"]
    ngram_range: tuple[GramLength, GramLength]
    lowercase: bool
    strip_accents: Literal["ascii", "unicode"] | None
    token_pattern: str | None
    binary: bool
    sublinear_tf: bool
    norm: Literal["l1", "l2"] | None
    min_df: int = Field(default=1, ge=1, exclude_if=lambda rows: rows == 1)

    def vocabulary(self, parts: Parts) -> list[str]:
        return strings(parts[self.part].read(unpack)["terms"])

    def stop_words(self, parts: Parts) -> list[str]:
        return strings(parts[self.part].read(unpack)["stop_words"])

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from scipy import sparse
        from sklearn.feature_extraction.text import CountVectorizer

        terms, weights = self.vocabulary(parts), parts[self.part].read(unpack)["weights"]
        require(weights.shape == (self.size,) == (len(terms),), "its sizes differ")
        options = self.model_dump(include={"analyzer", "ngram_range", "lowercase", "strip_accents", "binary"})
        if self.analyzer == "word":
            require(is_plain_pattern(self.token_pattern or ""), "its token pattern could run for ever")
            options |= {"token_pattern": self.token_pattern, "stop_words": self.stop_words(parts)}
        counter = CountVectorizer(vocabulary=terms, dtype=np.float64, **options)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            counts = sparse.csr_array(counter.transform(texts_for(self, batch)))
            if self.sublinear_tf:
                counts.data = 1 + np.log(counts.data)
            counts.data *= weights[counts.indices]
            return counts if self.norm is None else normalised(counts, int(self.norm[1]))

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> Block:
        from sklearn.feature_extraction.text import CountVectorizer

        prepare = CountVectorizer(
            lowercase=self.lowercase, strip_accents=self.strip_accents
        ).build_preprocessor()
        terms, texts = list(map(self._respelled, self.vocabulary(writer.parts))), self.strings(writer)
        find = self._word_grams if self.analyzer == "word" else self._character_grams
        found = find(writer, texts, terms, lambda character: self._respelled(prepare(character)))
        counting: grams.Counting = (
            "presence" if self.binary else "logarithm" if self.sublinear_tf else "count"
        )
        order = None if self.norm is None else int(self.norm[1])
        return grams.weighed(writer, texts, found, writer.tensors(self.part)["weights"], counting, order)

    def _respelled(self, text: str) -> str:
        # Which sigma a capital becomes depends on what follows it, so both count as one.
        return text.replace("ς", "σ") if self.lowercase else text

    def _word_grams(self, writer: ModelWriter, texts: str, terms: list[str], fold: Fold) -> grams.Run:
        add, pieces = writer.add, _PIECES.fullmatch(self.token_pattern or "")
        assert pieces is not None
        opens, spelled, repeat, least, most, closes = pieces.groups()
        least, most = {"+": ("1", ""), "*": ("0", ""), None: ("1", "1")}.get(repeat, (least, most))
        in_word, *classes = (re.compile(each).match for each in [r"\w", *re.findall(_CLASS, spelled)])
        stop_words = list(map(self._respelled, self.stop_words(writer.parts)))
        words = dict.fromkeys([*stop_words, *(word for term in terms for word in term.split(" "))])
        alphabet = grams.Alphabet(words, lambda each: tuple(bool(test(each)) for test in (in_word, *classes)))
        run = alphabet.read(writer, texts, fold)

        # Without a regular expression, a token has to be a whole stretch of one kind of character.
        allowed, last = np.array([alphabet.flags(test) for test in classes]), len(classes) - 1
        inside = alphabet.flags(in_word) if opens else allowed[-1]
        whole = (opens and closes) or (not most and (allowed == inside).all())
        if not whole or (allowed > inside).any() or inside[alphabet.spell(" ")]:
            writer.refuse(f"its token pattern {self.token_pattern!r} finds tokens inside or across words")
        stretches = grams.Stretches(writer, run, inside)
        cells = add("Add", add("Mul", add("Min", stretches.offsets, last), len(inside)), stretches.symbols)
        misfits, lengths = stretches.totals(add("Gather", 1 - allowed.ravel(), cells)), stretches.totals(1)
        in_range = add("Equal", lengths, add("Clip", lengths, last + int(least), last + int(most or 2**40)))

        numbers = {word: number for number, word in enumerate(words, 1)}
        run = stretches.words({alphabet.spell(word): numbers[word] for word in words if word})
        stopped = np.isin(np.arange(len(words) + 1), [numbers[word] for word in stop_words])
        kept = add("And", add("Gather", ~stopped, run.items), add("And", add("Equal", misfits, 0), in_range))
        shortest, longest = self.ngram_range
        numbered = (tuple(numbers[word] for word in term.split(" ")) for term in terms)
        places = {gram: place for place, gram in enumerate(numbered) if shortest <= len(gram) <= longest}
        return grams.find_grams(writer, run.where(writer, kept), places, len(words) + 1)

    def _character_grams(self, writer: ModelWriter, texts: str, terms: list[str], fold: Fold) -> grams.Run:
        add, alphabet, (shortest, longest) = writer.add, grams.Alphabet(terms, str.isspace), self.ngram_range
        run, (space,) = alphabet.read(writer, texts, fold), alphabet.spell(" ")
        run = run.where(writer, run.same_row(writer, 1))
        blank = add("Gather", alphabet.flags(str.isspace), run.items)
        # For each symbol, whether the one before it and the one after it are of its own kind and row.
        kinds = add("Add", add("Mul", run.rows, 2), writer.cast(blank, np.int64))
        before, after = (add("Equal", kinds, grams.shifted(writer, kinds, by, -1)) for by in (-1, 1))
        if self.analyzer == "char":  # several blanks become one space
            squeezed = add("Where", add("And", blank, after), space, run.items)
            lists = [add("Where", add("And", blank, before), 0, squeezed)]
        else:  # each word gets a space on either side
            opening, closing = (add("Where", joined, 0, space) for joined in (before, after))
            lists = [add("Where", blank, 0, each) for each in (opening, run.items, closing)]
        run = grams.flattened(
            writer, run.rows, writer.side_by_side(*(add("Unsqueeze", each, [1]) for each in lists))
        )

        def counted(term: str) -> bool:
            if self.analyzer == "char":
                return shortest <= len(term) <= longest
            whole_word = len(term) > 2 and term[0] == term[-1] == " "
            return (
                (whole_word or shortest <= len(term)) and 0 < len(term) <= longest and " " not in term[1:-1]
            )

        places = {alphabet.spell(term): place for place, term in enumerate(terms) if counted(term)}
        return grams.find_grams(writer, run, places, len(alphabet.characters))

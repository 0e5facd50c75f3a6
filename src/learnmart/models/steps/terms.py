"""scikit-learn's text vectorisers, kept as their vocabulary and options and rebuilt from those."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from learnmart.graphs.parts import Digest, strings, unpack
from learnmart.models.steps.base import Batch, Parts, Runner, Values, require
from learnmart.models.steps.words import TextStep, normalised

CHARACTER_CLASS = r"(?:\\[wWdDsS]|\[\^?(?:[^\[\]\\]|\\[^\[\]])+\])"
_RUN = rf"{CHARACTER_CLASS}{{1,4}}(?:[+*]|\{{\d\d?,\d{{0,2}}\}})?"
_PLAIN_PATTERN = re.compile(rf"(?:\(\?u\))?(?:\\b{_RUN}\\b|(?:\\b)?{_RUN})")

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
            counts = sparse.csr_array(counter.transform(batch.texts(self.column)))
            counts.data = (1 + np.log(counts.data) if self.sublinear_tf else counts.data) * weights[
                counts.indices
            ]
            return counts if self.norm is None else normalised(counts, int(self.norm[1]))

        return run

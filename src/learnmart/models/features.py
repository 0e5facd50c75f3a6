"""The first steps of a model: rows as the numbers that a learner takes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Schema
from learnmart.models.program import Program, run_programs
from learnmart.models.steps.base import dense
from learnmart.models.steps.compute import MAX_DENSE_JOIN
from learnmart.models.steps.words import Words


@dataclass(frozen=True)
class Features:
    """Text and pictures become rows of length one; a table becomes standard scores and one-hot columns."""

    inputs: Schema
    program: Program

    @property
    def dimensions(self) -> int:
        return self.program.steps[-1].size

    def terms(self) -> list[str]:
        """The word or pair of words in each column, if the features are those."""
        last = self.program.steps[-1]
        return last.vocabulary(self.program.parts) if isinstance(last, Words) else []

    def transform(self, data: Dataset) -> sparse.csr_array | np.ndarray:
        """float32 rows: sparse for words and for very wide tables, otherwise dense."""
        (pieces,) = run_programs([self.program], data, "Computing features")
        if sparse.issparse(pieces[0]) and (self.inputs.kind == "text" or self.dimensions > MAX_DENSE_JOIN):
            return sparse.vstack(pieces, format="csr", dtype=np.float32)
        return np.concatenate([dense(piece) for piece in pieces], dtype=np.float32)

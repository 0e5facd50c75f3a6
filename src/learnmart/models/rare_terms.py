"""Words and categories of a converted model that only a row or two have, such as a name or an account."""

from collections.abc import Iterator

import numpy as np

from learnmart.data.columns import as_strings
from learnmart.data.dataset import Table
from learnmart.graphs.parts import unpack
from learnmart.models.model import Model
from learnmart.models.steps.spellings import Coder
from learnmart.models.steps.terms import Terms
from learnmart.models.vocabulary import graph_strings, known_categories


def rare_categories(model: Model, training: Table, fewest_rows: int) -> Iterator[tuple[str, list[str]]]:
    """Each column's name with those of the model's categories that are in the table, but in fewer rows."""
    known = known_categories(model)
    for column in model.manifest.inputs.columns:
        if names := known.get(column.key) or (column.type == "category" and graph_strings(model)):
            counts = np.bincount(Coder(names)(as_strings(training.column(column.name))))
            if rare := [name for name, rows in zip(names, counts, strict=False) if 0 < rows < fewest_rows]:
                yield column.name, rare


def has_rare_terms(model: Model, fewest_rows: int) -> bool:
    """True unless each vectoriser's options or weights show that all its terms are in so many rows."""
    unsure = [step for step in model.manifest.steps if isinstance(step, Terms) and step.min_df < fewest_rows]
    weights = (model.program.parts[step.part].read(unpack)["weights"] for step in unsure)
    return any(_rarest_may_be_in(rows, each) for each in weights for rows in range(1, fewest_rows))


def _rarest_may_be_in(rows: int, idf: np.ndarray) -> bool:
    """Whether, if the rarest term is in so many rows, the weights make every count of rows a whole number.

    A term in d of n rows weighs 1 + log((n + 1) / (d + 1)).
    """
    counts = (rows + 1) * np.exp(idf.max() - np.append(idf, 1))
    return np.allclose(counts, np.rint(counts))

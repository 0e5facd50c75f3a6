"""Whether a converted vocabulary holds words that only a row or two have, such as a name or an account."""

import numpy as np

from learnmart.graphs.parts import unpack
from learnmart.models.model import Model
from learnmart.models.steps.terms import Terms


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

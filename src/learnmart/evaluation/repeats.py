"""Equal rows: those that a model learnt from, and copies among those that score it.

In a table of a few categories, different cases have equal rows, and that is neither a leak nor a copy. So
what is found is set against what chance would give.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table
from learnmart.data.row_digests import row_digests
from learnmart.errors import DataError, LearnmartWarning
from learnmart.evaluation.lineage import members_of
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.models.training_rows import as_learnt, learnt_digests

FEWEST_ROWS, LEAST_SHARE = 10, 0.05
"""What must be left once the training rows are out."""
MOST_COPIES = 10
"""This many equal rows may all be copies, so they do not show that their values are common."""
DEPENDENCE, MOST_DEPENDENCE = 10, 1_000
"""How many times likelier a row is than it would be with independent columns: usually, and at most."""


def fresh_rows(
    readers: Sequence[tuple[Model, Dataset]], labels: np.ndarray, training: Dataset | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that none of these models learnt from, and for each the number of its case.

    Copies share a case. `training` are more rows that the models learnt from.
    """
    seen = np.zeros(len(labels), bool)
    surveys = [_surveyed(*as_learnt(model.manifest, data)) for model, data in readers]
    for (model, data), survey in zip(readers, surveys, strict=True):
        seen |= _leaked(*survey, learnt_digests(model.manifest)) | _learnt_by_members(model, data)
        if training is not None:
            seen |= _leaked(*survey, as_learnt(model.manifest, training)[1])
    if seen.any():
        found = f"{seen.sum():,} of the {len(seen):,} rows are among the training rows"
        if (~seen).sum() < max(FEWEST_ROWS, LEAST_SHARE * len(seen)):
            raise DataError(
                f"{found}, and would flatter the model. Give rows that it has not learnt from. If these are "
                "other cases with equal values, evaluate and tune take --independent (independent=True)."
            )
        warnings.warn(f"{found}, and are left out.", LearnmartWarning, stacklevel=3)
    return np.flatnonzero(~seen), _cases(*surveys[0], labels)[~seen]


def training_rows_among(model: Model, data: Dataset) -> np.ndarray:
    """For each row, whether `model` learnt from it."""
    return _learnt_by(model.manifest, data) | _learnt_by_members(model, data)


def cases_of(data: Dataset, labels: np.ndarray) -> np.ndarray:
    """A number for each row, which only its copies share."""
    return _cases(*_surveyed(data, row_digests(data)), labels)


def occurrences(values: np.ndarray | pd.Series) -> np.ndarray:
    """How often each one occurs."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return np.bincount(codes)[codes]


def _learnt_by(manifest: Manifest, data: Dataset) -> np.ndarray:
    return _leaked(*_surveyed(*as_learnt(manifest, data)), learnt_digests(manifest))


def _learnt_by_members(model: Model, data: Dataset) -> np.ndarray:
    seen = np.zeros(len(data), bool)
    for member in members_of(model):
        with suppress(DataError):  # these rows need not have all that it read
            seen |= _learnt_by(member, data)
    return seen


def _surveyed(rows: Dataset, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's digest, and the chance that another case equals it if the columns are independent."""
    if not isinstance(rows, Table):
        return digests, np.zeros(len(rows))
    chance, own = np.ones(len(rows)), np.minimum(occurrences(digests), MOST_COPIES)
    for _, values in rows.frame.items():
        chance *= (occurrences(values) - own).clip(0) / len(rows)
    return digests, chance


def _leaked(digests: np.ndarray, chance: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """The rows that are among the `learnt`, unless they are no more than new cases would give."""
    seen = np.isin(digests, learnt)
    if not seen.any() or np.array_equal(np.sort(digests), np.sort(learnt)):
        return seen
    # Good and Turing's estimate needs no model of the columns, but copies among the learnt rows raise it.
    times = occurrences(learnt)
    by_repeats = np.mean(times > np.gcd.reduce(times))
    at_most = -np.expm1(-MOST_DEPENDENCE * len(learnt) * chance).mean()
    return seen & _beyond_chance(seen, min(by_repeats, at_most), min(len(seen), len(learnt)))


def _cases(digests: np.ndarray, chance: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Equal rows with one label are shared among as many cases as chance could make equal."""
    equal = pd.Series(digests).groupby([digests, pd.factorize(labels)[0]], sort=False)
    first, expected = equal.ngroup().to_numpy() * len(digests), DEPENDENCE * len(digests) * chance
    # Chance does not make every count a multiple of one number.
    turn = equal.cumcount().to_numpy() // np.gcd.reduce(equal.size().to_numpy())
    if _beyond_chance(occurrences(first) > 1, -np.expm1(-expected).mean(), len(digests)):
        turn %= 1 + expected.astype(int)
    return first + turn


def _beyond_chance(flags: np.ndarray, expected: float, rows: int) -> bool:
    return flags.mean() > expected + 3 * np.sqrt(2 * expected * (1 - expected) / rows)

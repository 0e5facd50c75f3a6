"""The score that a market shows for a model, from rows that its owner set aside."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.errors import DataError, LearnmartWarning, UsageError
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.regression import regression_scores
from learnmart.evaluation.scoring import labelled_rows
from learnmart.models.decisions import fit_margins
from learnmart.models.format.manifest import Score
from learnmart.models.intervals import LEVEL
from learnmart.models.model import Model, dataset_for

FEWEST_ROWS = 10
EXCESS_OVERLAP = 0.05
"""By how much more the test rows may repeat training rows than those repeat each other."""


def with_test_score(model: Model, test: Any, training: Dataset | None) -> Model:
    """`model` with its score on `test`, a pair of rows and labels; a regression also with its margins."""
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise UsageError("Give the test as a pair: test=(X_test, y_test).")
    data, labels = labelled_rows(model, *test)
    if len(data) < FEWEST_ROWS:
        raise DataError(f"There are only {len(data)} test rows. Give at least {FEWEST_ROWS}, or no test.")
    if training is not None:
        _check_overlap(_digests(model, data), _digests(model, dataset_for(training, model.manifest.inputs)))
    outcomes = Outcomes.of(model, data, labels, None, None)
    if outcomes.names:
        accuracy = float(np.mean(outcomes.truth == outcomes.predicted))
        return model.replace(score=Score(metric="accuracy", value=round(accuracy, 4), rows=len(data)))
    score = Score(metric="r2", value=round(regression_scores(outcomes, LEVEL).r2, 4), rows=len(data))
    return model.replace(score=score, margins=fit_margins(outcomes.predicted, outcomes.truth))


def _check_overlap(test: pd.Series, training: pd.Series) -> None:
    # A table of a few categories repeats itself anyway, and that is no leak.
    shared, natural = test.isin(training).mean(), training.duplicated(keep=False).mean()
    if shared - natural > 0.5:
        raise DataError(
            f"{shared:.0%} of the test rows are among the training rows, which would flatter the score. "
            "Test on rows that it has not seen."
        )
    if shared - natural > EXCESS_OVERLAP:
        message = f"{shared:.0%} of the test rows are among the training rows, which flatters the score."
        warnings.warn(message, LearnmartWarning, stacklevel=6)


def _digests(model: Model, data: Dataset) -> pd.Series:
    if isinstance(data, Table):
        return pd.util.hash_pandas_object(data.select(model.manifest.inputs.columns), index=False)
    if isinstance(data, Texts):
        return pd.Series(list(map(hash, data.texts)))
    assert isinstance(data, Images)
    return pd.Series([row.fingerprint() for row in data.chunks(1)])

"""`evaluate`: score a model on labelled rows, beside the baseline that ignores them."""

from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.labels import labels_for
from learnmart.data.schema import Label
from learnmart.errors import UsageError
from learnmart.evaluation.classification import classification_scores
from learnmart.evaluation.contrast import Rival, compare_outcomes
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import ClassificationScores, RegressionScores
from learnmart.evaluation.regression import regression_scores
from learnmart.evaluation.report import write_report
from learnmart.models.intervals import LEVEL, check_share
from learnmart.models.model import Model, dataset_for
from learnmart.storage import PathLike


def evaluate(
    model: Model, X: Any, y: Any, *, against: Model | None = None, **options: Any
) -> ClassificationScores | RegressionScores:
    """Score `model` on rows that it has not seen. Takes the options of `evaluate_model`.

    With `against`, the result's `comparison` sets it beside that model on the same rows.
    """
    data, labels = labelled_rows(model, X, y)
    if against is not None:
        options["rival"] = Rival(against, labelled_rows(against, X, y)[0], against.ref or "the other model")
    return evaluate_model(model, data, labels, **options)


def evaluate_model(
    model: Model,
    data: Dataset,
    labels: np.ndarray,
    *,
    metric: str | None = None,
    positive: Label | None = None,
    level: float = LEVEL,
    report: PathLike | None = None,
    ids: pd.Series | None = None,
    name: str | None = None,
    rival: Rival | None = None,
) -> ClassificationScores | RegressionScores:
    """Every score, with an interval at `level`. `metric` says which one leads.

    `report` is an HTML page to write, on which the model goes by `name` and the rows by their `ids`.
    """
    check_share("level", level)
    outcomes = Outcomes.of(model, data, labels, metric, positive)
    scores = classification_scores(outcomes, level) if outcomes.names else regression_scores(outcomes, level)
    if rival is not None:
        scores = scores.model_copy(
            update={"comparison": compare_outcomes(outcomes, rival, labels, level, ids)}
        )
    if report is not None:
        write_report(report, name or model.ref or "the model", scores, outcomes, data, ids)
    return scores


def labelled_rows(model: Model, X: Any, y: Any) -> tuple[Dataset, np.ndarray]:
    """`X` as `model` takes it, and its labels."""
    if not isinstance(model, Model):
        raise UsageError(
            f"A {type(model).__name__} is not a learnmart model. Get one from market.load or Model.load."
        )
    data = dataset_for(X, model.manifest.inputs)
    return data, labels_for(data, y)

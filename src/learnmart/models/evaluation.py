"""How well a model does on labelled rows, beside the baseline that ignores the rows."""

import warnings

import numpy as np
from sklearn import metrics

from learnmart.data.dataset import Dataset, list_names
from learnmart.data.labels import classes_of
from learnmart.data.schema import Label, Record, label_key
from learnmart.errors import DataError, LearnmartWarning
from learnmart.models.model import Model


class ClassScores(Record):
    label: Label
    precision: float
    recall: float
    f1: float
    rows: int


class ClassificationScores(Record):
    rows: int
    accuracy: float
    balanced_accuracy: float
    majority_class: Label
    majority_baseline: float
    classes: tuple[ClassScores, ...]


class RegressionScores(Record):
    rows: int
    rmse: float
    mae: float
    r2: float
    baseline_rmse: float
    baseline_mae: float


def evaluate_model(
    model: Model, data: Dataset, labels: np.ndarray
) -> ClassificationScores | RegressionScores:
    """Score `model`. Classes match by name, whatever their case or type."""
    if model.manifest.task == "regression":
        return _regression_scores(labels, model.predict(data))
    known = {label_key(label) for label in model.manifest.classes}
    present = classes_of(labels)
    unknown = [label for label in present if label_key(label) not in known]
    if len(unknown) == len(present):
        raise DataError(
            f"The labels are {list_names(present)}, but the model predicts "
            f"{list_names(model.manifest.classes)}. "
            "Name another label column, or let `learnmart adapt` learn how the two correspond."
        )
    if unknown:
        warnings.warn(f"The model never predicts {list_names(unknown)}.", LearnmartWarning, stacklevel=2)
    return _classification_scores(labels, model.predict(data), present)


def _classification_scores(
    labels: np.ndarray, predictions: np.ndarray, classes: list[Label]
) -> ClassificationScores:
    truth, guesses = ([label_key(label) for label in each.tolist()] for each in (labels, predictions))
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(
        truth, guesses, labels=[label_key(label) for label in classes], average=None, zero_division=0
    )
    return ClassificationScores(
        rows=len(truth),
        accuracy=metrics.accuracy_score(truth, guesses),
        balanced_accuracy=recall.mean(),
        majority_class=classes[rows.argmax()],
        majority_baseline=rows.max() / len(truth),
        classes=tuple(
            ClassScores(
                label=label, precision=precision[at], recall=recall[at], f1=f1[at], rows=int(rows[at])
            )
            for at, label in enumerate(classes)
        ),
    )


def _regression_scores(labels: np.ndarray, predictions: np.ndarray) -> RegressionScores:
    if labels.dtype.kind not in "biuf":
        raise DataError("The model predicts a number, but the labels are not numbers. Name another column.")
    truth = labels.astype(float)
    return RegressionScores(
        rows=len(truth),
        rmse=metrics.root_mean_squared_error(truth, predictions),
        mae=metrics.mean_absolute_error(truth, predictions),
        r2=metrics.r2_score(truth, predictions) if len(truth) > 1 else 0.0,
        baseline_rmse=truth.std(),
        baseline_mae=np.abs(truth - truth.mean()).mean(),
    )

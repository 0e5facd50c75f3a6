"""An estimator that is only scored is run as it is, so it may hold stages that do not convert."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from learnmart.conversion.classes import check_order, name_classes
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.data.labels import labels_for
from learnmart.data.tasks import Classification, Multilabel, Regression, Task
from learnmart.evaluation.estimators import as_model, name_of
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.models.steps.base import dense


class Unconverted(Model):
    """What an estimator said of `data`. It has no steps, so it can do nothing but be scored on those rows."""

    def __init__(self, name: str, data: Dataset, task: Task, outputs: np.ndarray, decided: np.ndarray):
        self.ref, self.said = name, (outputs, decided)
        self.manifest = Manifest.model_construct(
            inputs=data.schema, task=task.name, classes=task.classes, steps=(), parts={}
        )


def to_score(model: Any, X: Any, y: Any) -> Model:
    """If an estimator fails on `X`, conversion finds its columns or its text, or says what is wrong."""
    task = None
    if hasattr(model, "get_params") and not isinstance(model, Model):
        with suppress(Exception):
            data = as_dataset(X)
            task, outputs, decided = _run(model, X, len(data))
    if task is None:
        return as_model(model, X, allow_rows=True)  # it is not handed on, so it may keep its training rows
    if task.independent:  # whose labels scikit-learn only numbers
        labels = labels_for(data, y, classes=task.classes, task=task.name)
        columns = list(y.columns) if isinstance(y, pd.DataFrame) and y.shape[1] > 1 else None
        task = task.among(name_classes(list(task.classes), columns, labels))
        if getattr(y, "ndim", 1) == 1:
            check_order(task, outputs, labels)
    return Unconverted(name_of(model), data, task, outputs, decided)


def _run(estimator: Any, X: Any, rows: int) -> tuple[Task, np.ndarray, np.ndarray]:
    """Its task, outputs and decisions. A result of another shape is an error."""
    if isinstance(X, pd.DataFrame) and hasattr(estimator, "feature_names_in_"):
        X = X[list(estimator.feature_names_in_)]
    predicted = np.asarray_chkfinite(dense(estimator.predict(X)))
    if not hasattr(estimator, "classes_"):
        return Regression(), predicted.astype(float).reshape(rows, 1), predicted.astype(float).reshape(rows)
    task: Task
    if predicted.ndim == 2 and predicted.shape[1] > 1 and np.isin(predicted, (0, 1)).all():
        task, decided = Multilabel(tuple(range(predicted.shape[1]))), predicted.astype(bool)
    else:
        task = Classification(tuple(np.asarray(estimator.classes_).tolist()))
        decided = task.encode(predicted.reshape(rows).tolist())
    return task, _probabilities(estimator, X, task, decided).reshape(rows, task.width), decided


def _probabilities(estimator: Any, X: Any, task: Task, decided: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "predict_proba"):
        outputs = np.asarray_chkfinite(estimator.predict_proba(X), float)
        return outputs[:, :, 1].T if outputs.ndim == 3 else outputs  # a pair of columns for each label
    if not hasattr(estimator, "decision_function"):
        return decided.astype(float) if task.independent else np.eye(task.width)[decided]
    scores = estimator.decision_function(X)
    if task.independent:
        return np.asarray(expit(scores))
    return np.asarray(softmax(scores, axis=1) if scores.ndim == 2 else expit(np.c_[-scores, scores]))

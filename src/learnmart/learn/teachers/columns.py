"""Teachers from the user's own program: a column, a function or a fitted estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import Column, label_key
from learnmart.data.tasks import task_named
from learnmart.errors import UsageError
from learnmart.learn.priors.base import Prior
from learnmart.learn.teachers.base import Context, Teacher
from learnmart.learn.teachers.opinions import read_opinions

MOST_PICTURES = 16
"""A function gets them decoded, at tens of megabytes a photo."""


class ColumnTeacher(Teacher):
    """An opinion for each row of the pool, given beforehand."""

    instant = True

    def __init__(self, said: Any, name: str, context: Context) -> None:
        super().__init__(name, context)
        said = in_row_order(self.data, said, f"labels of {name!r}", allow_missing=True)
        self.classes, self._outputs, self._places = read_opinions(said, len(self.data), self.task, name)

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        return self._outputs[self._places[positions]]


class PriorTeacher(Teacher):
    """A user's own `Prior`."""

    def __init__(self, prior: Prior, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._prior, self.classes, self.cost = prior, prior.classes, context.calls or prior.cost

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        scores = self._prior.scores(self.data.take(positions), positions)
        return np.reshape(scores, (len(positions), len(self.classes) or 1))


class FunctionTeacher(Teacher):
    """A function from many rows to their opinions. Its classes are those that it has named so far."""

    def __init__(self, function: Callable[[Any], Any], name: str, context: Context) -> None:
        super().__init__(name, context)
        self._function, self.cost = function, context.calls
        if isinstance(self.data, Images):
            self.most_rows = MOST_PICTURES

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        # In the pool's order, a Series that comes back pairs with the rows even if its index is new.
        ordered, back = np.unique(positions, return_inverse=True)
        rows = as_plain(self.data.take(ordered))
        said = in_row_order(rows, self._function(rows), f"labels of {self.name!r}", allow_missing=True)
        task = self.task.among(self.task.classes or self.classes)
        classes, outputs, places = read_opinions(said, len(ordered), task, self.name)
        if not classes:
            return outputs[places[back]]
        known = set(map(label_key, self.classes))
        self.classes = (*self.classes, *(each for each in classes if label_key(each) not in known))
        same = [[label_key(new) == label_key(each) for each in self.classes] for new in classes]
        return outputs[places[back]] @ np.array(same, float)


class EstimatorTeacher(FunctionTeacher):
    """A fitted scikit-learn model, run as it is."""

    def __init__(self, estimator: Any, name: str, context: Context) -> None:
        last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        if getattr(last, "multilabel_", False) or isinstance(getattr(last, "classes_", None), list):
            raise UsageError(
                f"The teacher {name} does not name its several labels. Give a function that puts its "
                "probabilities in a DataFrame, under their names."
            )
        super().__init__(self._predict, name, context._replace(calls=None))
        self._estimator = estimator
        self.classes = tuple(np.asarray(getattr(estimator, "classes_", ())).tolist())
        self.task = task_named("classification" if self.classes else "regression", self.classes)

    def _predict(self, rows: Any) -> Any:
        if isinstance(rows, pd.DataFrame) and hasattr(self._estimator, "feature_names_in_"):
            names = list(self._estimator.feature_names_in_)
            places = Table(rows).require([Column(name=name, type="text") for name in names])
            rows = rows.iloc[:, places].set_axis(names, axis="columns")
        elif isinstance(rows, pd.DataFrame):
            rows = rows.to_numpy()
        if not hasattr(self._estimator, "predict_proba"):
            return self._estimator.predict(rows)
        return [dict(zip(self.classes, each, strict=True)) for each in self._estimator.predict_proba(rows)]


def as_plain(rows: Dataset) -> Any:
    """A DataFrame, a list of texts or a list of PIL pictures."""
    if isinstance(rows, Images):
        return [rows.open(place) for place in range(len(rows))]
    if isinstance(rows, Texts):
        return list(rows.texts)
    assert isinstance(rows, Table)
    return rows.frame.copy()

"""One number for each row."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from learnmart.data.schema import Label
from learnmart.data.tasks.base import Task
from learnmart.data.tasks.spelling import check_number


class Regression(Task):
    """The truth is each row's value, and so is its one output."""

    name = "regression"
    has_classes = False
    metrics = ("mae", "rmse")
    listed_metric = "r2"
    answer = "number"

    def check(self, label: Any) -> float:
        return check_number(label)

    def with_classes(self, label: Label, rename: Callable[[Label], Label | None]) -> float:
        return float(label)  # which may have been taken for a class before the task was set

    def classes_in(self, labels: Iterable[Any]) -> Iterable[Label]:
        return ()

    def encode(self, labels: Sequence[Any]) -> np.ndarray:
        return np.array(labels, np.float64)

    def decode(self, truth: np.ndarray) -> np.ndarray:
        return truth

    def as_outputs(self, truth: np.ndarray) -> np.ndarray:
        return truth[..., None]

    def link(self, scores: np.ndarray, axis: int = -1) -> np.ndarray:
        return scores

    def loss(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.square(outputs[..., 0] - truth)

    def decide(self, outputs: np.ndarray, threshold: None = None) -> np.ndarray:
        return outputs[:, 0]

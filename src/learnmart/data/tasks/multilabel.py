"""Any number of labels for each row."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from learnmart.data.schema import Label
from learnmart.data.tasks.base import Task
from learnmart.data.tasks.classification import Classification
from learnmart.data.tasks.label_sets import LabelSet, as_column, names_in
from learnmart.data.tasks.spelling import check_class
from learnmart.errors import DataError, UsageError


class Multilabel(Task):
    """The truth is a flag for each of `classes`, and each has a probability and a threshold of its own."""

    name = "multilabel"
    has_classes = independent = True
    metrics = ("micro_f1", "macro_f1", "mean_average_precision")
    listed_metric = "micro_f1"
    answer = "labels"

    def check(self, label: Any) -> LabelSet:
        names = LabelSet(check_class(each, self.classes) for each in names_in(label, self.classes))
        if joined := [name for name in names if ";" in str(name)]:
            raise DataError(f"{joined[0]!r} cannot name a label, since ; stands between labels. Rename it.")
        return names

    def with_classes(self, label: Any, rename: Callable[[Label], Label | None]) -> LabelSet:
        names = label if isinstance(label, list) else [label]  # as undo may bring back, from before the task
        return LabelSet(name for name in map(rename, names) if name is not None)

    def classes_in(self, labels: Iterable[Any]) -> Iterable[Label]:
        return chain.from_iterable(labels)

    def encode(self, labels: Sequence[Any]) -> np.ndarray:
        truth = np.zeros((len(labels), self.width), bool)
        rows = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        truth[rows, Classification(self.classes).encode(list(self.classes_in(labels)))] = True
        return truth

    def hashable(self, truth: np.ndarray) -> list[Any]:
        return list(map(tuple, truth.tolist()))

    def decode(self, truth: np.ndarray) -> np.ndarray:
        return as_column(LabelSet(compress(self.classes, flags)) for flags in truth.tolist())

    def as_outputs(self, truth: np.ndarray) -> np.ndarray:
        return truth.astype(np.float32)

    def link(self, scores: np.ndarray, axis: int = -1) -> np.ndarray:
        return 1 / (1 + np.exp(-scores.clip(-30, 30)))

    def loss(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -np.log(np.where(truth, outputs, 1 - outputs).clip(np.finfo(float).eps, 1)).sum(axis=-1)

    def decide(self, outputs: np.ndarray, threshold: Sequence[float] | None = None) -> np.ndarray:
        return outputs > np.asarray(threshold or 0.5)

    def place(self, label: Label) -> int:
        raise UsageError("A multilabel task has no positive class: each label is one. Leave it out.")

    @property
    def weighs_classes(self) -> bool:
        return False

    @property
    def usual_score(self) -> float:
        """The log odds of a label before anything is known: a row has about one and a half."""
        return float(np.log(1.5 / (self.width + 0.5)))

"""One class for each row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from learnmart.data.schema import Label, class_key
from learnmart.data.tasks.base import Task
from learnmart.data.tasks.metric_names import Metric
from learnmart.data.tasks.spelling import check_class

UNEVEN = 3
"""When one class is this many times as common as the others, always naming it scores 75% of two classes."""


class Classification(Task):
    """The truth is each row's position in `classes`, and the outputs are probabilities that sum to one."""

    name = "classification"
    has_classes = True
    metrics = ("accuracy", "balanced_accuracy", "f1", "auc", "average_precision")
    listed_metric = "accuracy"
    answer = "class"

    def check(self, label: Any) -> Label:
        return check_class(label, self.classes)

    def with_classes(self, label: Label, rename: Callable[[Label], Label | None]) -> Label | None:
        return rename(label)

    def classes_in(self, labels: Iterable[Label]) -> Iterable[Label]:
        return labels

    def encode(self, labels: Sequence[Any]) -> np.ndarray:
        key = class_key(self.classes)
        places = {key(label): place for place, label in enumerate(self.classes)}
        codes = {label: places[key(label)] for label in set(labels)}
        return np.array([codes[label] for label in labels], np.intp)

    def decode(self, truth: np.ndarray) -> np.ndarray:
        types = set(map(type, self.classes))
        return np.array(self.classes, dtype=object if str in types or len(types) > 1 else None)[truth]

    def as_outputs(self, truth: np.ndarray) -> np.ndarray:
        return (truth[..., None] == np.arange(self.width)).astype(np.float32)

    def link(self, scores: np.ndarray, axis: int = -1) -> np.ndarray:
        # Smaller probabilities change nothing, and near the least float they make arithmetic very slow.
        odds = np.exp(np.maximum(scores - scores.max(axis=axis, keepdims=True), -30))
        return odds / odds.sum(axis=axis, keepdims=True)

    def loss(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -np.log(outputs[..., np.arange(len(truth)), truth].clip(np.finfo(float).eps, 1))

    def decide(self, outputs: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """The likeliest class, except that the positive one needs just `threshold`."""
        positive = self.positive_place
        if threshold is None or positive is None:
            return outputs.argmax(axis=1)
        others = outputs.copy()
        others[:, positive] = -1
        return np.where(outputs[:, positive] >= threshold, positive, others.argmax(axis=1))

    def completed(self, shares: Sequence[float] = ()) -> Self:
        uneven, positive = is_uneven(shares), self.positive
        if positive is None and len(self.classes) == 2:
            # Of even classes the later one, as in scikit-learn: yes, true, 1, spam.
            later = max(self.classes, key=lambda label: (isinstance(label, str), label))
            positive = self.classes[int(shares[1] < shares[0])] if uneven else later
        usual: Metric = "accuracy"
        if uneven:
            usual = "balanced_accuracy" if positive is None else "auc"
        return replace(self, metric=self.metric or usual, positive=positive)


def is_uneven(shares: Sequence[float]) -> bool:
    """Whether one class is so common that accuracy says little."""
    present = [share for share in shares if share > 0]
    return len(present) > 1 and max(present) * (len(present) - 1) >= UNEVEN * (sum(present) - max(present))

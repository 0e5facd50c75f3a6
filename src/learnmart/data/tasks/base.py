"""What every task says about its labels. Light to import."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from learnmart.data.schema import Label, TaskName, class_key
from learnmart.data.tasks.metric_names import METRICS, Metric, MetricFacts, parse_metric, title_of
from learnmart.errors import UsageError


@dataclass(frozen=True)
class Task(ABC):
    """What is predicted, and how success is measured. `metric` and `positive` are None until chosen.

    A row has four forms. Its *label* is what a person gives, and `encode` makes it a row of *truth*. A
    learner adds up *scores*, and `link` makes them *outputs*: probabilities, or the value.
    """

    name: ClassVar[TaskName]
    has_classes: ClassVar[bool]
    metrics: ClassVar[tuple[Metric, ...]]
    """Those that can score it, the usual one first."""
    listed_metric: ClassVar[str]
    """The one that a market shows."""
    answer: ClassVar[Literal["class", "number", "labels"]]
    """What a person is asked for."""
    independent: ClassVar[bool] = False
    """Whether a row may have any number of the classes, so that their probabilities do not sum to one."""

    classes: tuple[Label, ...] = ()
    metric: Metric | None = None
    positive: Label | None = None

    @abstractmethod
    def check(self, label: Any) -> Any:
        """One row's label as it is stored. The error says what is wrong with it."""

    @abstractmethod
    def with_classes(self, label: Any, rename: Callable[[Label], Label | None]) -> Any:
        """A stored label with each of its classes renamed, or removed by None. None if no label is left."""

    @abstractmethod
    def classes_in(self, labels: Iterable[Any]) -> Iterable[Label]:
        """The classes that these stored labels name."""

    @abstractmethod
    def encode(self, labels: Sequence[Any]) -> np.ndarray:
        """The truth for these labels."""

    @abstractmethod
    def decode(self, truth: np.ndarray) -> np.ndarray:
        """The labels for this truth."""

    @abstractmethod
    def as_outputs(self, truth: np.ndarray) -> np.ndarray:
        """What a model that was sure and right would give: (rows, `width`)."""

    @abstractmethod
    def link(self, scores: np.ndarray, axis: int = -1) -> np.ndarray:
        """The outputs for scores, which have `width` entries along `axis`."""

    @abstractmethod
    def loss(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Each row's loss, which is least for honest outputs."""

    @abstractmethod
    def decide(self, outputs: np.ndarray, threshold: Any = None) -> np.ndarray:
        """What to predict from these outputs, in the form of truth."""

    @property
    def width(self) -> int:
        """How many outputs a row has."""
        return max(len(self.classes), 1)

    @property
    def usual_score(self) -> float:
        """The score of an output of which nothing is known."""
        return 0.0

    def distance(self, truth: np.ndarray, other: np.ndarray) -> np.ndarray:
        """For each row, how many of its classes differ, or how far apart its values are."""
        differences = truth != other if self.has_classes else np.abs(truth - other)
        return differences.reshape(len(truth), -1).sum(axis=1)

    def hashable(self, truth: np.ndarray) -> list[Any]:
        """Each row's truth as a plain value, by which fits are remembered."""
        return list(truth.tolist())

    def refuse_several(self, what: str, way_out: str) -> None:
        """For a part of the product that needs one answer for each row."""
        if self.independent:
            raise UsageError(f"{what} cannot handle several labels on a row (multilabel). {way_out}.")

    def smallest_class(self, truth: np.ndarray) -> int:
        """The fewest of these rows that a class has, of those that have any; for numbers, all of them."""
        counts = self.as_outputs(truth).sum(axis=0) if self.has_classes else np.zeros(0)
        return int(counts[counts > 0].min(initial=len(truth)))

    def completed(self, shares: Sequence[float] = ()) -> Self:
        """This task with the choices that are still open made to suit the classes' `shares`, or counts."""
        return replace(self, metric=self.metric or self.metrics[0])

    def choosing(self, metric: str | None = None, positive: Label | None = None) -> Self:
        """This task with the user's choices, checked. None leaves a choice as it is."""
        chosen = self.metric if metric is None else parse_metric(metric)
        if chosen and chosen not in self.metrics:
            raise UsageError(
                f"The metric {chosen} does not suit {self.name}. Use one of {', '.join(self.metrics)}."
            )
        named = self.positive if positive is None else self.classes[self.place(positive)]
        return replace(self, metric=chosen, positive=named)

    def among(self, classes: Sequence[Label]) -> Self:
        """This task once the classes have changed. A positive class that is gone is forgotten."""
        key = class_key(classes)
        wanted = None if self.positive is None else key(self.positive)
        positive = next((label for label in classes if key(label) == wanted), None)
        return replace(self, classes=tuple(classes), positive=positive)

    def place(self, label: Label) -> int:
        """The position of the class that `label` spells."""
        if not self.has_classes:
            raise UsageError(f"A {self.name} has no positive class. Leave it out.")
        key = class_key(self.classes)
        keys = list(map(key, self.classes))
        if key(label) not in keys:
            known = ", ".join(map(repr, self.classes[:10]))
            if len(keys) > 10:
                known += ", ..."
            way_out = f"Name one of {known}" if known else "Name the classes as well"
            raise UsageError(f"{label!r} is not a class. {way_out}.")
        return keys.index(key(label))

    @property
    def positive_place(self) -> int | None:
        return None if self.positive is None else self.place(self.positive)

    @property
    def weighs_classes(self) -> bool:
        """Whether the metric counts a rare class for more than its share of the rows."""
        return self.has_classes and self.metric not in (None, "accuracy")

    @property
    def facts(self) -> MetricFacts:
        return METRICS[self.metric or self.metrics[0]]

    @property
    def title(self) -> str:
        """The metric in words, with the class that it is about."""
        return title_of(self.metric or self.metrics[0], self.positive)

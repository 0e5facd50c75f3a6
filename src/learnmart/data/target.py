"""What is predicted, and how success is measured. Light to import."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from learnmart.data.schema import Label, Record, Task, label_key, name_key
from learnmart.errors import UsageError

Metric = Literal["accuracy", "balanced_accuracy", "f1", "auc", "average_precision", "mae", "rmse"]


class MetricFacts(NamedTuple):
    title: str
    task: Task
    is_percentage: bool = False
    has_positive: bool = False
    """Whether it is about one class against the rest, where one is singled out."""


METRICS: dict[Metric, MetricFacts] = {
    "accuracy": MetricFacts("accuracy", "classification", is_percentage=True),
    "balanced_accuracy": MetricFacts("balanced accuracy", "classification", is_percentage=True),
    "f1": MetricFacts("F1", "classification", has_positive=True),
    "auc": MetricFacts("AUC", "classification", has_positive=True),
    "average_precision": MetricFacts("average precision", "classification", has_positive=True),
    "mae": MetricFacts("mean absolute error", "regression"),
    "rmse": MetricFacts("root mean squared error", "regression"),
}
_SCIKIT_LEARN_NAMES = {"roc_auc": "auc"}

UNEVEN = 3
"""When one class is this many times as common as the others, always naming it scores 75% of two classes."""


class Target(Record):
    """Classes or a number. `metric` and `positive` are None until the user or `completed` chooses them."""

    task: Task
    classes: tuple[Label, ...] = ()
    metric: Metric | None = None
    positive: Label | None = None

    def choosing(self, metric: str | None = None, positive: Label | None = None) -> Self:
        """This target with the user's choices, checked. None leaves a choice as it is."""
        chosen = self.metric if metric is None else parse_metric(metric)
        if chosen and METRICS[chosen].task != self.task:
            suitable = ", ".join(name for name, facts in METRICS.items() if facts.task == self.task)
            raise UsageError(f"The metric {chosen} does not suit {self.task}. Use one of {suitable}.")
        named = self.positive if positive is None else self.classes[self.place(positive)]
        return self.model_copy(update={"metric": chosen, "positive": named})

    def among(self, classes: Sequence[Label]) -> Self:
        """This target once the classes have changed. A positive class that is gone is forgotten."""
        key = None if self.positive is None else label_key(self.positive)
        positive = next((label for label in classes if label_key(label) == key), None)
        return self.model_copy(update={"classes": tuple(classes), "positive": positive})

    def completed(self, shares: Sequence[float] = ()) -> Self:
        """This target with the choices that are still open made to suit the classes' `shares`, or counts."""
        if self.task == "regression":
            return self.model_copy(update={"metric": self.metric or "mae"})
        uneven, positive = is_uneven(shares), self.positive
        if positive is None and len(self.classes) == 2:
            # Of even classes the later one, as in scikit-learn: yes, true, 1, spam.
            later = max(self.classes, key=lambda label: (isinstance(label, str), label))
            positive = self.classes[int(shares[1] < shares[0])] if uneven else later
        usual = "accuracy" if not uneven else "balanced_accuracy" if positive is None else "auc"
        return self.model_copy(update={"metric": self.metric or usual, "positive": positive})

    def place(self, label: Label) -> int:
        """The position of the class that `label` spells."""
        keys = list(map(label_key, self.classes))
        if label_key(label) not in keys:
            if self.task == "regression":
                raise UsageError("A regression has no positive class. Leave it out.")
            known = ", ".join(map(repr, self.classes[:10])) + ", ..." * (len(keys) > 10)
            way_out = f"Name one of {known}" if known else "Name the classes as well"
            raise UsageError(f"{label!r} is not a class. {way_out}.")
        return keys.index(label_key(label))

    @property
    def positive_place(self) -> int | None:
        return None if self.positive is None else self.place(self.positive)

    @property
    def weighs_classes(self) -> bool:
        """Whether the metric counts a rare class for more than its share of the rows."""
        return self.task == "classification" and self.metric not in (None, "accuracy")

    @property
    def facts(self) -> MetricFacts:
        return METRICS[self.metric or ("mae" if self.task == "regression" else "accuracy")]

    @property
    def title(self) -> str:
        """The metric in words, with the class that it is about."""
        return title_of(str(self.completed().metric), self.positive)


def title_of(metric: str, positive: Label | None) -> str:
    facts = METRICS[parse_metric(metric)]
    return f"{facts.title} for {positive}" if facts.has_positive and positive is not None else facts.title


def parse_metric(name: str) -> Metric:
    """The metric that `name` spells, whatever its case, spaces and dashes."""
    key = name_key(str(name).replace("-", " ")).replace(" ", "_")
    if (key := _SCIKIT_LEARN_NAMES.get(key, key)) not in METRICS:
        raise UsageError(f"There is no metric {name!r}. Use one of {', '.join(METRICS)}.")
    return key


def task_of(metric: str | None) -> Task | None:
    """The task that naming this metric implies."""
    return None if metric is None else METRICS[parse_metric(metric)].task


def is_uneven(shares: Sequence[float]) -> bool:
    """Whether one class is so common that accuracy says little."""
    present = [share for share in shares if share > 0]
    return len(present) > 1 and max(present) * (len(present) - 1) >= UNEVEN * (sum(present) - max(present))

"""The metrics that a user can name, and how each is written. `evaluation.metrics` computes them."""

from typing import Literal, NamedTuple

from learnmart.data.schema import Label, name_key
from learnmart.errors import UsageError

Metric = Literal[
    "accuracy", "balanced_accuracy", "f1", "auc", "average_precision", "mae", "rmse",
    "micro_f1", "macro_f1", "mean_average_precision",
]  # fmt: skip


class MetricFacts(NamedTuple):
    title: str
    is_percentage: bool = False
    has_positive: bool = False
    """Whether it is about one class against the rest, where one is singled out."""
    is_error: bool = False
    """Whether it is in the labels' unit, and lower is better."""


METRICS: dict[Metric, MetricFacts] = {
    "accuracy": MetricFacts("accuracy", is_percentage=True),
    "balanced_accuracy": MetricFacts("balanced accuracy", is_percentage=True),
    "f1": MetricFacts("F1", has_positive=True),
    "auc": MetricFacts("AUC", has_positive=True),
    "average_precision": MetricFacts("average precision", has_positive=True),
    "mae": MetricFacts("mean absolute error", is_error=True),
    "rmse": MetricFacts("root mean squared error", is_error=True),
    "micro_f1": MetricFacts("micro F1"),
    "macro_f1": MetricFacts("macro F1"),
    "mean_average_precision": MetricFacts("mean average precision"),
}
_SCIKIT_LEARN_NAMES = {"roc_auc": "auc", "f1_micro": "micro_f1", "f1_macro": "macro_f1"}


def title_of(metric: str, positive: Label | None) -> str:
    facts = METRICS[parse_metric(metric)]
    return f"{facts.title} for {positive}" if facts.has_positive and positive is not None else facts.title


def parse_metric(name: str) -> Metric:
    """The metric that `name` spells, whatever its case, spaces and dashes."""
    key = name_key(str(name).replace("-", " ")).replace(" ", "_")
    if (key := _SCIKIT_LEARN_NAMES.get(key, key)) not in METRICS:
        raise UsageError(f"There is no metric {name!r}. Use one of {', '.join(METRICS)}.")
    return key

"""The one table of metrics: each one's value, its interval, and each row's influence on it."""

import numpy as np

from learnmart.data.tasks import Task
from learnmart.evaluation.metrics.base import Scored, Scorer
from learnmart.evaluation.metrics.by_class import F1, Auc, AveragePrecision, BalancedAccuracy
from learnmart.evaluation.metrics.by_label import OverLabels
from learnmart.evaluation.metrics.by_row import R2, AbsoluteError, Accuracy, Brier, LogLoss, RootSquaredError

__all__ = ["SCORERS", "Scored", "score"]

SCORERS: dict[str, Scorer] = {
    "accuracy": Accuracy(),
    "balanced_accuracy": BalancedAccuracy(),
    "f1": F1(),
    "auc": Auc(),
    "average_precision": AveragePrecision(),
    "brier": Brier(),
    "log_loss": LogLoss(),
    "mae": AbsoluteError(),
    "rmse": RootSquaredError(),
    "r2": R2(),
    "micro_f1": OverLabels(F1(), pooled=True),
    "macro_f1": OverLabels(F1()),
    "mean_average_precision": OverLabels(AveragePrecision()),
}


def score(
    task: Task, outputs: np.ndarray, decided: np.ndarray, truth: np.ndarray, name: str | None = None
) -> np.ndarray:
    """The metric `name`, or else the task's own. It is NaN for a ranking of rows that are all of one class.

    `truth` may have a first axis of draws, each of which gets its value.
    """
    rows = Scored(task, outputs, decided, truth, np.ones(len(outputs)))
    return SCORERS[name or task.metric or task.metrics[0]].value(rows)

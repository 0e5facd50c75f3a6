"""What is predicted. A new task is a subclass of `Task` in a file of its own, and a line in `TASKS`."""

from collections.abc import Iterable

from learnmart.data.schema import Label, TaskName
from learnmart.data.tasks.base import Task
from learnmart.data.tasks.classification import Classification
from learnmart.data.tasks.metric_names import parse_metric
from learnmart.data.tasks.multilabel import Multilabel
from learnmart.data.tasks.regression import Regression
from learnmart.errors import UsageError

__all__ = ["TASKS", "Task", "task_named", "task_of_metric"]

TASKS: dict[TaskName, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "multilabel": Multilabel,
}


def task_named(name: object, classes: Iterable[Label] = ()) -> Task:
    """The task of this name, over these classes if it has any."""
    if not isinstance(name, str) or name not in TASKS:
        raise UsageError(f"There is no task {name!r}. Use {' or '.join(map(repr, TASKS))}.")
    kind = TASKS[name]
    return kind(tuple(classes) if kind.has_classes else ())


def task_of_metric(metric: str | None) -> TaskName | None:
    """The first task that this metric can score."""
    if metric is None:
        return None
    parsed = parse_metric(metric)
    return next(name for name, kind in TASKS.items() if parsed in kind.metrics)

"""What every teacher is given, and what it gives."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.names import counted
from learnmart.data.schema import Label
from learnmart.data.tasks import Task


class Context(NamedTuple):
    """The pool without its ids and ignored columns, and what the user has said of the task."""

    data: Dataset
    task: Task
    descriptions: Mapping[str, Sequence[str]]
    """By `label_key`."""
    calls: int | None

    def in_order(self) -> Self:
        """With the classes sorted, so that the replies on disk serve a run that lists them otherwise."""
        return self._replace(task=self.task.among(sorted(self.task.classes, key=str)))


@dataclass(frozen=True)
class RuleReport:
    """How one rule is doing. `accuracy` is over the `labels` that it covers, or is their mean error."""

    name: str
    label: Any
    coverage: float
    labels: int
    accuracy: float | None
    is_error: bool = False

    def __str__(self) -> str:
        text = f"{self.name} ({self.label}) covers {self.coverage:.1%} of the rows"
        if self.accuracy is None:
            return f"{text}, and none that is labelled."
        found = (
            f"is off by {self.accuracy:.3g} on" if self.is_error else f"is right on {self.accuracy:.0%} of"
        )
        return f"{text}, and {found} {counted(self.labels, 'labelled one')}."


class Teacher:
    """It reads only the rows of its context, so it sees no id, and no row of an earlier month.

    Its `task` has the user's classes, and is of the kind that its own opinions are.
    """

    classes: Sequence[Label] = ()
    """Its own. There are none if it gives numbers."""
    cost: int | None = None
    """The most rows that it may be asked about, if each takes time or money."""
    instant = False
    """Whether it can be asked about any number of rows, again and again."""
    exhaustive = False
    """Whether it looks for its classes in every row, so that a gap speaks against them."""
    most_rows = sys.maxsize
    """The most that it is asked about at once."""
    license: str | None = None

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.data, self.task = name, context.data, context.task

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        """For these rows of `data`, the probability of each of `classes`, or one value; NaN for a gap."""
        raise NotImplementedError

    def expect(self, count: int) -> None:
        """Take note that it will be asked about so many rows in all."""

    def rules(self, labels: Mapping[int, Any], named: Callable[[Label], Label]) -> tuple[RuleReport, ...]:
        """A report on each of its rules, given people's labels by position and their name for each class."""
        return ()

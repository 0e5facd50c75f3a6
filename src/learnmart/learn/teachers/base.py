"""What every teacher is given, and what it has beside being a `Prior`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.tasks import Task
from learnmart.learn.priors.base import Prior


class Context(NamedTuple):
    """The pool without its ids and ignored columns, and what the user has said of the task."""

    data: Dataset
    task: Task
    descriptions: Mapping[str, Sequence[str]]
    """By `label_key`."""
    calls: int | None


@dataclass(frozen=True)
class RuleReport:
    """How one rule is doing. `accuracy` is over the `labels` that it covers; for numbers, the mean error."""

    name: str
    label: Any
    coverage: float
    labels: int
    accuracy: float | None


class Teacher(Prior):
    """It reads only the rows of its context, so it sees no id, and no row of an earlier month."""

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.data, self.task = name, context.data, context.task

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        """As `scores`, for these rows of `data`."""
        raise NotImplementedError

    def scores(self, rows: Dataset, positions: np.ndarray) -> np.ndarray:
        known = positions < len(self.data)
        opinions = self.opinions(positions[known]) if known.any() else np.nan
        scores = np.full((len(positions), len(self.classes) or 1), np.nan)
        scores[known] = opinions
        return scores

    def expect(self, count: int) -> None:
        """Take note that `scores` will be asked about so many rows in all."""

    def rules(self, labels: Mapping[int, Any]) -> tuple[RuleReport, ...]:
        """A report on each of its rules, given people's labels by position."""
        return ()

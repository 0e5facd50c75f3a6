"""What a metric is computed from, and what it must provide.

A row's influence is how far the value moves when that row counts twice, to the first order.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from learnmart.data.tasks import Classification, Task
from learnmart.models.intervals import Interval

_APPLIES = Classification((False, True), positive=True)


@dataclass(frozen=True)
class Scored:
    """What a model said of some rows, beside their truth. Each row is one of `copies` that stand for one.

    A class beyond the task's is one that the model lacks.
    """

    task: Task
    outputs: np.ndarray
    decided: np.ndarray
    truth: np.ndarray
    copies: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        arrays = (self.outputs, self.decided, self.truth, self.copies)
        return type(self)(self.task, *(each[rows] for each in arrays))

    def guessed(self) -> Self:
        """The same rows under a model that ignores them, and gives each their mean."""
        mean = self.task.as_outputs(self.truth).mean(axis=0, dtype=float, keepdims=True)
        decided = np.broadcast_to(self.task.decide(mean), self.decided.shape)
        return replace(self, outputs=np.broadcast_to(mean, self.outputs.shape), decided=decided)

    def of_label(self, place: int | None) -> Self:
        """One of several labels as two classes. With None, all of them, one row's after another's."""
        some = slice(None) if place is None else slice(place, place + 1)
        chances, truth = self.outputs[:, some].ravel(), self.truth[..., some]
        decided, flat = self.decided[:, some].ravel(), truth.reshape(*truth.shape[:-2], -1)
        outputs, copies = np.c_[1 - chances, chances], self.copies.repeat(truth.shape[-1])
        return type(self)(_APPLIES, outputs, decided.astype(np.intp), flat.astype(np.intp), copies)

    def totals(self, amounts: np.ndarray | None = None) -> np.ndarray:
        """The sum of `amounts`, or the number of rows, in each true class of each draw."""
        shape = (*self.truth.shape[:-1], self.width)
        weights = None if amounts is None else amounts.ravel()
        return np.bincount(self.cells, weights, math.prod(shape)).reshape(shape)

    def at_truth(self, table: np.ndarray) -> np.ndarray:
        """Each row's entry for its true class."""
        return table[np.arange(len(table)), self.truth]

    @cached_property
    def width(self) -> int:
        return int(max(self.task.width, self.truth.max() + 1, self.decided.max() + 1))

    @cached_property
    def cells(self) -> np.ndarray:
        """The truth as one flat list, in which each draw has classes of its own."""
        draws = np.atleast_2d(self.truth)
        return (draws + self.width * np.arange(len(draws))[:, None]).ravel()

    @cached_property
    def ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """How many rows have a lower output for each row's true class than it has, and how many no higher."""
        needed, ranks = np.zeros(self.outputs.shape, bool), np.zeros((2, *self.outputs.shape), np.int32)
        needed[np.arange(len(needed)), self.truth] = True
        for place, column in enumerate(self.outputs.T):
            ranks[:, needed[:, place], place] = ranks_among(column[needed[:, place]], column)
        return self.at_truth(ranks[0]), self.at_truth(ranks[1])

    @cached_property
    def counts(self) -> np.ndarray:
        return self.totals()

    @cached_property
    def effective_counts(self) -> np.ndarray:
        """How many independent rows each class's rows are worth."""
        return self.counts**2 / self.totals(self.copies).clip(1)


class Scorer(ABC):
    """One metric. Only `value` takes draws of the truth."""

    is_loss = False
    """Whether lower is better."""
    reads_probabilities = False
    """Whether it can judge only rows of the classes that the model has."""

    @abstractmethod
    def value(self, rows: Scored) -> np.ndarray: ...

    @abstractmethod
    def interval(self, rows: Scored, level: float) -> Interval: ...

    @abstractmethod
    def influence(self, rows: Scored) -> np.ndarray: ...

    def mistake(self, rows: Scored) -> float:
        """How far one more mistake would move the value. A good model may show none in a small sample."""
        return 0.0

    def bias(self, rows: Scored) -> float:
        """How far the value may be off in a way that the rows' influences do not show."""
        return 0.0

    def counted(self, rows: Scored) -> np.ndarray:
        """Which classes the value is about."""
        return rows.counts > 0

    def baseline(self, rows: Scored) -> float:
        """The value for a model that ignores the rows."""
        return float(self.value(rows.guessed()))


def ranks_among(values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Values that come in order are found several times sooner.
    among, (distinct, places) = np.sort(among), np.unique(values, return_inverse=True)
    return among.searchsorted(distinct)[places], among.searchsorted(distinct, "right")[places]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)

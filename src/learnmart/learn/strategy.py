"""What a session needs of a way to choose questions and learn from answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from learnmart.data.tasks import Task
from learnmart.learn.pool import Pool
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.base import Prior

Items = tuple[tuple[int, Any], ...]
Answers = Mapping[int, Any]
"""Each labelled row's truth, as its task encodes it, oldest first."""


@dataclass(frozen=True)
class Problem:
    """What a strategy starts from. The pool has joined its `priors` by `with_priors`."""

    pool: Pool
    task: Task
    priors: Sequence[Prior] = ()
    at_start: int = 0
    """How many of the answers came first and all at once."""
    earlier: int = 0
    """How many of the pool's rows, at its end, are labelled ones from earlier months."""
    aged: bool = False
    """Whether the first prior is an earlier month's model, without the rows that it learnt from."""

    @property
    def current(self) -> int:
        """The rows before this position are this month's."""
        return self.pool.size - self.earlier


class Strategy(Protocol):
    """Its results depend on its arguments alone, which is what makes undo, correction and resuming exact."""

    draws_random_rows: ClassVar[bool]
    """Whether it asks for the rows of `pool.order` in turn, on which the estimate rests."""

    def __init__(self, problem: Problem) -> None: ...

    def fit(self, answers: Answers, without: Collection[int] = (), *, quick: bool = False) -> Predictor:
        """What the answers teach, less those for the rows `without`. A `quick` fit may be a little worse."""

    def choose(
        self, answers: Answers, closed: Collection[int], count: int, pending: Sequence[int] = ()
    ) -> list[int]:
        """Up to `count` rows that are not answered or `closed`. The `pending` ones are being answered."""

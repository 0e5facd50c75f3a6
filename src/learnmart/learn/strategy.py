"""What `ActiveReuse` needs of a way to choose questions and learn from answers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from learnmart.data.schema import Label
from learnmart.learn.pool import Pool
from learnmart.learn.predictor import Predictor

Answers = Mapping[int, float]
"""Row to class position, or to value for regression, oldest first."""


class Strategy(Protocol):
    """Its results depend on its arguments alone, which is what makes undo, correction and resuming exact."""

    draws_random_rows: bool
    """Whether it asks for the rows of `pool.order` in turn, on which the estimate rests."""

    def __init__(self, pool: Pool, classes: Sequence[Label] | None, at_start: int = 0) -> None:
        """`classes` is None for regression. The first `at_start` answers came with the data."""

    def fit(self, answers: Answers) -> Predictor:
        """The best predictor given these answers, which may be none."""

    def choose(self, answers: Answers, skipped: Collection[int], count: int) -> list[int]:
        """Up to `count` distinct rows to ask about next."""

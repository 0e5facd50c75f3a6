"""What a labelling session can say about its own progress."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Estimate:
    """How well the model does on rows like the pool's, with a 95% interval."""

    metric: Literal["accuracy", "mean absolute error"]
    value: float
    low: float
    high: float
    rows: int
    """The number of randomly drawn rows that the estimate rests on."""
    labels: int
    """The number of labels known when it was made."""

    def __str__(self) -> str:
        form = ".0%" if self.metric == "accuracy" else ".4g"
        return (
            f"{self.metric} {self.value:{form}} "
            f"(95% interval {self.low:{form}} to {self.high:{form}}, from {self.rows} random rows)"
        )


@dataclass(frozen=True)
class Reliance:
    """One model's share of the prediction. What the shares leave of 1 comes from the rows' own features."""

    name: str
    weight: float


@dataclass(frozen=True)
class Status:
    """Where a labelling session stands."""

    labels_used: int
    """Rows answered so far: what counts against a budget."""
    labels_at_start: int
    skipped: int
    estimate: Estimate | None
    """None until a few random rows are answered, and always with ACMR, which draws none."""
    history: tuple[Estimate, ...]
    reliance: tuple[Reliance, ...]
    """One entry for each model, in the order they were given."""
    advice: str
    settled: bool
    """Whether more labels have stopped changing the predictions."""
    exhausted: bool

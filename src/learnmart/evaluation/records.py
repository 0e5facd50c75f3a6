"""What an evaluation finds. `intervals` holds a (low, high) at `level` under the name of each score."""

from typing import Literal

import pandas as pd
from pydantic import Field

from learnmart.data.schema import Label, Record
from learnmart.models.intervals import Interval
from learnmart.reports.showing import Shown


class ClassScores(Record):
    label: Label
    precision: float
    recall: float
    f1: float
    rows: int
    intervals: dict[str, Interval] = Field(default_factory=dict)


class CalibrationBin(Record):
    """Rows of about one `predicted` probability, and the share of them in which it came true."""

    predicted: float
    observed: float
    interval: Interval
    rows: int


class Answered(Record):
    """The rows that a model which abstains kept for itself, and its error rate on them."""

    rows: int
    error: float
    interval: Interval
    promised: float


Verdict = Literal["better", "worse", "unclear"]


class ScoreDifference(Record):
    """One score of both models. `interval` is of `difference`, which is `model` less `other`."""

    model: float
    other: float
    difference: float
    interval: Interval
    verdict: Verdict


class DifferingRow(Record):
    """A row's label and the two predictions. The `winner` is right or, for a number, nearer."""

    row: int
    id: str | None
    truth: Label
    model: Label
    other: Label
    winner: Literal["model", "other", "neither"]


class ModelComparison(Record):
    """The model against another on the same rows. `verdict` goes by `metric`."""

    against: str
    metric: str
    verdict: Verdict
    scores: dict[str, ScoreDifference]
    shared_rows: int
    """Rows of a class that both models have. Only these count in the scores of probabilities."""
    gains: int
    losses: int
    """How many of the `differing` rows the model wins, and how many the other does."""
    differing: tuple[DifferingRow, ...] = Field(repr=False)

    def table(self) -> pd.DataFrame:
        """`differing`, a line each."""
        table = pd.DataFrame(map(dict, self.differing), columns=list(DifferingRow.model_fields))
        return table.drop(columns="id") if table["id"].isna().all() else table


class _Scores(Shown, Record):
    __slots__ = ("outcomes",)  # for a notebook's plots; no copy, pickle or JSON has them

    rows: int
    seen_rows: int = 0
    """Rows that were left out, because a model learnt from them."""
    copied_rows: int = 0
    """Rows that repeat another. They count in the scores, but narrow no interval."""
    metric: str
    level: float
    intervals: dict[str, Interval]
    baselines: dict[str, float]
    """The scores of predicting the classes' shares, or the mean, for every row."""
    comparison: ModelComparison | None = Field(default=None, exclude_if=lambda found: found is None)


class ClassificationScores(_Scores):
    """`f1`, `auc` and `average_precision` are those of `positive` or, without one, means over the classes."""

    accuracy: float
    balanced_accuracy: float
    majority_class: Label
    majority_baseline: float
    classes: tuple[ClassScores, ...]
    positive: Label | None
    threshold: float | None
    f1: float
    auc: float | None = None
    """None where the rows hold only one class."""
    average_precision: float | None = None
    brier: float
    log_loss: float
    calibration_error: float
    calibration: tuple[CalibrationBin, ...]
    confusion: dict[str, dict[str, int]]
    """Rows by true class, then by predicted class. Empty cells are left out."""
    unknown_rows: int
    """Rows whose label the model lacks. They are mistakes, and have no part in scores of probabilities."""
    answered: Answered | None


class RegressionScores(_Scores):
    rmse: float
    mae: float
    r2: float = 0.0
    baseline_rmse: float
    baseline_mae: float
    coverage: dict[float, float]
    """For each of the model's prediction intervals, the share of the labels that it held."""


class MultilabelScores(_Scores):
    """`macro_f1` and `mean_average_precision` are means over the `classes`: the labels that some row has."""

    micro_f1: float
    macro_f1: float
    mean_average_precision: float | None = None
    """None where all rows have the same labels."""
    classes: tuple[ClassScores, ...]


Scores = ClassificationScores | RegressionScores | MultilabelScores

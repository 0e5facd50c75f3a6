"""An evaluation in words and tables, which the terminal and the report share."""

from collections import Counter
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from learnmart.data.tasks.classification import is_uneven
from learnmart.data.tasks.metric_names import METRICS
from learnmart.evaluation.records import (
    ClassificationScores,
    DifferingRow,
    ModelComparison,
    RegressionScores,
)
from learnmart.models.intervals import Interval

Scores = ClassificationScores | RegressionScores

MOST_CONFUSED_CLASSES = 12
"""A wider table fits no screen."""
FEW_ROWS = 10

_TITLES = {name: facts.title for name, facts in METRICS.items()} | {
    "brier": "Brier score",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
}


class Grid(NamedTuple):
    header: list[str]
    lines: list[list[str | int]]


def figure(value: float, unitless: bool = True) -> str:
    return f"{value:.3f}" if unitless else f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def span(interval: Interval, unitless: bool = True) -> str:
    return " to ".join(figure(end, unitless) for end in interval)


def score_table(scores: Scores) -> Grid:
    """Every score that exists, the chosen metric first."""
    if isinstance(scores, RegressionScores):
        names, baseline = ["mae", "rmse", "r2"], "Always the mean"
        baselines = {"mae": scores.baseline_mae, "rmse": scores.baseline_rmse, "r2": 0.0}
    else:
        names, baseline, baselines = list(scores.intervals), "Ignoring the rows", scores.baselines
    lines: list[list[str | int]] = []
    for name in sorted(names, key=lambda name: name != scores.metric):
        unitless, interval = name not in ("mae", "rmse"), scores.intervals.get(name)
        lines.append(
            [
                _title(scores, name),
                figure(getattr(scores, name), unitless),
                span(interval, unitless) if interval else "-",
                figure(baselines[name], unitless) if name in baselines else "-",
            ]
        )
    return Grid([f"{scores.rows:,} rows", "This model", f"{scores.level * 100:g}% interval", baseline], lines)


def class_table(scores: ClassificationScores) -> Grid:
    lines: list[list[str | int]] = [
        [
            str(one.label),
            *(f"{figure(getattr(one, name))} ({span(interval)})" for name, interval in one.intervals.items()),
            one.rows,
        ]
        for one in scores.classes
    ]
    return Grid(["Class", "Precision", "Recall", "F1", "Rows"], lines)


def confusion_table(scores: ClassificationScores) -> Grid:
    """Rows by true and predicted class or, of many classes, the commonest confusions."""
    table = scores.confusion
    said = list(dict.fromkeys([*table, *(name for row in table.values() for name in row)]))
    if len(said) <= MOST_CONFUSED_CLASSES:
        header = ["True class", *(f"Predicted {name}" for name in said)]
        return Grid(header, [[actual, *(row.get(name, 0) for name in said)] for actual, row in table.items()])
    cells = [(actual, name, rows) for actual, row in table.items() for name, rows in row.items()]
    commonest = sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
    lines: list[list[str | int]] = [list(cell) for cell in commonest[:MOST_CONFUSED_CLASSES]]
    return Grid(["True class", "Most often mistaken for", "Rows"], lines)


def calibration_table(scores: ClassificationScores) -> Grid:
    about = "the likeliest class" if scores.positive is None else scores.positive
    lines: list[list[str | int]] = [
        [figure(one.predicted), f"{figure(one.observed)} ({span(one.interval)})", one.rows]
        for one in scores.calibration
    ]
    return Grid([f"Probability of {about}", "Came true", "Rows"], lines)


def findings(scores: Scores) -> list[str]:
    """What a reader should not miss, a sentence each."""
    if isinstance(scores, RegressionScores):
        held = ", ".join(f"{share:.1%} at {nominal:.0%}" for nominal, share in scores.coverage.items())
        return [f"Its prediction intervals held this many of the labels: {held}."] if held else []
    lines = [
        f"Accuracy {scores.accuracy:.3f} on {scores.rows:,} rows (balanced {scores.balanced_accuracy:.3f}). "
        f"The majority baseline, always {scores.majority_class}, scores {scores.majority_baseline:.3f}."
    ]
    if scores.unknown_rows:
        lines.append(
            f"{scores.unknown_rows / scores.rows:.1%} of the rows have a label that the model lacks. "
            "They count as mistakes, and are left out of AUC, average precision, the losses and calibration."
        )
    if scores.auc is None:
        lines.append("AUC and average precision need rows of the class in question, and of another.")
    elif is_uneven([one.rows for one in scores.classes]) and scores.metric != "accuracy":
        lines.append(f"The classes are uneven, so go by {_title(scores, scores.metric, first=False)}.")
    if scores.threshold is not None:
        lines.append(f"The model's threshold is a probability of {scores.threshold:.3g}.")
    elif missed := [one.label for one in scores.classes if one.label == scores.positive and not one.recall]:
        lines.append(f"No row of {missed[0]} is found. `learnmart tune` can set a threshold that finds some.")
    if answered := scores.answered:
        lines.append(
            f"It hands {1 - answered.rows / scores.rows:.1%} of the rows to a person. Of the others, "
            f"{answered.error:.1%} are wrong ({answered.interval[0]:.1%} to {answered.interval[1]:.1%}); "
            f"it promises at most {answered.promised * 100:g}%."
        )
        if answered.interval[0] > answered.promised:
            lines.append("That promise does not hold on these rows. Tune the model again, on newer rows.")
    if few := sum(one.rows < FEW_ROWS for one in scores.classes):
        subject = "One class has" if few == 1 else f"{few:,} classes have"
        lines.append(f"{subject} under {FEW_ROWS} rows, too few to judge by.")
    return lines


def comparison_table(scores: Scores, comparison: ModelComparison) -> Grid:
    lines: list[list[str | int]] = []
    for name, one in sorted(comparison.scores.items(), key=lambda pair: pair[0] != comparison.metric):
        unitless = name not in ("mae", "rmse")
        difference, low, high = (_signed(each, unitless) for each in (one.difference, *one.interval))
        both = figure(one.model, unitless), figure(one.other, unitless)
        lines.append([_title(scores, name), *both, difference, f"{low} to {high}", one.verdict])
    interval = f"{scores.level * 100:g}% interval"
    return Grid(
        [f"{scores.rows:,} rows", "This model", comparison.against, "Difference", interval, "Verdict"], lines
    )


def change_table(scores: Scores, comparison: ModelComparison) -> Grid:
    """The classes in which most rows are won or lost, those that lose most first."""
    won = Counter((str(each.truth), each.winner) for each in comparison.differing)
    labels = (
        [label for label, winner in won if winner != "neither"]
        if isinstance(scores, ClassificationScores)
        else []
    )
    net = {label: won[label, "model"] - won[label, "other"] for label in labels}
    shown = sorted(
        sorted(net, key=lambda label: -abs(net[label]))[:MOST_CONFUSED_CLASSES], key=net.__getitem__
    )
    lines: list[list[str | int]] = [[label, won[label, "model"], won[label, "other"]] for label in shown]
    return Grid(["True class", "Only this model is right", "Only the other is"], lines)


def some_differing(comparison: ModelComparison, count: int) -> list[DifferingRow]:
    """Rows that it loses, that it wins and that neither does, in turn."""
    sides = (
        [each for each in comparison.differing if each.winner == side]
        for side in ("other", "model", "neither")
    )
    return list(islice(filter(None, chain.from_iterable(zip_longest(*sides))), count))


def predictions_of(row: DifferingRow) -> list[str]:
    """The label and the two predictions, with enough digits to tell numbers apart."""
    values = row.truth, row.model, row.other
    if not (isinstance(row.model, float) and isinstance(row.other, float)):
        return list(map(str, values))
    digits = digits_for(row.model, abs(row.model - row.other))
    return [f"{row.truth:,.12g}", *(f"{each:,.{digits}g}" for each in values[1:])]


def digits_for(value: float, error: float) -> int:
    """Enough digits of `value` to show its whole part, and three of `error`."""
    return int(np.clip(np.log10(max(abs(value), error) / min(error, 100)) + 4, 3, 17))


def comparison_findings(scores: Scores, comparison: ModelComparison) -> list[str]:
    title, other = _title(scores, comparison.metric, first=False), comparison.against
    lines = [
        f"These rows do not show that this model is better or worse than {other}, by {title}."
        if comparison.verdict == "unclear"
        else f"This model is {comparison.verdict} than {other}, by {title}."
    ]
    count, gains, losses = len(comparison.differing), comparison.gains, comparison.losses
    if isinstance(scores, RegressionScores):
        parting = f"Their values are clearly apart on {count:,} of {scores.rows:,} rows"
        lines.append(
            f"{parting}: this model is nearer on {gains:,} and the other on {losses:,}."
            if count
            else f"{parting}."
        )
    elif count:
        lines.append(
            f"They differ on {count:,} of {scores.rows:,} rows: this model is right on {gains:,}, "
            f"and the other on {losses:,}."
        )
    else:
        lines.append("They predict the same class for every row.")
    worse = [
        _title(scores, name, first=False) for name, one in comparison.scores.items() if one.verdict == "worse"
    ]
    if worse and comparison.verdict != "worse":
        lines.append(f"It is worse by {', '.join(worse)}.")
    if comparison.shared_rows < scores.rows:
        lines.append(
            f"Probabilities are compared on the {comparison.shared_rows:,} rows of classes that both have."
        )
    return lines


def _signed(value: float, unitless: bool) -> str:
    return "+" * (value > 0) + figure(value, unitless)


def _title(scores: Scores, name: str, *, first: bool = True) -> str:
    title = _TITLES[name]
    if isinstance(scores, ClassificationScores) and name in ("f1", "auc", "average_precision"):
        title = f"mean {title}" if scores.positive is None else f"{title} for {scores.positive}"
    return title[0].upper() + title[1:] if first else title

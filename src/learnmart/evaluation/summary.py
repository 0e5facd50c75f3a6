"""An evaluation in words and tables, which the terminal and the report share."""

import math
from typing import NamedTuple

from rich.cells import cell_len

from learnmart.data.names import counted
from learnmart.data.tasks.classification import is_uneven
from learnmart.data.tasks.metric_names import METRICS
from learnmart.evaluation.metrics import SCORERS
from learnmart.evaluation.records import (
    ClassificationScores,
    ModelComparison,
    MultilabelScores,
    RegressionScores,
    Scores,
)
from learnmart.models.intervals import Interval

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

Line = list[str | int]


class Grid(NamedTuple):
    header: list[str]
    lines: list[Line]


def figure(value: float, metric: str = "", sign: str = "") -> str:
    """A share to three places, or an error in the labels' unit."""
    if metric not in METRICS or not METRICS[metric].is_error:
        return f"{value:{sign}.3f}"
    return f"{value:{sign},.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:{sign}.4g}"


def score_table(scores: Scores) -> Grid:
    """Every score that exists, the chosen metric first."""
    lines: list[Line] = []
    for name in sorted(scores.intervals, key=lambda name: name != scores.metric):
        value, interval = figure(getattr(scores, name), name), _span(scores.intervals[name], name)
        baseline = figure(scores.baselines[name], name) if name in scores.baselines else "-"
        lines.append([_heading(scores, name), value, interval, baseline])
    return Grid(
        [f"{scores.rows:,} rows", "This model", _interval_heading(scores), "Ignoring the rows"], lines
    )


def details(scores: Scores, width: float = math.inf) -> dict[str, Grid]:
    """The tables that follow the scores, by their titles. A terminal has a `width`, in characters."""
    if isinstance(scores, RegressionScores):
        return {}
    classes: list[Line] = []
    for one in sorted(scores.classes, key=lambda one: one.f1):
        cells = (f"{figure(getattr(one, name))} ({_span(ends)})" for name, ends in one.intervals.items())
        classes.append([str(one.label), *cells, one.rows])
    if isinstance(scores, MultilabelScores):
        return {"Labels, weakest first": Grid(["Label", "Precision", "Recall", "F1", "Rows"], classes)}
    about = "the likeliest class" if scores.positive is None else scores.positive
    bins: list[Line] = [
        [figure(one.predicted), f"{figure(one.observed)} ({_span(one.interval)})", one.rows]
        for one in scores.calibration
    ]
    return {
        "Classes, weakest first": Grid(["Class", "Precision", "Recall", "F1", "Rows"], classes),
        "Confusion": _confusion_table(scores.confusion, width),
        "Calibration": Grid([f"Probability of {about}", "Came true", "Rows"], bins),
    }


def _confusion_table(table: dict[str, dict[str, int]], width: float) -> Grid:
    """Rows by true and predicted class or, where that will not fit, the commonest confusions."""
    said = list(dict.fromkeys([*table, *(name for row in table.values() for name in row)]))
    header = ["True class", *(f"Predicted {name}" for name in said)]
    needed = max(map(cell_len, [header[0], *table])) + sum(cell_len(title) + 3 for title in header[1:])
    if len(said) <= MOST_CONFUSED_CLASSES and needed <= width:
        return Grid(header, [[actual, *(row.get(name, 0) for name in said)] for actual, row in table.items()])
    cells = [(actual, name, rows) for actual, row in table.items() for name, rows in row.items()]
    commonest = sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
    lines: list[Line] = [list(cell) for cell in commonest[:MOST_CONFUSED_CLASSES]]
    return Grid(["True class", "Most often mistaken for", "Rows"], lines)


def findings(scores: Scores) -> list[str]:
    """What a reader should not miss, a sentence each."""
    if isinstance(scores, MultilabelScores):
        lines = [f"Micro F1 {scores.micro_f1:.3f} on {scores.rows:,} rows (macro {scores.macro_f1:.3f})."]
    else:
        lines = _on_classes(scores) if isinstance(scores, ClassificationScores) else _on_values(scores)
    if scores.metric in scores.baselines:
        gain = getattr(scores, scores.metric) - scores.baselines[scores.metric]
        if (-gain if SCORERS[scores.metric].is_loss else gain) <= 0:
            lines.append(f"By {_title(scores, scores.metric)}, it does no better than ignoring the rows.")
    if few := sum(one.rows < FEW_ROWS for one in getattr(scores, "classes", ())):
        lines.append(
            f"{counted(few, 'class has', 'classes have')} under {FEW_ROWS} rows, too few to judge by."
        )
    if scores.seen_rows:
        lines.append(f"These scores leave out {counted(scores.seen_rows, 'training row')}.")
    if scores.copied_rows:
        lines.append(
            f"The intervals allow for {counted(scores.copied_rows, 'copy', 'copies')} of other rows."
        )
    return lines


def _on_values(scores: RegressionScores) -> list[str]:
    held = ", ".join(f"{share:.1%} at {nominal:.0%}" for nominal, share in scores.coverage.items())
    return [f"Its prediction intervals held this many of the labels: {held}."] if held else []


def _on_classes(scores: ClassificationScores) -> list[str]:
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
        lines.append(f"The classes are uneven, so go by {_title(scores, scores.metric)}.")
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
    return lines


def comparison_table(scores: Scores, comparison: ModelComparison) -> Grid:
    lines: list[Line] = []
    for name, one in sorted(comparison.scores.items(), key=lambda pair: pair[0] != comparison.metric):
        both = figure(one.model, name), figure(one.other, name)
        difference = figure(one.difference, name, "+"), _span(one.interval, name, "+")
        lines.append([_heading(scores, name), *both, *difference, one.verdict])
    header = [f"{scores.rows:,} rows", "This model", comparison.against, "Difference"]
    return Grid([*header, _interval_heading(scores), "Verdict"], lines)


def comparison_findings(scores: Scores, comparison: ModelComparison) -> list[str]:
    verdict = f"This model is {comparison.verdict}"
    if comparison.verdict == "unclear":
        verdict = "These rows do not show that this model is better or worse"
    lines = [
        f"{verdict} than {comparison.against}, by {_title(scores, comparison.metric)}.",
        f"They differ on {len(comparison.differing):,} of {scores.rows:,} rows: this model wins "
        f"{comparison.gains:,} of those, and the other {comparison.losses:,}.",
    ]
    worse = [_title(scores, name) for name, one in comparison.scores.items() if one.verdict == "worse"]
    if worse and comparison.verdict != "worse":
        lines.append(f"It is worse by {', '.join(worse)}.")
    if (shared := comparison.shared_rows) < scores.rows:
        lines.append(f"Probabilities are compared on the {shared:,} rows of classes that both have.")
    return lines


def _span(interval: Interval, metric: str = "", sign: str = "") -> str:
    return " to ".join(figure(end, metric, sign) for end in interval)


def _interval_heading(scores: Scores) -> str:
    return f"{scores.level * 100:g}% interval"


def _title(scores: Scores, name: str) -> str:
    if isinstance(scores, ClassificationScores) and name in METRICS and METRICS[name].has_positive:
        return (
            f"mean {_TITLES[name]}" if scores.positive is None else f"{_TITLES[name]} for {scores.positive}"
        )
    return _TITLES[name]


def _heading(scores: Scores, name: str) -> str:
    title = _title(scores, name)
    return title[0].upper() + title[1:]

"""An evaluation as HTML: its tables, its curves and the worst mistakes."""

from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label
from learnmart.data.tasks import Classification, Multilabel, Regression
from learnmart.evaluation import summary
from learnmart.evaluation.metrics import SCORERS, Scored
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import ClassificationScores, RegressionScores, Scores
from learnmart.models.decisions import confidence
from learnmart.reports.page import cell, write_page
from learnmart.reports.plots import Axis, Plot
from learnmart.reports.rows import excerpt
from learnmart.storage import PathLike

MISTAKES = 20
SCATTERED_ROWS = 1_000

Findings = tuple[list[Plot], dict[int, str]]
"""The plots, and a remark on each of the worst rows."""


def write_report(
    path: PathLike,
    name: str,
    scores: Scores,
    outcomes: Outcomes,
    data: Dataset,
    positions: np.ndarray,
    ids: pd.Series | None,
) -> None:
    """`positions` says which row of `data` each of the outcomes is."""
    plots, worst = _FINDINGS_OF[outcomes.rows.task.name](outcomes, scores)
    mistakes, differing, places = {}, {}, list(worst)
    truths, predictions = map(outcomes.decode, (outcomes.rows.truth[places], outcomes.rows.decided[places]))
    for row, truth, said in zip(places, truths, predictions, strict=True):
        mistakes[int(positions[row])] = f"true: {_shown(truth)}", f"predicted: {_shown(said)}", worst[row]
    if comparison := scores.comparison:
        for place in _in_turn([each.winner for each in comparison.differing]):
            one = comparison.differing[place]
            both = f"this model: {_shown(one.model)}", f"the other: {_shown(one.other)}"
            differing[one.row] = f"true: {_shown(one.truth)}", *both
    rows = {
        row: (f"Row {row}" if ids is None else f"{ids.name} {ids.iloc[row]}", excerpt(data, row))
        for row in {*mistakes, *differing}
    }
    values = {"name": name, "scores": scores, "summary": summary, "plots": plots, "rows": rows}
    write_page(path, __package__, "evaluation.html", **values, mistakes=mistakes, differing=differing)


def as_cell(scores: Scores) -> str:
    """The report for a notebook, without the rows."""
    outcomes = getattr(scores, "outcomes", None)
    plots = _FINDINGS_OF[outcomes.rows.task.name](outcomes, scores)[0] if outcomes else []
    return cell((__package__,), "evaluation.html", scores=scores, summary=summary, plots=plots)


def _on_classes(outcomes: Outcomes, scores: ClassificationScores) -> Findings:
    rows = outcomes.rows
    sure, wrong = confidence(outcomes.manifest, rows.outputs), rows.truth != rows.decided
    surest = np.argsort(-sure, kind="stable")
    mistakes = surest[wrong[surest]]
    worst = {row: f"probability: {sure[row]:.3f}" for row in mistakes[_in_turn(rows.truth[mistakes])]}
    about = "averaged over the classes" if scores.positive is None else f"for class {scores.positive}"
    curves = _ranking_plots(outcomes.known, about)
    return [*curves, _calibration_plot(scores), _abstention_plot(wrong[surest])], worst


def _on_labels(outcomes: Outcomes, _scores: Scores) -> Findings:
    rows, wrong = outcomes.rows, outcomes.rows.truth != outcomes.rows.decided
    surest = np.argsort(-rows.task.loss(rows.outputs, rows.truth), kind="stable")
    some = surest[wrong.any(axis=1)[surest]][:MISTAKES]
    worst = {row: f"wrong on: {names}" for row, names in zip(some, outcomes.decode(wrong[some]), strict=True)}
    return _ranking_plots(rows.of_label(None), "over all the labels"), worst


def _ranking_plots(rows: Scored, about: str) -> list[Plot]:
    from sklearn.metrics import precision_recall_curve, roc_curve

    if not len(places := np.flatnonzero(SCORERS["auc"].counted(rows))):
        return []
    grid, found, precise = np.linspace(0, 1, 201), [], []
    for place in places:
        alarms, hits, _ = roc_curve(rows.truth == place, rows.outputs[:, place])
        found.append(np.interp(grid, alarms, hits))
        precision, recall, _ = precision_recall_curve(rows.truth == place, rows.outputs[:, place])
        precise.append(precision[:-1][::-1][np.searchsorted(recall[:-1][::-1], np.maximum(grid, 1e-9))])
    dot = "" if rows.task.positive is None else " The dot is the model as it decides now."
    roc = Plot("ROC curve", f"What each threshold finds, {about}.{dot}", Axis("False alarms"), Axis("Recall"))
    roc.guide([0, 1], [0, 1]).line([0, *grid], [0, *np.mean(found, axis=0)])
    share = np.isin(rows.truth, places).mean() / len(places)
    caption = "Finding more lowers precision. The dashed line is guessing."
    curve = Plot("Precision and recall", caption, Axis("Recall"), Axis("Precision"))
    curve.guide([0, 1], [share, share]).line(grid, np.mean(precise, axis=0))
    if rows.task.positive is not None:
        actual, said = rows.truth == places[0], rows.decided == places[0]
        roc.dots([said[~actual].mean()], [said[actual].mean()])
        if said.any():
            curve.dots([said[actual].mean()], [actual[said].mean()])
    return [roc, curve]


def _calibration_plot(scores: ClassificationScores) -> Plot:
    about = "the likeliest class" if scores.positive is None else f"class {scores.positive}"
    caption = f"True probabilities of {about} lie on the dashed line, give or take the bars."
    plot = Plot("Calibration", caption, Axis("Stated probability"), Axis("Came true"))
    stated = [one.predicted for one in scores.calibration]
    plot.guide([0, 1], [0, 1]).ranges(stated, [one.interval for one in scores.calibration])
    return plot.dots(stated, [one.observed for one in scores.calibration])


def _abstention_plot(wrong: np.ndarray) -> Plot:
    """`wrong` has the surest rows first."""
    kept = np.unique(np.ceil(np.linspace(0.02, 1, 99) * len(wrong)).astype(int))
    errors = np.cumsum(wrong)[kept - 1] / kept
    caption = "The model answers the rows of which it is surest, and a person takes the rest."
    axes = Axis("Share of rows answered"), Axis.around("Error rate", [0, 0.01, *errors])
    return Plot("Abstaining", caption, *axes).line(kept / len(wrong), errors)


def _on_values(outcomes: Outcomes, _scores: RegressionScores) -> Findings:
    rows = outcomes.rows
    errors = np.abs(rows.truth - rows.decided)
    largest = np.argsort(-errors, kind="stable")[: min(MISTAKES, np.count_nonzero(errors))]
    worst = {row: f"off by {summary.figure(errors[row], 'mae')}" for row in largest}
    some = rows.take(np.random.default_rng(0).permutation(len(errors))[:SCATTERED_ROWS])
    truth, predicted = some.truth, some.decided
    x, y = (Axis.around(title, [*truth, *predicted]) for title in ("Predicted", "True"))
    caption = f"Of these {len(truth):,} random rows, the exact predictions lie on the dashed line."
    scatter = Plot("True against predicted", caption, x, y)
    scatter.guide([x.low, x.high], [y.low, y.high]).cloud(predicted, truth)
    x, y = Axis.around("Predicted", predicted), Axis.around("True less predicted", [0, *(truth - predicted)])
    residuals = Plot("Errors", "A slope or a curve here is a pattern that the model misses.", x, y)
    residuals.guide([x.low, x.high], [0, 0]).cloud(predicted, truth - predicted)
    shares = np.linspace(0, 0.99, 100)
    sizes = np.quantile(errors, shares)
    axes = Axis.around("Size of the error", [0, *sizes]), Axis("Share of rows")
    within = Plot("Size of the errors", "How many rows are predicted to within each distance.", *axes)
    return [scatter, residuals, within.line(sizes, shares)], worst


def _in_turn(groups: Any) -> np.ndarray:
    """The places of the first of each group, then of the second of each, and so on."""
    turns = pd.DataFrame({"group": groups}).groupby("group").cumcount().to_numpy()
    return np.argsort(turns, kind="stable")[:MISTAKES]


def _shown(value: Label) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.6g}"


_FINDINGS_OF: dict[str, Any] = {
    Classification.name: _on_classes,
    Regression.name: _on_values,
    Multilabel.name: _on_labels,
}

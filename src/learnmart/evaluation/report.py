"""An evaluation as one HTML page: its tables, its curves and the worst mistakes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from learnmart.data.dataset import Dataset
from learnmart.evaluation import summary
from learnmart.evaluation.classification import ranked_classes
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import ClassificationScores
from learnmart.models.decisions import confidence
from learnmart.reports.page import write_page
from learnmart.reports.plots import Axis, Plot
from learnmart.reports.rows import Excerpt, excerpt
from learnmart.storage import PathLike

MISTAKES = 20
SCATTERED_ROWS = 1_000


class Mistake(NamedTuple):
    name: str
    truth: str
    predicted: str
    remark: str
    row: Excerpt


def write_report(
    path: PathLike,
    name: str,
    scores: summary.Scores,
    outcomes: Outcomes,
    data: Dataset,
    ids: pd.Series | None,
) -> None:
    if isinstance(scores, ClassificationScores):
        plots = [*_ranking_plots(outcomes), _calibration_plot(scores), _abstention_plot(outcomes)]
        weakest = scores.model_copy(update={"classes": sorted(scores.classes, key=lambda one: one.f1)})
        tables = {
            "Confusion": summary.confusion_table(scores),
            f"Classes ({len(scores.classes):,}), weakest first": summary.class_table(weakest),
        }
    else:
        plots, tables = _regression_plots(outcomes), {}

    def called(row: int) -> str:
        return f"Row {row}" if ids is None else f"{ids.name} {ids.iloc[row]}"

    worst = _worst(outcomes)
    mistakes = [Mistake(called(row), *words, excerpt(data, row)) for row, words in worst.items()]
    values: dict[str, Any] = {"findings": summary.findings(scores), "scores": summary.score_table(scores)}
    values |= {"name": name, "comparison": None, "rows_held": len(worst)}
    if comparison := scores.comparison:
        shown = summary.some_differing(comparison, MISTAKES)
        values["rows_held"] = len({*worst, *(each.row for each in shown)})
        values["comparison"] = {
            "found": comparison,
            "findings": summary.comparison_findings(scores, comparison),
            "scores": summary.comparison_table(scores, comparison),
            "changes": summary.change_table(scores, comparison),
            "rows": [
                (called(each.row), each.winner, *summary.predictions_of(each), excerpt(data, each.row))
                for each in shown
            ],
        }
    write_page(path, __package__, "evaluation.html", **values, plots=plots, tables=tables, mistakes=mistakes)


def _ranking_plots(outcomes: Outcomes) -> list[Plot]:
    if not (places := ranked_classes(outcomes)):
        return []
    (probabilities, truth), positive = outcomes.known, outcomes.target.positive
    about = "averaged over the classes" if positive is None else f"for class {positive}"
    grid, found, precise = np.linspace(0, 1, 201), [], []
    for place in places:
        alarms, hits, _ = roc_curve(truth == place, probabilities[:, place])
        found.append(np.interp(grid, alarms, hits))
        precision, recall, _ = precision_recall_curve(truth == place, probabilities[:, place])
        precise.append(precision[:-1][::-1][np.searchsorted(recall[:-1][::-1], np.maximum(grid, 1e-9))])
    dot = "" if positive is None else " The dot is the model as it decides now."
    roc = Plot("ROC curve", f"What each threshold finds, {about}.{dot}", Axis("False alarms"), Axis("Recall"))
    roc.guide([0, 1], [0, 1]).line([0, *grid], [0, *np.mean(found, axis=0)])
    share = np.isin(truth, places).mean() / len(places)
    caption = "Finding more lowers precision. The dashed line is guessing."
    curve = Plot("Precision and recall", caption, Axis("Recall"), Axis("Precision"))
    curve.guide([0, 1], [share, share]).line(grid, np.mean(precise, axis=0))
    if positive is not None:
        actual, said = outcomes.truth == places[0], outcomes.predicted == places[0]
        roc.dots([said[~actual].mean()], [said[actual].mean()])
        if said.any():
            curve.dots([said[actual].mean()], [actual[said].mean()])
    return [roc, curve]


def _calibration_plot(scores: ClassificationScores) -> Plot:
    about = "the likeliest class" if scores.positive is None else f"class {scores.positive}"
    caption = f"True probabilities of {about} lie on the dashed line, give or take the bars."
    stated, observed, intervals = zip(
        *((one.predicted, one.observed, one.interval) for one in scores.calibration), strict=True
    )
    plot = Plot("Calibration", caption, Axis("Stated probability"), Axis("Came true"))
    return plot.guide([0, 1], [0, 1]).ranges(stated, intervals).dots(stated, observed)


def _abstention_plot(outcomes: Outcomes) -> Plot:
    order = np.argsort(-confidence(outcomes.manifest, outcomes.outputs), kind="stable")
    wrong = np.cumsum((outcomes.truth != outcomes.predicted)[order])
    kept = np.unique(np.ceil(np.linspace(0.02, 1, 99) * len(order)).astype(int))
    errors = wrong[kept - 1] / kept
    caption = "The model answers the rows of which it is surest, and a person takes the rest."
    axes = Axis("Share of rows answered"), Axis.around("Error rate", [0, 0.01, *errors])
    return Plot("Abstaining", caption, *axes).line(kept / len(order), errors)


def _regression_plots(outcomes: Outcomes) -> list[Plot]:
    rows = np.random.default_rng(0).permutation(len(outcomes.truth))[:SCATTERED_ROWS]
    truth, predicted = outcomes.truth[rows], outcomes.predicted[rows]
    sampled = f" {len(rows):,} random rows are shown." * (len(rows) < len(outcomes.truth))
    x, y = (Axis.around(title, [*truth, *predicted]) for title in ("Predicted", "True"))
    scatter = Plot("True against predicted", f"Exact predictions lie on the dashed line.{sampled}", x, y)
    scatter.guide([x.low, x.high], [y.low, y.high]).cloud(predicted, truth)
    x, y = Axis.around("Predicted", predicted), Axis.around("True less predicted", [0, *(truth - predicted)])
    residuals = Plot("Errors", "A slope or a curve here is a pattern that the model misses.", x, y)
    residuals.guide([x.low, x.high], [0, 0]).cloud(predicted, truth - predicted)
    shares = np.linspace(0, 0.99, 100)
    sizes = np.quantile(np.abs(outcomes.truth - outcomes.predicted), shares)
    axes = Axis.around("Size of the error", [0, *sizes]), Axis("Share of rows")
    within = Plot("Size of the errors", "How many rows are predicted to within each distance.", *axes)
    return [scatter, residuals, within.line(sizes, shares)]


def _worst(outcomes: Outcomes) -> dict[int, tuple[str, str, str]]:
    """The largest errors, or the surest mistakes taken from each true class in turn."""
    truth, predicted, names = outcomes.truth, outcomes.predicted, outcomes.names
    wrong = np.flatnonzero(truth != predicted)
    if not names:
        errors = np.abs(truth - predicted)
        return {
            row: (
                f"{truth[row]:,.12g}",
                f"{predicted[row]:,.{summary.digits_for(predicted[row], errors[row])}g}",
                f"off by {summary.figure(errors[row], False)}",
            )
            for row in wrong[np.argsort(-errors[wrong], kind="stable")[:MISTAKES]].tolist()
        }
    sure = confidence(outcomes.manifest, outcomes.outputs)
    wrong = wrong[np.argsort(-sure[wrong], kind="stable")]
    turns = pd.Series(wrong).groupby(truth[wrong]).cumcount().to_numpy()
    return {
        row: (str(names[truth[row]]), str(names[predicted[row]]), f"with probability {sure[row]:.3f}")
        for row in wrong[np.argsort(turns, kind="stable")[:MISTAKES]].tolist()
    }

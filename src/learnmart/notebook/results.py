"""Each result as HTML for a notebook's cell, and as a DataFrame.

A notebook stores what it shows and is passed around, so none of these shows a row.
"""

from typing import Any

import pandas as pd

from learnmart.adapt.status import Status
from learnmart.drift import report as drift_report
from learnmart.drift.findings import ClassShare, ColumnDrift, Drift
from learnmart.evaluation import report as evaluation_report
from learnmart.evaluation.records import Scores
from learnmart.market.hits import Hits
from learnmart.market.protocol import Listing
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.reports.page import cell
from learnmart.server.labelling.pages import estimate_plot

PACKAGES = (__package__, "learnmart.server.labelling", "learnmart.server.frontend")
"""Where the templates and styles of this package are looked for."""
_OF_HITS = ("ref", "distance", "fits", "reason", "meaning", "agreement", "description", "license")
_OF_ESTIMATES = ["labels", "metric", "value", "low", "high"]
_FACTS = ("kind", "task", "classes", "metric", "score", "rows", "size")


def html(result: object) -> str:
    if isinstance(result, Hits):
        return cell(PACKAGES, "hits.html", hits=result)
    if isinstance(result, Model):
        return cell(PACKAGES, "model.html", model=result)
    if isinstance(result, Status):
        return cell(PACKAGES, "status.html", status=result, estimate_plot=estimate_plot)
    if isinstance(result, Drift):
        return drift_report.as_cell(result)
    assert isinstance(result, Scores)
    return evaluation_report.as_cell(result)


def frame(result: object) -> pd.DataFrame:
    if isinstance(result, Hits):
        lines = [{name: getattr(hit, name) for name in _OF_HITS} | _facts(hit) for hit in result]
        return pd.DataFrame(lines, columns=[*_OF_HITS, *_FACTS])
    if isinstance(result, Model):
        return pd.DataFrame([{"ref": result.ref, "license": result.license} | _facts(result.manifest)])
    if isinstance(result, Status):
        return pd.DataFrame(map(vars, result.score_history), columns=_OF_ESTIMATES)
    if isinstance(result, Drift):
        columns = list((ColumnDrift if result.columns else ClassShare).model_fields)
        return pd.DataFrame(map(dict, result.columns or result.classes), columns=columns)
    assert isinstance(result, Scores)
    return _by_metric(result)


def _by_metric(scores: Scores) -> pd.DataFrame:
    lines = {
        name: (getattr(scores, name), *interval, scores.baselines.get(name))
        for name, interval in scores.intervals.items()
    }
    table = pd.DataFrame(lines.values(), pd.Index(lines, name="metric"), ["value", "low", "high", "baseline"])
    if not scores.comparison:
        return table
    compared = {
        name: (each.other, each.difference, *each.interval, each.verdict)
        for name, each in scores.comparison.scores.items()
    }
    columns = ["other", "difference", "difference_low", "difference_high", "verdict"]
    return table.join(pd.DataFrame(compared.values(), list(compared), columns))


def _facts(model: Listing | Manifest) -> dict[str, Any]:
    score = (model.score.metric, model.score.value) if model.score else (None, None)
    facts = model.inputs.kind, model.task, model.classes, *score, model.rows, model.size
    return dict(zip(_FACTS, facts, strict=True))

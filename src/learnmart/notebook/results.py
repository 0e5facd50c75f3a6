"""Each result as HTML for a notebook's cell, and as a DataFrame.

A notebook stores what it shows and is passed around, so none of these shows a row.
"""

from functools import singledispatch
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
_FACTS = ("kind", "task", "classes", "metric", "score", "rows", "size")


@singledispatch
def html(result: object) -> str:
    raise NotImplementedError(f"{type(result).__name__} has no view")


@singledispatch
def frame(result: object) -> pd.DataFrame:
    raise NotImplementedError(f"{type(result).__name__} has no table")


@html.register
def _(hits: Hits) -> str:
    return cell(PACKAGES, "hits.html", hits=hits)


@frame.register
def _(hits: Hits) -> pd.DataFrame:
    names = ["ref", "distance", "fits", "reason", "meaning", "agreement", "description", "license"]
    lines = [{name: getattr(hit, name) for name in names} | _facts(hit) for hit in hits]
    return pd.DataFrame(lines, columns=[*names, *_FACTS])


@html.register
def _(model: Model) -> str:
    return cell(PACKAGES, "model.html", model=model)


@frame.register
def _(model: Model) -> pd.DataFrame:
    return pd.DataFrame([{"ref": model.ref, "license": model.license} | _facts(model.manifest)])


@html.register
def _(status: Status) -> str:
    return cell(PACKAGES, "status.html", status=status, estimate_plot=estimate_plot)


@frame.register
def _(status: Status) -> pd.DataFrame:
    return pd.DataFrame(map(vars, status.score_history), columns=["labels", "metric", "value", "low", "high"])


@html.register
def _(scores: Scores) -> str:
    return evaluation_report.as_cell(scores)


@frame.register
def _(scores: Scores) -> pd.DataFrame:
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


@html.register
def _(found: Drift) -> str:
    return drift_report.as_cell(found)


@frame.register
def _(found: Drift) -> pd.DataFrame:
    if found.columns:
        return pd.DataFrame(map(dict, found.columns), columns=list(ColumnDrift.model_fields))
    return pd.DataFrame(map(dict, found.classes), columns=list(ClassShare.model_fields))


def _facts(model: Listing | Manifest) -> dict[str, Any]:
    score = (model.score.metric, model.score.value) if model.score else (None, None)
    facts = model.inputs.kind, model.task, model.classes, *score, model.rows, model.size
    return dict(zip(_FACTS, facts, strict=True))

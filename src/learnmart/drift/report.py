"""A check for drift as HTML. The model's side of each plot is read from its summary."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from learnmart.data.dataset import Table
from learnmart.data.schema import name_key
from learnmart.drift.check import DriftCheck
from learnmart.drift.columns import code_changes
from learnmart.drift.content import Encoded
from learnmart.drift.findings import ColumnDrift, Drift
from learnmart.mapping.profiles import Profile
from learnmart.mapping.tables import model_profile, table_profile
from learnmart.models.vocabulary import known_categories
from learnmart.reports.page import cell, write_page
from learnmart.reports.plots import Axis, Plot
from learnmart.reports.rows import Excerpt, excerpt
from learnmart.storage import PathLike

_MOST_CHARTS, _MOST_BARS, _MOST_EXCERPTS = 12, 8, 6
_GAPS = "(empty)"


class Chart(NamedTuple):
    """A plot, bars, or both. Each of the `shares` is a label with its share before and now."""

    title: str
    caption: str
    plot: Plot | None = None
    shares: Sequence[tuple[str, float, float]] = ()


def write_report(path: PathLike, check: DriftCheck, found: Drift, name: str) -> None:
    """Write one self-contained page. For text and pictures that have drifted it shows a few of the rows."""
    write_page(path, __package__, "drift.html", name=name, **_contents(check, found))


def as_cell(found: Drift) -> str:
    """The report for a notebook, without the rows."""
    contents = _contents(getattr(found, "check", None), found)
    return cell((__package__,), "drift.html", **contents | {"excerpts": []})


def _contents(check: DriftCheck | None, found: Drift) -> dict[str, Any]:
    columns = sorted(found.columns, key=lambda each: (not each.drifted, -(each.distance or 0)))
    charts, excerpts = list[Chart](), list[Excerpt]()
    if check and isinstance(rows := check.sample(), Table):
        owner, user = model_profile(check.model, check.specification), table_profile(rows)
        known = known_categories(check.model)
        compared = [each for each in columns[: 2 * _MOST_CHARTS] if each.distance is not None]
        drawn = (_column_chart(owner, user, rows, known, each) for each in compared)
        charts += [chart for chart in drawn if chart.plot or chart.shares][:_MOST_CHARTS]
    elif check and found.distance is not None and (encoded := check.encoded(rows)):
        charts.append(_cloud(encoded))
        excerpts = _least_like(encoded) if found.drifted else []
    if classes := sorted(found.classes, key=lambda each: -abs(each.now - each.before))[:_MOST_BARS]:
        shares = [(each.label, each.before, each.now) for each in classes]
        charts.append(Chart("Classes", "The new shares are estimated without labels.", shares=shares))
    return {"found": found, "columns": columns, "charts": charts, "excerpts": excerpts}


def _column_chart(
    owner: Profile, user: Profile, rows: Table, known: dict[str, list[str]], found: ColumnDrift
) -> Chart:
    """Every share is of all the rows, so gaps lower the bars and the curve."""
    key, before, now = name_key(found.name), found.empty_before or 0.0, found.empty_now
    ours, theirs = owner.places[key], user.places[key]
    caption = f"{found.reason[0].upper()}{found.reason[1:]}." if found.drifted else "No drift."
    gaps = [(_GAPS, before, now)] if max(before, now) >= 0.005 else []
    if ours in owner.codes and theirs in user.codes:
        shares = code_changes(owner, ours, known.get(key) or list(owner.codes[ours]), rows)
        commonest = sorted(shares, key=lambda each: -max(each[1:]))[:_MOST_BARS]
        return Chart(found.name, caption, shares=[*commonest, *gaps])
    if theirs not in user.quantiles or owner.worded[ours]:
        return Chart(found.name, caption, shares=gaps)
    # The outermost values would squeeze all the others, and would be single rows'.
    now_values, before_values = user.plausible(theirs)[4:-4], owner.plausible(ours)[1:-1]
    plot = Plot("", "", Axis.around("value", [*now_values, *before_values]), Axis("share of rows below"))
    plot.guide(before_values, np.linspace(0.05, 0.95, len(before_values)) * (1 - before))
    plot.line(now_values, np.linspace(0.02, 0.98, len(now_values)) * (1 - now))
    return Chart(found.name, caption, plot, gaps)


def _cloud(encoded: Encoded) -> Chart:
    """The rows and the model's class means, along the drift and along the rows' main other direction."""
    origin = encoded.weights @ encoded.summary.means
    along = encoded.residual / max(np.linalg.norm(encoded.residual), 1e-12)
    centred = encoded.vectors - encoded.vectors.mean(axis=0)
    across = np.linalg.svd(centred - np.outer(centred @ along, along), full_matrices=False)[2][0]
    rows, means = (
        ((each - origin) @ np.array([along, across]).T).T for each in (encoded.vectors, encoded.summary.means)
    )
    x, y = (
        Axis.around(title, [*rows[at], *means[at]])
        for at, title in enumerate(("away from the model", "main other direction"))
    )
    caption = "Small dots are new rows, and large ones the model's classes. Drift moves rows to the right."
    return Chart("New rows and the model's classes", caption, Plot("", "", x, y).cloud(*rows).dots(*means))


def _least_like(encoded: Encoded) -> list[Excerpt]:
    return [
        excerpt(encoded.rows, row)
        for row in np.argsort(-encoded.vectors @ encoded.residual)[:_MOST_EXCERPTS].tolist()
    ]

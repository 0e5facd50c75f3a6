"""The page that `drift --report` writes. The model's side of each plot is read from its summary."""

import numpy as np

from learnmart.data.dataset import Table
from learnmart.data.schema import label_key
from learnmart.drift.check import DriftCheck
from learnmart.drift.content import Encoded
from learnmart.drift.findings import ColumnDrift, Drift
from learnmart.mapping.profiles import Profile
from learnmart.mapping.tables import model_profile, table_profile
from learnmart.reports.page import write_page
from learnmart.reports.plots import Axis, Plot
from learnmart.reports.rows import Excerpt, excerpt
from learnmart.storage import PathLike

_MOST_CHARTS, _MOST_BARS, _MOST_EXCERPTS = 12, 8, 6

Shares = tuple[str, str, list[tuple[str, float, float]]]
"""A bar chart: its title, its caption, and each label's share before and now."""


def write_report(path: PathLike, check: DriftCheck, found: Drift, name: str) -> None:
    """Write one self-contained page. For text and pictures that have drifted it shows a few of the rows."""
    rows, charts = check.sample(), list[Plot | Shares]()
    columns = sorted(found.columns, key=lambda each: (not each.drifted, -(each.distance or 0)))
    excerpts: list[Excerpt] = []
    if isinstance(rows, Table):
        owner, user = model_profile(check.model), table_profile(rows)
        drawn = (_column_chart(owner, user, each) for each in columns[: 2 * _MOST_CHARTS])
        charts += [chart for chart in drawn if chart][:_MOST_CHARTS]
    elif found.distance is not None and (encoded := Encoded.of(check.model, rows)):
        charts.append(_cloud(encoded))
        excerpts = _least_like(encoded) if found.drifted else []
    if classes := sorted(found.classes, key=lambda each: -abs(each.now - each.before))[:_MOST_BARS]:
        shares = [(each.label, each.before, each.now) for each in classes]
        charts.append(("Classes", "The new shares are estimated without labels.", shares))
    write_page(
        path,
        str(__package__),
        "drift.html",
        name=name,
        found=found,
        columns=columns,
        charts=charts,
        excerpts=excerpts,
    )


def _column_chart(owner: Profile, user: Profile, found: ColumnDrift) -> Plot | Shares | None:
    ours, theirs = ([column.name for column in side.columns].index(found.name) for side in (owner, user))
    caption = f"{found.reason[0].upper()}{found.reason[1:]}." if found.drifted else "No drift."
    if found.distance is None:
        return None
    if ours in owner.codes and theirs in user.codes:
        spelled = {label_key(code): code for side in (owner.codes[ours], user.codes[theirs]) for code in side}
        before, now = (
            {label_key(code): share for code, share in side.items()}
            for side in (owner.codes[ours], user.codes[theirs])
        )
        shares = [(code, before.get(key, 0), now.get(key, 0)) for key, code in spelled.items()]
        return found.name, caption, sorted(shares, key=lambda each: -max(each[1:]))[:_MOST_BARS]
    if theirs not in user.quantiles or owner.worded[ours]:
        return None
    # The outermost values would squeeze all the others, and would be single rows'.
    now_values, before_values = user.plausible(theirs)[4:-4], owner.plausible(ours)[1:-1]
    plot = Plot(
        found.name, caption, Axis.around("value", [*now_values, *before_values]), Axis("share of rows below")
    )
    plot.guide(before_values, np.linspace(0.05, 0.95, len(before_values)))
    return plot.line(now_values, np.linspace(0.02, 0.98, len(now_values)))


def _cloud(encoded: Encoded) -> Plot:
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
    return Plot("New rows and the model's classes", caption, x, y).cloud(*rows).dots(*means)


def _least_like(encoded: Encoded) -> list[Excerpt]:
    return [
        excerpt(encoded.rows, row)
        for row in np.argsort(-encoded.vectors @ encoded.residual)[:_MOST_EXCERPTS].tolist()
    ]

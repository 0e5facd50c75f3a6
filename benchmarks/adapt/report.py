"""Tables and a plot from the saved runs."""

from pathlib import Path

import pandas as pd

from benchmarks import common
from benchmarks.adapt.trials import EVEN, METHODS

MEASURES = dict.fromkeys(EVEN, "accuracy") | {
    "Defects": "AUC",
    "Rare classes": "AUC",
    "Regression": "RMSE",
    "Regression, no models": "RMSE",
}
MAIN = [title for title, method in METHODS.items() if not method.brief]
GUARDED = (10, 20, 50, 100)
ALLOWED = {"AUC": 0.01, "Brier score": 0.03, "RMSE": 0.03}
COLOURS = ("#111111", "#999999", "#8c6d31", "#d55e00", "#cc79a7", "#0072b2")


def tables(runs: list[dict]) -> str:
    frame = _frame(runs)
    brief = frame[frame["repeat"] <= frame.loc[~frame["method"].isin(MAIN), "repeat"].max()]
    others = [title for title in METHODS if title not in MAIN]
    shortlists = [title for title in others if title.startswith("auto")]
    repeats = f"repeats: {brief['repeat'].nunique()}"
    sections = {
        "The worst change from no labels": _harm(frame[frame["method"] == "auto"]),
        **{f"{family}: {_size(family, part)}": _curves(family, part) for family, part in _families(frame)},
        "Defects by project, with auto": _projects(frame),
        f"The paper's methods: accuracy at 10, 30 and 100 labels, {repeats}": _side_by_side(
            brief, ["auto", *(title for title in others if title not in shortlists)], (10, 30, 100)
        ),
        "ACMR's free labels in 100 questions": _free_labels(pd.DataFrame(runs)),
        f"Bad shortlists: accuracy at 0, 10 and 50 labels, {repeats}": _side_by_side(
            brief, ["auto", *shortlists], (0, 10, 50)
        ),
    }
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items() if table)


def plot(runs: list[dict], path: Path) -> None:
    """Each method's mean over tasks, with a 95% interval over the repeats."""
    families, plots = _families(_frame(runs)), common.pyplot()
    figure, axes = plots.subplots(-(-len(families) // 4), 4, figsize=(13, 7))
    for (family, part), panel in zip(families, axes.flat, strict=False):
        for title, colour in zip(MAIN, COLOURS, strict=True):
            scratch = METHODS[title].shortlist == "none"
            own = part[(part["method"] == title) & (part["labels"] >= scratch)]
            repeats = own.pivot_table(MEASURES[family], "repeat", "labels")
            mean, spread = repeats.mean(), 1.96 * repeats.sem().fillna(0)
            style = {"linestyle": "--" if scratch else "-", "linewidth": 1.2 + (title == "auto")}
            panel.plot(mean.index, mean, color=colour, label=title, **style)
            panel.fill_between(list(mean.index), mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
        panel.set(title=family, xlabel="labels", ylabel=MEASURES[family])
    figure.legend(*axes.flat[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path)


def _frame(runs: list[dict]) -> pd.DataFrame:
    """A row for each run and checkpoint, without repeats that some task of the family has not reached."""
    frame = pd.json_normalize(runs, "scores", ["family", "task", "method", "repeat"])
    reached = frame.groupby(["family", "task"])["repeat"].max().groupby("family").min()
    return frame[frame["repeat"] <= frame["family"].map(reached)]


def _families(frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [
        (family, frame[frame["family"] == family]) for family in MEASURES if family in set(frame["family"])
    ]


def _size(family: str, part: pd.DataFrame) -> str:
    return f"{MEASURES[family]}, {part['task'].nunique()} tasks, {part['repeat'].nunique()} repeats"


def _curves(family: str, part: pd.DataFrame) -> str:
    means = part.pivot_table(MEASURES[family], "method", "labels").reindex(MAIN).dropna()
    return common.markdown_table(["Method", *(f"{n} labels" for n in means)], means.itertuples())


def _harm(ours: pd.DataFrame) -> str:
    """For each family and measure, the task and budget whose mean is worst beside its mean with no labels."""
    rows = []
    for family, part in _families(ours):
        for measure, allowed in ALLOWED.items():
            if part[measure].notna().any():
                means = part.pivot_table(measure, "task", "labels")
                later = means[list(GUARDED)]
                harm = (
                    -later.sub(means[0], axis=0) if measure == "AUC" else later.div(means[0], axis=0) - 1
                ).stack()
                (task, labels), worst = harm.idxmax(), harm.max()
                change = f"{-worst:+.3f}" if measure == "AUC" else f"{worst:+.1%}"
                rows.append(
                    [family, measure, change, f"{task}, {labels}", f"{(harm > allowed).sum()} of {len(harm)}"]
                )
    return common.markdown_table(
        ["Family", "Measure", "Worst change", "Task, labels", "Past the limit"], rows
    )


def _projects(frame: pd.DataFrame) -> str:
    ours = frame[(frame["family"] == "Defects") & (frame["method"] == "auto")]
    table = ours.pivot_table("AUC", "task", "labels")[[0, 50, 200]].join(
        ours[ours["labels"] == 50].groupby("task")[["found", "by chance"]].mean()
    )
    table.loc["Mean"] = table.mean()
    rows = ([*row[:4], f"{row[4]:.1f}", f"{row[5]:.1f}"] for row in table.itertuples())
    header = ["Project", "AUC, 0 labels", "50", "200", "Defects in 50 questions", "In 50 random ones"]
    return common.markdown_table(header, rows)


def _side_by_side(frame: pd.DataFrame, titles: list[str], counts: tuple[int, ...]) -> str:
    columns = {}
    for family, part in _families(frame):
        if set(titles) <= set(part["method"]):
            means = part.pivot_table("accuracy", "method", "labels")
            columns[family] = [" / ".join(f"{means.loc[title, n]:.3f}" for n in counts) for title in titles]
    rows = zip(titles, *columns.values(), strict=True)
    return common.markdown_table(["Method", *columns], rows) if columns else ""


def _free_labels(runs: pd.DataFrame) -> str:
    if "free" not in runs:
        return ""
    means = runs.dropna(subset="free").groupby(["family", "method"])[["free", "wrong"]].mean()
    cells = means.apply(lambda row: f"{row.free:.1f}, {row.wrong / row.free:.0%} wrong", axis=1).unstack()
    return common.markdown_table(["Family", *cells], cells.itertuples())

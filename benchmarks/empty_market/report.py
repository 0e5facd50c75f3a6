"""The results page's tables and plot."""

from pathlib import Path

import pandas as pd

from benchmarks import common
from benchmarks.empty_market import targets
from benchmarks.empty_market.methods import METHODS
from benchmarks.empty_market.tasks import TASKS
from learnmart.storage import write_whole

FIRST_HEADING = "## Accuracy and CPU time"


def tables(results: pd.DataFrame) -> str:
    """A table for each task that has been run, and then the targets."""
    parts = [FIRST_HEADING]
    for name, runs in results.groupby("task", sort=False):
        parts += [f"### {name}", _table(runs)]
    measured = [row for row in targets.rows(results) if row[-1]]
    if measured:
        parts += ["## Targets", common.markdown_table(targets.HEADER, targets.rows(results))]
    return "\n\n".join(parts) + "\n"


def write_page(generated: str, page: Path) -> None:
    """Replace the page's tables, and keep what is written above them."""
    written = page.read_text("utf-8").partition(FIRST_HEADING)[0]
    write_whole(page, (written + generated).encode())


def plot(results: pd.DataFrame, path: Path) -> None:
    """Mean accuracy against labels, with one standard error either side."""
    plots, lines = common.pyplot(), {}
    figure, panels = plots.subplots(3, 4, figsize=(11, 8))
    for panel, (name, task) in zip(panels.flat, TASKS.items(), strict=True):
        budgets = sorted({*task.budgets, *results.loc[results["task"] == name, "labels"]})
        for colour, method in enumerate(METHODS):
            runs = results[(results["task"] == name) & (results["method"] == method)]
            if runs.empty:
                continue
            scores = runs.groupby("labels")["accuracy"].agg(["mean", "sem"])
            style = (
                {"color": "black", "lw": 2.2, "zorder": 3}
                if method == "ours"
                else {"color": f"C{colour - 1}", "lw": 1}
            )
            places = [budgets.index(labels) for labels in scores.index]
            lines[method] = panel.errorbar(
                places, scores["mean"], scores["sem"].fillna(0), marker="o", markersize=4, **style
            )
        panel.set_xticks(range(len(budgets)), budgets)
        panel.set_title(name)
    figure.supxlabel("Labels", fontsize="medium")
    figure.supylabel("Accuracy", fontsize="medium")
    shown = [method for method in METHODS if method in lines]
    titles = [METHODS[method].title for method in shown]
    figure.legend([lines[method] for method in shown], titles, loc="outside upper center", ncols=5)
    figure.savefig(path)


def _table(runs: pd.DataFrame) -> str:
    budgets, rows = sorted(runs["labels"].unique()), []
    for method, own in runs.groupby("method", sort=False):
        scores = {labels: _mean(values) for labels, values in own.groupby("labels")["accuracy"]}
        last = own[own["labels"] == own["labels"].max()]
        seconds = [f"{last[column].mean():.1f}" for column in ("seconds", "encoding")]
        cells = [scores.get(labels, "") for labels in budgets]
        rows.append([METHODS[method].title, *cells, own["seed"].nunique(), *seconds])
    header = ["Method", *(f"{labels} labels" for labels in budgets), "Seeds", "CPU s", "Of which charged"]
    return common.markdown_table(header, rows)


def _mean(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + (f" ± {values.sem():.3f}" if len(values) > 1 else "")

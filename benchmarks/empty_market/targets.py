"""Each target beside its result. Two methods are always compared on the seeds that both have run."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.empty_market.methods import METHODS
from benchmarks.empty_market.tasks import STYLES, TASKS

HEADER = ("Task", "Labels", "Target", "Result", "Seeds", "Met")
POINT = 0.01
SETFIT_SPEEDUP = 20
# The means of equal accuracies may differ in their last bits.
ROUNDING = 1e-9


def rows(results: pd.DataFrame) -> Iterator[tuple]:
    def measured(task: str, method: str, labels: int, column: str = "accuracy") -> pd.Series:
        chosen = (results["task"] == task) & (results["method"] == method) & (results["labels"] == labels)
        return results[chosen].set_index("seed")[column]

    def lead(task: str, labels: int, method: str) -> pd.Series:
        return measured(task, "ours", labels) - measured(task, method, labels)

    for labels, least in ((0, 0.78), (100, 0.82), (300, 0.86)):
        yield _row("clinc", labels, f"{least} or more", measured("clinc", "ours", labels), least, "{:.3f}")
    for labels in (100, 300):
        yield _lead("clinc-numbers", labels, "ahead of the script", lead("clinc-numbers", labels, "script"))
    for labels in (100, 300):
        cost = measured("clinc-shuffled", "ours", labels) - measured("clinc-numbers", "ours", labels)
        yield _lead("clinc-shuffled", labels, "no worse than with numbers", cost, 0)
    for task in (f"pacs-{style}" for style in STYLES):
        for labels in (30, 100):
            yield _lead(task, labels, "2 points ahead of the script", lead(task, labels, "script"), 2 * POINT)
    for task in ("amazon", "newsgroups", "spam"):
        for labels in TASKS[task].budgets:
            yield _lead(task, labels, "within a point of fa7b072", lead(task, labels, "released"), -POINT)
            scripts = [name for name in METHODS if name not in ("ours", "released", "setfit")]
            means = pd.Series({name: measured(task, name, labels).mean() for name in scripts})
            best = means.fillna(0).idxmax()
            target = f"within a point of the best script ({METHODS[best].title})"
            yield _lead(task, labels, target, lead(task, labels, best), -POINT)
    for name, task in TASKS.items():
        for labels in METHODS["setfit"].budgets(task):
            yield _lead(name, labels, "ahead of SetFit", lead(name, labels, "setfit"))
            speedup = measured(name, "setfit", labels, "seconds") / measured(name, "ours", labels, "seconds")
            target = f"{SETFIT_SPEEDUP} times as fast as SetFit"
            yield _row(name, labels, target, speedup, SETFIT_SPEEDUP, "{:.1f}")


def _lead(task: str, labels: int, target: str, leads: pd.Series, least: float = 2 * ROUNDING) -> tuple:
    return _row(task, labels, target, leads, least, "{:+.3f}")


def _row(task: str, labels: int, target: str, values: pd.Series, least: float, form: str) -> tuple:
    values = values.dropna()
    if values.empty:
        return task, labels, target, "not measured", 0, ""
    error = f" ± {form.replace('+', '').format(values.sem())}" if len(values) > 1 else ""
    met = "yes" if values.mean() >= least - ROUNDING else "**no**"
    return task, labels, target, form.format(values.mean()) + error, len(values), met

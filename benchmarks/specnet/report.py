"""Tables and plots from the repeats' results."""

from pathlib import Path

import pandas as pd

from benchmarks.common import markdown_table, pyplot
from benchmarks.specnet.market import HITS
from benchmarks.specnet.protocol import FEW_ROWS, MARKET_SIZES

STYLES = {
    "Random": {"color": "#999999", "linestyle": ":"},
    "Kernel mean": {"color": "#e69f00"},
    "Plain mean": {"color": "#cc79a7"},
    "SpecNet, pixels": {"color": "#56b4e9"},
    "SpecNet, features": {"color": "#0072b2"},
    "Summary": {"color": "#009e73"},
    "Default": {"color": "#d55e00", "linewidth": 2.4},
    "Best": {"color": "#000000", "linestyle": "--"},
}
METHODS = [
    *("Random", "RKME", "Kernel mean", "Plain mean", "SpecNet, pixels", "SpecNet, features"),
    *("Summary", "Default", "Default, pixels", "Best"),
]
SEEN = ("Tiny-ImageNet, seen", "CIFAR-10, seen")
HEADINGS = {"setting": "Setting", "shares": "Shares", "users": "Rows", "size": "Models"}


def tables(study: str, results: pd.DataFrame) -> str:
    """Percentages, as means over the repeats."""
    results = results.replace({"users": {"full": "all", "few": str(FEW_ROWS)}})
    if study == "paper":
        results = results[(results.setting != "Out of domain") | (results["size"] == MARKET_SIZES[0])]
    keys = [key for key in HEADINGS if results[key].nunique() > 1]
    if study == "targets":
        return f"Margins, in points ± the standard error\n\n{_margins(results, keys)}"
    mapping = "name" if study == "overlap" else "position"
    accuracies = _by_method(results[results.mapping == mapping], keys)
    return f"The first hit's accuracy, with classes mapped by {mapping}\n\n{accuracies}"


def draw(results: pd.DataFrame, folder: Path) -> None:
    """The paper's Fig. 4 and 5."""
    rates = [f"top{k}" for k in range(1, HITS + 1)]
    even = results.query("mapping == 'position' and shares == 'even'")
    ranks = even.melt(["setting", "size", "method"], rates, "k", "rate")
    ranks["k"] = ranks.k.str.removeprefix("top").astype(int)
    by_rank = {
        f"{title}, {size:,} models": ranks[(ranks.setting == title) & (ranks["size"] == size)]
        for size in (MARKET_SIZES[0], MARKET_SIZES[-1])
        for title in SEEN
    }
    _plot(by_rank, "k", "rate", ("k", "Top-k hit rate (%)"), folder / "specnet-hit-rate.png")


def _table(cells: pd.DataFrame, results: pd.DataFrame, keys: list[str]) -> str:
    """In the order in which the settings ran."""
    order = results[keys].drop_duplicates()
    order = order.sort_values(keys, key=lambda column: pd.Series(pd.factorize(column)[0]))
    lines = order.merge(cells.reset_index(), on=keys).fillna("")
    return markdown_table([HEADINGS.get(name, name) for name in lines], lines.to_numpy().tolist())


def _by_method(results: pd.DataFrame, keys: list[str]) -> str:
    cells = results.groupby([*keys, "method"]).accuracy.agg(lambda x: f"{100 * x.mean():.1f}").unstack()
    return _table(cells[[method for method in METHODS if method in cells]], results, keys)


def _margins(results: pd.DataFrame, keys: list[str]) -> str:
    repeats = results.set_index(["mapping", *keys, "seed", "method"])
    accuracy, of_ten = (100 * repeats[measure].unstack() for measure in ("accuracy", "best_of_hits"))
    below_best, gain = accuracy.Best - accuracy.Default, accuracy.Default - accuracy.Summary
    columns = {
        "Best": accuracy.Best.loc["position"],
        "Below Best": below_best.loc["position"],
        "Below Best, by name": below_best.loc["name"],
        f"Best of {HITS} below Best": (accuracy.Best - of_ten.Default).loc["position"],
        "Generator's gain": gain.loc["position"],
        "Its gain, by name": gain.loc["name"],
    }
    cells = {name: values.dropna().groupby(keys).agg(_with_error) for name, values in columns.items()}
    return _table(pd.DataFrame(cells), results, keys)


def _with_error(values: pd.Series) -> str:
    mean = f"{round(values.mean(), 1) + 0:.1f}"
    return f"{mean} ± {values.sem():.1f}" if len(values) > 1 else mean


def _plot(panels: dict[str, pd.DataFrame], x: str, y: str, labels: tuple[str, str], path: Path) -> None:
    rows = len(panels) // 2
    figure, axes = pyplot().subplots(rows, 2, figsize=(8.5, 0.7 + 2.9 * rows), sharey=True)
    for axis, (title, panel) in zip(axes.flat, panels.items(), strict=True):
        for method, style in STYLES.items():
            if method not in set(panel.method):
                continue
            repeats = panel[panel.method == method].groupby(x)[y]
            mean, spread = 100 * repeats.mean(), 100 * repeats.std()
            axis.plot(mean, label=method, **style)
            axis.fill_between(
                mean.index, mean - spread, mean + spread, color=style["color"], alpha=0.12, lw=0
            )
        axis.set(title=title, xlabel=labels[0], ylabel=labels[1], xticks=mean.index)
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path)

"""Tables and plots from the repeats' results."""

from pathlib import Path

import pandas as pd

from benchmarks.common import markdown_table, pyplot
from benchmarks.specnet.market import HITS
from benchmarks.specnet.protocol import FEW_ROWS, MARKET_SIZES, SETTINGS

STYLES = {
    "Random": {"color": "#999999", "linestyle": ":"},
    "RKME": {"color": "#e69f00"},
    "Plain mean": {"color": "#cc79a7"},
    "SpecNet, pixels": {"color": "#56b4e9"},
    "SpecNet, features": {"color": "#0072b2"},
    "Summary": {"color": "#009e73"},
    "Default": {"color": "#d55e00", "linewidth": 2.4},
    "Best": {"color": "#000000", "linestyle": "--"},
}
METHODS = list(STYLES)
RIVALS = [method for method in METHODS if method not in ("Default", "Best")]
SEEN = ("Tiny-ImageNet, seen", "CIFAR-10, seen")
USUAL_SIZE = {title: setting.size for setting in SETTINGS for title in setting.titles.values()}
TITLES = [*SEEN, *(title for title in USUAL_SIZE if "unseen" in title), "Out of domain"]


def tables(results: pd.DataFrame) -> str:
    """Percentages, as the mean ± the standard deviation over repeats."""
    usual = _at_usual_size(results)
    full = usual.query("users == 'full'")
    sweep = results.query("users == 'full' and shares == 'even' and setting in @SEEN")
    sections = {
        "Reuse accuracy by market size": _by_method(sweep, ["setting", "size"], "accuracy"),
        "Reuse accuracy by setting": _by_method(full, ["setting", "shares"], "accuracy"),
        f"Reuse accuracy of users with {FEW_ROWS} rows": _by_method(
            usual.query("users == 'few'"), ["setting", "shares"], "accuracy"
        ),
        "Top-5 hit rate": _by_method(full, ["setting", "shares"], "top5"),
        "The default's margins": _margins(results),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def draw(results: pd.DataFrame, folder: Path) -> None:
    full = results.query("users == 'full'")
    even = full.query("shares == 'even'")
    # Random is so far below the rest that it would hide their differences.
    by_size = {title: even[(even.setting == title) & (even.method != "Random")] for title in SEEN}
    _plot(
        by_size,
        "size",
        "accuracy",
        ("Models in the market", "Reuse accuracy (%)"),
        folder / "specnet-size.png",
    )

    ranks = even.melt(["setting", "size", "method"], [f"top{k}" for k in range(1, HITS + 1)], "k", "rate")
    ranks["k"] = ranks.k.str.removeprefix("top").astype(int)
    by_rank = {
        f"{title}, {size:,} models": ranks[(ranks.setting == title) & (ranks["size"] == size)]
        for size in (MARKET_SIZES[0], MARKET_SIZES[-1])
        for title in SEEN
    }
    _plot(by_rank, "k", "rate", ("k", "Top-k hit rate (%)"), folder / "specnet-hit-rate.png")

    unseen = _at_usual_size(full[full.setting.str.endswith("unseen")])
    unseen = unseen.assign(classes=unseen.setting.str[:2].astype(int))
    by_shares = {f"Tiny-ImageNet, {shares} shares": part for shares, part in unseen.groupby("shares")}
    _plot(
        by_shares,
        "classes",
        "accuracy",
        ("Unseen classes", "Reuse accuracy (%)"),
        folder / "specnet-unseen.png",
    )


def _at_usual_size(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["size"] == results.setting.map(USUAL_SIZE)]


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_index(key=lambda level: level.map(TITLES.index) if level.name == "setting" else level)


def _by_method(results: pd.DataFrame, keys: list[str], measure: str) -> str:
    cells = results.groupby([*keys, "method"])[measure].agg(
        lambda x: f"{100 * x.mean():.1f} ± {100 * x.std():.1f}"
    )
    table = _in_order(cells.unstack()[METHODS])
    return markdown_table([*map(str.capitalize, keys), *METHODS], table.reset_index().to_numpy().tolist())


def _margins(results: pd.DataFrame) -> str:
    """In points ± the standard error, against the rival and at the market size where each is worst."""
    repeats = 100 * results.set_index(["users", "setting", "shares", "size", "seed", "method"])
    accuracy, default = repeats.accuracy.unstack(), repeats.xs("Default", level="method")
    behind_rivals = accuracy[RIVALS].sub(accuracy.Default, axis=0).stack()
    columns = {
        "Below Best": (accuracy.Best - accuracy.Default).loc["full"],
        "Below Best on own rows": default.own_rows_gap.loc["full"],
        f"Best of {HITS} below Best": (accuracy.Best - default.best_of_hits).loc["full"],
        "Below best other method": behind_rivals.loc["full"],
        f"The same, {FEW_ROWS} rows": behind_rivals.loc["few"],
        "Taken as seen (%)": default.recognised.loc["full"],
    }
    table = _in_order(pd.DataFrame({name: _worst(values) for name, values in columns.items()}))
    return markdown_table(["Setting", "Shares", *columns], table.reset_index().to_numpy().tolist())


def _worst(values: pd.Series) -> pd.Series:
    cases = values.groupby([level for level in values.index.names if level != "seed"]).agg(["mean", "sem"])
    worst = cases.sort_values("mean").groupby(["setting", "shares"]).last()
    return worst.apply(lambda case: f"{round(case['mean'], 1) + 0:.1f} ± {case['sem']:.1f}", axis=1)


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

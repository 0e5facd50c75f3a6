"""Tables and a plot from the saved runs."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.adapt.trials import ASSESSED, CHECKPOINTS, COMPARED, METHODS

SHOWN = (0, 10, 30, 60, 90)
FAMILIES = (
    "Newsgroups",
    "Amazon",
    "Spam",
    "Images",
    "Tables",
    "No models",
    "Regression",
    "Regression, no models",
)
FROM_SCRATCH = [title for title, method in METHODS.items() if method.shortlist == "none"]
COLOURS = ("#111111", "#d55e00", "#e69f00", "#cc79a7", "#8c6d31", "#999999", "#0072b2", "#56b4e9", "#009e73")


def tables(runs: list[dict]) -> str:
    frame = _frame(runs)
    families = [
        (family, frame[frame["family"] == family]) for family in FAMILIES if family in set(frame["family"])
    ]
    classifying = [(family, part) for family, part in families if "Regression" not in family]
    with_models = [(family, part) for family, part in classifying if family != "No models"]
    sections = {
        "The lead of auto over the best other method": _leads(families),
        **{f"{family}: {_size(part)}": _curves(part) for family, part in families},
        "Labels that the best method from scratch needs to match auto at 10": _savings(with_models),
        "ACMR's free labels in 90 questions": _free_labels(with_models),
        "Ablations of ACMR, at 10, 30 and 90 labels": _variants(with_models, "ACMR", (10, 30, 90)),
        "Bad shortlists, at 0, 10 and 60 labels": _variants(with_models, "auto", (0, 10, 60)),
        "Useless models let go by 60 labels": _letting_go(with_models),
        "The 95% interval: coverage (mean width)": _intervals(families),
        "The advice to stop": _advice(classifying),
    }
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items())


def plot(runs: list[dict], path: Path) -> None:
    """Each method's mean over tasks, with a 95% interval over the repeats."""
    frame, plots = _frame(runs), common.pyplot()
    families = [family for family in FAMILIES if family in set(frame["family"])]
    figure, axes = plots.subplots(-(-len(families) // 3), 3, figsize=(12, 7.4))
    for family, panel in zip(families, axes.flat, strict=False):
        for title, colour in zip(COMPARED, COLOURS, strict=True):
            part = frame[(frame["family"] == family) & (frame["method"] == title)]
            if len(part):
                repeats = (
                    part.groupby("repeat")[list(CHECKPOINTS)].mean().iloc[:, int(title in FROM_SCRATCH) :]
                )
                mean, spread = repeats.mean(), 1.96 * repeats.sem().fillna(0)
                style = {
                    "linestyle": "--" if title in FROM_SCRATCH else "-",
                    "linewidth": 1.2 + (title == "auto"),
                }
                panel.plot(mean.index, mean, color=colour, label=title, **style)
                panel.fill_between(
                    list(mean.index), mean - spread, mean + spread, color=colour, alpha=0.15, lw=0
                )
        measure = "mean absolute error" if "Regression" in family else "accuracy"
        panel.set(title=family, xlabel="true labels", ylabel=measure)
    figure.legend(*axes.flat[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(COMPARED))
    figure.savefig(path)


def _frame(runs: list[dict]) -> pd.DataFrame:
    """A row for each run and a column for each checkpoint, without repeats that some task has not reached."""
    frame = pd.DataFrame([run | dict(zip(CHECKPOINTS, run["scores"], strict=False)) for run in runs])
    reached = frame.groupby(["family", "task"])["repeat"].max().groupby("family").min()
    return frame[frame["repeat"] <= frame["family"].map(reached)]


def _size(part: pd.DataFrame) -> str:
    measure = "mean absolute error" if "Regression" in part["family"].iloc[0] else "accuracy"
    return f"{measure}, {part['task'].nunique()} tasks, {part['repeat'].nunique()} repeats"


def _means(part: pd.DataFrame, titles) -> pd.DataFrame:
    means = part.groupby("method")[list(CHECKPOINTS)].mean()
    means = means.loc[[title for title in titles if title in means.index]]
    return means.assign(area=np.trapezoid(means.to_numpy(), CHECKPOINTS) / CHECKPOINTS[-1])


def _curves(part: pd.DataFrame) -> str:
    means = _means(part, COMPARED)[[*SHOWN, "area"]]
    return common.markdown_table(["Method", *(f"{n} labels" for n in SHOWN), "Area"], means.itertuples())


def _leads(families) -> str:
    rows = []
    for family, part in families:
        means = _means(part, COMPARED)[[*SHOWN[1:], "area"]]
        ours, others = means.loc["auto"], means.drop("auto")
        if "Regression" in family:
            cells = (
                f"{lead:+.1%} ({best})"
                for lead, best in zip(1 - ours / others.min(), others.idxmin(), strict=True)
            )
        else:
            cells = (
                f"{100 * lead:+.1f} ({best})"
                for lead, best in zip(ours - others.max(), others.idxmax(), strict=True)
            )
        rows.append([family, *cells])
    return common.markdown_table(["Family", *(f"{n} labels" for n in SHOWN[1:]), "Area"], rows)


def _savings(families) -> str:
    rows = []
    for family, part in families:
        goal = _means(part, ["auto"]).loc["auto", 10]
        row = [family, goal]
        for titles in ([title for title in FROM_SCRATCH if title in COMPARED], ["auto, no models"]):
            best = _means(part, titles)[list(CHECKPOINTS)].max().cummax()
            needed = np.interp(goal, best, CHECKPOINTS)
            unreached = f"over {CHECKPOINTS[-1]} (then {best.iloc[-1]:.3f})"
            row.append(unreached if goal > best.iloc[-1] else f"{needed:.0f} ({needed / 10:.1f} times)")
        rows.append(row)
    return common.markdown_table(["Family", "auto at 10", "Best baseline", "auto with no models"], rows)


def _free_labels(families) -> str:
    titles = ["ACMR, QBC", "ACMR, random", "AcTraK-style"]
    rows = []
    for family, part in families:
        means = part.groupby("method")[["free", "wrong"]].mean().loc[titles]
        rows.append([family, *(f"{free:.1f}, {wrong / free:.0%} wrong" for free, wrong in means.to_numpy())])
    return common.markdown_table(["Family", *titles], rows)


def _variants(families, prefix: str, counts: tuple[int, ...]) -> str:
    """The variants beside their method, over the repeats that they share."""
    titles = [
        "ACMR, QBC" if prefix == "ACMR" else prefix,
        *(t for t in METHODS if t.startswith(prefix) and t not in COMPARED),
    ]
    columns = []
    for _, part in families:
        means = _means(part[part["repeat"].isin(part.loc[part["method"] == titles[-1], "repeat"])], titles)
        columns.append([" / ".join(f"{means.loc[title, n]:.3f}" for n in counts) for title in titles])
    return common.markdown_table(
        ["Method", *(family for family, _ in families)], zip(titles, *columns, strict=True)
    )


def _letting_go(families) -> str:
    rows = []
    for family, part in families:
        shares = np.array(part.loc[part["method"].str.endswith("eight useless"), "reliance"].tolist())
        rows.append([family, f"{(shares[:, 2:] == 0).mean():.0%}", shares[:, 2:].sum(axis=1).mean()])
    return common.markdown_table(
        ["Family", "Of the eight, dropped", "Their joint share of the prediction"], rows
    )


def _intervals(families) -> str:
    rows = []
    for family, part in families:
        ours, row = part[part["method"] == "auto"], [family]
        for count in ASSESSED:
            _, low, high = np.array([estimates[str(count)] for estimates in ours["estimates"]]).T
            row.append(
                f"{((low <= ours[count]) & (ours[count] <= high)).mean():.1%} ({np.mean(high - low):.2f})"
            )
        rows.append(row)
    return common.markdown_table(["Family", *(f"{n} labels" for n in ASSESSED)], rows)


def _advice(families) -> str:
    rows, last = [], CHECKPOINTS[-1]
    for family, part in families:
        ours = part[part["method"] == "auto"]
        early = ours[ours["settled"] < last]
        gains = [run[last] - run[int(run["settled"])] for _, run in early.iterrows()]
        found = [f"{early['settled'].mean():.0f}", f"{100 * np.mean(gains):+.1f}"] if gains else ["-", "-"]
        rows.append([family, f"{len(early) / len(ours):.0%}", *found])
    header = [
        "Family",
        f"Runs advised before {last} labels",
        "At (mean)",
        f"Points gained by going on to {last}",
    ]
    return common.markdown_table(header, rows)

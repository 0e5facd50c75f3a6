"""The tasks. Source models never see a task's rows, and come in the order in which a search ranks them."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_classification

from benchmarks import common
from benchmarks.adapt.pictures import PictureMarket, encoded, rows_of
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.learn.training import train_model
from learnmart.market.client import Market
from learnmart.models.model import Model, run_all

SUBGROUPS = {
    "comp": ["graphics", "sys.ibm.pc.hardware", "os.ms-windows.misc", "sys.mac.hardware"],
    "rec": ["autos", "sport.baseball", "motorcycles", "sport.hockey"],
    "sci": ["crypt", "med", "electronics", "space"],
    "talk": ["politics.guns", "politics.mideast", "politics.misc", "religion.misc"],
}
PAPER_FAMILIES = ("Newsgroups", "Amazon", "Spam")
MOST_ROWS = {"text": 2_000, "table": 1_200}
MOST_SOURCE_ROWS = 2_000
MOST_DEFECT_ROWS = 4_000


@dataclass
class Task:
    """Rows with their true labels (class positions, or values), and each source model's outputs on them."""

    data: Dataset | np.ndarray
    labels: np.ndarray
    classes: list | None
    outputs: list[np.ndarray]
    model_classes: list[tuple]


Recipes = dict[tuple[str, str], Callable[[], Task]]


def reported(folder: Path) -> Recipes:
    """The tasks whose results are published."""
    build = functools.partial
    pairs = enumerate(itertools.combinations(SUBGROUPS, 2))
    recipes = {("Newsgroups", f"{a} vs {b}"): build(_newsgroups, folder, a, b, n % 2) for n, (a, b) in pairs}
    for domain in ("books", "dvd", "electronics", "kitchen"):
        recipes["Amazon", domain] = build(_grouped, folder, "amazon", [domain])
    for user in ("u00", "u01", "u02", "u03"):
        recipes["Spam", user] = build(_grouped, folder, "spam", [user], 3)
    recipes["Images", "CIFAR-10, all classes"] = build(_pictures, folder, "cifar10", range(10), 4)
    recipes["Images", "CIFAR-10, four classes, unnamed"] = build(
        _pictures, folder, "cifar10", [2, 3, 4, 5], 3, False
    )
    recipes["Images", "Tiny-ImageNet, five classes"] = build(
        _pictures, folder, "tiny-imagenet", range(20, 25), 2
    )
    recipes["Images", "CIFAR-10, 1 in 10"] = build(_pictures, folder, "cifar10", [1, 9], 2, shares=[0.9, 0.1])
    for name, group in [
        ("gas_drift", "batch2"),
        ("gas_drift", "batch6"),
        ("heart", "cleveland"),
        ("heart", "hungarian"),
        ("adult", "Sales"),
        ("adult", "Adm-clerical"),
    ]:
        recipes["Tables", f"{name} {group}"] = build(_grouped, folder, name, [group])
    for station in ("Changping", "Dongsi", "Huairou"):
        recipes["Regression", station] = build(_grouped, folder, "beijing_pm25", [station], 5)
    for project in ("JM1", "KC1", "MC1", "PC2", "PC3", "PC4", "PC5"):  # the seven largest
        recipes["Defects", project] = build(_defects, folder, project)
    for seed, percent in enumerate((4, 1, 2, 10, 30)):
        recipes["Rare classes", f"simulated, {percent}%"] = build(_simulated, percent / 100, seed)
    return recipes


def tuning(folder: Path) -> Recipes:
    """The tasks on which every method's settings were chosen."""
    build = functools.partial
    pairs = enumerate(itertools.combinations(SUBGROUPS, 2))
    recipes = {
        ("Newsgroups", f"{a} vs {b}, tuning"): build(_newsgroups, folder, a, b, 2 + n % 2)
        for n, (a, b) in pairs
    }
    for domains in (["books", "kitchen"], ["dvd", "electronics"]):
        recipes["Amazon", " and ".join(domains)] = build(_grouped, folder, "amazon", domains)
    for user in ("u04", "u05", "u06", "u07"):
        recipes["Spam", user] = build(_grouped, folder, "spam", [user], 3)
    tiny = build(_pictures, folder, "tiny-imagenet")
    recipes["Images", "ten classes"] = build(tiny, range(10), 4)
    recipes["Images", "four classes, unnamed"] = build(tiny, range(4), 3, False)
    recipes["Images", "five classes"] = build(tiny, range(5, 10), 2)
    recipes["Images", "1 in 10"] = build(tiny, [3, 7], 2, shares=[0.9, 0.1])
    for name, group in [
        ("gas_drift", "batch1"),
        ("gas_drift", "batch3"),
        ("gas_drift", "batch9"),
        ("heart", "va"),
        ("adult", "Exec-managerial"),
        ("adult", "Tech-support"),
    ]:
        recipes["Tables", f"{name} {group}"] = build(_grouped, folder, name, [group])
    recipes["No models", "digits"] = build(_bundled, load_digits)
    recipes["No models", "breast cancer"] = build(_bundled, load_breast_cancer)
    for station in ("Dingling", "Wanliu"):
        recipes["Regression", station] = build(_grouped, folder, "beijing_pm25", [station], 5)
    recipes["Regression, no models", "diabetes"] = build(_bundled, load_diabetes)
    for project in ("CM1", "KC3", "MW1", "PC1"):
        recipes["Defects", project] = build(_defects, folder, project)
    for seed, percent in enumerate((1, 4, 10, 30), 100):
        recipes["Rare classes", f"simulated, {percent}%"] = build(_simulated, percent / 100, seed)
    return recipes


def _newsgroups(folder: Path, first: str, second: str, target: int) -> Task:
    """Two top categories, with one subgroup of each as the target and the other three pairs as sources."""
    posts = _load(folder, "newsgroups")
    places = {f"{top}.{sub}": str(n) for top in (first, second) for n, sub in enumerate(SUBGROUPS[top])}
    posts = posts.assign(
        group=posts["label"].map(places), label=posts["label"].str.split(".").str[0]
    ).dropna()
    is_target = posts["group"] == str(target)
    return _searched(f"{first}-{second}", posts[is_target], posts[~is_target], ["text"], 3)


def _grouped(folder: Path, name: str, targets: Sequence[str], hits: int = 10) -> Task:
    """Some groups (domains, inboxes, hospitals and so on) as the target, and the rest as sources."""
    frame = _load(folder, name).rename(columns={"domain": "group", "user": "group"})
    target = frame["group"].isin(targets)
    source = ~target & (frame.groupby("group")["label"].transform("size") >= 100)
    if name == "beijing_pm25":
        # Stations share their weather, so sources also come from earlier years.
        target, source = target & (frame["year"] >= 2015), source & (frame["year"] < 2015)
    return _searched(name, frame[target], frame[source], list(frame.columns.drop(["group", "label"])), hits)


def _searched(name: str, target: pd.DataFrame, sources: pd.DataFrame, columns: list[str], hits: int) -> Task:
    regression = target["label"].dtype.kind == "f"
    target = target.head(MOST_ROWS["text" if columns == ["text"] else "table"])
    data = _dataset(target, columns)
    with Market(common.scratch("adapt/markets") / name) as market:
        wanted = {f"source/g-{group.lower()}": rows for group, rows in sources.groupby("group")}
        for missing in sorted(wanted.keys() - {listing.name for listing in market.listings()}):
            rows = wanted[missing].head(MOST_SOURCE_ROWS)
            market.publish(missing, _dataset(rows, columns), rows["label"], exact=True)
        found = [hit.ref for hit in market.search(data, k=20) if hit.name in wanted]
        models = [market.load(ref) for ref in found[:hits]]
    classes, codes = np.unique(target["label"].to_numpy(), return_inverse=True)
    return Task(
        data,
        target["label"].to_numpy() if regression else codes,
        None if regression else classes.tolist(),
        run_all(models, data),
        [model.manifest.classes for model in models],
    )


def _pictures(
    folder: Path,
    name: str,
    chosen: Sequence[int],
    width: int,
    named: bool = True,
    shares: Sequence[float] = (),
) -> Task:
    """Some classes of a picture set, and the first ten of twenty models that each know `width` classes."""
    rng = np.random.default_rng(0)
    features, labels = encoded(folder, name, min(chosen) // 10)
    block = np.unique(labels)
    classes = block[np.array(chosen) % 10].tolist()
    market = PictureMarket(
        features, labels, [rng.choice(block, width, replace=False) for _ in range(20)], rng
    )
    counts = np.round(np.array(shares or [1 / len(classes)] * len(classes)) * MOST_ROWS["table"])
    available = len(rows_of(labels, classes[0], "user"))
    counts = (counts * min(1, available / counts.max())).astype(int)
    rows = np.concatenate(
        [rows_of(labels, each, "user")[:n] for each, n in zip(classes, counts, strict=True)]
    )
    found = market.search(features[rows])
    return Task(
        features[rows],
        np.searchsorted(classes, labels[rows]),
        classes,
        [market.models[hit].predict_proba(features[rows]) for hit in found],
        [market.classes(hit, named) for hit in found],
    )


def _defects(folder: Path, project: str) -> Task:
    """One project, and a model from each of the other eleven. Columns that it lacks are left empty."""
    frame = _load(folder, "defects")
    rows = frame[frame["group"] == project].head(MOST_DEFECT_ROWS)
    columns = rows.drop(columns=["group", "label"])
    models = [_defect_model(folder, other) for other in sorted(set(frame["group"]) - {project})]
    return Task(
        as_dataset(columns.dropna(axis=1, how="all")),
        (rows["label"] == "Y").to_numpy(int),
        ["N", "Y"],
        run_all(models, as_dataset(columns)),
        [model.manifest.classes for model in models],
    )


@functools.cache
def _defect_model(folder: Path, project: str) -> Model:
    frame = _load(folder, "defects")
    rows = frame[frame["group"] == project].head(MOST_SOURCE_ROWS).dropna(axis=1, how="all")
    return train_model(as_dataset(rows.drop(columns=["group", "label"])), rows["label"].to_numpy())


def _simulated(share: float, seed: int) -> Task:
    """A model of 2,000 rows and 4,000 more like them, so that labels have next to nothing to add."""
    rows, labels = make_classification(
        6_000, 20, weights=[1 - share], class_sep=0.7, flip_y=0.02, random_state=seed
    )
    model, data = train_model(as_dataset(rows[:2_000]), labels[:2_000]), as_dataset(rows[2_000:])
    return Task(data, labels[2_000:], [0, 1], run_all([model], data), [model.manifest.classes])


def _bundled(loader: Callable) -> Task:
    rows, labels = (part[: MOST_ROWS["table"]] for part in loader(return_X_y=True))
    classes = None if labels.dtype.kind == "f" else np.unique(labels).tolist()
    return Task(as_dataset(rows), labels, classes, [], [])


def _dataset(frame: pd.DataFrame, columns: list[str]) -> Dataset:
    return as_dataset(frame["text"].tolist() if columns == ["text"] else frame[columns])


_load = functools.cache(common.load)

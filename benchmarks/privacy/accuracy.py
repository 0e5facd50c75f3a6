"""What the noise costs search: the accuracy of the first hit, and `fits`.

Each owner trains a ridge classifier on encoded rows. A user has other rows from one owner's source,
and is scored on all the rows of that source that no owner has. `--tuning` runs the markets on which the
ranking and the split of the budget were chosen.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier

from benchmarks import common
from benchmarks.modes import MODES
from benchmarks.spaces import samples
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import choose_encoder, open_encoder
from learnmart.search.index import SpecIndex
from learnmart.specs.privacy import DEFAULT_EPSILON, part_of_budget
from tests.harness.encoded import specify_features

OWNERS, SEARCHES = 40, 120
# An owner's rows, a user's, and whether a user keeps each class at its own rate between 10% and 100%.
SIZES = [(50, 50, False), (100, 100, False), (200, 200, False), (200, 200, True)]
SIZES += [(500, 50, False), (500, 100, False), (500, 500, False), (500, 500, True)]
# With this budget, one summary has the noise that the first of an owner's two has by default.
TWO_SPACES = part_of_budget(DEFAULT_EPSILON, 3 / 4)


@dataclass
class Setting:
    """Encoded rows. A source is a group if there are `groups`, and else so many of the classes."""

    title: str
    inputs: Schema
    space: Encoder | str
    features: np.ndarray
    labels: np.ndarray
    classes: int = 0
    groups: np.ndarray | None = None
    owner_epsilon: float = DEFAULT_EPSILON

    def sources(self, random: np.random.Generator) -> list[np.ndarray]:
        if self.groups is not None:
            return [self.groups == each for each in np.unique(self.groups)]
        names = np.unique(self.labels)
        return [
            np.isin(self.labels, random.choice(names, self.classes, replace=False)) for _ in range(OWNERS)
        ]

    def specify(self, rows: np.ndarray, labelled: bool, epsilon: float | None):
        labels = self.labels[rows] if labelled else None
        options = {"space": self.space, "inputs": self.inputs, "epsilon": epsilon, "exact": epsilon is None}
        return specify_features(self.features[rows], labels, **options)


def settings(data: Path, tuning: bool) -> Iterator[Setting]:
    def table(name: str) -> Setting:
        frame = common.load(data, name).groupby("group").head(1500)
        rows = as_dataset(frame.drop(columns=["group", "label"]))
        encoder, labels, groups = choose_encoder(rows), frame.label.to_numpy(str), frame.group.to_numpy(str)
        return Setting(name, rows.schema, encoder.space, encoder.encode(rows), labels, groups=groups)

    def texts(title: str, frame: pd.DataFrame, name: str, classes: int = 0, by: str = "") -> Setting:
        # An owner of sentence vectors also publishes a summary in `words`.
        epsilon = DEFAULT_EPSILON if name == "words" else TWO_SPACES
        vectors, groups = samples.vectors(frame, name), frame[by].to_numpy(str) if by else None
        labels = frame.label.to_numpy(str)
        return Setting(
            f"{title}, {name}",
            Schema(kind="text"),
            open_encoder(name),
            vectors,
            labels,
            classes,
            groups,
            epsilon,
        )

    def pictures(name: str, split: str, classes: int) -> Setting:
        features, labels = common.image_features(data, name, split)
        kept = np.isin(labels, np.unique(labels)[:20])
        title = f"{name} in {classes}, resnet18"
        return Setting(title, Schema(kind="image"), "features", features[kept], labels[kept], classes)

    clinc = common.load(data, "clinc").query("label != 'oos'")
    clinc = clinc[clinc.label.isin(sorted(set(clinc.label))[tuning::5])]
    news = common.load(data, "newsgroups")
    news = news[news.label.isin(sorted(set(news.label))[tuning::2])]
    yield from map(table, ["adult"] if tuning else ["heart", "gas_drift"])
    for classes in (4, 10):
        yield texts(f"clinc in {classes}", clinc, "english", classes)
    yield texts("clinc in 4", clinc, "words", 4)
    yield texts("newsgroups in 4", news, "words", 4)
    if not tuning:
        yield texts("amazon", common.load(data, "amazon"), "words", by="domain")
    for classes in (2, 4):
        yield pictures(*(("tiny-imagenet", "train") if tuning else ("cifar10", "test")), classes)


def searches(
    setting: Setting, size: int, user_rows: int, skewed: bool, seed: int
) -> Iterator[tuple[str, float, bool]]:
    """For each mode and each user of one market: the first hit's accuracy, and whether any hit fits."""
    random = np.random.default_rng(seed)
    owning = random.random(len(setting.labels)) < 0.5
    sources = [each for each in setting.sources(random) if each.sum() >= 1.8 * size]
    owners = [random.permutation(np.flatnonzero(each & owning))[:size] for each in sources]
    held_out = np.flatnonzero(~owning)
    right, indexes = [], {"exact": SpecIndex(), "noised": SpecIndex()}
    for key, rows in enumerate(owners):
        model = RidgeClassifier().fit(setting.features[rows], setting.labels[rows])
        right.append(model.predict(setting.features[held_out]) == setting.labels[held_out])
        indexes["exact"].add(key, setting.specify(rows, True, None))
        indexes["noised"].add(key, setting.specify(rows, True, setting.owner_epsilon))
    codes = pd.factorize(setting.labels[held_out])[0]
    for source in sources:
        odds = source[held_out] * (random.uniform(0.1, 1, codes.max() + 1)[codes] if skewed else 1)
        odds = odds / odds.sum()
        rows = random.choice(held_out, min(user_rows, np.count_nonzero(odds)), replace=False, p=odds)
        exact, noised = (setting.specify(rows, False, each) for each in (None, DEFAULT_EPSILON))
        pairs = (indexes["exact"], exact), (indexes["noised"], exact), (indexes["noised"], noised)
        for mode, (index, query) in zip(MODES, pairs, strict=True):
            matches = index.search(query, 10).matches
            yield mode, float(right[matches[0].key] @ odds), any(match.fits for match in matches)


def table(options: argparse.Namespace) -> pd.DataFrame:
    lines = []
    for setting in settings(options.data, options.tuning):
        for size, user_rows, skewed in SIZES:
            found, seed = [], 0
            while len(found) < len(MODES) * SEARCHES and (
                market := list(searches(setting, size, user_rows, skewed, seed))
            ):
                found, seed = found + market, seed + 1
            if found:
                means = pd.DataFrame(found, columns=["mode", "accuracy", "fits"]).groupby("mode").mean()
                line = {"market": setting.title, "owner's rows": size, "user's rows": user_rows}
                line["shares"] = "skewed" if skewed else "even"
                lines.append(
                    line | {f"{what}, {mode}": means[what][mode] for what in means for mode in MODES}
                )
    return pd.DataFrame(lines)

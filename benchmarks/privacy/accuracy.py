"""Search against epsilon, with 2,000 rows and noise on both sides.

Each owner trains a linear model on the encoded rows. A user has other rows from one owner's source.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier

from benchmarks import common
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.encoders.registry import choose_encoder
from learnmart.errors import PrivacyError
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify_features

ROWS = 2000
EPSILONS = [None, 3.0, 1.0, 0.3]
REPEATS = 3


@dataclass
class Setting:
    """Encoded rows, and for each source the positions of its owner's rows and of its user's."""

    title: str
    inputs: Schema
    space: str
    features: np.ndarray
    labels: np.ndarray
    owners: list[np.ndarray]
    users: list[np.ndarray]

    def specify(self, rows: np.ndarray, labelled: bool, epsilon: float | None) -> Specification | None:
        labels = self.labels[rows] if labelled else None
        try:
            return specify_features(
                self.features[rows], labels, space=self.space, inputs=self.inputs, epsilon=epsilon
            )
        except PrivacyError:
            return None

    def accuracies(self) -> np.ndarray:
        """Each model's accuracy (columns) for each user (rows)."""
        models = [RidgeClassifier().fit(self.features[rows], self.labels[rows]) for rows in self.owners]
        right = np.array([model.predict(self.features) == self.labels for model in models])
        return np.array([right[:, rows].mean(axis=1) for rows in self.users])


def settings(data: Path) -> Iterator[Setting]:
    random = np.random.default_rng(0)

    def setting(title: str, inputs: Schema, space: str, features, labels, sources, weights=None) -> Setting:
        owning = random.random(len(labels)) < 0.5
        user_weights = [np.ones(len(labels))] * len(sources) if weights is None else weights
        owners = [draw(source & owning, np.ones(len(labels))) for source in sources]
        users = [draw(source & ~owning, each) for source, each in zip(sources, user_weights, strict=True)]
        return Setting(title, inputs, space, features, labels, owners, users)

    def draw(allowed: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return random.choice(len(allowed), ROWS, replace=False, p=allowed * weights / (allowed @ weights))

    def encoded(X) -> tuple[Schema, str, np.ndarray]:
        dataset = as_dataset(X)
        encoder = choose_encoder(dataset)
        return dataset.schema, encoder.space, encoder.encode(dataset)

    features, labels = common.image_features(data, "cifar10")
    pairs = list(itertools.combinations(np.unique(labels), 2))
    sources, pictures = (
        [np.isin(labels, pair) for pair in pairs],
        (Schema(kind="image"), "features", features),
    )
    yield setting("CIFAR-10, 45 pairs", *pictures, labels, sources)
    skews = [np.where(labels == pair[0], random.uniform(0.1, 0.9), 0) for pair in pairs]
    skews = [np.where(skew > 0, skew, 1 - skew.max()) for skew in skews]
    yield setting("CIFAR-10, skewed users", *pictures, labels, sources, skews)

    news = common.load(data, "newsgroups")
    labels, posts = news["label"].to_numpy(str), encoded(news["text"])
    for size in (5, 10):
        sources = [np.isin(labels, random.choice(np.unique(labels), size, replace=False)) for _ in range(30)]
        yield setting(f"Newsgroups, 30 sets of {size}", *posts, labels, sources)

    adult = common.load(data, "adult")
    sources = [(adult["group"] == name).to_numpy() for name in adult["group"].value_counts().index[:6]]
    labels = adult["label"].to_numpy(str)
    yield setting("adult, 6 occupations", *encoded(adult.drop(columns=["group", "label"])), labels, sources)


def first_hits(setting: Setting, epsilon: float | None) -> np.ndarray:
    """Each user's first hit, or -1 where noise left nothing to search with."""
    index = SpecIndex()
    for key, rows in enumerate(setting.owners):
        if (specification := setting.specify(rows, True, epsilon)) is not None:
            index.add(key, specification)
    queries = [setting.specify(rows, False, epsilon) for rows in setting.users]
    found = [index.search(query, 1).matches if query else [] for query in queries]
    return np.array([matches[0].key if matches else -1 for matches in found])


def report(options: argparse.Namespace) -> str:
    lines = []
    for setting in settings(options.data):
        accuracies, users = setting.accuracies(), np.arange(len(setting.users))
        line = [setting.title, accuracies.max(axis=1).mean(), accuracies.mean()]
        for epsilon in EPSILONS:
            # Small markets get more draws of the noise, so that each cell rests on about as many searches.
            repeats = 1 if epsilon is None else REPEATS * max(1, 30 // len(users))
            hits = np.array([first_hits(setting, epsilon) for _ in range(repeats)])
            reached = np.where(hits < 0, 0, accuracies[users, hits])
            line.append(f"{reached.mean():.3f} ({(hits == users).mean():.0%})")
        lines.append(line)
    header = ["Market", "Best", "Random", "No noise", *(f"ε = {epsilon:g}" for epsilon in EPSILONS[1:])]
    return common.markdown_table(header, lines)

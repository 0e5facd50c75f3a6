"""Membership inference, as AUC.

The attacker holds a row, and a separate sample from the same population, and scores how much the
specification leans towards that row. 0.5 is guessing.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import common
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.encoders.registry import choose_encoder
from learnmart.search.specnet.corpus import Corpus, sort_into_classes
from learnmart.search.specnet.fitting import fit_generator
from learnmart.search.specnet.training import DEFAULT_STEPS
from learnmart.specs.rkme.embedding import Rkme
from learnmart.specs.specify import specify_features
from learnmart.specs.specnet.generator import Generator

# Rows in a specification, and how many specifications are attacked.
SIZES = {200: 20, 2000: 4}
SHADOWS = 400
KINDS = ["A user's summary", "An owner's summary", "SpecNet vector", "RKME", "An owner's summary, epsilon 1"]


class Population:
    """Encoded rows in two classes: half for the attacker and the generator, half for the private sets."""

    def __init__(self, inputs: Schema, space: str, features: np.ndarray, fine_labels: np.ndarray) -> None:
        order = np.random.default_rng(0).permutation(len(features))[:20_000]
        known, private = np.array_split(order, 2)
        labels = np.unique(fine_labels, return_inverse=True)[1] % 2
        self.inputs, self.space = inputs, space
        self.known, self.known_labels = features[known], labels[known]
        self.private, self.private_labels = features[private], labels[private]
        self.generator = _generator(inputs, space, self.known, fine_labels[known])
        self.centre = self.known.mean(axis=0)
        self.class_centres = np.array([self.known[self.known_labels == each].mean(axis=0) for each in (0, 1)])
        self.covariance = np.cov(self.known.T)

    def lean(self, rows: np.ndarray, centre: np.ndarray, mean: np.ndarray, noise: float = 0.0) -> np.ndarray:
        """The likelihood-ratio test for a Gaussian mean, whose own noise adds `noise` to a row's variance."""
        ridge = noise + 1e-3 * self.covariance.diagonal().mean()
        direction = np.linalg.solve(self.covariance + ridge * np.eye(len(centre)), mean - centre)
        return (rows - centre) @ direction

    def against_classes(self, rows: np.ndarray, labels: np.ndarray, members: int, epsilon=None) -> np.ndarray:
        published = self.specify(rows[:members], labels[:members], epsilon=epsilon)
        summary, scores = published.summary, np.zeros(len(rows))
        for label, count, mean in zip(summary.labels, summary.counts, summary.means, strict=True):
            noise = published.privacy.noise**2 / count if published.privacy else 0
            own = labels == label
            scores[own] = self.lean(rows[own], self.class_centres[label], mean, noise)
        return scores

    def specify(self, rows: np.ndarray, labels: np.ndarray | None = None, **options):
        return specify_features(rows, labels, space=self.space, inputs=self.inputs, **options)


class SpecnetAttack:
    """Learns from shadow sets how the vector moves with the mean of the rows' traits, and undoes that."""

    def __init__(self, population: Population, size: int) -> None:
        self._generator, known = population.generator, population.known
        traits = self._generator.traits(known).astype(float)
        self._centre = traits.mean(axis=0)
        random = np.random.default_rng(0)
        shadows = [random.choice(len(known), 200, replace=False) for _ in range(SHADOWS)]
        vectors = np.array([self._vector(traits[rows], known[rows]) for rows in shadows])
        self._usual = self._vector(traits, known)
        # What each row adds to the vector, as a linear function of its traits.
        means = np.array([traits[rows].mean(axis=0) for rows in shadows]) - self._centre
        ridge = 1e-3 * np.trace(means.T @ means) / means.shape[1]
        moves = vectors - vectors.mean(axis=0)
        self._effect = np.linalg.solve(means.T @ means + ridge * np.eye(means.shape[1]), means.T @ moves)
        self._precision = np.linalg.pinv(np.cov(moves.T), rcond=1e-8, hermitian=True)

    def scores(self, rows: np.ndarray, members: int) -> np.ndarray:
        traits = self._generator.traits(rows)
        published = np.round(self._vector(traits[:members], rows[:members]), 5)
        return (traits - self._centre) @ self._effect @ self._precision @ (published - self._usual)

    def _vector(self, traits: np.ndarray, features: np.ndarray) -> np.ndarray:
        pooler = self._generator.pooler()
        pooler.add_traits(traits, features)
        return pooler.vector()


def populations(data: Path) -> Iterator[tuple[str, Population]]:
    adult, news = common.load(data, "adult")[:20_000], common.load(data, "newsgroups")
    for title, dataset, labels in [
        ("adult", as_dataset(adult.drop(columns=["group", "label"])), adult["group"]),
        ("newsgroups", as_dataset(news["text"]), news["label"]),
    ]:
        encoder = choose_encoder(dataset)
        yield title, Population(dataset.schema, encoder.space, encoder.encode(dataset), labels.to_numpy(str))
    yield "CIFAR-10", Population(Schema(kind="image"), "features", *common.image_features(data, "cifar10"))


def attack(population: Population, size: int, repeats: int) -> list[float]:
    """The AUC against each of `KINDS`, over `repeats` private sets and as many rows that are not in them."""
    random, specnet = np.random.default_rng(size), SpecnetAttack(population, size)
    member, results = np.arange(2 * size) < size, []
    for _ in range(repeats):
        drawn = random.choice(len(population.private), 2 * size, replace=False)
        rows, labels = population.private[drawn], population.private_labels[drawn]
        published = population.specify(rows[:size], rkme=True)
        scores = [
            population.lean(rows, population.centre, published.summary.mean),
            population.against_classes(rows, labels, size),
            specnet.scores(rows, size),
            population.lean(rows, population.centre, published.rkme.weights @ published.rkme.points),
            _against_rkme(population, published.rkme, rows),
            population.against_classes(rows, labels, size, epsilon=1),
        ]
        results.append([roc_auc_score(member, each) for each in scores])
    user, owner, vector, rkme_mean, rkme_span, private = np.mean(results, axis=0).tolist()
    return [user, owner, vector, max(rkme_mean, rkme_span), private]


def report(options: argparse.Namespace) -> str:
    lines = [
        [f"{title}, {size:,} rows", *attack(population, size, repeats)]
        for title, population in populations(options.data)
        for size, repeats in SIZES.items()
    ]
    return common.markdown_table(["Data", *KINDS], lines)


def _against_rkme(population: Population, rkme: Rkme, rows: np.ndarray) -> np.ndarray:
    """How much of each whitened row lies in the span of the points, which the members' means make."""
    variances, axes = np.linalg.eigh(population.covariance)
    whiten = axes / np.sqrt(variances + 1e-3 * variances.mean())
    span = np.linalg.svd((rkme.points - population.centre) @ whiten, full_matrices=False).Vh
    whitened = (rows - population.centre) @ whiten
    return np.linalg.norm(whitened @ span.T, axis=1) / np.linalg.norm(whitened, axis=1)


def _generator(inputs: Schema, space: str, features: np.ndarray, labels: np.ndarray) -> Generator:
    used, classes = sort_into_classes(labels.astype(object), None, 1000, np.random.default_rng(0))
    return fit_generator(
        Corpus(inputs, space, features[used], classes, None), steps=DEFAULT_STEPS["features"]
    )

"""A market of two-class models: what each is worth to a user, and what the product's search finds."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from benchmarks.specnet.generators import PICTURES
from benchmarks.specnet.protocol import Task
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.specnet.generator import Generator
from tests.harness.encoded import specify_features

HITS = 10
# Chosen with other seeds than the reported ones.
RIDGE = 3.0

# By position, every owner calls its classes 0 and 1. By name, they keep their own names.
Mapping = Literal["position", "name"]


def fit_model(features: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Class-balanced ridge: its weights, its bias and its leave-one-out balanced accuracy."""
    targets = np.where(second, 1, -1).astype(np.float32)
    balance = (0.5 / np.where(second, second.mean(), 1 - second.mean())).astype(np.float32)
    centre, roots = balance @ features / len(features), np.sqrt(balance)
    scaled = roots[:, None] * (features - centre)
    # The two forms give one answer; the smaller matrix is the quicker.
    few_rows = len(scaled) < scaled.shape[1]
    gram = scaled @ scaled.T if few_rows else scaled.T @ scaled
    identity = np.eye(len(gram), dtype=np.float32)
    lower = cholesky(gram + RIDGE * identity, lower=True, check_finite=False)
    whitened = solve_triangular(lower, identity if few_rows else scaled.T, lower=True, check_finite=False)
    leverage = np.square(whitened).sum(axis=0)
    if few_rows:
        weights, leverage = cho_solve((lower, True), roots * targets) @ scaled, 1 - RIDGE * leverage
    else:
        weights = cho_solve((lower, True), (roots * targets) @ scaled)
    leverage += balance / len(features)
    left_out = (scaled @ weights / roots - leverage * targets) / (1 - leverage)
    return weights, float(-centre @ weights), float(np.average((left_out > 0) == second, weights=balance))


class Market:
    """Markets of several sizes are made of the first so many owners."""

    def __init__(self, owners: Sequence[Task], features: np.ndarray, model_features: np.ndarray) -> None:
        self.owners, self._features, self._model_features = owners, features, model_features
        weights, biases, self._scores = zip(
            *(fit_model(model_features[task.rows], task.second) for task in owners), strict=True
        )
        self._weights, self._biases = np.array(weights).T, np.array(biases, np.float32)
        self.specifications = [
            specify_features(features[task.rows], task.second, exact=True) for task in owners
        ]

    def queries(self, users: Sequence[Task]) -> list[Specification]:
        return [specify_features(self._features[task.rows], exact=True) for task in users]

    def accuracies(self, users: Sequence[Task], pools: dict[str, np.ndarray]) -> dict[Mapping, np.ndarray]:
        """As (users, owners), over all the users' pictures of a task's two classes, in the task's shares."""
        says_second = {
            name: (self._model_features[rows] @ self._weights + self._biases > 0).mean(axis=0)
            for name, rows in pools.items()
        }
        first, second = (np.array([says_second[task.classes[at]] for task in users]) for at in (0, 1))
        share = np.array([[task.second.mean()] for task in users])
        by_position = (1 - share) * (1 - first) + share * second
        # By name a shared class keeps its output, and the other class gets the other output.
        theirs, own = (np.array([task.classes for task in side]) for side in (self.owners, users))
        crossed = (own[:, None, ::-1] == theirs).any(axis=2)
        return {"position": by_position, "name": np.where(crossed, 1 - by_position, by_position)}

    def indexes(
        self, sizes: Sequence[int], mapping: Mapping, vectors: dict[str, np.ndarray]
    ) -> Iterator[tuple[int, SpecIndex]]:
        """One index as it grows through `sizes`. `vectors` are the owners', by SpecNet space."""
        index = SpecIndex()
        for key, (task, specification) in enumerate(zip(self.owners, self.specifications, strict=True)):
            labels = task.classes if mapping == "name" else (0, 1)
            parts = {
                "summary": specification.summary.model_copy(update={"labels": labels}),
                "specnet": {space: each[key] for space, each in vectors.items()},
            }
            described = specification.model_copy(update=parts)
            index.add(key, described, needs=PICTURES, score=self._scores[key], rows=len(task.rows))
            if len(index) in sizes:
                yield len(index), index


def summary_hits(index: SpecIndex, queries: Sequence[Specification]) -> np.ndarray:
    found = (index.search(query, HITS, method="summary") for query in queries)
    return np.array([[match.key for match in ranking.matches] for ranking in found])


def default_hits(
    index: SpecIndex,
    queries: Sequence[Specification],
    generator: Generator,
    vectors: np.ndarray,
    by_summary: np.ndarray,
) -> np.ndarray:
    """The default search with one generator. Where that has no say, it is the summary's, which is at hand."""
    hits, calibrations = by_summary.copy(), {generator.space: generator.calibration}
    for user, (query, vector) in enumerate(zip(queries, vectors, strict=True)):
        if generator.calibration.weight(vector, query.rows):
            asked = query.model_copy(update={"specnet": {generator.space: vector}})
            hits[user] = [match.key for match in index.search(asked, HITS, calibrations=calibrations).matches]
    return hits

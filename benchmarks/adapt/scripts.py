"""What a careful user would write with scikit-learn over an encoder's vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

C, UNCERTAINTY_ROUNDS = 10.0, 5


@dataclass(frozen=True)
class Features:
    """The vectors of a pool, of its test rows and perhaps of the class names."""

    pool: np.ndarray
    test: np.ndarray
    names: np.ndarray | None = None

    def centred(self) -> "Features":
        """Unit rows around the pool's mean. Names differ from rows as a group, so they have their own."""
        centre = self.pool.mean(axis=0)
        names = None if self.names is None else normalize(self.names - self.names.mean(axis=0))
        return Features(normalize(self.pool - centre), normalize(self.test - centre), names)


def side_by_side(parts: Sequence[Features]) -> Features:
    named = all(each.names is not None for each in parts)
    return Features(
        np.hstack([each.pool for each in parts]),
        np.hstack([each.test for each in parts]),
        np.hstack([each.names for each in parts]) if named else None,
    )


def run(
    plain: Features, answers: np.ndarray, budgets: Sequence[int], seed: int
) -> Iterator[tuple[str, int, np.ndarray]]:
    """Each script's name, budget and predictions. The nearest name ignores its labels."""
    centred = plain.centred()
    variants = {"": replace(centred, names=None)}
    if plain.names is not None:
        variants[" with names"] = centred
    for budget in budgets:
        if plain.names is not None:
            yield "nearest name", budget, (plain.test @ plain.names.T).argmax(axis=1)
            yield "nearest centred name", budget, (centred.test @ centred.names.T).argmax(axis=1)
        if not budget:
            continue
        whole, half = (typical_rows(centred.pool, count, seed) for count in (budget, budget // 2))
        for suffix, features in variants.items():
            for script, rows in {
                "k-means": whole,
                "doubt": _doubtful(features, answers, half, budget),
            }.items():
                yield script + suffix, budget, _scores(features, answers, rows, features.test).argmax(axis=1)


def typical_rows(pool: np.ndarray, count: int, seed: int) -> list[int]:
    """A different row near each of `count` k-means centres."""
    return linear_sum_assignment(KMeans(count, random_state=seed).fit_transform(pool).T)[1].tolist()


def _doubtful(features: Features, answers: np.ndarray, rows: list[int], budget: int) -> list[int]:
    """These rows, and then those where the two likeliest classes are closest."""
    for batch in np.array_split(range(budget - len(rows)), UNCERTAINTY_ROUNDS):
        second, first = np.sort(_scores(features, answers, rows, features.pool), axis=1)[:, -2:].T
        margins = first - second
        margins[rows] = np.inf
        rows = [*rows, *np.argsort(margins, kind="stable")[: len(batch)].tolist()]
    return rows


def _scores(features: Features, answers: np.ndarray, rows: list[int], scored: np.ndarray) -> np.ndarray:
    """Each class's probability. A class name, where there are names, counts as one more labelled row."""
    known, labels = features.pool[rows], answers[rows]
    if features.names is not None:
        known, labels = np.vstack([known, features.names]), np.r_[labels, : len(features.names)]
    scores, seen = np.zeros((len(scored), max(answers.max(), labels.max()) + 1)), np.unique(labels)
    # Classes weigh the same, since the few rows chosen say little about their shares.
    regression = LogisticRegression(C=C, class_weight="balanced", max_iter=1_000)
    scores[:, seen] = regression.fit(known, labels).predict_proba(scored) if len(seen) > 1 else 1
    return scores

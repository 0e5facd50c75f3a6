"""What a careful user would write with scikit-learn, over the encoder's vectors or over TF-IDF."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

UNCERTAINTY_ROUNDS = 15


@dataclass(frozen=True)
class Features:
    """The vectors of a pool, of its test rows and perhaps of the class names, and the C that suits them."""

    pool: np.ndarray
    test: np.ndarray
    c: float
    names: np.ndarray | None = None

    def centred(self) -> "Features":
        """Unit rows around the pool's mean. Names differ from rows as a group, so they have their own."""
        centre = self.pool.mean(axis=0)
        names = None if self.names is None else normalize(self.names - self.names.mean(axis=0))
        return Features(normalize(self.pool - centre), normalize(self.test - centre), self.c, names)


Script = Callable[[Features, np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True)
class Words:
    """The leading directions of a pool's TF-IDF, which with few labels do better than TF-IDF itself."""

    dimensions: int
    longest_phrase: int = 1
    stop_words: str | None = None

    def features(self, pool: list[str], test: list[str], c: float, seed: int) -> Features:
        words = TfidfVectorizer(
            sublinear_tf=True,
            min_df=2,
            token_pattern=r"\w+",
            ngram_range=(1, self.longest_phrase),
            stop_words=self.stop_words,
        )
        directions = make_pipeline(words, TruncatedSVD(self.dimensions, random_state=seed))
        return Features(directions.fit_transform(pool), directions.transform(test), c).centred()


def regression(c: float) -> LogisticRegression:
    """Classes weigh the same, since the few rows chosen say little about their shares."""
    return LogisticRegression(C=c, class_weight="balanced", max_iter=1_000)


def typical_rows(pool: np.ndarray, count: int, seed: int) -> list[int]:
    """A different row near each of `count` k-means centres."""
    distances = KMeans(count, random_state=seed).fit_transform(pool)
    return linear_sum_assignment(distances.T)[1].tolist()


def nearest_name(features: Features, _answers: np.ndarray, _budget: int, _seed: int) -> np.ndarray:
    return (features.test @ features.names.T).argmax(axis=1)


def k_means(features: Features, answers: np.ndarray, budget: int, seed: int) -> np.ndarray:
    """Label the rows nearest to k-means centres, and fit a logistic regression."""
    return _scores(features, answers, typical_rows(features.pool, budget, seed), features.test).argmax(axis=1)


def uncertainty(features: Features, answers: np.ndarray, budget: int, seed: int) -> np.ndarray:
    """Spend half of the labels by k-means, and the rest where the two likeliest classes are closest."""
    rows = typical_rows(features.pool, budget // 2, seed)
    for batch in np.array_split(range(budget - len(rows)), min(UNCERTAINTY_ROUNDS, budget - len(rows))):
        second, first = np.sort(_scores(features, answers, rows, features.pool), axis=1)[:, -2:].T
        margins = first - second
        margins[rows] = np.inf
        rows += np.argsort(margins, kind="stable")[: len(batch)].tolist()
    return _scores(features, answers, rows, features.test).argmax(axis=1)


def _scores(features: Features, answers: np.ndarray, rows: list[int], scored: np.ndarray) -> np.ndarray:
    """Each class's probability. A class name, where there are names, counts as one more labelled row."""
    known, labels = features.pool[rows], answers[rows]
    if features.names is not None:
        known, labels = np.vstack([known, features.names]), np.r_[labels, : len(features.names)]
    scores, seen = np.zeros((len(scored), max(answers.max(), labels.max()) + 1)), np.unique(labels)
    scores[:, seen] = regression(features.c).fit(known, labels).predict_proba(scored) if len(seen) > 1 else 1
    return scores

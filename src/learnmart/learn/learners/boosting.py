"""Gradient-boosted trees on a table's columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from learnmart.data.tasks import Task
from learnmart.learn.pool import Pool, Rows
from learnmart.learn.views import Matrix
from learnmart.models.blueprint import Blueprint
from learnmart.models.trees import add_histogram_boosting

MOST_CLASSES = 30
# Trees pay for every column at every split, and seldom split on a rare category.
MAX_INDICATORS, KEPT_INDICATORS = 128, 16
_PRIOR_ROWS = 10


class CategoryScores:
    """Target encoding: the `rare` one-hot columns give way to a ridge regression's outputs on them."""

    def __init__(self, features: np.ndarray, wanted: np.ndarray, rare: np.ndarray, seed: int) -> None:
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import KFold, cross_val_predict

        self._rare, self._kept = rare, np.delete(np.arange(features.shape[1]), rare)
        indicators, ridge = sparse.csr_array(features)[:, rare], Ridge(_PRIOR_ROWS)
        # Scores that have seen a row's own target would look better to the trees than they are.
        scores = cross_val_predict(ridge, indicators, wanted, cv=KFold(shuffle=True, random_state=seed))
        self.training_rows = np.column_stack([features[:, self._kept], scores]).astype(np.float32)
        ridge.fit(indicators, wanted)
        self._weights, self._bias = np.atleast_2d(ridge.coef_).T, ridge.intercept_

    def transform(self, features: np.ndarray) -> np.ndarray:
        scores = features[:, self._rare] @ self._weights + self._bias
        return np.hstack([features[:, self._kept], scores], dtype=np.float32)

    def write(self, blueprint: Blueprint, features: int) -> int:
        scores = blueprint.linear(blueprint.select(features, self._rare), self._weights, self._bias)
        return blueprint.join([blueprint.select(features, self._kept), scores])


@dataclass(frozen=True)
class Boosting:
    """Every leaf rests on at least 20 rows."""

    task: Task
    view: str
    seed: int

    @staticmethod
    def suits(task: Task, features: Matrix) -> bool:
        return not sparse.issparse(features) and task.width <= MOST_CLASSES

    def fit(self, rows: Rows, truth: np.ndarray) -> "Boosted":
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        task, features, scores = self.task, rows[self.view], None
        # Standardised values make one penalty, and single precision, suit any unit.
        centre, spread = (0, 1) if task.has_classes else (truth.mean(), truth.std() or 1)
        targets = truth if task.has_classes else (truth - centre) / spread
        if len(rare := _rare_indicators(features)):
            wanted = task.as_outputs(targets)
            scores = CategoryScores(features, wanted[:, 1:] if task.has_classes else wanted, rare, self.seed)
        # Stopping early sets rows aside, which takes enough of them, and a few of each class.
        stops = len(truth) >= 2_000 and task.smallest_class(truth) >= 10
        booster = (HistGradientBoostingClassifier if task.has_classes else HistGradientBoostingRegressor)(
            max_iter=300 if stops else 60,
            max_leaf_nodes=31 if stops else 8,
            l2_regularization=1.0,
            early_stopping=bool(stops),
            random_state=self.seed,
        ).fit(scores.training_rows if scores else features, targets)
        scale = np.eye(task.width)[booster.classes_] if task.has_classes else np.array([[spread]])
        return Boosted(self.view, booster, scores, scale, centre)


@dataclass(frozen=True)
class Boosted:
    """The booster's outputs times `scale`, plus `centre`, are the task's."""

    view: str
    booster: Any
    scores: CategoryScores | None
    scale: np.ndarray
    centre: float

    def outputs(self, rows: Rows) -> np.ndarray:
        features = self.scores.transform(rows[self.view]) if self.scores else rows[self.view]
        said = (
            self.booster.predict_proba(features)
            if self._classifies
            else self.booster.predict(features)[:, None]
        )
        return said @ self.scale + self.centre

    def write(self, blueprint: Blueprint, pool: Pool, source: Callable[[str], int]) -> int:
        features = source(pool.views[self.view].source)
        features = self.scores.write(blueprint, features) if self.scores else features
        said = add_histogram_boosting(blueprint, features, self.booster)
        said = blueprint.probabilities(said) if self._classifies else said
        return blueprint.linear(said, self.scale, self.centre, dtype=np.float64)

    @property
    def _classifies(self) -> bool:
        return hasattr(self.booster, "classes_")


def _rare_indicators(features: np.ndarray) -> np.ndarray:
    """The columns of zeros and ones, less the commonest. None unless there are too many for trees."""
    ones = (features == 1).sum(axis=0)
    indicators = np.flatnonzero(ones == np.count_nonzero(features, axis=0))
    if len(indicators) <= MAX_INDICATORS:
        return indicators[:0]
    return np.sort(indicators[np.argsort(-ones[indicators], kind="stable")[KEPT_INDICATORS:]])

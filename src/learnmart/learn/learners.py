"""The candidates that `train_model` chooses among. Each can predict, and write itself into a Blueprint."""

from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from learnmart.models.blueprint import Blueprint
from learnmart.models.trees import add_histogram_boosting

MAX_ITERATIONS = 300
# Trees pay for every column at every split, and seldom split on a rare category.
MAX_INDICATORS, KEPT_INDICATORS = 128, 16
_PRIOR_ROWS = 10


class LinearFit:
    """Logistic regression of class numbers, or ridge regression of standardised values."""

    def __init__(self, features: Any, targets: np.ndarray, freedom: float) -> None:
        self._classifies = targets.dtype.kind == "i"
        # With a weight for every word and class, L-BFGS spends most of its time and memory on its history.
        solver = "newton-cg" if sparse.issparse(features) else "lbfgs"
        learner = (
            LogisticRegression(C=freedom, solver=solver, max_iter=MAX_ITERATIONS)
            if self._classifies
            else Ridge(1 / freedom)
        )
        learner.fit(features, targets)
        self.converged = not self._classifies or learner.n_iter_.max() < MAX_ITERATIONS
        self._weights, self._bias = np.atleast_2d(learner.coef_).T, learner.intercept_

    def predict(self, features: Any) -> np.ndarray:
        scores = features @ self._weights + self._bias
        if self._classifies and scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        return special.softmax(scores, axis=1) if self._classifies else scores

    def write(self, blueprint: Blueprint, features: int) -> int:
        scores = blueprint.linear(features, self._weights, self._bias)
        return blueprint.probabilities(scores) if self._classifies else scores


class CategoryScores:
    """Target encoding: the `rare` one-hot columns give way to a ridge regression's outputs on them."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, rare: np.ndarray, seed: int) -> None:
        self._rare, self._kept = rare, np.delete(np.arange(features.shape[1]), rare)
        wanted = np.eye(targets.max() + 1)[targets, 1:] if targets.dtype.kind == "i" else targets[:, None]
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


class TreeFit:
    """Gradient-boosted trees. Every leaf rests on at least 20 rows."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, seed: int) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        self._classifies = targets.dtype.kind == "i"
        kind = HistGradientBoostingClassifier if self._classifies else HistGradientBoostingRegressor
        # Stopping early sets rows aside, which takes enough of them, and a few of each class.
        stops = len(targets) >= 2_000 and (not self._classifies or np.bincount(targets).min() >= 10)
        rare = _rare_indicators(features)
        self._scores = CategoryScores(features, targets, rare, seed) if len(rare) else None
        self._booster = kind(
            max_iter=300 if stops else 60,
            max_leaf_nodes=31 if stops else 8,
            l2_regularization=1.0,
            early_stopping=bool(stops),
            random_state=seed,
        ).fit(self._scores.training_rows if self._scores else features, targets)

    def predict(self, features: np.ndarray) -> np.ndarray:
        features = self._scores.transform(features) if self._scores else features
        return (
            self._booster.predict_proba(features)
            if self._classifies
            else self._booster.predict(features)[:, None]
        )

    def write(self, blueprint: Blueprint, features: int) -> int:
        features = self._scores.write(blueprint, features) if self._scores else features
        scores = add_histogram_boosting(blueprint, features, self._booster)
        return blueprint.probabilities(scores) if self._classifies else scores


def _rare_indicators(features: np.ndarray) -> np.ndarray:
    """The columns of zeros and ones, less the commonest. None unless there are too many for trees."""
    ones = (features == 1).sum(axis=0)
    indicators = np.flatnonzero(ones == np.count_nonzero(features, axis=0))
    if len(indicators) <= MAX_INDICATORS:
        return indicators[:0]
    return np.sort(indicators[np.argsort(-ones[indicators], kind="stable")[KEPT_INDICATORS:]])

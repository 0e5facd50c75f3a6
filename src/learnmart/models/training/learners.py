"""The candidates that `train_model` chooses among. Each can predict, and write itself into a Blueprint."""

from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, Ridge

from learnmart.models.blueprint import Blueprint
from learnmart.models.trees import add_histogram_boosting

MAX_ITERATIONS = 300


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


class TreeFit:
    """Gradient-boosted trees. Every leaf rests on at least 20 rows."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, seed: int) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        self._classifies = targets.dtype.kind == "i"
        kind = HistGradientBoostingClassifier if self._classifies else HistGradientBoostingRegressor
        # Stopping early sets rows aside, which takes enough of them, and a few of each class.
        stops = len(targets) >= 2_000 and (not self._classifies or np.bincount(targets).min() >= 10)
        self._booster = kind(
            max_iter=300 if stops else 60,
            max_leaf_nodes=31 if stops else 8,
            l2_regularization=1.0,
            early_stopping=bool(stops),
            random_state=seed,
        ).fit(features, targets)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return (
            self._booster.predict_proba(features)
            if self._classifies
            else self._booster.predict(features)[:, None]
        )

    def write(self, blueprint: Blueprint, features: int) -> int:
        scores = add_histogram_boosting(blueprint, features, self._booster)
        return blueprint.probabilities(scores) if self._classifies else scores

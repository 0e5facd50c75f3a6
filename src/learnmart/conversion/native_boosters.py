"""A `Booster` from `lightgbm.train` or `xgboost.train`, with the methods of an estimator."""

import json
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from learnmart.conversion.draft import Hints
from learnmart.data.labels import classes_of
from learnmart.data.schema import label_key
from learnmart.errors import LearnmartWarning, ModelError

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "binary:logistic", "multi:softprob", "multi:softmax")
# These are trained on two classes or on shares, and nothing in the model says which.
_EITHER = ("cross_entropy", "reg:logistic")
# Nines are hardly ever measurements. The others mostly are, so they raise no doubt by themselves.
_NINES = tuple(sign * (10**digits - 1) for digits in range(3, 10) for sign in (-1, 1))
_GAP_MARKS = (*_NINES, -99, 99, -9, -1, 0)
# In standard errors of the mean gain: more than chance gives among so few marks.
_CLEAR_GAIN = 3


class NativeBooster:
    """`missing` is the number that stood for a gap in XGBoost's training data."""

    def __init__(self, booster: Any, hints: Hints, missing: float | None = None) -> None:
        self.booster_, self.library = booster, library_of(booster)
        self.missing = np.nan if missing is None else missing
        if self.library == "lightgbm":
            self._objective = booster.dump_model(num_iteration=1).get("objective", "").split(" ")[0]
            outputs, names = booster.num_model_per_iteration(), booster.feature_name()
            self.n_features_in_ = booster.num_feature()
        else:
            learner = json.loads(booster.save_config())["learner"]
            self._objective = learner["objective"]["name"]
            outputs = int(learner["learner_model_param"]["num_class"])
            names, self.n_features_in_ = booster.feature_names, booster.num_features()
            # What a classifier or a regressor saved stops at its best round. A plain Booster goes on.
            if {"scikit_learn", "best_iteration"} <= booster.attributes().keys():
                self.best_iteration = booster.best_iteration
        if names:
            self.feature_names_in_ = np.array(names, object)
        if self._objective in _CLASSIFYING or (self._objective in _EITHER and hints.two_classes):
            self.classes_ = np.arange(max(outputs, 2))

    def predict_proba(self, X: Any) -> np.ndarray:
        values = self._outputs(X, self.missing)
        return np.column_stack([1 - values, values]) if values.ndim == 1 else values

    def predict(self, X: Any) -> np.ndarray:
        if hasattr(self, "classes_"):
            return self.predict_proba(X).argmax(axis=1)
        return self._outputs(X, self.missing)

    def find_missing(self, X: Any, labels: np.ndarray | None) -> None:
        """XGBoost keeps the mark for gaps with the data, not the model. The true one fits the labels best."""
        numbers = pd.DataFrame(X).select_dtypes("number")
        ends = {*numbers.min(), *numbers.max()}
        plain, doubted, gains = self._outputs(X, np.nan), [], {}
        for mark in (mark for mark in _GAP_MARKS if mark in ends):
            marked = self._outputs(X, mark)
            changed = (marked != plain).reshape(len(plain), -1).any(axis=1)
            gains[mark] = self._gain(plain, marked, changed, labels)
            if mark in _NINES and changed.any() and gains[mark] > -_CLEAR_GAIN:
                doubted.append(mark)
        if gains and gains[best := max(gains, key=gains.__getitem__)] > _CLEAR_GAIN:
            self.missing = best
            message = (
                f"The booster fits the labels better with {best} as a gap, so it is taken for one. "
                "If it is not, pass learnmart.Estimator(booster, missing=float('nan'))."
            )
            warnings.warn(message, LearnmartWarning, stacklevel=2)
        elif doubted:
            raise ModelError(
                f"The data holds {doubted[0]}, and a Booster does not record whether that is a gap. Publish "
                f"learnmart.Estimator(booster, missing={doubted[0]}) if it is, or else missing=float('nan')."
            )

    def _gain(self, old: np.ndarray, new: np.ndarray, rows: np.ndarray, labels: np.ndarray | None) -> float:
        """How much nearer to the labels the new outputs are on these rows, in standard errors."""
        if labels is None or rows.sum() <= _CLEAR_GAIN:
            return 0
        if hasattr(self, "classes_"):
            keys = list(map(label_key, classes_of(labels)))
            if len(keys) != len(self.classes_):
                return 0
            truth = np.eye(len(keys))[[keys.index(label_key(label)) for label in labels.tolist()]]
            truth = truth if old.ndim > 1 else truth[:, 1]
        else:
            truth = pd.to_numeric(labels, errors="coerce").astype(float)
        gains = ((old - truth) ** 2 - (new - truth) ** 2).reshape(len(old), -1).sum(axis=1)[rows]
        return float(np.nan_to_num(gains.mean() / (gains.std(ddof=1) + 1e-12) * np.sqrt(len(gains))))

    def _outputs(self, X: Any, missing: float) -> np.ndarray:
        if self.library == "lightgbm":
            return self.booster_.predict(X)
        options = {"missing": missing, "iteration_range": (0, getattr(self, "best_iteration", -1) + 1)}
        if self._objective == "multi:softmax":  # which gives only the class, unless asked for its scores
            return softmax(self.booster_.inplace_predict(X, predict_type="margin", **options), axis=1)
        return self.booster_.inplace_predict(X, **options)


def library_of(model: Any) -> str:
    return model.library if isinstance(model, NativeBooster) else type(model).__module__.split(".")[0]

"""Short ways to make and fit the models that the conversion tests use."""

import importlib
import inspect
import warnings

import numpy as np
from sklearn import ensemble as en
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline as chain

from tests.models.samples import CATEGORIES, NUMBERS, bands, people, reviews

FEW = {"n_estimators": 8, "random_state": 0}
LIGHT = {**FEW, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "cat_smooth": 1}
XG = {**FEW, "n_jobs": 1}


class Later:
    """A library that is imported when a test first uses it, so that collecting the tests stays quick."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, member):
        if member.startswith("_"):  # pytest looks for such members on all that a test's module holds
            raise AttributeError(member)
        return getattr(importlib.import_module(self._name), member)


lightgbm, skl2onnx, torch, xgboost = map(Later, ("lightgbm", "skl2onnx", "torch", "xgboost"))


def data_for(form, target, seed):
    """`form` is how the rows are given, and `target` the number of classes, or 0 for a regression."""
    frame, amount = people(seed=seed, gaps=form in ("mixed", "gaps", "typed"))
    if form == "text":
        return reviews(seed=seed)
    if form == "noted":
        return frame[:150].assign(note=reviews(seed=seed)[0]), reviews(seed=seed)[1]
    forms = {
        "mixed": frame,
        "whole": frame,
        "typed": frame.astype(dict.fromkeys(CATEGORIES, "category")),
        "gaps": frame[NUMBERS],
        "numbers": frame[NUMBERS],
        "array": frame[NUMBERS].to_numpy(),
        "single": frame[NUMBERS].to_numpy(np.float32),
    }
    return forms[form], bands(amount, target) if target else amount


def fitted(form, target, model):
    """`model` may be a function that makes it."""
    model = model() if inspect.isfunction(model) else model
    X, y = data_for(form, target, seed=0)
    if target and "XGB" in repr(model):
        y = np.unique(y, return_inverse=True)[1]
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y), X, y


def logistic():
    return lm.LogisticRegression()


def forest():
    return en.RandomForestClassifier(**FEW)


def columns(encoder=None, **options):
    encoder = encoder or pre.OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer(
        (chain(SimpleImputer(), pre.StandardScaler()), NUMBERS), (encoder, CATEGORIES), **options
    )


def each(form, target, *models):
    return [(form, target, model) for model in models]


def scaled(*models):
    return [chain(pre.StandardScaler(), model) for model in models]


def exported(model, X=None, **options):
    return skl2onnx.to_onnx(model, X, target_opset={"": 18, "ai.onnx.ml": 3}, **options)

"""The user's own fitted estimator, wherever a model is accepted."""

from typing import Any

from learnmart.conversion.wrappers import Estimator
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.errors import PrivacyError, UsageError
from learnmart.models.model import Model


def as_model(model: Any, X: Any, *, allow_rows: bool = False) -> Model:
    """A fitted scikit-learn, LightGBM or XGBoost model as a `Model` that agrees with it on the rows `X`.

    A `Model` is returned as it is. One that keeps training rows inside it, as nearest neighbours do, is
    refused unless you `allow_rows`: whatever is made from it would hand them on.
    """
    if isinstance(model, Model):
        return model
    estimator = model.estimator if isinstance(model, Estimator) else model
    name = name_of(estimator)
    if not hasattr(estimator, "predict"):
        raise UsageError(
            f"This {name} is not a model. Give a fitted scikit-learn model, or get a learnmart model from "
            "market.load or Model.load."
        )
    if X is None:
        raise UsageError(f"A {name} is converted and checked on some rows. Give them as X.")
    from learnmart.conversion.convert import convert_model  # which imports scikit-learn

    # A pipeline that starts with a vectoriser counts no columns.
    data = as_dataset(X, like=None if hasattr(estimator, "n_features_in_") else Schema(kind="text"))
    try:
        converted = convert_model(model, data, allow_rows=allow_rows)
    except PrivacyError as error:
        raise PrivacyError(
            f"The {name} keeps its training rows, which anyone could read from a model that is made with it. "
            "If that is no harm, give learnmart.as_model(estimator, X, allow_rows=True) in its place."
        ) from error
    return converted.replace(ref=name, rows=None)  # `X` need not be what it learnt from


def is_estimator(model: Model) -> bool:
    """Whether `as_model` made it, so that its training rows are not known."""
    return model.manifest.rows is None and (model.ref or "").isidentifier()


def name_of(estimator: Any) -> str:
    return type(estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator).__name__

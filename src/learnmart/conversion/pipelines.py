"""Convert anything with scikit-learn's interface: a pipeline, a bare estimator, or a booster."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from learnmart.conversion.booster_categories import Categories, with_categories
from learnmart.conversion.boosters import categories_of, is_booster
from learnmart.conversion.comparison import Answers, ask, try_asking
from learnmart.conversion.draft import Draft, Hints
from learnmart.conversion.estimators import add_predictor, has_several_labels
from learnmart.conversion.flow import SEVERAL_TARGETS, Conversion, Flow, refuse
from learnmart.conversion.inspection import Habits, estimators_in
from learnmart.conversion.native_boosters import NativeBooster, library_of
from learnmart.conversion.onnx_graphs import columns_of
from learnmart.conversion.transformers import stages_of
from learnmart.conversion.wrappers import Estimator
from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.names import list_names
from learnmart.data.schema import Column, name_key
from learnmart.data.tasks import Multilabel, Task
from learnmart.data.tasks.classification import Classification
from learnmart.data.tasks.regression import Regression
from learnmart.errors import LearnmartWarning, ModelError, UsageError
from learnmart.models.steps.base import dense

ADVICE = "Replace its less common stages or options, or publish without a model to have one trained"


def convert_pipeline(given: Estimator, data: Dataset, hints: Hints) -> Draft:
    model, missing = given.estimator, given.missing
    native = is_booster(model) and not hasattr(model, "get_params")
    forgets_gaps = native and library_of(model) == "xgboost"
    if missing is not None and not forgets_gaps:
        raise UsageError("`missing` is for an XGBoost Booster; other models know their own. Leave it out.")
    if native:
        model = NativeBooster(model, hints, missing)
    else:
        _require_fitted(model)
    habits = Habits(model)
    # The model's own names come first. With none, it takes the columns in the order given.
    order = columns_of(data, given.columns) if isinstance(data, Table) and not _names(model) else ()
    first = stages_of(model)[0]
    if is_booster(first):
        _require_columns(model, data)
    categories = (
        categories_of(first, _entry(model, habits, order, {}, data).sample) if is_booster(first) else {}
    )
    entry = partial(_entry, model, habits, order, categories)
    original = partial(_answers, model, entry)
    if (answers := try_asking(original, data)) is None:
        _require_columns(model, data)
        if len(order) > 1 and any(hasattr(stage, "vocabulary_") for stage in estimators_in(first)):
            raise ModelError("The model takes text, not a table. Name its column with --text.")
        answers = ask(original, data)
    predicted = answers.outputs if answers.choices is None else answers.choices
    if predicted is not None and predicted.size > len(data) and not has_several_labels(model):
        refuse("predicts several targets at once", SEVERAL_TARGETS)
    if forgets_gaps and missing is None:
        model.find_missing(entry(data).sample, None if hints.labels is None else hints.labels[hints.rows])
    if habits.gap_marks:
        warnings.warn(
            f"The model knows gaps in {list_names(list(habits.gap_marks))} only as the category "
            f"{list_names(sorted(set(habits.gap_marks.values())))}, so gaps there are taken for that.",
            LearnmartWarning,
            stacklevel=2,
        )
    conversion = Conversion(data, original, habits.gap_marks)
    conversion.blueprint.order_columns(data.schema)
    with warnings.catch_warnings(action="ignore"):
        output = add_predictor(conversion, model, entry(data))
    task: Task = Regression()
    if has_several_labels(model):
        task = Multilabel(tuple(range(len(model.classes_))))
    elif hasattr(model, "classes_"):
        task = Classification(tuple(model.classes_.tolist()))
    return Draft(
        conversion.blueprint, output, task, original, ADVICE, hasattr(stages_of(model)[-1], "n_neighbors")
    )


def _require_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise ModelError("The model has not been fitted. Call its fit method first.") from error
    except (TypeError, AttributeError):
        refuse(f"is a {type(model).__name__}, not a scikit-learn estimator", "Export it to ONNX")
    if isinstance(getattr(model, "classes_", None), list) and not has_several_labels(model):
        refuse("predicts several targets at once", SEVERAL_TARGETS)


def _require_columns(model: Any, data: Dataset) -> None:
    if isinstance(data, Table):
        data.require([Column(name=name, type="number") for name in _names(model) or ()])


def _names(model: Any) -> list[str] | None:
    names = getattr(model, "feature_names_in_", None)
    # LightGBM makes up names for an array.
    return None if names is None or str(names[0]) == "Column_0" else list(names)


def _entry(
    model: Any, habits: Habits, order: tuple[Column, ...], categories: Categories, data: Dataset
) -> Flow:
    """The data in the form that the model was fitted on."""
    names = _names(model)
    if isinstance(data, Texts):
        if names is None:
            return Flow(list(data.texts), (None,))
        return Flow(pd.DataFrame(dict.fromkeys(names, data.texts)), (None,) * len(names))
    if not isinstance(data, Table):
        refuse("does not take pictures", "Give the pixels as a table, or publish without a model")
    frame, columns = data.frame.reset_index(drop=True), data.schema.columns
    if names is not None:
        places = {column.key: place for place, column in enumerate(columns)}
        found = {name: places[name_key(name)] for name in names if name_key(name) in places}
        frame = habits.restore(frame.iloc[:, list(found.values())].set_axis(list(found), axis="columns"))
        columns = tuple(columns[place] for place in found.values())
        return Flow(with_categories(frame, categories), columns)
    frame = frame.iloc[:, data.require(order)]
    if len(order) == 1 and order[0].type != "number" and not hasattr(model, "n_features_in_"):
        return Flow(frame.iloc[:, 0].fillna(""), order)
    return Flow(frame.to_numpy(), order)


def _answers(model: Any, entry: Callable[[Dataset], Flow], data: Dataset) -> Answers:
    rows = entry(data).sample
    predicted = np.asarray(dense(model.predict(rows)))
    if not hasattr(model, "classes_"):
        return Answers(predicted.astype(np.float64))
    probabilities = np.asarray(model.predict_proba(rows)) if hasattr(model, "predict_proba") else None
    if has_several_labels(model):
        if probabilities is not None and probabilities.ndim == 3:  # a pair of columns for each label
            probabilities = probabilities[:, :, 1].T
        return Answers(probabilities, predicted.astype(bool))
    if probabilities is not None and is_booster(stages_of(model)[-1]):
        # `multiclassova` does not add up to one, and `multi:` on two classes predicts two columns.
        return Answers(probabilities / probabilities.sum(axis=1, keepdims=True), probabilities.argmax(axis=1))
    return Answers(probabilities, pd.Index(model.classes_).get_indexer(predicted.ravel()))

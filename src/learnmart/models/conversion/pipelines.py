"""Convert anything with scikit-learn's interface: a pipeline, a bare estimator, or a booster."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from learnmart.data.dataset import Dataset, Table, Texts, list_names
from learnmart.data.schema import name_key
from learnmart.errors import DataError, LearnmartWarning, ModelError
from learnmart.models.conversion.boosters import NativeBooster, is_booster
from learnmart.models.conversion.comparison import Answers, Original, ask, try_asking
from learnmart.models.conversion.draft import Draft
from learnmart.models.conversion.estimators import add_predictor
from learnmart.models.conversion.flow import Conversion, Flow, refuse
from learnmart.models.conversion.inspection import Habits
from learnmart.models.conversion.transformers import stages_of

ADVICE = "Replace its less common stages or options, or publish without a model to have one trained"


def convert_pipeline(model: Any, data: Dataset) -> Draft:
    if is_booster(model) and not hasattr(model, "get_params"):
        model = NativeBooster(model)
    else:
        _require_fitted(model)
    habits = Habits(model)
    original = partial(_answers, model, habits)
    answers = try_asking(original, data) or _explain_failure(model, original, data)
    if answers.choices is None and answers.outputs is not None and answers.outputs.size > len(data):
        refuse("predicts several targets at once", "Publish one model for each")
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
        output = add_predictor(conversion, model, _entry(model, habits, data))
    classes = model.classes_.tolist() if hasattr(model, "classes_") else None
    return Draft(
        conversion.blueprint, output, classes, original, ADVICE, hasattr(stages_of(model)[-1], "n_neighbors")
    )


def _require_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise ModelError("The model has not been fitted. Call its fit method first.") from error
    except (TypeError, AttributeError):
        refuse(f"is a {type(model).__name__}, not a scikit-learn estimator", "Export it to ONNX")
    if isinstance(getattr(model, "classes_", None), list) or getattr(model, "multilabel_", False):
        refuse("predicts several targets at once", "Publish one model for each")


def _explain_failure(model: Any, original: Original, data: Dataset) -> Answers:
    if isinstance(data, Table):
        present = {column.key for column in data.schema.columns}
        if missing := [name for name in _names(model) or () if name_key(name) not in present]:
            raise DataError(
                f"The model was fitted with {list_names(missing)}, which the data lacks. "
                "Add or rename columns."
            )
    return ask(original, data)


def _names(model: Any) -> list[str] | None:
    names = getattr(model, "feature_names_in_", None)
    # LightGBM makes up names for an array.
    return None if names is None or str(names[0]) == "Column_0" else list(names)


def _entry(model: Any, habits: Habits, data: Dataset) -> Flow:
    """The data in the form that the model was fitted on."""
    names, first = _names(model), stages_of(model)[0]
    if isinstance(data, Texts):
        if names is None:
            return Flow(list(data.texts), (None,))
        return Flow(pd.DataFrame(dict.fromkeys(names, data.texts)), (None,) * len(names))
    if not isinstance(data, Table):
        refuse(
            "does not take pictures",
            "Give the pixels as a table, or publish without a model to have one trained",
        )
    frame, columns = data.frame.reset_index(drop=True), data.schema.columns
    if names is not None:
        places = {column.key: place for place, column in enumerate(columns)}
        found = {name: places[name_key(name)] for name in names if name_key(name) in places}
        frame = habits.restore(frame.iloc[:, list(found.values())].set_axis(list(found), axis="columns"))
        columns = tuple(columns[place] for place in found.values())
    elif len(columns) == 1 and columns[0].type != "number" and not hasattr(model, "n_features_in_"):
        return Flow(frame.iloc[:, 0].fillna(""), columns)
    if is_booster(first):
        # A file cannot say that a column was categorical, and boosters take no plain strings.
        worded = [name for name, column in zip(frame, columns, strict=True) if column.type != "number"]
        frame = frame.astype(dict.fromkeys(worded, "category"))
    return Flow(frame.to_numpy() if names is None else frame, columns)


def _answers(model: Any, habits: Habits, data: Dataset) -> Answers:
    rows = _entry(model, habits, data).sample
    predicted = np.asarray(model.predict(rows))
    if not hasattr(model, "classes_"):
        return Answers(predicted.astype(np.float64))
    choices = pd.Index(model.classes_).get_indexer(predicted.ravel())
    return Answers(
        np.asarray(model.predict_proba(rows)) if hasattr(model, "predict_proba") else None, choices
    )

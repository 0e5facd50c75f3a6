"""One way in for every kind of model."""

import os
import pkgutil
from typing import Any

import numpy as np
import onnx

from learnmart.conversion.classes import check_order, name_classes
from learnmart.conversion.comparison import TRIALS, compare
from learnmart.conversion.draft import Draft, Hints
from learnmart.conversion.embedded_rows import refuse_estimator_with_rows, refuse_graphs_with_rows
from learnmart.conversion.files import load_model_file
from learnmart.conversion.wrappers import Estimator, HubModel, OnnxModel, TextClassifier, TorchModel, Wrapper
from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_amounts, labels_for
from learnmart.data.schema import KIND_NAMES, TaskName, label_key
from learnmart.data.tasks import task_named
from learnmart.data.tasks.label_sets import holds_sets
from learnmart.errors import LearnmartError, ModelError
from learnmart.models.model import Model, run_all
from learnmart.validation import one_line

TRANSFORMER_ROWS = 32
# Each takes the wrapper, a sample of the rows and `Hints`, and gives a `Draft`. It is imported when needed.
_CONVERTERS = {
    Estimator: "pipelines:convert_pipeline",
    OnnxModel: "onnx_graphs:convert_graph",
    TorchModel: "torch_modules:convert_module",
    HubModel: "hub_models:convert_hub_model",
    TextClassifier: "hub_models:convert_text_classifier",
}


def convert_model(
    model: Any,
    data: Dataset,
    labels: Any = None,
    *,
    task: TaskName | None = None,
    allow_rows: bool = False,
    compared: bool = True,
) -> Model:
    """The owner's model as a Model that agrees with it on a sample of `data`, or an error that says why not.

    `model` is a fitted estimator or booster, a torch module, an ONNX graph, a path, a Model, or one of
    the wrappers. `labels` name the classes where the model does not. The task comes from the model.
    """
    given = wrapped(model)
    labels = None if labels is None else labels_for(data, labels, task=task)
    slow = isinstance(given, HubModel) or (isinstance(given, TextClassifier | Model) and data.kind == "text")
    count = TRANSFORMER_ROWS if slow else TRIALS[data.kind].rows
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:count])
    sample = data.take(rows)
    if isinstance(given, Model):
        _require_task(given.manifest.task, task)
        given.predict(sample)
        return given

    if isinstance(given, Estimator) and not allow_rows:
        refuse_estimator_with_rows(given.estimator)
    hints = Hints(type(task_named(task)) if task else None, labels, rows, bool(given.classes))
    draft = _draft(given, sample, hints)
    _require_task(draft.task.name, task)
    if labels is not None and draft.task.independent != holds_sets(labels):
        raise ModelError(f"The model is for {draft.task.name}, but the labels are not. Add --task (task=).")
    own = draft.task.classes
    if draft.task.has_classes:
        draft = draft._replace(task=draft.task.among(name_classes(list(own), given.classes, labels)))
    elif labels is not None:
        as_amounts(labels)  # refuses classes, and what no model can hold
    converted, classes = draft.build(len(data)), draft.task.classes
    if not allow_rows:
        refuse_graphs_with_rows(converted, data)
    (outputs,) = run_all([converted], sample)
    guessed = not given.classes and list(map(label_key, classes)) != list(map(label_key, own))
    if guessed and labels is not None:
        check_order(draft.task, outputs, labels[rows])
    if draft.original is None or not compared:
        return converted
    agreement = compare(converted, draft.original, sample, draft.advice, draft.breaks_ties)
    return converted.replace(agreement=agreement)


def wrapped(model: Any) -> Model | Wrapper:
    if isinstance(model, str | os.PathLike):
        return load_model_file(model)
    if isinstance(model, Model | Wrapper):
        return model
    if isinstance(model, bytes | onnx.ModelProto):
        return OnnxModel(model)
    if hasattr(model, "state_dict"):
        return TorchModel(model)
    if hasattr(model, "predict"):
        return Estimator(model)
    raise ModelError(
        f"A {type(model).__name__} is not a model that can predict. Give a fitted scikit-learn, LightGBM "
        "or XGBoost model, a torch module, or an ONNX file."
    )


def _draft(given: Wrapper, sample: Dataset, hints: Hints) -> Draft:
    convert = pkgutil.resolve_name(f"learnmart.conversion.{_CONVERTERS[type(given)]}")
    try:
        draft = convert(given, sample, hints)
    except LearnmartError:
        raise
    except Exception as error:  # the owner's objects and files can be of any shape and age
        raise ModelError(
            f"The model cannot be converted ({type(error).__name__}: {one_line(error)}). "
            "Simplify it, or publish without a model to have one trained."
        ) from error
    if (kind := draft.blueprint.inputs(draft.output).kind) != sample.kind:
        way_out = "Name its column with --text" if kind == "text" else "Give a model that suits this data"
        raise ModelError(f"The model takes {KIND_NAMES[kind]}, not {KIND_NAMES[sample.kind]}. {way_out}.")
    return draft


def _require_task(found: TaskName, asked: TaskName | None) -> None:
    if asked not in (None, found):
        raise ModelError(f"The model is for {found}, not {asked}. Check the model and the task.")

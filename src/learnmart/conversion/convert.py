"""One way in for every kind of model."""

import os
import warnings
from typing import Any

import numpy as np
import onnx

from learnmart.conversion.classes import check_order, name_classes
from learnmart.conversion.comparison import CLOSE, compare
from learnmart.conversion.draft import Draft
from learnmart.conversion.embedded_rows import refuse_estimator_with_rows, refuse_graphs_with_rows
from learnmart.conversion.files import load_model_file
from learnmart.conversion.heads import Hints
from learnmart.conversion.hub_models import convert_hub_model
from learnmart.conversion.onnx_graphs import convert_graph
from learnmart.conversion.text_classifiers import convert_text_classifier
from learnmart.conversion.torch_modules import convert_module
from learnmart.conversion.wrappers import Estimator, HubModel, OnnxModel, TextClassifier, TorchModel
from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_amounts, as_labels, infer_task
from learnmart.data.schema import TaskName, label_key
from learnmart.errors import LearnmartError, LearnmartWarning, ModelError
from learnmart.models.model import Model, run_all
from learnmart.validation import one_line

__all__ = ["convert_model", "load_model_file"]

COMPARED_ROWS = {"table": 2_000, "text": 500, "image": 64}
TRANSFORMER_ROWS = 32


def convert_model(
    model: Any, data: Dataset, labels: Any = None, *, task: TaskName | None = None, allow_rows: bool = False
) -> Model:
    """The owner's model as a Model that agrees with it on a sample of `data`, or an error that says why not.

    `model` is a fitted estimator or booster, a torch module, an ONNX graph, a path, a Model, or one of
    the wrappers. `labels` name the classes where the model does not. The task comes from the model.
    """
    given = _wrapped(model)
    labels = None if labels is None else as_labels(labels, len(data))
    slow = isinstance(given, HubModel) or (isinstance(given, TextClassifier | Model) and data.kind == "text")
    rows = np.sort(
        np.random.default_rng(0).permutation(len(data))[
            : TRANSFORMER_ROWS if slow else COMPARED_ROWS[data.kind]
        ]
    )
    sample = data.take(rows)
    if isinstance(given, Model):
        _require_task(given.manifest.task, task)
        given.predict(sample)
        return given

    draft = _draft(given, sample, rows, task, labels, allow_rows)
    found: TaskName = "regression" if draft.classes is None else "classification"
    _require_task(found, task)
    if (
        draft.classes is None
        and labels is not None
        and labels.dtype == object
        and infer_task(labels) != found
    ):
        _require_numbers(labels)
    if draft.classes is None and labels is not None:
        as_amounts(labels)  # refuses what no model can hold
    classes = None if draft.classes is None else name_classes(draft.classes, given.classes, labels)
    converted = draft.build(classes, len(data))
    if not allow_rows:
        refuse_graphs_with_rows(converted, data)
    (outputs,) = run_all([converted], sample)
    guessed = given.classes is None and list(map(label_key, classes or ())) != list(
        map(label_key, draft.classes or ())
    )
    if guessed and classes and labels is not None:
        check_order(classes, outputs.argmax(axis=1), labels[rows])
    if draft.rescaled > CLOSE:
        warnings.warn(
            "The model's probabilities do not add up to one, as with a sigmoid for each class. learnmart "
            "predicts one class for a row, so they are scaled until they do, which moves them by up to "
            f"{draft.rescaled:.2g}. If a row can have several labels, publish a model for each label.",
            LearnmartWarning,
            stacklevel=2,
        )
    if draft.original is None:
        return converted
    agreement = compare(converted, draft.original, sample, draft.advice, draft.breaks_ties)
    if draft.rescaled > max(CLOSE, agreement.largest_difference):
        agreement = agreement.model_copy(update={"largest_difference": float(f"{draft.rescaled:.2g}")})
    return converted.replace(agreement=agreement)


def _wrapped(model: Any) -> Model | Estimator | HubModel | OnnxModel | TorchModel | TextClassifier:
    if isinstance(model, str | os.PathLike):
        return load_model_file(model)
    if isinstance(model, Model | Estimator | HubModel | OnnxModel | TorchModel | TextClassifier):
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


def _draft(
    given: Any,
    sample: Dataset,
    rows: np.ndarray,
    task: TaskName | None,
    labels: np.ndarray | None,
    allow_rows: bool,
) -> Draft:
    expected = None if labels is None else infer_task(labels)
    try:
        if isinstance(given, OnnxModel):
            return convert_graph(given, sample, task, expected)
        if isinstance(given, TorchModel):
            return convert_module(given, sample, task, expected)
        if isinstance(given, HubModel | TextClassifier):
            return _pretrained(given, sample, Hints(task, labels, bool(given.classes)))
        from learnmart.conversion.pipelines import convert_pipeline

        if not allow_rows:
            refuse_estimator_with_rows(given.estimator)
        hints = Hints(task or expected, None if labels is None else labels[rows], bool(given.classes))
        return convert_pipeline(given.estimator, sample, hints, given.missing)
    except LearnmartError:
        raise
    except Exception as error:  # the owner's objects and files can be of any shape and age
        raise ModelError(
            f"The model cannot be converted ({type(error).__name__}: {one_line(error)}). "
            "Simplify it, or publish without a model to have one trained."
        ) from error


def _pretrained(given: HubModel | TextClassifier, sample: Dataset, hints: Hints) -> Draft:
    draft = (
        convert_hub_model(given, hints)
        if isinstance(given, HubModel)
        else convert_text_classifier(given, hints)
    )
    kind = draft.blueprint.inputs(draft.output).kind
    if kind == "text" != sample.kind:
        raise ModelError("A text classifier takes one column of text. Name that column with --text.")
    if kind != sample.kind:
        raise ModelError("The model classifies pictures. Give pictures, or a model that suits this data.")
    return draft


def _require_task(found: TaskName, asked: TaskName | None) -> None:
    if asked not in (None, found):
        raise ModelError(f"The model is for {found}, not {asked}. Check the model and the task.")


def _require_numbers(labels: np.ndarray) -> None:
    try:
        labels.astype(float)
    except ValueError as error:
        raise ModelError(
            "The model predicts a number, but the labels are classes. Check the label column."
        ) from error

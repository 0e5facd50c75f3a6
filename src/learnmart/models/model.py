"""A model that is safe to run, whoever made it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table, as_dataset
from learnmart.data.labels import labels_for
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import KIND_NAMES, Schema, class_key
from learnmart.data.tasks import Classification
from learnmart.encoders.base import Encoder
from learnmart.errors import DataError, FormatError, ModelError, UsageError
from learnmart.models import decisions
from learnmart.models.codes import CodeCheck
from learnmart.models.format.archive import Bundle, read_archive, write_archive
from learnmart.models.format.manifest import Manifest
from learnmart.models.outputs import Outputs
from learnmart.models.program import Program, run_programs
from learnmart.models.shortcut import Shortcut, is_few
from learnmart.models.steps.base import dense
from learnmart.models.steps.encode import Encode
from learnmart.reports.showing import Shown
from learnmart.storage import PathLike

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Model(Shown):
    """A manifest and its parts, checked when put together. It never changes.

    It serves wherever scikit-learn expects a fitted estimator, without the cost of importing scikit-learn.
    `specification` is that of the data it learnt from, and `ref` its name in the market it came from.
    """

    def __init__(
        self,
        manifest: Manifest,
        parts: Mapping[str, bytes],
        *,
        specification: bytes | None = None,
        ref: str | None = None,
        license: str | None = None,
    ) -> None:
        self.manifest = manifest
        self.specification = specification
        self.ref = ref
        self.license = license
        self.checks_codes = True
        self._task = manifest.target
        self.program = Program(manifest.steps, parts)
        self.parts: Mapping[str, bytes] = {name: part.content for name, part in self.program.parts.items()}
        if {name: len(content) for name, content in self.parts.items()} != manifest.parts:
            raise FormatError("The model's parts do not have the sizes in its manifest. Fetch it again.")

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class, unless the model has a threshold; for a regression, its value.

        A multilabel model gives a list for each row: the labels that are over their thresholds.
        """
        return self.decide(self.checked_outputs(X))

    def outputs(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `manifest.classes`, or its value as one column."""
        found = self.shortcut.answer(X)
        return self.shortcut.first_answer(X, lambda X: run_all([self], X)[0]) if found is None else found

    def checked_outputs(self, X: Any) -> np.ndarray:
        """`outputs`, unless the model knows none of the codes in a column."""
        return self.outputs(self.require_known_codes(X))

    def require_known_codes(self, X: Any) -> Any:
        """The check of `checked_outputs`. It gives `X` back, as a Table if it had to make one."""
        if self.checks_codes and not is_few(X) and self.code_check.columns:
            X = dataset_for(X, self.manifest.inputs)
            X.require(self.manifest.inputs.columns)
            self.code_check.require_known([X])
        return X

    def allowing_unknown_codes(self) -> Self:
        """A copy that predicts even where it knows none of the codes in a column."""
        insisting = copy.copy(self)
        insisting.checks_codes = False
        return insisting

    @cached_property
    def code_check(self) -> CodeCheck:
        return CodeCheck(self.program, self.manifest.inputs)

    def explain(
        self, X: Any, top: int | None = 3, *, examples: Any = None, labels: Any = None
    ) -> pd.DataFrame:
        """The columns or words that moved each prediction: a line for each, with its `row` and its `effect`.

        The effect is how much higher the predicted class's probability, or the value, is than without it. A
        row gets the `top` that together push furthest one way; None gives all. Without `examples`, to take a
        column away is to leave a gap, and with them to put in their usual value.

        A picture gets the nearest of `examples` instead, whose `labels` are a list, or a dict by position.
        """
        from learnmart.evaluation.explanation.reasons import explain

        inputs = self.manifest.inputs
        known = None if examples is None else dataset_for(examples, inputs)
        return explain(self, dataset_for(X, inputs), top, known, labels)

    @cached_property
    def shortcut(self) -> Shortcut:
        """What answers a few records, or a small DataFrame, without running the steps one by one."""
        return Shortcut(self.manifest, self.program)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """What `predict` gives for these outputs of `run_all`."""
        return self._task.decode(self._task.decide(outputs, self.manifest.threshold))

    def abstains(self, X: Any) -> np.ndarray:
        """Which rows to hand to a person, so that the others keep the error rate that `tune` set."""
        return decisions.for_review(self.manifest, self.checked_outputs(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """A regression's low and high end for each row, between which `coverage` of true values fall."""
        return decisions.ranges(self.manifest, self.checked_outputs(X)[:, 0], coverage)

    @property
    def predict_proba(self) -> Callable[[Any], np.ndarray]:
        """`predict_proba(X)` gives each row's probabilities, in the order of `classes_`."""
        self._require_classes("predict_proba")
        return self._predict_proba

    @cached_property
    def classes_(self) -> np.ndarray:
        """Sorted, which scikit-learn's scorers take for granted."""
        self._require_classes("classes_")
        return Classification(self._task.classes).decode(self._class_order)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, micro F1 or R² on these rows, by the task. The held-out score is `manifest.score`."""
        rows = dataset_for(X, self.manifest.inputs)
        truth, predicted = self.labels_for(rows, y), self.predict(rows)
        weights, key = in_row_order(rows, sample_weight, "weights"), class_key(self.manifest.classes)
        if self._task.independent:
            sets = [({*map(key, a)}, {*map(key, b)}) for a, b in zip(predicted, truth, strict=True)]
            hits, mentions = np.average([(len(a & b), len(a) + len(b)) for a, b in sets], 0, weights)
            return float(2 * hits / (mentions or 1))
        if self._task.has_classes:
            pairs = zip(predicted.tolist(), truth.tolist(), strict=True)
            return float(np.average([key(a) == key(b) for a, b in pairs], weights=weights))
        from sklearn.metrics import r2_score

        return float(r2_score(truth, predicted, sample_weight=weights))

    def labels_for(self, rows: Dataset, y: Any) -> np.ndarray:
        """`y` read as this model's labels of these rows."""
        return labels_for(rows, y, classes=self.manifest.classes, task=self.manifest.task)

    @cached_property
    def encoder(self) -> Encoder | None:
        """The frozen encoder that the model is built on, if any."""
        return next(iter(encoders_of([self])), None)

    def save(self, path: PathLike) -> None:
        """Write a self-contained `.lw` file. The same model always gives the same bytes."""
        write_archive(path, Bundle(self.manifest, self.parts, self.specification, self.ref, self.license))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read and check a `.lw` file."""
        return cls(**read_archive(path)._asdict())

    def replace(self, **changes: Any) -> Self:
        """A copy with another `specification`, `ref` or `license`, or other fields of the manifest."""
        own = {name: changes.pop(name, getattr(self, name)) for name in ("specification", "ref", "license")}
        manifest = changes.pop("manifest", self.manifest)
        return type(self)(manifest.replace(**changes) if changes else manifest, self.parts, **own)

    def fit(self, X: Any, y: Any = None, **options: Any) -> NoReturn:
        """Refuses. If it did nothing, a cross-validation would score the rows that the model learnt from."""
        raise UsageError(
            "A learnmart model cannot be fitted again, so it cannot be cross-validated. Score it on rows "
            "that it has not seen, with learnmart.evaluate. For a pipeline or a calibration, wrap it in "
            "sklearn.frozen.FrozenEstimator. To learn from new labels, use ActiveReuse."
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def set_params(self) -> Self:
        return self

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.manifest.inputs.columns:
            raise AttributeError("Only a model of tables has columns.")
        return np.array([column.name for column in self.manifest.inputs.columns], dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifier = self._task.has_classes
        return Tags(
            estimator_type="classifier" if classifier else "regressor",
            target_tags=TargetTags(required=False),
            classifier_tags=ClassifierTags(multi_label=self._task.independent) if classifier else None,
            regressor_tags=None if classifier else RegressorTags(),
            input_tags=InputTags(allow_nan=True, string=True, categorical=True),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Sessions cannot be copied, and joblib's workers and `deepcopy` need a copy.
        own = {name: getattr(self, name) for name in ("specification", "ref", "license", "checks_codes")}
        return type(self), (self.manifest, self.parts), own

    def __repr__(self) -> str:
        gives = f"{len(self.manifest.classes)} classes" if self._task.has_classes else "a number"
        if self._task.independent:
            gives = f"any of {self._task.width} labels"
        takes = KIND_NAMES[self.manifest.inputs.kind]
        return f"<Model {self.ref + ' ' if self.ref else ''}from {takes} to {gives}>"

    def _predict_proba(self, X: Any) -> np.ndarray:
        return self.checked_outputs(X).take(self._class_order, 1)

    # scikit-learn decides how to read a result by the name of the method that gave it.
    _predict_proba.__name__ = "predict_proba"

    @cached_property
    def _class_order(self) -> np.ndarray:
        return Outputs(self.manifest).order

    def _require_classes(self, wanted: str) -> None:
        if not self._task.has_classes:
            raise AttributeError(f"A regression model has no {wanted}. Use predict.")


def run_all(models: Sequence[Model], X: Any) -> list[np.ndarray]:
    """Each model's probabilities (rows, classes) or values (rows, 1). Steps that they share run once."""
    if not models:
        return []
    data = dataset_for(X, models[0].manifest.inputs)
    for model in models[1:]:
        dataset_for(data, model.manifest.inputs)
    try:
        results = run_programs([model.program for model in models], data, "Predicting")
    except DataError:
        if isinstance(data, Table):  # a step names only the columns that it misses; this names them all
            data.take(range(1)).select(models[0].manifest.inputs.columns)
        raise
    return [finished(model, pieces) for model, pieces in zip(models, results, strict=True)]


def encoders_of(models: Iterable[Model]) -> list[Encoder]:
    """The encoders inside these models, in order."""
    steps = ((step, model) for model in models for step in model.manifest.steps)
    return [step.restored(model.program.parts) for step, model in steps if isinstance(step, Encode)]


def dataset_for(X: Any, inputs: Schema) -> Dataset:
    """`X` as the kind of data that a model with these inputs takes."""
    if isinstance(X, Dataset) and X.kind == inputs.kind and len(X):
        return X
    data = as_dataset(X, like=inputs)
    if data.kind != inputs.kind:
        raise DataError(
            f"The model takes {KIND_NAMES[inputs.kind]}, but was given {KIND_NAMES[data.kind]}. "
            "Search with this data to find a model that suits it."
        )
    unnamed = isinstance(X, np.ndarray) and X.ndim == 2
    if unnamed and not all(column.name.isdecimal() for column in inputs.columns):
        raise DataError(
            "An array has no column names. Give pd.DataFrame(X, columns=model.feature_names_in_)."
        )
    return data


def finished(model: Model, pieces: list[Any]) -> np.ndarray:
    """The last step's results, batch by batch, as checked outputs."""
    try:
        outputs = np.concatenate([dense(piece) for piece in pieces], dtype=np.float64)
        outputs = outputs.reshape(len(outputs), model._task.width)
    except (TypeError, ValueError) as error:
        raise ModelError("The model does not give numbers. Use another model.") from error
    lowest, highest = outputs.min(), outputs.max()
    if not np.isfinite([lowest, highest]).all():
        first = np.flatnonzero(~np.isfinite(outputs).all(axis=1))[0]
        raise ModelError(
            f"The model gives no answer for the row at position {first:,}. "
            "Check that row for gaps and infinite values, or use another model."
        )
    if not model._task.has_classes:
        return outputs
    if model._task.independent:
        if lowest < -0.01 or highest > 1.01:
            raise ModelError("The model's outputs are not probabilities. Use another model.")
        return outputs.clip(0, 1)
    # Single precision leaves sums that scikit-learn's log loss complains of.
    outputs = np.maximum(outputs, 0) if lowest < 0 else outputs
    totals = outputs @ np.ones(outputs.shape[1])
    if lowest < -0.01 or totals.min() < 0.99 or totals.max() > 1.01:
        raise ModelError("The model's outputs are not probabilities. Use another model.")
    outputs /= totals[:, None]
    return outputs

"""A model's outputs beside the true labels."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_amounts, classes_of
from learnmart.data.names import list_names
from learnmart.data.schema import Label, class_key
from learnmart.errors import DataError, LearnmartWarning
from learnmart.evaluation.metrics import SCORERS, Scored
from learnmart.models.format.manifest import Manifest
from learnmart.models.intervals import Interval
from learnmart.models.model import Model, run_all


@dataclass(frozen=True)
class Outcomes:
    """A class is a position in `names`: the model's classes, then labels that it lacks."""

    manifest: Manifest
    rows: Scored
    names: tuple[Label, ...] = ()
    labels: tuple[Label, ...] = ()
    """The classes in the data, sorted, and spelt as they are there."""

    @classmethod
    def of(
        cls,
        model: Model,
        data: Dataset,
        labels: np.ndarray,
        metric: str | None = None,
        positive: Label | None = None,
        copies: np.ndarray | None = None,
        said: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Self:
        """Run `model`, unless it has `said` its outputs and decisions. Classes match by name, in any case."""
        task = model.manifest.target.choosing(metric, positive)
        if task.has_classes:
            present = tuple(classes_of(labels))
            names = (*task.classes, *_unknown_classes(model, present))
            truth = task.among(names).encode(labels.tolist())
            counts = [] if task.independent else np.bincount(truth, minlength=task.width).tolist()
            task = task.completed(counts[: task.width])
        else:
            task, truth, names, present = task.completed(), as_amounts(labels), (), ()
        outputs = said[0] if said else run_all([model], data)[0]
        decided = said[1] if said else model.manifest.target.decide(outputs, model.manifest.threshold)
        if task.independent:  # a label that the model lacks is one that it never predicts
            lacking = (0, 0), (0, len(names) - task.width)
            task, outputs, decided = task.among(names), np.pad(outputs, lacking), np.pad(decided, lacking)
        rows = Scored(task, outputs, decided, truth, np.ones(len(data)) if copies is None else copies)
        return cls(model.manifest, rows, names, present)

    @property
    def metric(self) -> str:
        return self.rows.task.metric or self.rows.task.metrics[0]

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, rows=self.rows.take(positions))

    def decode(self, truth: np.ndarray) -> list[Any]:
        """The labels for some of the rows' truth or decisions."""
        return list(self.rows.task.among(self.names).decode(truth).tolist())

    @property
    def is_known(self) -> np.ndarray:
        """For each row, whether the model has an output for its class."""
        rows = self.rows
        return np.ones(len(rows.truth), bool) if rows.task.independent else rows.truth < rows.task.width

    @cached_property
    def known(self) -> Scored:
        return self.rows.take(self.is_known)

    def rows_for(self, metric: str) -> Scored:
        return self.known if SCORERS[metric].reads_probabilities else self.rows

    def measure(self, metrics: tuple[str, ...], level: float) -> tuple[dict[str, Any], dict[str, Interval]]:
        """The value and the interval of each of these metrics that the rows can show."""
        values = {name: float(SCORERS[name].value(self.rows_for(name))) for name in metrics}
        values = {name: value for name, value in values.items() if not np.isnan(value)}
        return values, {name: SCORERS[name].interval(self.rows_for(name), level) for name in values}


def _unknown_classes(model: Model, present: tuple[Label, ...]) -> list[Label]:
    key, name = class_key(model.manifest.classes), model.ref or "The model"
    known = set(map(key, model.manifest.classes))
    unknown = [label for label in present if key(label) not in known]
    if not present:
        raise DataError("No row has any label, so there is nothing to score. Give rows that have some.")
    if len(unknown) == len(present):
        raise DataError(
            f"The labels are {list_names(present)}, but the model predicts "
            f"{list_names(model.manifest.classes)}. "
            "Name another label column, or let `learnmart adapt` learn how the two correspond."
        )
    if unknown:
        warnings.warn(f"{name} never predicts {list_names(unknown)}.", LearnmartWarning, stacklevel=4)
    return unknown

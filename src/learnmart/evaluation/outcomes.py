"""A model's outputs beside the true labels."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, list_names
from learnmart.data.labels import as_amounts, classes_of
from learnmart.data.schema import Label, label_key
from learnmart.data.tasks import Task
from learnmart.errors import DataError, LearnmartWarning
from learnmart.models.decisions import predicted_places
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model, run_all


@dataclass(frozen=True)
class Outcomes:
    """`truth` holds values, or positions in `names`: the model's classes, then labels that it lacks."""

    manifest: Manifest
    target: Task
    outputs: np.ndarray
    truth: np.ndarray
    names: tuple[Label, ...] = ()
    present: tuple[tuple[int, Label], ...] = ()
    """The position of each class that occurs, with the data's spelling, in sorted order."""

    @classmethod
    def of(
        cls,
        model: Model,
        data: Dataset,
        labels: np.ndarray,
        metric: str | None,
        positive: Label | None,
        called: str = "",
    ) -> Self:
        """Run `model`. Classes match by name, whatever their case or type."""
        manifest, target = model.manifest, model.manifest.target.choosing(metric, positive)
        if target.name == "regression":
            truth = as_amounts(labels)
            return cls(manifest, target.completed(), run_all([model], data)[0], truth)
        known, present = set(map(label_key, manifest.classes)), classes_of(labels)
        unknown = [label for label in present if label_key(label) not in known]
        if len(unknown) == len(present):
            raise DataError(
                f"The labels are {list_names(present)}, but {called or 'the model'} predicts "
                f"{list_names(manifest.classes)}. "
                "Name another label column, or let `learnmart adapt` learn how the two correspond."
            )
        if unknown:
            message = f"{called or 'The model'} never predicts {list_names(unknown)}."
            warnings.warn(message, LearnmartWarning, stacklevel=4)
        names = (*manifest.classes, *unknown)
        places = {label_key(label): place for place, label in enumerate(names)}
        found = {label: places[label_key(label)] for label in present}
        truth = pd.Series(labels).map(found).to_numpy(np.intp)
        target = target.completed(np.bincount(truth, minlength=len(names))[: len(known)].tolist())
        spelt = tuple((place, label) for label, place in found.items())
        return cls(manifest, target, run_all([model], data)[0], truth, names, spelt)

    @cached_property
    def predicted(self) -> np.ndarray:
        """Values, or positions in `names`."""
        return predicted_places(self.manifest, self.outputs) if self.names else self.outputs[:, 0]

    @cached_property
    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and the truth of the rows whose class the model has."""
        rows = self.truth < self.outputs.shape[1]
        return self.outputs[rows], self.truth[rows]

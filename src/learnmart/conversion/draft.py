"""What each converter is told, and what it hands back."""

from typing import NamedTuple

import numpy as np

from learnmart.conversion.comparison import Original
from learnmart.data.labels import classes_of
from learnmart.data.tasks import Task
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import Source
from learnmart.models.model import Model


class Hints(NamedTuple):
    """What the owner gave beside the model: a task, all rows' labels, and whether they named classes.

    `rows` are the positions, among those labels, of the sample that a converter is given.
    """

    task: type[Task] | None = None
    labels: np.ndarray | None = None
    rows: np.ndarray | None = None
    named_classes: bool = False

    @property
    def several_labels(self) -> bool:
        return self.task is not None and self.task.independent

    @property
    def two_classes(self) -> bool:
        """Whether a lone score, which may be a number or a logit, is for two classes."""
        if self.task is not None:
            return self.task.has_classes
        return self.named_classes or (self.labels is not None and len(classes_of(self.labels)) == 2)


class Draft(NamedTuple):
    """A model that has not yet been compared with its original.

    The classes of its `task` count from zero where the original does not name them. `advice` is what to do
    should the two differ. A model that `breaks_ties` between equally near neighbours may differ by any amount
    on a few rows. `license` and `sources` credit a model by others.
    """

    blueprint: Blueprint
    output: int
    task: Task
    original: Original | None = None
    advice: str = "Export it again"
    breaks_ties: bool = False
    license: str | None = None
    sources: tuple[Source, ...] = ()

    def build(self, rows: int | None = None) -> Model:
        name, classes = self.task.name, self.task.classes
        model = self.blueprint.build(self.output, task=name, classes=classes, sources=self.sources, rows=rows)
        return model.replace(license=self.license) if self.license else model

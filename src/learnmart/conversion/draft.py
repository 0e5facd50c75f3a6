"""What each converter hands back."""

from typing import NamedTuple

from learnmart.conversion.comparison import Original
from learnmart.data.schema import Label, TaskName
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import Source
from learnmart.models.model import Model


class Draft(NamedTuple):
    """A model that has not yet been compared with its original.

    `classes` is None for a regression, and counts from zero where the original does not name them.
    `advice` is what to do should the two differ. A model that `breaks_ties` between equally near
    neighbours may differ by any amount on a few rows. `license` and `sources` credit a model by others.
    `rescaled` is the most that the original's probabilities move when a row's are made to add up to one.
    """

    blueprint: Blueprint
    output: int
    classes: list[Label] | None
    original: Original | None
    advice: str = "Export it again"
    breaks_ties: bool = False
    license: str | None = None
    sources: tuple[Source, ...] = ()
    rescaled: float = 0

    def build(self, classes: list[Label] | None, rows: int | None = None) -> Model:
        """The model, with these names for its classes."""
        task: TaskName = "regression" if classes is None else "classification"
        model = self.blueprint.build(self.output, task=task, classes=classes, sources=self.sources, rows=rows)
        return model.replace(license=self.license) if self.license else model

"""What each converter hands back."""

from typing import NamedTuple

from learnmart.data.schema import Label
from learnmart.models.blueprint import Blueprint
from learnmart.models.conversion.comparison import Original


class Draft(NamedTuple):
    """A model that has not yet been compared with its original.

    `classes` is None for a regression, and counts from zero where the original does not name them.
    `advice` is what to do should the two differ. A model that `breaks_ties` between equally near
    neighbours may differ by any amount on a few rows.
    """

    blueprint: Blueprint
    output: int
    classes: list[Label] | None
    original: Original | None
    advice: str = "Export it again"
    breaks_ties: bool = False

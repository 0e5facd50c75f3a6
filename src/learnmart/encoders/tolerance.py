"""An encoder's calibration of `fits`. Light to import."""

from pydantic import Field

from learnmart.data.schema import Kind, Record
from learnmart.encoders.spaces import PIXEL_SPACE


class Tolerance(Record):
    """How far apart two samples of one source can be in an encoder's space.

    The scale is one less a cosine for text and pictures, and a column's squared distance for tables.
    """

    drift: float = Field(gt=0, lt=1, description="how far a source may move, beyond the expected noise")
    margin: float = Field(ge=0, le=10, description="the fraction of the sampling noise that is excused too")
    most_excused: float = Field(gt=0, le=1, description="past this, unrelated data could be excused")
    same_class: float = Field(
        ge=0, le=10, description="class means within this many times their noise are of one class"
    )
    related: float = Field(gt=0, lt=1, description="within this, data that does not fit is still related")


# For the encoders of columns, words and ResNet-18, and for any that states no tolerance of its own.
USUAL: dict[Kind, Tolerance] = {
    "table": Tolerance(drift=0.015, margin=0.8, most_excused=0.1, same_class=0, related=0.1),
    "text": Tolerance(drift=0.06, margin=0.18, most_excused=0.25, same_class=1.15, related=0.5),
    "image": Tolerance(drift=0.05, margin=0.45, most_excused=0.25, same_class=1.5, related=0.5),
}
# Set by `python -m benchmarks.spaces DATA --tuning`. Other sentence encoders get that of the built-in ones.
SENTENCES = Tolerance(drift=0.12, margin=0.45, most_excused=0.25, same_class=1.3, related=0.7)
DINOV2 = Tolerance(drift=0.12, margin=0.45, most_excused=0.25, same_class=1.5, related=0.78)
# Sources lie closer together in these two spaces. Set on pairs of classes and on domains, as the others are.
E5 = Tolerance(drift=0.05, margin=0.45, most_excused=0.12, same_class=1.3, related=0.45)
SIGLIP = Tolerance(drift=0.015, margin=0.45, most_excused=0.05, same_class=1.5, related=0.08)
# Set by `python -m benchmarks.thumbnails --tuning`. Digits and icons share most of their pixels.
THUMBNAILS = Tolerance(drift=0.005, margin=0.45, most_excused=0.25, same_class=1.5, related=0.04)


def implied_tolerance(kind: Kind, space: str) -> Tolerance:
    """That of a summary which states none, as none in format 1 does."""
    return THUMBNAILS if space == PIXEL_SPACE else USUAL[kind]

"""What the learner does with each kind of data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from learnmart.data.schema import Kind


@dataclass(frozen=True)
class Settings:
    kernels: Mapping[str, Sequence[str]]
    """For each sort of features, the views that get a kernel. Every sort also has a "leading" view."""
    centres: Sequence[str]
    """The views in which classes have centres. The first that the pool has is used."""
    trees: bool = False
    """Whether trees are a learner too."""


_COLUMNS, _WORDS = ("plain", "fourier", "tanh"), ("plain", "leading")
_VECTORS = ("centred", "leading", "clusters")

SETTINGS: dict[Kind, Settings] = {
    "table": Settings({"columns": _COLUMNS, "words": _WORDS, "vectors": _VECTORS}, ["centred"], trees=True),
    "text": Settings({"words": _WORDS, "vectors": _VECTORS}, ["centred", "leading"]),
    "image": Settings({"vectors": _VECTORS}, ["centred"]),
}

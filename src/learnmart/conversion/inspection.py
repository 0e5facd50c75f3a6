"""What a fitted pipeline's stages say about the data that it was fitted on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import MISSING_MARKS, as_numbers, as_strings


def estimators_in(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """The estimator and all those inside it, at any depth."""
    seen = set() if seen is None else seen
    members: Any = value if isinstance(value, list | tuple) else ()
    if id(value) not in seen and (
        type(value).__module__.startswith("sklearn") or hasattr(value, "get_params")
    ):
        seen.add(id(value))
        yield value
        members = list(getattr(value, "__dict__", {}).values())
    for member in members:
        yield from estimators_in(member, seen)


class Habits:
    """How the training data spelt its categories, where reading the same file again could differ.

    pandas keeps `?` as a category and reads `02134` as a number; learnmart sees a gap and a code.
    """

    def __init__(self, model: Any) -> None:
        stages = [stage for stage in estimators_in(model) if hasattr(stage, "feature_names_in_")]
        imputed = {
            name: [stage.missing_values]
            for stage in stages
            if hasattr(stage, "statistics_")
            for name in stage.feature_names_in_
        }
        self._categories: dict[str, np.ndarray] = {
            name: known
            for stage in stages
            for name, known in zip(stage.feature_names_in_, getattr(stage, "categories_", ()), strict=False)
            if name not in imputed
        }
        self.gap_marks = {
            name: marks[0]
            for name, known in (self._categories | imputed).items()
            if not pd.isna(known).any() and (marks := [value for value in known if value in MISSING_MARKS])
        }

    def restore(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with its categories as the encoders know them."""
        changed: dict[str, Any] = {}
        for name in {*self._categories, *self.gap_marks} & set(frame):
            numeric, values = frame[name].dtype.kind in "biuf", frame[name]
            if name in self.gap_marks:
                changed[name] = as_strings(values).fillna(self.gap_marks[name])
            elif numeric and isinstance(self._categories[name][0], str):
                changed[name] = as_strings(values)
            elif numeric and self._categories[name].dtype == object:  # true and false, with gaps
                changed[name] = as_numbers(values).astype(object)
            elif not numeric and self._categories[name].dtype.kind in "iuf":
                changed[name] = as_numbers(values)
        return frame.assign(**changed)

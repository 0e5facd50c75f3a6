"""What passes between the stages of a scikit-learn pipeline, while it is being converted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from learnmart.conversion.comparison import Original, read_numbers
from learnmart.data.dataset import Dataset, Table
from learnmart.data.names import list_names
from learnmart.data.schema import Column
from learnmart.errors import ModelError
from learnmart.models.blueprint import Blueprint

SEVERAL_TARGETS = "Publish one model for each or, for labels of 0 and 1, fit it inside MultiOutputClassifier"


@dataclass(frozen=True)
class Flow:
    """Either untouched `columns` of the data (None is the text of a text data set), or a computed step.

    `sample` is what scikit-learn would hand to the next stage for some of the owner's rows.
    """

    sample: Any
    columns: tuple[Column | None, ...] = ()
    step: int | None = None

    def narrowed(self, blueprint: Blueprint, places: np.ndarray, *, flat: bool = False) -> Flow:
        """Only the columns at these places; `flat` makes a single one a vector, as vectorisers want."""
        chosen = places[0] if flat else places
        sample = (
            self.sample.iloc[:, chosen] if isinstance(self.sample, pd.DataFrame) else self.sample[:, chosen]
        )
        if self.step is None:
            return Flow(sample, tuple(self.columns[place] for place in places))
        return Flow(sample, step=blueprint.select(self.step, places))

    def column(self, place: int) -> pd.Series:
        return pd.DataFrame(self.sample).iloc[:, place]


@dataclass(frozen=True)
class Conversion:
    """The blueprint under construction, and the original that it must agree with."""

    data: Dataset
    original: Original
    gap_marks: Mapping[str, str]
    blueprint: Blueprint = field(default_factory=Blueprint)

    def numbers(self, flow: Flow) -> int:
        """The step that gives this flow as numbers."""
        if flow.step is not None:
            return flow.step
        if not isinstance(self.data, Table):
            refuse("reads text without a vectoriser", "Start the pipeline with TfidfVectorizer")
        columns = [column for column in flow.columns if column]
        if worded := [c.name for place, c in enumerate(columns) if not holds_numbers(flow.column(place))]:
            refuse(
                f"passes on {list_names(worded)} as they are, though they are not numbers",
                "Impute and encode such columns within one branch of a ColumnTransformer",
            )
        return self.blueprint.add(read_numbers(self.original, self.data, columns))


def holds_numbers(values: pd.Series) -> bool:
    return values.dropna().astype(object).infer_objects().dtype.kind in "biuf" or values.isna().all()


def refuse(fault: str, advice: str) -> NoReturn:
    raise ModelError(f"The model cannot be converted: it {fault}. {advice}.")

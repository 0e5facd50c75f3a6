"""Columns that only tell rows apart. They can teach a model nothing, and would give rows away."""

import re
import warnings
from collections.abc import Callable

import pandas as pd

from learnmart.data.columns import SAMPLE_ROWS, as_strings, column_key
from learnmart.data.dataset import Dataset, Table, as_dataset, list_names
from learnmart.errors import LearnmartWarning

ID_NAMES = ("id", "uuid", "guid", "unnamed: 0")

_ID_LIKE_NAME = re.compile(
    r"(?i:[\W_](id|uuid|guid)$|^id[\W_]|^(index|idx|row|row[ _]?(no|number|id))$)|[a-z](Id|ID)$"
)
_UNIQUE_WORDS_FOR_AN_ID = 50


def is_identifier(name: str, first_values: Callable[[], pd.Series], *, measured: bool) -> bool:
    """Judge by the name and the first values, as strings. `measured` says they are numbers or dates."""
    if column_key(name) in ID_NAMES:
        return True
    named = _ID_LIKE_NAME.search(name) is not None
    if measured and not named:
        return False
    sample = first_values()
    if len(sample) < (2 if named else _UNIQUE_WORDS_FOR_AN_ID) or not sample.is_unique:
        return False
    return bool(sample.str.fullmatch(r"\d+" if measured else ".+" if named else "[!-~]+").all())


def without_identifiers(data: Dataset) -> Dataset:
    """A table without its id columns, with a warning that names them."""
    if not isinstance(data, Table):
        return data
    ids = [
        column.name
        for column in data.schema.columns
        if is_identifier(
            column.name,
            lambda name=column.name: as_strings(data.frame[name].iloc[:SAMPLE_ROWS].dropna()),  # type: ignore[misc]
            measured=column.type in ("number", "date"),
        )
    ]
    if len(ids) in (0, len(data.schema.columns)):
        return data
    warnings.warn(f"Left out as ids: {list_names(ids)}.", LearnmartWarning, stacklevel=2)
    return as_dataset(data.frame.drop(columns=ids))

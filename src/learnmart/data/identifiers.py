"""Columns that only tell rows apart. They can teach a model nothing, and would give rows away."""

import re
import warnings
from collections.abc import Callable

from learnmart.data.columns import column_key, first_values, spell
from learnmart.data.dataset import Dataset, Table, as_dataset
from learnmart.data.names import list_names
from learnmart.data.schema import Column
from learnmart.errors import LearnmartWarning

ID_NAMES = ("id", "uuid", "guid", "unnamed: 0")

_ID_LIKE_NAME = re.compile(
    r"(?i:[\W_](id|uuid|guid)$|^id[\W_]|^(index|idx|row|row[ _]?(no|number|id))$)|[a-z](Id|ID)$"
)
_ONE_WORD = re.compile("[!-~]+")
_UNIQUE_WORDS_FOR_AN_ID = 50


def is_identifier(name: str, sampler: Callable[[], list[str]], *, measured: bool) -> bool:
    """Judge by the name and a sample of the values. `measured` says that they are numbers or dates."""
    if column_key(name) in ID_NAMES:
        return True
    named = _ID_LIKE_NAME.search(name) is not None
    if measured and not named:
        return False
    sample = sampler()
    if len(sample) < (2 if named else _UNIQUE_WORDS_FOR_AN_ID) or len(set(sample)) < len(sample):
        return False
    return all(map(str.isdigit, sample)) if measured else named or all(map(_ONE_WORD.fullmatch, sample))


def without_identifiers(data: Dataset) -> Dataset:
    """A table without its id columns, with a warning that names them."""
    if not isinstance(data, Table):
        return data

    def identifies(column: Column) -> bool:
        def sample() -> list[str]:
            return list(map(spell, first_values(data.frame[column.name])))

        return is_identifier(column.name, sample, measured=column.type in ("number", "date"))

    ids = [column.name for column in data.schema.columns if identifies(column)]
    if len(ids) in (0, len(data.schema.columns)):
        return data
    warnings.warn(f"Left out as ids: {list_names(ids)}.", LearnmartWarning, stacklevel=2)
    return as_dataset(data.frame.drop(columns=ids))

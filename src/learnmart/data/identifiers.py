"""Columns that only tell rows apart. They can teach a model nothing, and would give rows away."""

import warnings

from learnmart.data.columns import first_values, spell
from learnmart.data.dataset import Dataset, Table, as_dataset
from learnmart.data.inference.ids import RowCounter, is_identifier
from learnmart.data.names import list_names
from learnmart.data.schema import Column
from learnmart.errors import LearnmartWarning


def without_identifiers(data: Dataset) -> Dataset:
    """A table without its id columns, with a warning that names them."""
    if not isinstance(data, Table):
        return data

    def identifies(column: Column) -> bool:
        def sample() -> list[str]:
            return list(map(spell, first_values(data.frame[column.name])))

        return is_identifier(column.name, sample, measured=column.type in ("number", "date"))

    ids = [column.name for column in data.schema.columns if identifies(column)]
    counters = [name for name in data.frame if name not in ids and _counts_rows(data, name)]
    if len(ids) + len(counters) < len(data.schema.columns):
        ids += counters
    if len(ids) in (0, len(data.schema.columns)):
        return data
    warnings.warn(f"Left out as ids: {list_names(ids)}.", LearnmartWarning, stacklevel=2)
    kept = as_dataset(data.frame.drop(columns=ids))
    kept.index = data.index
    return kept


def _counts_rows(table: Table, name: str) -> bool:
    values, counter = table.frame[name], RowCounter()
    if values.dtype.kind not in "iuf" or values.hasnans:
        return False
    counter.add(values.to_numpy("float64"))
    return counter.counts(len(values), first=name == table.frame.columns[0])

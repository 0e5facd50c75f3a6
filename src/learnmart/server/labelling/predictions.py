"""The file of predictions that the page saves beside the model."""

from pathlib import Path

import pandas as pd

from learnmart.adapt.active import ActiveReuse
from learnmart.data.names import counted
from learnmart.data.writing import write_table
from learnmart.models.model import Model
from learnmart.models.predictions import prediction_table

_GIVEN = "your_label"
_LONGEST_HEADER = 2**20


def is_saved_predictions(path: Path) -> bool:
    """Whether the page wrote this file. One from `learnmart predict` may have its name, and other rows."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return f",{_GIVEN},".encode() in stream.readline(_LONGEST_HEADER)


def write_predictions(path: Path, reuse: ActiveReuse, model: Model, ids: pd.Series | None) -> str:
    """Write a line for every row, and return a remark on any that have no prediction."""
    rows, unreadable = pd.RangeIndex(len(reuse.data)), reuse.unreadable()
    model = model.allowing_unknown_codes()  # these are the rows that it was adapted to
    if unreadable:
        readable = rows.difference(unreadable)
        table = prediction_table(model, reuse.data.take(readable.tolist()))
        table = table.astype(object).set_axis(readable).reindex(rows)  # as objects, lest 3 become 3.0
    else:
        table = prediction_table(model, reuse.data)
    table[_GIVEN] = pd.Series(reuse.answers, dtype=object)
    if ids is None:
        table["row"] = rows
    else:
        table[f"{ids.name}_id" if ids.name in table else ids.name or "id"] = ids.to_numpy()
    write_table(path, [table], private=True)
    return f" It leaves out {counted(len(unreadable), 'picture')} that cannot be read." if unreadable else ""

"""Which rows a model learnt from, as far as this machine knows, so that they are never used to score it.

The digests stay in the cache folder. Inside the model they would tell anyone whether a row was included.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np

from learnmart.data.dataset import Dataset, Table, as_model_sees
from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Column, Schema
from learnmart.errors import StorageError
from learnmart.models.model import Model
from learnmart.storage import cache_folder, write_whole


def remember_rows(model: Model, data: Dataset) -> None:
    """Note that `model` learnt from the labels of these rows."""
    path, digests = _path(model), row_digests(as_learnt(model, data))
    with suppress(OSError, StorageError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, np.sort(digests).astype("<u8").tobytes(), private=True)


def learnt_digests(model: Model) -> np.ndarray:
    """The digest of each row that `model` learnt from, repeats included; none if it was made elsewhere."""
    try:
        return np.fromfile(_path(model), "<u8")
    except OSError:
        return np.zeros(0, np.uint64)


def as_learnt(model: Model, data: Dataset) -> Dataset:
    """The rows as the model's steps get them, so that a mapping does not disguise them."""
    rows = as_model_sees(data, model.manifest.inputs)
    if not isinstance(rows, Table):
        return rows
    taken: dict[str, tuple[Column, ColumnRule]] = {}
    for step in model.manifest.steps:
        for column in schema.columns if (schema := step.takes()) else ():
            taken.setdefault(column.key, (column, step.mapping.rule(column.name)))
    if not taken:
        return rows
    columns, rules = zip(*taken.values(), strict=True)
    return ColumnMapping(rules=rules).apply(rows, Schema(kind="table", columns=columns))


def _path(model: Model) -> Path:
    return cache_folder() / "training-rows" / model.manifest.weights_digest

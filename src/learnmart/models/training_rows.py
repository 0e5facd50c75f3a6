"""Which rows a model learnt from, as far as this machine knows, so that they are never used to score it.

The digests stay in the cache folder. Inside the model they would tell anyone whether a row was included.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from learnmart.data.dataset import Dataset, Table, Texts, as_model_sees
from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Column, Schema
from learnmart.errors import StorageError
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.storage import cache_folder, write_whole

_Rules = dict[Column, ColumnRule]

_GROUPS = 16
"""A table's columns are digested in so many groups, so that rows are known even if some columns are lost."""


def remember_rows(model: Model, data: Dataset) -> None:
    """Note that `model` learnt from the labels of these rows."""
    digests = np.column_stack(_digests(_as_read(model.manifest, data), _column_groups(model.manifest)))
    with suppress(StorageError):
        write_whole(_path(model.manifest), digests.astype("<u8").tobytes(), private=True)


def learnt_digests(manifest: Manifest) -> np.ndarray:
    """The digest of each row that the model learnt from, repeats included; none if it was made elsewhere."""
    groups = _column_groups(manifest)
    try:
        digests = np.fromfile(_path(manifest), "<u8").reshape(-1, len(groups) or 1)
    except (OSError, ValueError):
        return np.zeros(0, np.uint64)
    return digests[:, _intact(groups) or [0]].sum(axis=1)


def as_learnt(manifest: Manifest, data: Dataset) -> tuple[Dataset, np.ndarray]:
    """What of these rows can be compared with those that the model learnt from, and their digests."""
    rows, groups = _as_read(manifest, data), _column_groups(manifest)
    if len(intact := _intact(groups)) < len(groups):
        groups = [groups[at] for at in intact]
        rows = as_model_sees(rows, Schema(kind="table", columns=tuple(chain.from_iterable(groups))))
    return rows, np.sum(_digests(rows, groups), axis=0)


def _column_groups(manifest: Manifest) -> list[_Rules]:
    """The columns that the model's steps take, each with how it comes from the data's."""
    taken: dict[str, tuple[Column, ColumnRule]] = {}
    for step in manifest.steps:
        for column in schema.columns if (schema := step.takes()) else ():
            taken.setdefault(column.key, (column, step.mapping.rule(column.name)))
    columns = list(taken.values())
    return [dict(columns[start::_GROUPS]) for start in range(min(_GROUPS, len(columns)))]


def _intact(groups: Sequence[_Rules]) -> list[int]:
    """The groups in which no column is absent, or converted and so rounded. All, if that leaves few."""
    intact = [
        at
        for at, rules in enumerate(groups)
        if all(each.source and not each.converts for each in rules.values())
    ]
    return intact if 2 * len(intact) >= len(groups) else list(range(len(groups)))


def _as_read(manifest: Manifest, data: Dataset) -> Dataset:
    """The rows as the model's steps get them, so that a mapping does not disguise them."""
    rows = as_model_sees(data, manifest.inputs)
    if isinstance(rows, Texts):  # a copy in another case flatters a model as much
        return Texts(text.casefold() for text in rows.texts)
    rules = {column: rule for group in _column_groups(manifest) for column, rule in group.items()}
    if not (isinstance(rows, Table) and rules):
        return rows
    taken = Schema(kind="table", columns=tuple(rules))
    mapped = ColumnMapping(rules=tuple(rules.values())).apply(rows, taken)
    frame = mapped.select(taken.columns, fold=True)  # a mapping spells codes as the model does
    texts = {each.name: frame[each.name].str.casefold() for each in taken.columns if each.type == "text"}
    return Table(frame.assign(**texts), taken)


def _digests(rows: Dataset, groups: Sequence[_Rules]) -> list[np.ndarray]:
    return [row_digests(rows, list(group)) for group in groups] or [row_digests(rows)]


def _path(manifest: Manifest) -> Path:
    return cache_folder() / "training-rows" / manifest.weights_digest

"""Whether the ids in a changed file still name the rows that were answered."""

from contextlib import suppress

import numpy as np

from learnmart.data.dataset import Dataset, Table
from learnmart.data.row_digests import row_digests
from learnmart.errors import DataError, FormatError
from learnmart.labels.kept_rows import KeptRows
from learnmart.labels.log import Log

CONSTANT = 0.9
"""Where one value has this share of a column, other rows would agree in it too."""
DISTINCT = 0.9
"""Where this share of the rows differ from each other, a row can be told by its content."""
CHANGED_COLUMNS = 0.25
"""Rows are still the same ones if at most this share of their columns, or a single one, has changed."""


def reused_ids(log: Log, data: Dataset, kept: KeptRows | None) -> list[int]:
    """The answered rows whose id seems to have gone to another row, as a line number does in a new file.

    A few changed rows are corrections, unless what they held is now under other ids. If most have changed,
    only the kept rows can show that a column or two was updated or dropped, and the rest is as it was.
    """
    found = {row: each.events for row, each in log.histories.items() if isinstance(row, int)}
    named = {row: [str(each.row) for each in events if each.id] for row, events in found.items()}
    named = {row: keys for row, keys in named.items() if keys and log.keys.id(row)}
    changed = {
        row: keys for row, keys in named.items() if all(row not in log.keys.alike(key) for key in keys)
    }
    if 2 * len(changed) <= len(named):
        moved = [row for row, keys in changed.items() if len(log.keys.alike(keys[-1])) == 1]
        # Where equal rows are common, finding one says nothing.
        return moved if moved and len(np.unique(log.keys.digests)) > DISTINCT * len(data) else []
    with suppress(DataError, FormatError):
        if isinstance(data, Table) and kept and (stored := kept.read(data)):
            then, places = stored
            pairs = {row: places[key] for row, keys in changed.items() for key in keys if key in places}
            if pairs and _mostly_unchanged(then.take(list(pairs.values())), data, list(pairs)):
                return []
    return list(changed)


def _mostly_unchanged(then: Dataset, data: Table, rows: list[int]) -> bool:
    assert isinstance(then, Table)
    unchanged = []
    for column in data.schema.columns:
        now = row_digests(data, [column])
        varies = np.unique(now, return_counts=True)[1].max() < CONSTANT * len(now)
        if varies and then.select([column]).notna().to_numpy().any():
            unchanged.append(np.mean(row_digests(then, [column]) == now[rows]) >= CONSTANT)
    return any(unchanged) and unchanged.count(False) <= max(1, CHANGED_COLUMNS * len(unchanged))

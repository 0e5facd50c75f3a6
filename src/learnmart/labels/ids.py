"""Whether the ids in a changed file still name the rows that were answered."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from learnmart.data.dataset import Dataset, Table, Texts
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

    If most have changed, only the kept rows can show that a column or two was updated or dropped. A few
    changed rows are corrections, unless little of them is left, or their content is now under other ids.
    """
    found = {row: each.events for row, each in log.histories.items() if isinstance(row, int)}
    named = {row: [str(each.row) for each in events if each.id] for row, events in found.items()}
    named = {row: keys for row, keys in named.items() if keys and log.keys.id(row)}
    changed = {
        row: keys for row, keys in named.items() if all(row not in log.keys.alike(key) for key in keys)
    }
    if not changed:
        return []
    rows, same = _compared(changed, data, kept)
    if 2 * len(changed) > len(named):
        updated = sum(each.mean() < CONSTANT for each in same.T)
        is_update = updated < same.shape[1] and updated <= max(1, CHANGED_COLUMNS * same.shape[1])
        return [] if is_update and isinstance(data, Table) else list(changed)
    others = {row for row, parts in zip(rows, same, strict=True) if (~parts).sum() > len(parts) / 2}
    # Where equal rows are common, finding one says nothing.
    if len(np.unique(log.keys.digests)) > DISTINCT * len(data):
        others |= {row for row, keys in changed.items() if len(log.keys.alike(keys[-1])) == 1}
    return sorted(others)


def _compared(
    changed: dict[int, list[str]], data: Dataset, kept: KeptRows | None
) -> tuple[list[int], np.ndarray]:
    """Those of the rows that were kept under one of their keys, and which parts of each are as they were."""
    with suppress(DataError, FormatError):
        if kept and (stored := kept.read(data)):
            then, places = stored
            pairs = {row: places[key] for row, keys in changed.items() for key in keys if key in places}
            if pairs:
                rows = list(pairs)
                return rows, _same_parts(then.take(list(pairs.values())), data, rows)
    return [], np.zeros((0, 0), bool)


def _same_parts(then: Dataset, data: Dataset, rows: list[int]) -> np.ndarray:
    """A table's parts are its columns that vary. A text is one part, which stays while half its words do."""
    parts: list[Any] = []
    if isinstance(then, Texts) and isinstance(data, Texts):
        pairs = ((_words(then.texts[place]), _words(data.texts[row])) for place, row in enumerate(rows))
        parts.append([2 * len(old & new) >= len(old) for old, new in pairs])
    elif isinstance(then, Table):
        for column in data.schema.columns:
            now = row_digests(data, [column])
            varies = np.unique(now, return_counts=True)[1].max() < CONSTANT * len(now)
            if varies and then.select([column]).notna().to_numpy().any():
                parts.append(row_digests(then, [column]) == now[rows])
    return np.array(parts, bool).reshape(len(parts), len(rows)).T


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))

"""What ties an answer to its row, wherever that row is in the file: its id, or else its content."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Table, as_dataset
from learnmart.data.pairing import in_row_order
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Schema
from learnmart.errors import DataError
from learnmart.storage import digest

KEY = r"[0-9a-f]{16}(?:\.[0-9]{1,12})?"
"""A digest of the content and, for the later ones of equal rows, how many come before."""


class RowKeys:
    """The key of each row of `data`, and the row of each key."""

    def __init__(self, data: Dataset, ids: pd.Series | None = None) -> None:
        self._data = data
        self.columns = sorted(column.key for column in data.schema.columns)
        self.digests = row_digests(data, data.schema.columns)
        self._indexes = {tuple(self.columns): _Sorted(self.digests)}
        self._ids = [] if ids is None else [_spelled(each) for each in ids.tolist()]
        self._with_id: dict[str, list[int]] = {}
        for row, name in enumerate(self._ids):
            if name is not None:
                self._with_id.setdefault(name, []).append(row)

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def stamp(self) -> str:
        """A digest of all the rows, in any order."""
        return digest(np.sort(self.digests).astype("<u8").tobytes())[:16]

    @property
    def without_id(self) -> int:
        """How many rows have no id, or share theirs, though ids were given."""
        return len(self._ids) - sum(len(rows) == 1 for rows in self._with_id.values())

    def key(self, row: int) -> str:
        content = self.digests[row]
        copy = int(np.searchsorted(self._indexes[tuple(self.columns)].rows(content), row))
        return f"{content:016x}" + (f".{copy}" if copy else "")

    def id(self, row: int) -> str | None:
        """The row's id, if it is this row's alone."""
        name = self._ids[row] if self._ids else None
        return name if name is not None and len(self._with_id[name]) == 1 else None

    def lot(self, row: int) -> float:
        """A number from 0 to 1 that is as good as random, and stays with the row."""
        return int(self.digests[row]) / 2**64

    def find(self, key: str, name: str | None = None) -> int | None:
        """Where the row is now that had this key and id."""
        named = self._with_id.get(name, []) if name is not None else []
        if len(named) == 1:
            return named[0]
        rows = self.alike(key)
        if name is not None and self._ids:
            # An equal row under another id is another row.
            rows = [row for row in rows if self._ids[row] in (name, None)]
        return int(rows[min(int(key[17:] or 0), len(rows) - 1)]) if len(rows) else None

    def alike(self, key: str) -> Any:
        """The rows with this key's content, in order."""
        content = np.uint64(int(key[:16], 16))
        for index in list(self._indexes.values()):
            if len(rows := index.rows(content)):
                return rows
        return []

    def recognise(self, columns: Sequence[str]) -> None:
        """Also find the keys from when the table had only these columns."""
        if tuple(columns) not in self._indexes and columns and set(columns) < set(self.columns):
            then = row_digests(
                self._data, [each for each in self._data.schema.columns if each.key in columns]
            )
            # Rows that only a new column tells apart cannot be matched to their answers.
            kinds = pd.Series(self.digests).groupby(then).transform("nunique").to_numpy()
            self._indexes[tuple(columns)] = _Sorted(np.where(kinds == 1, then, self.digests))


class _Sorted:
    def __init__(self, contents: np.ndarray) -> None:
        self._order = np.argsort(contents, kind="stable")
        self._sorted = contents[self._order]

    def rows(self, content: np.uint64) -> np.ndarray:
        return self._order[self._sorted.searchsorted(content) : self._sorted.searchsorted(content, "right")]


def split_ids(X: Any, ids: Any, like: Schema | None) -> tuple[Dataset, pd.Series | None]:
    """The rows and their ids, which are given one for each row or as the name of a column."""
    if isinstance(ids, str):
        if not isinstance(table := as_dataset(X), Table) or table.frame.shape[1] < 2:
            raise DataError(f"There is no column {ids!r} beside the data. Give one id for each row.")
        ids = table.column(ids)
        X = table.frame.drop(columns=ids.name)
    data = as_dataset(X, like)
    return data, None if ids is None else ids_for(data, ids)


def ids_for(data: Dataset, ids: Any) -> pd.Series:
    """One id for each row, by position."""
    ids = in_row_order(data, ids, "ids")
    listed = list(ids) if isinstance(ids, Iterable) and getattr(ids, "ndim", 1) == 1 else []
    if len(listed) != len(data):
        raise DataError(f"There are {len(data):,} rows but {len(listed):,} ids. Give one id for each row.")
    return ids.reset_index(drop=True) if isinstance(ids, pd.Series) else pd.Series(listed, dtype=object)


def _spelled(name: Any) -> str | None:
    text = "" if pd.isna(name) is True else spell(name).strip()
    return text or None

"""What ties an answer to its row, wherever that row is in the file: its id, or else its content."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import as_strings, spell
from learnmart.data.dataset import Dataset, Images, Table, Texts, as_dataset
from learnmart.data.schema import Column, Schema
from learnmart.errors import DataError
from learnmart.storage import digest

KEY = r"[0-9a-f]{16}(?:\.[0-9]{1,12})?"
"""A digest of the content and, for the later ones of equal rows, how many come before."""
KEPT_BITS = 36
"""Of a number, about 11 digits count, since a spreadsheet that saves the file rounds the last ones."""


class RowKeys:
    """The key of each row of `data`, and the row of each key."""

    def __init__(self, data: Dataset, ids: pd.Series | None = None) -> None:
        self._data = data
        self.columns = sorted(column.key for column in data.schema.columns)
        self._contents = _contents(data, data.schema.columns)
        self._indexes = {tuple(self.columns): _Sorted(self._contents)}
        self._ids = [] if ids is None else [_spelled(each) for each in ids.tolist()]
        self._with_id: dict[str, list[int]] = {}
        for row, name in enumerate(self._ids):
            if name is not None:
                self._with_id.setdefault(name, []).append(row)

    def __len__(self) -> int:
        return len(self._contents)

    @property
    def stamp(self) -> str:
        """A digest of all the rows, in any order."""
        return digest(np.sort(self._contents).astype("<u8").tobytes())[:16]

    @property
    def without_id(self) -> int:
        """How many rows have no id, or share theirs, though ids were given."""
        return len(self._ids) - sum(len(rows) == 1 for rows in self._with_id.values())

    def key(self, row: int) -> str:
        content = self._contents[row]
        copy = int(np.searchsorted(self._indexes[tuple(self.columns)].rows(content), row))
        return f"{content:016x}" + (f".{copy}" if copy else "")

    def id(self, row: int) -> str | None:
        """The row's id, if it is this row's alone."""
        name = self._ids[row] if self._ids else None
        return name if name is not None and len(self._with_id[name]) == 1 else None

    def lot(self, row: int) -> float:
        """A number from 0 to 1 that is as good as random, and stays with the row."""
        return int(self._contents[row]) / 2**64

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
            then = _contents(self._data, [each for each in self._data.schema.columns if each.key in columns])
            # Rows that only a new column tells apart cannot be matched to their answers.
            kinds = pd.Series(self._contents).groupby(then).transform("nunique").to_numpy()
            self._indexes[tuple(columns)] = _Sorted(np.where(kinds == 1, then, self._contents))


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
    if ids is None:
        return data, None
    listed = list(ids) if isinstance(ids, Iterable) and getattr(ids, "ndim", 1) == 1 else []
    if len(listed) != len(data):
        raise DataError(f"There are {len(data):,} rows but {len(listed):,} ids. Give one id for each row.")
    return data, ids.reset_index(drop=True) if isinstance(ids, pd.Series) else pd.Series(listed, dtype=object)


def _spelled(name: Any) -> str | None:
    text = "" if pd.isna(name) is True else spell(name).strip()
    return text.encode(errors="replace").decode() or None


def _contents(data: Dataset, columns: Sequence[Column]) -> np.ndarray:
    if isinstance(data, Texts):
        return _digests(" ".join(text.split()).encode(errors="replace") for text in data.texts)
    if isinstance(data, Images):
        return _digests(data.encoded(row) or data.open(row).tobytes() for row in range(len(data)))
    assert isinstance(data, Table)
    total = np.zeros(len(data), np.uint64)
    for column in columns:
        cells = _cells(data.select([column]).iloc[:, 0])
        total += _mixed(cells ^ _digests([column.key.encode(errors="replace")]))
    return _mixed(total)


def _cells(values: pd.Series) -> np.ndarray:
    """A cell's digest does not depend on its column's type, which one new row can change."""
    if values.dtype.kind == "f":
        return _numbers(values.to_numpy())
    codes, distinct = pd.factorize(as_strings(values))
    words = [" ".join(text.split()) for text in distinct.tolist()]
    numbers = pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").to_numpy("float64")
    is_number = np.abs(numbers) < 2**KEPT_BITS  # longer ones are codes, of which each digit counts
    texts = _digests(text.encode(errors="replace") for text in words)
    known = np.where(is_number | (np.array(words, object) == ""), _numbers(numbers), texts)
    return np.append(known, _numbers(np.array([np.nan])))[codes]


def _numbers(values: np.ndarray) -> np.ndarray:
    fraction, power = np.frexp(values)
    rounded = np.ldexp(np.round(fraction * 2**KEPT_BITS), power - KEPT_BITS)
    exact = np.where(values == np.floor(values), values, rounded) + 0.0  # which makes -0 into 0
    return np.where(np.isnan(values), np.uint64(2**64 - 1), exact.view(np.uint64))


def _digests(pieces: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(piece).digest()[:8] for piece in pieces), ">u8").astype("u8")


def _mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64's last step. Keys are stored, so they cannot rest on a library's choice of hash."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))

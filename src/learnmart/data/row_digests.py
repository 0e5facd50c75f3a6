"""What tells equal rows, however their file was saved. Answers store these digests, so they never change."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from learnmart.data.columns import as_strings
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Column

KEPT_BITS = 36
"""Of a number, about 11 digits count, since a spreadsheet that saves the file rounds the last ones."""


def row_digests(data: Dataset, columns: Sequence[Column] | None = None) -> np.ndarray:
    """64 bits for each row; for a table, of these columns or all.

    Keys name their `columns`, and know a mail by its source. Without, mails that say the same are copies.
    """
    if isinstance(data, Texts):
        texts = data.texts if columns is None else data.undecoded()
        return _digests(" ".join(text.split()).encode() for text in texts)
    if isinstance(data, Images):
        return _digests(data.encoded(row) or data.open(row).tobytes() for row in range(len(data)))
    assert isinstance(data, Table)
    total = np.zeros(len(data), np.uint64)
    columns = data.as_written(data.schema.columns if columns is None else columns)
    for column, (_, values) in zip(columns, data.select(columns).items(), strict=True):
        total += _mixed(_cells(values) ^ _digests([column.key.encode()]))
    return _mixed(total)


def _cells(values: pd.Series) -> np.ndarray:
    """A cell's digest does not depend on its column's type, which one new row can change."""
    if values.dtype.kind == "f":
        return _numbers(values.to_numpy())
    codes, distinct = pd.factorize(as_strings(values))
    words = [" ".join(text.split()) for text in distinct.tolist()]
    numbers = pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").to_numpy("float64")
    is_number = np.abs(numbers) < 2**KEPT_BITS  # longer ones are codes, of which each digit counts
    texts = _digests(text.encode() for text in words)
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

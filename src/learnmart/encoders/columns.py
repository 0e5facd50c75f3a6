"""The frozen encoder for tables: each cell becomes a block of length one, with no statistics shared.

A cell is encoded by its value, not by its column's type, so `7`, `7.0` and `"007"` agree, and so do a date
and its Unix time. Nothing here may change without a new `TABLE_SPACE`.
"""

import hashlib
import math
import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.schema import Column, Schema, label_key
from learnmart.encoders.base import Encoder
from learnmart.encoders.spaces import BLOCK, GAP, TABLE_SPACE, WORD, WORD_MARK

# Turns per unit of asinh(value). The slowest wave tells magnitudes apart, the fastest one year from the next.
FREQUENCIES = 4.0 ** np.arange(-1, 6) / (2 * np.pi)
_WAVES = len(FREQUENCIES)
_BODY = slice(BLOCK - 2 * _WAVES, BLOCK)

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ t].*)?")
_SPELLED = {"true": 1.0, "false": 0.0} | dict.fromkeys(
    ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"), math.nan
)
_WORDS_PER_CELL = 64


class ColumnEncoder(Encoder):
    """One block per column of `schema`, in the order of the columns' keys.

    `for_text` is the encoder that a model should use on the table's free text, if one was chosen.
    """

    name, kind, space = "columns", "table", TABLE_SPACE
    batch_rows = 2**20
    definition = None

    def __init__(self, schema: Schema | None = None, for_text: Encoder | None = None) -> None:
        self.for_text = for_text
        self._columns = sorted(schema.columns if schema else (), key=lambda column: column.key)
        self.dimensions = BLOCK * len(self._columns)
        self.row_norm = math.sqrt(len(self._columns))

    def for_inputs(self, inputs: Schema) -> Encoder:
        return ColumnEncoder(inputs, self.for_text)

    def seconds_per_row(self, data: Dataset) -> float:
        """Only free text takes time."""
        if not (self.for_text and isinstance(data, Table) and (texts := free_text(data))):
            return 0.0
        return self.for_text.seconds_per_row(texts) * len(texts) / len(data)

    def encode_batch(self, data: Dataset) -> np.ndarray:
        assert isinstance(data, Table)
        types = {column.key: column.type for column in data.schema.columns}
        numeric = [place for place, column in enumerate(self._columns) if types.get(column.key) == "number"]
        numbers = data.numbers([self._columns[place] for place in numeric]).T
        blocks = np.empty((len(self._columns), BLOCK, len(data)), np.float32)
        for place, values in zip(numeric, numbers, strict=True):
            _encode_numbers(values, blocks[place])
        others = sorted(set(range(len(blocks))) - set(numeric))
        if others:
            cells = data.select([Column(name=self._columns[place].name, type="text") for place in others])
            for place, (_, strings) in zip(others, cells.items(), strict=True):
                _encode_strings(strings, blocks[place])
        return blocks.reshape(self.dimensions, len(data)).T


def free_text(table: Table) -> Texts:
    """The cells of all the columns of free text."""
    columns = [column for column in table.schema.columns if column.type == "text"]
    return Texts(text for _, cells in table.select(columns).items() for text in cells.fillna("").tolist())


def _encode_numbers(values: np.ndarray, block: np.ndarray) -> None:
    known = np.isfinite(values)
    turns = FREQUENCIES[:, None] * np.arcsinh(np.where(known, values, 0))
    # Whole turns go while the digits are still there; single precision is then enough, and much faster.
    turns -= np.rint(turns)
    angles = turns.astype(np.float32)
    angles *= np.float32(2 * np.pi)
    waves = block[_BODY]
    np.cos(angles, out=waves[:_WAVES])
    np.sin(angles, out=waves[_WAVES:])
    waves *= known * np.float32(_WAVES**-0.5)
    block[GAP] = ~known
    block[WORD] = 0


def _encode_strings(strings: pd.Series, block: np.ndarray) -> None:
    codes, distinct = pd.factorize(strings)
    cells = [*map(label_key, distinct.tolist()), ""]  # a gap's code is -1
    values = [_value_of(cell) for cell in cells]
    encoded = np.empty((BLOCK, len(cells)), np.float32)
    _encode_numbers(np.array(values, dtype=float), encoded)
    worded = [place for place, value in enumerate(values) if value is None]
    if worded:
        encoded[GAP, worded] = 0
        encoded[WORD, worded] = WORD_MARK
        encoded[_BODY, worded] = _directions([cells[place] for place in worded]).T * (1 - WORD_MARK**2) ** 0.5
    block[:] = encoded[:, codes]


def _value_of(cell: str) -> float | None:
    """The number that a cell spells, NaN for a gap, or None for words."""
    if _NUMBER.fullmatch(cell):
        return float(cell)
    if _DATE.fullmatch(cell):
        try:
            moment = datetime.fromisoformat(cell.upper())
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return _SPELLED.get(cell)


def _directions(cells: list[str]) -> np.ndarray:
    """A unit vector per cell: the sum of its words' hashed directions, so free text is covered too."""
    words = [cell.split(" ", _WORDS_PER_CELL)[:_WORDS_PER_CELL] for cell in cells]
    hashed = b"".join([_hash(word) for cell in words for word in cell])
    directions = np.frombuffer(hashed, np.uint8).reshape(-1, 2 * _WAVES) - np.float32(127.5)
    sums = np.add.reduceat(directions, np.cumsum([0, *map(len, words[:-1])]))
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1)


@lru_cache(maxsize=2**14)
def _hash(word: str) -> bytes:
    return hashlib.sha256(word.encode()).digest()[: 2 * _WAVES]

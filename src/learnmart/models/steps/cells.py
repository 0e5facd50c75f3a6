"""The one reader of a table's cells: from the caller's column, through the mapping, to what a step takes.

`cell` says what one cell means, `column` applies that to each distinct cell, and `write` does so in a graph.
There a column is an input of shape [N, 1]. A number is a double and a date its seconds since 1970, with NaN
for a gap. A category or a text is a string, with the empty one for a gap.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from learnmart.data.columns import as_numbers, as_seconds, as_strings, spell
from learnmart.data.mapping import ColumnRule, code_key
from learnmart.data.schema import Column, name_key
from learnmart.models.steps import spellings
from learnmart.models.steps.spellings import Coder

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

_NUMBERS = (int, float, np.integer, np.floating)


class Reader:
    """Reads the column that `rule` makes. With `numeric`, the model's column holds numbers."""

    dtype: type = np.float64
    takes_codes = False
    """Whether it knows only some values, and gives the same for all others."""

    def __init__(self, rule: ColumnRule, numeric: bool = False) -> None:
        self.rule, self._numeric = rule, numeric
        self._parses = rule.converts or (numeric and not rule.values)
        self.key: tuple[Any, ...] = (type(self), rule.model_dump_json(exclude={"column"}), numeric)

    def convert(self, value: Any) -> Any:
        """What the step takes for a value of the model's column, in which None is a gap."""
        raise NotImplementedError

    def cell(self, cell: Any) -> Any:
        rule = self.rule
        if rule.source is None:
            return self._convert_listed(rule.fill)
        if self._parses:
            cell = self._number(cell) * rule.scale + rule.offset
        if cell is None or cell is pd.NA or cell != cell:
            return self.convert(None)
        return self._convert_listed(rule.value_of(cell)) if rule.values else self.convert(cell)

    def column(self, batch: Any) -> np.ndarray:
        if (source := self.rule.source) is None:
            return np.full(len(batch.data), self.cell(None), self.dtype)
        # However many models a column goes to, its distinct values are found once.
        key = ("distinct", source, self._parses)
        places, distinct = batch.shared(key, lambda: self._distinct(batch.data.column(source)))
        return np.array([*map(self.cell, distinct.tolist()), self.cell(None)], self.dtype)[places]

    def lists(self, cell: Any) -> bool:
        """Whether the cell is one of the codes that it knows."""
        return False

    def write_lists(self, writer: ModelWriter, read: str) -> str:
        """`lists` in a graph, given what `write` made."""
        raise NotImplementedError

    def write(self, writer: ModelWriter) -> str:
        rule, add = self.rule, writer.add
        if rule.source is None:
            return add(
                "Expand", np.array(self.cell(None), self.dtype), add("Shape", next(iter(writer.inputs)))
            )
        column = writer.columns[name_key(rule.source)]
        if (column.type == "date") != isinstance(self, DateReader) or (column.type == "date" and rule.values):
            writer.refuse(f"it reads {column.name!r} both as dates and as something else")
        cells, numeric = column.name, column.type in ("number", "date")
        find = _place_of_number if numeric else spellings.place_of
        if not numeric and (self._numeric or rule.converts):
            cells, numeric = spellings.parsed(writer, cells), True
        if rule.converts:
            cells = add("Add", add("Mul", cells, rule.scale), rule.offset)
        unlisted = self._write_converted(writer, cells, numeric)
        if not rule.values:
            return unlisted
        found = find(writer, column.name, list(map(code_key, rule.values)))
        listed: np.ndarray = np.array(
            [self._convert_listed(value) for value in rule.values.values()], self.dtype
        )
        return add("Where", add("Less", found, 0), unlisted, add("Gather", listed, found))

    def _write_converted(self, writer: ModelWriter, cells: str, numeric: bool) -> str:
        """`convert` in a graph, of doubles or else of strings."""
        return cells

    def _convert_listed(self, value: Any) -> Any:
        # A code that the rule does not list is a gap to a model that takes numbers.
        if self._numeric and math.isnan(value := _number_in(value)):
            value = None
        return self.convert(value)

    def _number(self, cell: Any) -> float:
        if isinstance(cell, _NUMBERS):
            return float(cell)
        return math.nan if cell is None else as_numbers(pd.Series([cell], name=self.rule.source))[0]

    def _distinct(self, cells: pd.Series) -> tuple[np.ndarray, Any]:
        return pd.factorize(as_numbers(cells) if self._parses else as_strings(cells).array)


class NumberReader(Reader):
    def __init__(self, rule: ColumnRule) -> None:
        super().__init__(rule, numeric=True)
        self.takes_codes, self._plain = bool(rule.values), not rule.changes

    def convert(self, value: Any) -> float:
        return math.nan if value is None else value

    def cell(self, cell: Any) -> float:
        return float(cell) if self._plain and isinstance(cell, _NUMBERS) else super().cell(cell)

    def column(self, batch: Any) -> np.ndarray:
        if self.rule.source is None or self.rule.values:
            return super().column(batch)
        return as_numbers(batch.data.column(self.rule.source)) * self.rule.scale + self.rule.offset

    def lists(self, cell: Any) -> bool:
        return self.takes_codes and not math.isnan(self.cell(cell))

    def write_lists(self, writer: ModelWriter, read: str) -> str:
        return writer.add("Not", writer.add("IsNaN", read))


class DateReader(Reader):
    """Gives seconds since 1970."""

    def convert(self, value: Any) -> float:
        if isinstance(value, pd.Timestamp):
            return value.timestamp()
        return math.nan if value is None else as_seconds(pd.Series([value], name=self.rule.source))[0]

    def column(self, batch: Any) -> np.ndarray:
        if self.rule.source is None or self.rule.values or self.rule.converts:
            return super().column(batch)
        return as_seconds(batch.data.column(self.rule.source))


class StringReader(Reader):
    """`known` are the strings that a graph behind it tells apart, if it has a list of them."""

    dtype = object

    def __init__(self, rule: ColumnRule, known: Collection[str] = ()) -> None:
        super().__init__(rule)
        self.takes_codes, self._known = bool(known), known
        self.key += (self.takes_codes,)

    def lists(self, cell: Any) -> bool:
        return self.cell(cell) in self._known

    def write_lists(self, writer: ModelWriter, read: str) -> str:
        return writer.cast(writer.look_up(read, dict.fromkeys(sorted(self._known), 1), 0), bool)

    def convert(self, value: Any) -> str:
        return "" if value is None else spell(value)

    def _write_converted(self, writer: ModelWriter, cells: str, numeric: bool) -> str:
        if not numeric:
            return cells
        return writer.add("Where", writer.add("IsNaN", cells), writer.string(""), writer.cast(cells, object))


class CodeReader(Reader):
    """Gives a category's position among `names`. A gap comes after those, and then any other value."""

    dtype = np.int64

    def __init__(self, rule: ColumnRule, column: Column, names: Sequence[str]) -> None:
        super().__init__(rule, numeric=column.type == "number")
        self.key += tuple(names)
        self.takes_codes, self._coder = bool(names), Coder(names)

    def convert(self, value: Any) -> int:
        return self._coder.gap if value is None else self._coder.find(spell(value))

    def lists(self, cell: Any) -> bool:
        return self.cell(cell) < self._coder.gap

    def write_lists(self, writer: ModelWriter, read: str) -> str:
        return writer.add("Less", read, self._coder.gap)

    def _write_converted(self, writer: ModelWriter, cells: str, numeric: bool) -> str:
        coder = self._coder
        if not numeric:
            return coder.write(writer, cells)
        codes = [*(self.convert(_number_in(name)) for name in coder.names), coder.other]
        found = writer.add("Gather", codes, _place_of_number(writer, cells, coder.names))
        return writer.add("Where", writer.add("IsNaN", cells), coder.gap, found)


def _number_in(code: Any) -> float:
    try:
        return float(code_key(code))
    except ValueError:
        return math.nan


def _place_of_number(writer: ModelWriter, cells: str, codes: Sequence[str]) -> str:
    """Each number's position among the codes, or -1."""
    equal = writer.add("Equal", cells, [math.nan, *map(_number_in, codes)])
    return writer.add("Sub", writer.add("ArgMax", writer.cast(equal, np.uint8), axis=1), 1)

"""A table as the inputs of a graph, through the column mapping of each step.

Each column is an input of shape [N, 1], named after it. A number is a double and a date its seconds since
1970, with NaN for a gap. A category or a text is a string, with the empty one for a gap.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.mapping import ColumnRule, code_key
from learnmart.data.schema import Column, Schema, label_key, name_key
from learnmart.deployment.spellings import matched, matches, spellings_of
from learnmart.models.steps.base import Step
from learnmart.models.steps.table import Coder, Dates, Lookup, Numbers, Strings
from learnmart.models.translation.writer import ModelWriter, ints, refuse

_NUMBER = r"[+-]?(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:e[+-]?\d\d?)?"
_TRUTH = {"1": "true", "0": "false"}


class ColumnInputs:
    """Declares the inputs, and gives each step its cells in the type that it wants."""

    def __init__(self, writer: ModelWriter, inputs: Schema) -> None:
        self._writer = writer
        self._columns = {column.key: column for column in inputs.columns}
        for column in inputs.columns:
            writer.take(column.name, object if column.type in ("category", "text") else np.float64, [1])

    def numbers(self, step: Numbers) -> str:
        return self._writer.side_by_side(*(self._number(step.mapping.rule(c.name)) for c in step.columns))

    def seconds(self, step: Dates) -> str:
        return self._writer.side_by_side(*(self._date(step.mapping.rule(c.name)) for c in step.columns))

    def strings(self, step: Strings) -> str:
        return self._writer.side_by_side(*(self.string(step, column) for column in step.columns))

    def chosen(self, step: Lookup) -> str:
        writer, categories = self._writer, step.categories(self._writer.program.parts)
        codes = []
        for column, names in zip(step.columns, categories, strict=True):
            rule = step.mapping.rule(column.name)
            codes.append(writer.once((rule.model_dump_json(), *names), partial(self._code, rule, names)))
        starts = np.cumsum([0, *(len(names) + 2 for names in categories[:-1])], dtype=np.int64)
        return writer.add("Add", writer.side_by_side(*codes), starts)

    def string(self, step: Step, column: Column) -> str:
        """One of the step's columns as strings."""
        writer, rule = self._writer, step.mapping.rule(column.name)
        if rule.source is None:
            return self._filled(np.array("" if rule.fill is None else spell(rule.fill), object))
        cells, numeric = self._source(rule, "strings")
        if numeric:
            gaps = writer.add("IsNaN", cells)
            cells = writer.add("Where", gaps, np.array("", object), writer.cast(cells, object))
        return self._respelled(rule, cells, spell, object)

    def _number(self, rule: ColumnRule) -> str:
        if rule.source is None:
            return self._filled(np.array(_as_number(rule.fill)))
        cells, numeric = self._source(rule, "numbers")
        return self._respelled(rule, cells if numeric else self._parsed(cells), _as_number, np.float64)

    def _date(self, rule: ColumnRule) -> str:
        if rule.source is None:
            moment = pd.Timestamp(rule.fill)
            return self._filled(np.array(np.nan if moment is pd.NaT else moment.timestamp()))
        column = self._columns[name_key(rule.source)]
        if column.type != "date" or rule.values:
            refuse(f"it reads {column.name!r} both as dates and as something else")
        return column.name

    def _code(self, rule: ColumnRule, names: Sequence[str]) -> str:
        coder = Coder(names)
        if rule.source is None:
            return self._filled(np.array(coder.of(rule.fill), np.int64))
        cells, numeric = self._source(rule, "categories")
        if numeric:
            table = {number: coder.of(number) for number in map(_as_number, names)}
            codes = self._by_number(cells, table, coder.other)
            codes = self._writer.add("Where", self._writer.add("IsNaN", cells), np.int64(coder.gap), codes)
        else:
            codes = self._by_spelling(cells, names, coder)
        return self._respelled(rule, codes, coder.of, np.int64)

    def _source(self, rule: ColumnRule, wanted: str) -> tuple[str, bool]:
        """The rule's source, converted to its unit, and whether that is numbers or strings."""
        writer, column = self._writer, self._columns[name_key(rule.source)]
        if column.type == "date":
            refuse(f"it reads {column.name!r} both as dates and as {wanted}")
        if not rule.converts:
            return column.name, column.type == "number"
        numbers = column.name if column.type == "number" else self._parsed(column.name)
        return writer.add(
            "Add", writer.add("Mul", numbers, np.float64(rule.scale)), np.float64(rule.offset)
        ), True

    def _respelled(self, rule: ColumnRule, plain: str, read: Callable[[Any], Any], dtype: type) -> str:
        """`plain`, except in the rows whose cell the rule lists."""
        if not rule.values:
            return plain
        writer, (cells, numeric) = self._writer, self._source(rule, "codes")
        places = {code_key(code): place for place, code in enumerate(rule.values)}
        if numeric:
            found = self._by_number(cells, {_as_number(key): place for key, place in places.items()}, -1)
        else:
            patterns = {_code_spellings(key): place for key, place in places.items() if key}
            found = self._by_distinct(
                cells, lambda each: matched(writer, each, patterns, writer.constant(np.int64(-1)))
            )
        listed = writer.add("Gather", np.array([read(value) for value in rule.values.values()], dtype), found)
        return writer.add("Where", writer.add("Less", found, np.int64(0)), plain, listed)

    def _by_spelling(self, cells: str, names: Sequence[str], coder: Coder) -> str:
        writer, keys = self._writer, dict.fromkeys(["", *map(label_key, names)])
        folded = {key: coder.folded(key) for key in keys}
        # The code 007 is 7, unless there is a category 007 too; so those are matched last, and win.
        padded = {key: folded.pop(key) for key in keys if key.isdecimal() and key != (key.lstrip("0") or "0")}

        def find(distinct: str) -> str:
            patterns = {("0*" if key.isdecimal() else "") + spellings_of(key): folded[key] for key in folded}
            codes = matched(writer, distinct, patterns, writer.constant(np.int64(coder.other)))
            codes = matched(writer, distinct, padded, codes)
            exact = writer.look_up(distinct, {name: coder.find(name) for name in names}, -1)
            return writer.add("Where", writer.add("Less", exact, np.int64(0)), codes, exact)

        return self._by_distinct(cells, find)

    def _by_distinct(self, cells: str, find: Callable[[str], str]) -> str:
        writer = self._writer
        distinct, _, places = writer.once(("distinct", cells), lambda: writer.add_several(3, "Unique", cells))
        codes = writer.add("Expand", find(distinct), writer.add("Shape", distinct))
        return writer.add("Unsqueeze", writer.add("Gather", codes, places), ints(1))

    def _by_number(self, cells: str, table: Mapping[float, int], default: int) -> str:
        writer, keys = self._writer, np.array([np.nan, *table])
        found = writer.add("ArgMax", writer.cast(writer.add("Equal", cells, keys), np.uint8), axis=1)
        return writer.add("Gather", np.array([default, *table.values()], np.int64), found)

    def _parsed(self, cells: str) -> str:
        writer = self._writer
        spelled = writer.add("Where", matches(writer, cells, _NUMBER), cells, np.array("nan", object))
        for digit, word in _TRUTH.items():
            spelled = writer.add("Where", matches(writer, cells, word), np.array(digit, object), spelled)
        return writer.cast(spelled, np.float64)

    def _filled(self, value: np.ndarray) -> str:
        first = next(iter(self._columns.values()))
        return self._writer.add("Expand", value, self._writer.add("Shape", first.name))


def _as_number(value: Any) -> float:
    return np.nan if value is None else float(pd.to_numeric(value, errors="coerce"))


def _code_spellings(key: str) -> str:
    """A pattern for the strings that have this `code_key`."""
    decimals = r"(?:\.0+)?" if key.removeprefix("-").isdecimal() else ""
    return spellings_of(key) + decimals + (f"|{_TRUTH[key]}" if key in _TRUTH else "")

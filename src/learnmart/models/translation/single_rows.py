"""Answers a few rows of a table with one call of onnxruntime.

For one row, nearly all the time of running steps goes on setting up pandas and NumPy. So each cell is read
once in plain Python, and all the steps, of all the sources, run as one graph.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import column_key, spell
from learnmart.data.mapping import ColumnRule
from learnmart.data.schema import Schema, name_key
from learnmart.errors import ModelError
from learnmart.graphs.parts import Part
from learnmart.graphs.runtime import session_of
from learnmart.models.program import Program
from learnmart.models.steps.compute import Probabilities
from learnmart.models.steps.table import Coder, Dates, Lookup, Numbers
from learnmart.models.translation.steps import translate
from learnmart.models.translation.writer import ModelWriter, ints, refuse

_KNOWN_SPELLINGS = 4096
_NUMBERS = (int, float, bool, np.integer, np.floating)

Reader = Callable[[Any], float]


class UnusualCellError(Exception):
    """A cell or a header that takes the steps themselves to read, or to refuse in the right words."""


class SingleRows:
    """A program, prepared. The graph's one input has an entry for each way to read a column."""

    def __init__(self, program: Program, inputs: Schema, classifies: bool) -> None:
        self._writer = writer = ModelWriter(program)
        self._readers: dict[str, dict[Any, Reader]] = {column.key: {} for column in inputs.columns}
        self._absent: dict[Any, Reader] = {}
        self._gathers: list[tuple[np.ndarray, list[Any]]] = []
        writer.take("cells", np.float64, ["cells"])
        results = translate(writer, self)
        if classifies and not isinstance(program.steps[-1], Probabilities):
            # Single precision leaves sums a little off. One that is far off stays so, and is refused.
            totals = writer.add("ReduceSum", results, ints(1))
            results = writer.add(
                "Div", results, writer.add("Clip", totals, np.float64(0.99), np.float64(1.01))
            )
        writer.give("results", results, np.float64, [program.steps[-1].size])
        # Only now is it known where each reading lies, so the graph's constants are filled in.
        order = [key for readers in (*self._readers.values(), self._absent) for key in readers]
        places = {key: place for place, key in enumerate(order)}
        for constant, keys in self._gathers:
            constant[:] = [places[key] for key in keys]
        self._graph = Part(writer.whole().SerializeToString())
        self._session = session_of(self._graph, threads=1)
        self._columns = [_column_reader(list(readers.values())) for readers in self._readers.values()]
        self._fills = [read(None) for read in self._absent.values()]
        self._places = lru_cache(16)(self._find)
        del self._writer

    def run(self, names: tuple[Any, ...], rows: Sequence[Sequence[Any]]) -> np.ndarray | None:
        """The last step's result for rows whose cells have these column names, unless they are unusual."""
        cells: list[float] = []
        try:
            places = self._places(names)
            for row in rows:
                for place, read in zip(places, self._columns, strict=True):
                    cells += read(row[place])
                cells += self._fills
            return self._session.run_briefly(np.array(cells, np.float64).reshape(len(rows), -1))
        except (UnusualCellError, OverflowError, ModelError):
            return None

    def numbers(self, step: Numbers) -> str:
        return self._gathered(step, [("number", _number)] * len(step.columns))

    def seconds(self, step: Dates) -> str:
        return self._gathered(step, [("date", _seconds)] * len(step.columns))

    def chosen(self, step: Lookup) -> str:
        writer, categories = self._writer, step.categories(self._writer.program.parts)
        codes = self._gathered(step, [(tuple(names), _coding(Coder(names))) for names in categories])
        starts = np.cumsum([0, *(len(names) + 2 for names in categories[:-1])], dtype=np.int64)
        return writer.add("Add", writer.cast(codes, np.int64), starts)

    def _gathered(self, step: Numbers | Dates | Lookup, ways: Sequence[tuple[Any, Reader]]) -> str:
        keys = []
        for column, (way, read) in zip(step.columns, ways, strict=True):
            rule = step.mapping.rule(column.name)
            keys.append(key := (rule.model_dump_json(), way))
            readers = self._absent if rule.source is None else self._readers[name_key(rule.source)]
            if rule.source is None and isinstance(rule.fill, str) and way in ("number", "date"):
                refuse("its mapping fills in a number or a date with text")
            readers.setdefault(key, _mapped(rule, read))
        self._gathers.append((places := ints(*range(len(keys))), keys))
        return self._writer.add("Gather", "cells", places, axis=1)

    def _find(self, names: tuple[Any, ...]) -> list[int]:
        places = {column_key(name): place for place, name in enumerate(names)}
        if len(places) < len(names) or not places.keys() >= self._readers.keys():
            raise UnusualCellError
        return [places[key] for key in self._readers]


def _column_reader(readers: Sequence[Reader]) -> Callable[[Any], Sequence[float]]:
    """All readings of one cell. Those of a known category are remembered; no other cell is ever kept."""
    known: dict[str, list[float]] = {}
    coders = [read.coder for read in readers if hasattr(read, "coder")]

    def read_all(cell: Any) -> Sequence[float]:
        if type(cell) is not str:
            return [read(cell) for read in readers]
        if (readings := known.get(cell)) is None:
            readings = [read(cell) for read in readers]
            if len(known) < _KNOWN_SPELLINGS and any(coder.find(cell) != coder.other for coder in coders):
                known[cell] = readings
        return readings

    return read_all


def _mapped(rule: ColumnRule, read: Reader) -> Reader:
    if rule.source is None:
        return lambda _: read(rule.fill)
    if rule.converts:
        return lambda cell: read(_number(cell) * rule.scale + rule.offset)
    if rule.values:
        return lambda cell: read(None if _is_gap(cell) else rule.value_of(cell))
    return read


def _is_gap(cell: Any) -> bool:
    if isinstance(cell, (str, *_NUMBERS)):
        return cell != cell
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return True
    raise UnusualCellError


def _number(cell: Any) -> float:
    if isinstance(cell, _NUMBERS):
        return float(cell)
    if _is_gap(cell):
        return math.nan
    raise UnusualCellError


def _seconds(cell: Any) -> float:
    if isinstance(cell, pd.Timestamp):
        return cell.timestamp()
    if _is_gap(cell):
        return math.nan
    raise UnusualCellError


def _coding(coder: Coder) -> Reader:
    def code(cell: Any) -> float:
        return coder.gap if _is_gap(cell) else coder.find(spell(cell))

    code.coder = coder  # type: ignore[attr-defined]
    return code

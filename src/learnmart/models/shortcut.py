"""Answers a few rows of a table with one call of onnxruntime.

For one row, nearly all the time of running steps goes on setting up pandas and NumPy. So the steps' readers
take each cell in plain Python, and the ONNX forms of all the steps, of all the sources, run as one graph.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import column_key
from learnmart.errors import ModelError
from learnmart.graphs.parts import Part
from learnmart.models.format.manifest import Manifest
from learnmart.models.program import Program
from learnmart.models.steps.cells import Reader, StringReader

# Only what is answered at once, as one request is. Any batch gets the steps' own rounding, whatever its form.
MAX_ROWS = 8
# The graph holds the weights a second time.
MAX_BYTES = 2**26
# The graph runs in the caller's thread, where only its nodes' ends can stop it, so it has to be a quick one.
MAX_SECONDS = 1.0
_KNOWN_SPELLINGS = 4096


def is_few(X: Any) -> bool:
    return isinstance(X, (list, pd.DataFrame)) and 0 < len(X) <= MAX_ROWS


class Shortcut:
    """Gives what the steps would, or None for rows that are theirs to answer or to refuse."""

    def __init__(self, manifest: Manifest, program: Program) -> None:
        self._manifest, self._program, self._classifies = manifest, program, manifest.target.answer == "class"
        self._untried = manifest.inputs.kind == "table" and manifest.size <= MAX_BYTES
        self._graph: _CellGraph | None = None

    def answer(self, X: Any) -> np.ndarray | None:
        if self._graph is None or not is_few(X):
            return None
        try:
            results = self._graph.run(X)
        except (ValueError, TypeError, LookupError, OverflowError, ModelError):  # the steps name the cause
            return None
        # NumPy takes longer to start on a handful of numbers than Python takes to go through them.
        for row in results.tolist():
            total = sum(row)
            if not math.isfinite(total) or (self._classifies and (min(row) < 0 or abs(total - 1) >= 1e-4)):
                return None
        return results

    def first_answer(self, X: Any, by_steps: Callable[[Any], np.ndarray]) -> np.ndarray:
        """The steps' answer. If it is for a few rows, prepare the graph, and keep it if it says the same."""
        started = time.process_time()
        expected = by_steps(X)
        if not (self._untried and is_few(X)) or time.process_time() - started > MAX_SECONDS:
            return expected
        self._untried = False
        if not any(isinstance(each, StringReader) for own in self._program.readers.values() for each in own):
            with suppress(ModelError):  # a stored graph that cannot stand beside others
                self._graph = _CellGraph(self._manifest, self._program)
        if (found := self.answer(X)) is not None and not np.allclose(found, expected, 1e-4, 1e-5):
            self._graph = found = None
        return expected if found is None else found


class _CellGraph:
    """A program whose one input has an entry for each reader."""

    def __init__(self, manifest: Manifest, program: Program) -> None:
        from learnmart.graphs.runtime import session_of

        columns = {key: own for key, own in program.readers.items() if key is not None}
        absent = program.readers.get(None, [])
        order = [reader for own in (*columns.values(), absent) for reader in own]
        places = {reader.key: place for place, reader in enumerate(order)}

        def gathered(readers: Sequence[Reader]) -> str:
            cells = writer.add("Gather", "cells", [places[each.key] for each in readers], axis=1)
            return writer.cast(cells, readers[0].dtype)

        writer = program.writer(manifest.inputs, gathered)
        writer.take("cells", np.float64, [len(order)])
        results = program.write(writer)
        if manifest.target.independent:
            results = writer.add("Clip", results, 0.0, 1.0)
        elif manifest.target.has_classes and manifest.steps[-1].op != "probabilities":
            # Single precision leaves sums a little off. One that is far off stays so, and is refused.
            results = writer.add(
                "Div", results, writer.add("Clip", writer.add("ReduceSum", results, [1]), 0.99, 1.01)
            )
        writer.give("results", results, np.float64, [manifest.steps[-1].size])
        self._session = session_of(Part(writer.whole().SerializeToString()), threads=1)
        self._columns = {key: _remembering(own) for key, own in columns.items()}
        self._fills = [reader.cell(None) for reader in absent]
        self._layout = lru_cache(16)(self._find)

    def run(self, X: list[Any] | pd.DataFrame) -> np.ndarray:
        if isinstance(X, pd.DataFrame):
            names, rows = tuple(X.columns.tolist()), X.to_numpy(object).tolist()
        elif type(X[0]) is dict and (len(X) == 1 or all(list(record) == list(X[0]) for record in X)):
            names, rows = tuple(X[0]), [[*dict.values(record)] for record in X]
        else:
            raise LookupError("the rows are not records with the same names")
        cells: list[float] = []
        for row in rows:
            for place, read in self._layout(names):
                cells += read(row[place])
            cells += self._fills
        return self._session.run_briefly(np.array(cells, np.float64).reshape(len(rows), -1))

    def _find(self, names: tuple[Any, ...]) -> list[tuple[int, Callable[[Any], list[float]]]]:
        places = {column_key(name): place for place, name in enumerate(names)}
        if len(places) < len(names):
            raise LookupError("two columns have one name")
        return [(places[key], read) for key, read in self._columns.items()]


def _remembering(readers: Sequence[Reader]) -> Callable[[Any], list[float]]:
    """All readings of one cell. Those of a known category are remembered; no other cell is ever kept."""
    known: dict[str, list[float]] = {}
    reads = [reader.cell for reader in readers]

    def read_all(cell: Any) -> list[float]:
        if type(cell) is str and cell in known:
            return known[cell]
        readings = [read(cell) for read in reads]
        if type(cell) is str and len(known) < _KNOWN_SPELLINGS and any(each.lists(cell) for each in readers):
            known[cell] = readings
        return readings

    return read_all

"""The effect of each column on a row's outputs: how much they change when it is taken away.

To run a wide table once without each column would read every column each time. But in a model's first steps,
each value comes from one column, and a few runs show which. A linear step that follows then only has to
update its sums.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from learnmart.data.dataset import Table
from learnmart.data.schema import Column
from learnmart.errors import DataError, ModelError
from learnmart.graphs.parts import unpack
from learnmart.models.model import Model, finished
from learnmart.models.steps.base import Batch, dense
from learnmart.models.steps.compute import Linear

FEW_COLUMNS = 24
"""Up to this many, a run without each takes no longer than finding out what they give."""
_VALUES_AT_ONCE = 2**23


class _Traced(NamedTuple):
    """A step's values for whole rows, and with all columns gone; and which column changes each, or -1."""

    whole: np.ndarray
    gone: np.ndarray
    owners: np.ndarray

    def values(self, columns: range) -> np.ndarray:
        """The step's values without each of these columns in turn, one copy of the rows after another."""
        values, (copied_rows, rows, places) = np.tile(self.whole, (len(columns), 1)), self._changed(columns)
        values[copied_rows, places] = self.gone[rows, places]
        return values

    def times(self, weights: np.ndarray, columns: range) -> np.ndarray:
        """`values(columns) @ weights`, from the values that change."""
        copied_rows, rows, places = self._changed(columns)
        shape = (len(columns) * len(self.whole), len(weights))
        changes = sparse.csr_array(((self.gone - self.whole)[rows, places], (copied_rows, places)), shape)
        return np.tile(self.whole @ weights, (len(columns), 1)) + changes @ weights

    def _changed(self, columns: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, places = np.nonzero((columns.start <= self.owners) & (self.owners < columns.stop))
        return (self.owners[rows, places] - columns.start) * len(self.whole) + rows, rows, places


def column_effects(
    model: Model, rows: Table, places: np.ndarray, shown: np.ndarray, examples: Table | None
) -> np.ndarray:
    """For each row and column, `shown` less the output at the row's place once the column is taken away.

    A column becomes a gap or, given `examples`, their usual value. All do if the model refuses a gap.
    """
    columns = model.manifest.inputs.columns
    frame, effects = rows.select(columns), np.empty((len(rows), len(columns)))
    size = (
        sum(step.size for step in model.manifest.steps) if len(columns) > FEW_COLUMNS else model.program.held
    )
    at_once = max(_VALUES_AT_ONCE // (size * len(_halves(len(columns)))), 1)

    def measured(fills: Sequence[Any]) -> np.ndarray:
        for start in range(0, len(rows), at_once):
            some = np.arange(start, min(start + at_once, len(rows)))
            for tried, outputs in _outputs_without(model, frame.iloc[some], fills):
                effects[some, tried.start : tried.stop] = (
                    shown[some] - outputs[:, some - start, places[some]]
                ).T
        return effects

    if examples is None:
        try:
            return measured([None] * len(columns))
        except (ModelError, DataError) as error:
            if len(rows) < 2:
                raise DataError(
                    "The model takes no gap, so explaining needs each column's usual value. "
                    "Give some typical rows as examples."
                ) from error
    return measured([_usual(rows if examples is None else examples, column) for column in columns])


def _outputs_without(
    model: Model, frame: pd.DataFrame, fills: Sequence[Any]
) -> Iterator[tuple[range, np.ndarray]]:
    """Some columns at a time, with the outputs (column, row, output) without each."""
    steps, count = model.manifest.steps, len(fills)
    traced = _trace(model, frame, fills) if count > FEW_COLUMNS else {}
    updated = {
        at: step for at, step in enumerate(steps) if isinstance(step, Linear) and step.inputs[0] in traced
    }
    rerun = [step for at, step in enumerate(steps) if at not in traced and at not in updated]
    needed = traced.keys() & {len(steps) - 1, *(earlier for step in rerun for earlier in step.inputs)}
    size = sum(step.size for step in (*rerun, *updated.values(), *(steps[at] for at in needed)))
    at_once = max(_VALUES_AT_ONCE // (min(size, model.program.held) * len(frame)), 1)
    for start in range(0, count, at_once):
        columns = range(start, min(start + at_once, count))
        known = dict.fromkeys(traced) | {at: traced[at].values(columns) for at in needed}
        for at, step in updated.items():
            tensors = model.program.parts[step.part].read(unpack)
            known[at] = traced[step.inputs[0]].times(tensors["weights"], columns) + tensors["bias"]
        copies = None
        if any(step.reads() for step in rerun):
            copies = _without(model, frame, fills, np.equal.outer(columns, range(count)))
        outputs = finished(model, model.program.results(Batch(copies), known)[-1:])
        yield columns, outputs.reshape(len(columns), len(frame), -1)


def _trace(model: Model, frame: pd.DataFrame, fills: Sequence[Any]) -> dict[int, _Traced]:
    """The steps in which each value depends on one column, by their places."""
    removed, traced = _halves(len(fills)), dict[int, _Traced]()
    results = model.program.results(Batch(_without(model, frame, fills, removed)))
    for at, (step, result) in enumerate(zip(model.manifest.steps, results, strict=True)):
        # The few outputs of a tree could pass the test below by chance.
        narrow = bool(step.inputs) and step.size <= max(model.manifest.target.width, 2)
        if narrow or result.dtype.kind != "f" or not traced.keys() >= set(step.inputs):
            continue
        runs = dense(result).reshape(len(removed), len(frame), -1)
        (whole, gone), halves = runs[:2], runs[2:].reshape(2, -1, *runs.shape[1:])
        as_whole, as_gone = _same(halves, whole), _same(halves, gone)
        # Such a value changes with one half of the columns and not with the other, however they are halved.
        if (as_gone & as_whole[::-1]).any(axis=0).all():
            owners = np.tensordot(2 ** np.arange(halves.shape[1]), as_gone[0], 1)
            traced[at] = _Traced(whole, gone, np.where(_same(whole, gone), -1, owners))
    return traced


def _halves(count: int) -> np.ndarray:
    """Rows of flags: no column, all, those whose number has each bit set, and those that have it clear."""
    has_bit = np.arange(count) & 2 ** np.arange(count.bit_length())[:, None] > 0
    return np.vstack([np.zeros(count, bool), np.ones(count, bool), has_bit, ~has_bit])


def _without(model: Model, frame: pd.DataFrame, fills: Sequence[Any], removed: np.ndarray) -> Table:
    """A copy of the rows for each row of `removed`, which flags the columns to fill."""
    rows, copies = np.tile(np.arange(len(frame)), len(removed)), {}
    for (name, cells), flags, fill in zip(frame.items(), removed.T, fills, strict=True):
        copies[name] = cells.array.take(rows)
        copies[name][flags.repeat(len(frame))] = fill
    return Table(pd.DataFrame(copies), model.manifest.inputs)


def _same(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (values == others) | (np.isnan(values) & np.isnan(others))


def _usual(rows: Table, column: Column) -> Any:
    cells = rows.select([column]).iloc[:, 0].dropna()
    if cells.empty or column.type == "text":
        return None
    return cells.mode().iloc[0] if column.type == "category" else cells.median()

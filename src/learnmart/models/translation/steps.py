"""One function for each kind of step that works on numbers or categories."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from learnmart.data.dataset import list_names
from learnmart.models.steps.compute import MAX_DEVIATIONS, Graph, Linear, Probabilities, Scale, Select
from learnmart.models.steps.table import DAYS_IN_CYCLES, Dates, Lookup, Numbers
from learnmart.models.translation.blocks import Blocks, DenseBlock, TableBlock, dense, select, times
from learnmart.models.translation.writer import ModelWriter, ints, refuse

SECONDS_IN_DAY = 86_400

Translations = Mapping[str, Callable[..., Any]]
"""By a step's `op`: from the writer, the step and its inputs to its blocks, or the name of a dense one."""


class Cells(Protocol):
    """Where a graph gets a table's cells from: for each row, one value for each column of the step."""

    def numbers(self, step: Numbers) -> str: ...

    def seconds(self, step: Dates) -> str:
        """Since 1970."""

    def chosen(self, step: Lookup) -> str:
        """Rows of the step's table."""


def translate(writer: ModelWriter, cells: Cells, others: Translations | None = None) -> str:
    """Write all steps, and return the name of the last one's result, in doubles."""
    translations: Translations = {
        "numbers": lambda _, step: _numbers(writer, step, cells.numbers(step)),
        "dates": lambda _, step: _dates(writer, step, cells.seconds(step)),
        "lookup": lambda _, step: (TableBlock(cells.chosen(step), step.table(writer.program.parts)),),
        **COMPUTING,
        **(others or {}),
    }
    steps: Sequence[Any] = writer.program.steps
    if foreign := {step.op for step in steps} - set(translations):
        refuse(f"its {list_names(sorted(foreign))} steps have no form in ONNX")
    results: list[Blocks] = []
    for step in steps:
        result = translations[step.op](writer, step, *(results[earlier] for earlier in step.inputs))
        results.append((DenseBlock(result, step.size),) if isinstance(result, str) else result)
    return dense(writer, results[-1])


def _numbers(writer: ModelWriter, step: Numbers, values: str) -> str:
    if step.fill is None:
        return values
    return writer.add("Where", writer.add("IsNaN", values), np.array(step.fill, float), values)


def _dates(writer: ModelWriter, step: Dates, seconds: str) -> str:
    days = writer.add("Unsqueeze", writer.add("Div", seconds, np.float64(SECONDS_IN_DAY)), ints(2))
    cycles = writer.add("Div", days, np.array(DAYS_IN_CYCLES, float))
    turns = writer.add("Mul", writer.add("Sub", cycles, writer.add("Floor", cycles)), np.float64(2 * np.pi))
    waves = (writer.add(wave, turns) for wave in ("Sin", "Cos"))
    return writer.add("Flatten", writer.add("Concat", days, *waves, axis=2))


def _scale(writer: ModelWriter, step: Scale, blocks: Blocks) -> str:
    tensors, limit, values = writer.tensors(step.part), np.float64(MAX_DEVIATIONS), dense(writer, blocks)
    centre, gain = tensors["centre"].astype(float), tensors["gain"].astype(float)
    scores = writer.add("Mul", writer.add("Sub", values, centre), gain)
    scores = writer.add("Where", writer.add("IsNaN", scores), np.float64(0), scores)
    # The step itself rounds to single precision, and a tree's threshold can tell the difference.
    rounded = _rounded(writer, writer.add("Clip", scores, -limit, limit))
    if not tensors["flagged"].any():
        return rounded
    gaps = writer.add("Gather", writer.add("IsNaN", values), np.flatnonzero(tensors["flagged"]), axis=1)
    return writer.side_by_side(rounded, writer.cast(gaps, np.float64))


def _rounded(writer: ModelWriter, values: str) -> str:
    return writer.cast(writer.cast(values, np.float32), np.float64)


def _select(writer: ModelWriter, step: Select, blocks: Blocks) -> Blocks:
    tensors = writer.tensors(step.part)
    return select(writer, blocks, tensors["places"], tensors["gains"].astype(float))


def _linear(writer: ModelWriter, step: Linear, blocks: Blocks) -> str:
    tensors = writer.tensors(step.part)
    return times(writer, blocks, tensors["weights"], tensors["bias"])


def _probabilities(writer: ModelWriter, step: Probabilities, blocks: Blocks) -> str:
    scores, single = dense(writer, blocks), sum(block.size for block in blocks) == 1
    if step.link == "softmax" and not single:
        return writer.add("Softmax", scores, axis=1)
    shares = scores if step.link == "share" else writer.add("Sigmoid", scores)
    if single:
        return writer.side_by_side(writer.add("Sub", np.float64(1), shares), shares)
    return writer.add("Div", shares, writer.add("ReduceSum", shares, ints(1)))


def _graph(writer: ModelWriter, step: Graph, *inputs: Blocks) -> str:
    return writer.stored(step.part, [dense(writer, blocks) for blocks in inputs], step.size)


COMPUTING: Translations = {
    "scale": _scale,
    "join": lambda writer, step, *inputs: tuple(block for blocks in inputs for block in blocks),
    "select": _select,
    "linear": _linear,
    "probabilities": _probabilities,
    "graph": _graph,
}

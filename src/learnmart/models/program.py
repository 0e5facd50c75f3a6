"""Run steps on data, in batches of bounded memory, doing shared steps once."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Schema, name_key
from learnmart.errors import FormatError, LearnmartError, LimitError, ModelError
from learnmart.graphs import limits
from learnmart.graphs.parts import Part
from learnmart.models.steps.base import Batch, Step, Values, require
from learnmart.models.steps.blocks import Block, DenseBlock
from learnmart.models.steps.cells import Reader, StringReader
from learnmart.models.steps.table import Strings
from learnmart.models.steps.text import Text
from learnmart.progress import showing_progress, track
from learnmart.storage import digest
from learnmart.validation import one_line

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

BATCH_VALUES = 2**25
MAX_ROW_VALUES = 2**28
BATCH_ROWS = {"table": 32_768, "text": 4_096, "image": 64}


class Program:
    """Steps that have passed every static check, ready to run."""

    def __init__(self, steps: Sequence[Step], contents: Mapping[str, bytes]) -> None:
        self.steps = tuple(steps)
        try:
            names = sorted({name for step in steps for name in step.digests()})
            self.parts = {name: Part.verified(name, contents[name]) for name in names}
        except KeyError as error:
            raise FormatError(f"The model lacks its part {error.args[0][:12]}. Fetch it again.") from error
        sizes = [[steps[earlier].size for earlier in step.inputs] for step in steps]
        self.held = sum(step.held(taken) for step, taken in zip(steps, sizes, strict=True))
        if self.held > MAX_ROW_VALUES:
            raise LimitError(
                f"The model needs {self.held:,} values for each row, over the limit of {MAX_ROW_VALUES:,}. "
                "Use a smaller one."
            )
        self._names: list[str] = []
        self._runners = []
        for step, taken in zip(steps, sizes, strict=True):
            self._names.append(identify(step, self._names))
            with _blamed(step, "is not valid"):
                require(not step.mapping or getattr(step.takes(), "columns", ()), "it has no columns to map")
                self._runners.append(step.prepare(self.parts, taken))

    def run(self, batch: Batch) -> Values:
        """The result of the last step."""
        return self.results(batch)[-1]

    def results(self, batch: Batch, known: Mapping[int, Values] = {}) -> list[Values]:
        """The result of each step. Those that are `known`, by their places, do not run."""
        results: list[Values] = []
        deadline = time.monotonic() + limits.seconds() * max(step.patience for step in self.steps)
        with np.errstate(all="ignore"):
            for step, name, runner in zip(self.steps, self._names, self._runners, strict=True):
                if time.monotonic() > deadline:
                    raise limits.too_slow()
                if len(results) in known:
                    results.append(known[len(results)])
                    continue
                with _blamed(step, "failed on this data"):
                    inputs = [results[earlier] for earlier in step.inputs]
                    results.append(batch.shared(name, partial(runner, batch, inputs)))
        return results

    def writer(self, inputs: Schema, read: Callable[[Any], str] | None = None) -> ModelWriter:
        """An empty graph for `write`. With `read`, that gives a table's cells, in place of their readers."""
        from learnmart.models.steps.writer import ModelWriter

        return ModelWriter(self.parts, [name for step in self.steps for name in step.graphs()], inputs, read)

    def write(self, writer: ModelWriter) -> str:
        """`run` in a graph. Returns the name of the last step's result, in doubles."""
        results: list[Block] = []
        for step in self.steps:
            result = step.write(writer, [results[earlier] for earlier in step.inputs])
            results.append(DenseBlock(result, step.size) if isinstance(result, str) else result)
        return results[-1].dense(writer)

    @cached_property
    def readers(self) -> dict[str | None, list[Reader]]:
        """Each way to read a table's column, by the column's key. Those of absent columns are under None."""
        found: dict[str | None, dict[Any, Reader]] = {}
        for step in self.steps:
            readers = step.readers(self.parts)
            if isinstance(step, Strings):
                readers = [StringReader(each.rule, self.graph_strings) for each in readers]
            for reader in readers:
                source = None if reader.rule.source is None else name_key(reader.rule.source)
                found.setdefault(source, {})[reader.key] = reader
        return {source: list(readers.values()) for source, readers in found.items()}

    @cached_property
    def graph_strings(self) -> frozenset[str]:
        """The categories or words inside its graphs, if it gives them strings."""
        import onnx

        fed = (
            step
            for step in self.steps
            if any(isinstance(self.steps[at], Strings | Text) for at in step.inputs)
        )
        graphs = (onnx.load_from_string(self.parts[name].content) for step in fed for name in step.graphs())
        lists = (each for model in graphs for node in model.graph.node for each in node.attribute)
        wanted = ("cats_strings", "keys_strings", "pool_strings")
        return frozenset(
            word.decode(errors="replace") for each in lists if each.name in wanted for word in each.strings
        )


def identify(step: Step, earlier: Sequence[str]) -> str:
    """A name that two steps share when they compute the same thing, given the names of the earlier steps."""
    return digest(
        "".join([step.model_dump_json(exclude={"inputs"}), *(earlier[i] for i in step.inputs)]).encode()
    )


def run_programs(programs: Sequence[Program], data: Dataset, doing: str) -> list[list[Values]]:
    """For each program, its results batch by batch."""
    rows = max(1, min(BATCH_ROWS[data.kind], BATCH_VALUES // max(program.held for program in programs)))
    if rows >= len(data):
        whole = Batch(data)
        return [[program.run(whole)] for program in programs]
    results: list[list[Values]] = [[] for _ in programs]
    for batch in map(Batch, track(data.chunks(rows), doing, -(-len(data) // rows))):
        with showing_progress(False):
            for program, pieces in zip(programs, results, strict=True):
                pieces.append(program.run(batch))
    return results


@contextmanager
def _blamed(step: Step, fault: str) -> Iterator[None]:
    # Steps hand a stranger's bytes to five libraries, each with exceptions of its own.
    try:
        yield
    except (LearnmartError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        kind = type(step).__name__.lower()
        raise ModelError(
            f"The model's {kind} step {fault} ({one_line(error)}). Use another model."
        ) from error

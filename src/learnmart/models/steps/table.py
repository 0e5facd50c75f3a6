"""Steps that read the columns of a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from learnmart.data.schema import MAX_COLUMNS, Column, Schema
from learnmart.graphs.parts import Digest, pack, strings, unpack
from learnmart.models.steps.base import Batch, Parts, Runner, Step, Values, require
from learnmart.models.steps.blocks import Block, TableBlock

if TYPE_CHECKING:
    from learnmart.models.steps.cells import Reader
    from learnmart.models.steps.writer import ModelWriter

SECONDS_IN_DAY = 86_400.0
DAYS_IN_CYCLES = (365.2425, 7, 1)


class ColumnStep(Step):
    columns: tuple[Column, ...] = Field(min_length=1, max_length=MAX_COLUMNS)

    def takes(self) -> Schema:
        return Schema(kind="table", columns=self.columns)


class Numbers(ColumnStep):
    """Columns as float64. A gap is NaN, or the column's entry in `fill` where that is given."""

    op: Literal["numbers"] = "numbers"
    fill: tuple[float | None, ...] | None = None

    def readers(self, parts: Parts) -> list[Reader]:
        from learnmart.models.steps.cells import NumberReader

        return [NumberReader(self.mapping.rule(column.name)) for column in self.columns]

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(len(self.columns) == self.size == len(self.fill or self.columns), "its sizes differ")
        readers = self.readers(parts) if self.mapping else None

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            # Columns that need no mapping are taken as one block, often without a copy.
            values = _read(batch, readers) if readers else batch.data.numbers(self.columns)
            if self.fill is None or not np.isnan(values.min()):
                return values
            return np.where(np.isnan(values), np.array(self.fill, float), values)

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        values = writer.read(self.readers(writer.parts))
        if self.fill is None:
            return values
        return writer.add("Where", writer.add("IsNaN", values), np.array(self.fill, float), values)


class Dates(ColumnStep):
    """For each column: days since 1970, then the sine and cosine of the time of year, week and day."""

    op: Literal["dates"] = "dates"

    def readers(self, parts: Parts) -> list[Reader]:
        from learnmart.models.steps.cells import DateReader

        return [DateReader(self.mapping.rule(column.name)) for column in self.columns]

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(self.size == 7 * len(self.columns), "its sizes differ")
        readers = self.readers(parts)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            days = _read(batch, readers)[..., None] / SECONDS_IN_DAY
            turns = 2 * np.pi * (days / DAYS_IN_CYCLES % 1)
            return np.concatenate([days, np.sin(turns), np.cos(turns)], axis=2).reshape(-1, self.size)

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        add = writer.add
        days = add("Div", add("Unsqueeze", writer.read(self.readers(writer.parts)), [2]), SECONDS_IN_DAY)
        cycles = add("Div", days, DAYS_IN_CYCLES)
        turns = add("Mul", add("Sub", cycles, add("Floor", cycles)), 2 * np.pi)
        return add("Flatten", add("Concat", days, add("Sin", turns), add("Cos", turns), axis=2))


class Strings(ColumnStep):
    """Columns as strings, for a graph that takes them. A gap is the empty string."""

    op: Literal["strings"] = "strings"

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(self.size == len(self.columns), "its sizes differ")
        readers = self.readers(parts)
        return lambda batch, _: _read(batch, readers)

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        return writer.read(self.readers(writer.parts))


class Lookup(ColumnStep):
    """The sum of one row of a sparse table for each column, chosen by the column's category.

    A column has a row for each of its categories, then one for a gap and one for any other value.
    Every encoder of categories (one-hot, ordinal, by target) is such a table.
    """

    op: Literal["lookup"] = "lookup"
    part: Digest

    def categories(self, parts: Parts) -> list[list[str]]:
        tensors = parts[self.part].read(unpack)
        names, counts = strings(tensors["categories"]), tensors["counts"].tolist()
        require(len(counts) == len(self.columns) and min(counts) >= 0, "its counts are wrong")
        require(sum(counts) == len(names), "its counts are wrong")
        return [names[end - count : end] for count, end in zip(counts, np.cumsum(counts), strict=True)]

    def table(self, parts: Parts) -> Values:
        from scipy import sparse

        tensors = parts[self.part].read(unpack)
        shape = (int((tensors["counts"] + 2).sum()), self.size)
        return sparse.csr_array((tensors["values"], tensors["indices"], tensors["offsets"]), shape=shape)

    def readers(self, parts: Parts) -> list[Reader]:
        from learnmart.models.steps.cells import CodeReader

        columns = zip(self.columns, self.categories(parts), strict=True)
        return [CodeReader(self.mapping.rule(column.name), column, names) for column, names in columns]

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from scipy import sparse

        readers, table, starts = self.readers(parts), self.table(parts), self._first_rows(parts)
        table.check_format(full_check=True)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            rows = (_read(batch, readers) + starts).ravel()
            offsets = np.arange(0, len(rows) + 1, len(readers))
            ones = np.ones(len(rows), table.dtype)
            return sparse.csr_array((ones, rows, offsets), shape=(len(batch.data), table.shape[0])) @ table

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> Block:
        chosen = writer.add("Add", writer.read(self.readers(writer.parts)), self._first_rows(writer.parts))
        return TableBlock(chosen, self.table(writer.parts), self.size)

    def _first_rows(self, parts: Parts) -> np.ndarray:
        rows = parts[self.part].read(unpack)["counts"].astype(np.int64) + 2
        return rows.cumsum() - rows


def _read(batch: Batch, readers: Sequence[Reader]) -> np.ndarray:
    return np.array([reader.column(batch) for reader in readers]).T


def lookup_step(
    categories: Mapping[Column, Sequence[str]], table: Values, keep: Callable[[bytes], str]
) -> Lookup:
    """The step for a sparse table with these categories; `keep` stores its part and returns the digest."""
    table = table.tocsr()
    content = pack(
        categories=[name for names in categories.values() for name in names],
        counts=np.array([len(names) for names in categories.values()], np.int64),
        values=table.data,
        indices=table.indices.astype(np.int32),
        offsets=table.indptr.astype(np.int32),
    )
    return Lookup(columns=tuple(categories), size=table.shape[1], part=keep(content))

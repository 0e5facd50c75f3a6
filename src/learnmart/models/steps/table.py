"""Steps that read the columns of a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from learnmart.data.schema import MAX_COLUMNS, Column, Schema, label_key
from learnmart.graphs.parts import Digest, pack, strings, unpack
from learnmart.models.steps.base import Batch, Parts, Runner, Step, Values, require

DAYS_IN_CYCLES = (365.2425, 7, 1)


class ColumnStep(Step):
    columns: tuple[Column, ...] = Field(min_length=1, max_length=MAX_COLUMNS)

    def takes(self) -> Schema:
        return Schema(kind="table", columns=self.columns)


class Numbers(ColumnStep):
    """Columns as float64. A gap is NaN, or the column's entry in `fill` where that is given."""

    op: Literal["numbers"] = "numbers"
    fill: tuple[float | None, ...] | None = None

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(len(self.columns) == self.size == len(self.fill or self.columns), "its sizes differ")
        fill = None if self.fill is None else np.array(self.fill, float)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            values = batch.data.numbers(self.columns)
            return (
                values
                if fill is None or not np.isnan(values.min())
                else np.where(np.isnan(values), fill, values)
            )

        return run


class Dates(ColumnStep):
    """For each column: days since 1970, then the sine and cosine of the time of year, week and day."""

    op: Literal["dates"] = "dates"

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(self.size == 7 * len(self.columns), "its sizes differ")
        columns = [Column(name=column.name, type="date") for column in self.columns]

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            moments = batch.data.select(columns).to_numpy("datetime64[us]")
            days = ((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))[..., None]
            turns = 2 * np.pi * (days / DAYS_IN_CYCLES % 1)
            return np.concatenate([days, np.sin(turns), np.cos(turns)], axis=2).reshape(-1, self.size)

        return run


class Strings(ColumnStep):
    """Columns as strings, for a graph that takes them. A gap is the empty string."""

    op: Literal["strings"] = "strings"

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        require(self.size == len(self.columns), "its sizes differ")
        columns = [Column(name=column.name, type="category") for column in self.columns]

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            # Making one Python string for each category, not for each row, takes a third of the time.
            coded = (values.array.factorize() for _, values in batch.data.select(columns).items())
            return np.stack(
                [np.array([*names.tolist(), ""], object)[codes] for codes, names in coded], axis=1
            )

        return run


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

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from scipy import sparse

        categories, table = self.categories(parts), self.table(parts)
        starts = np.cumsum([0, *(len(names) + 2 for names in categories)])
        table.check_format(full_check=True)
        coders = [Coder(names) for names in categories]

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            # However many models a column goes to, its distinct values are found once.
            cells = (
                batch.shared(("distinct", each), partial(_distinct, batch, each)) for each in self.columns
            )
            codes = [coder.codes(*distinct) for coder, distinct in zip(coders, cells, strict=True)]
            rows = (np.stack(codes, axis=1) + starts[:-1]).ravel()
            offsets = np.arange(0, len(rows) + 1, len(coders))
            ones = np.ones(len(rows), table.dtype)
            return sparse.csr_array((ones, rows, offsets), shape=(len(batch.data), starts[-1])) @ table

        return run


def _distinct(batch: Batch, column: Column) -> tuple[np.ndarray, Values]:
    from learnmart.data.columns import as_strings

    if column.type == "category":
        return as_strings(batch.data.column(column.name)).array.factorize()
    return batch.data.select([column]).iloc[:, 0].array.factorize()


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


class Coder:
    """Finds categories by their exact spelling, or failing that without regard to case and spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self.gap, self.other = len(names), len(names) + 1
        self._exact = {name: code for code, name in enumerate(names)}
        self._folded = {"": self.gap} | {label_key(name): code for name, code in self._exact.items()}

    def __call__(self, values: Values) -> np.ndarray:
        return self.codes(*values.array.factorize())

    def codes(self, places: np.ndarray, distinct: Values) -> np.ndarray:
        """The codes of a column that has been factorised."""
        return np.array([*map(self.of, distinct.tolist()), self.gap])[places]

    def of(self, cell: object) -> int:
        from learnmart.data.columns import spell

        return self.gap if cell is None else self.find(spell(cell))

    def find(self, name: str) -> int:
        return self._exact[name] if name in self._exact else self.folded(label_key(name))

    def folded(self, key: str) -> int:
        """The code for a `label_key`."""
        if key not in self._folded and key.isdecimal():
            key = key.lstrip("0") or "0"  # a model that was fitted on numbers knows the code 007 as 7
        return self._folded.get(key, self.other)

"""A step's result in a graph: blocks side by side, of which the sparse ones are never written out in full.

ONNX has no sparse arithmetic, and a vocabulary of 100,000 terms would otherwise take 800 kB for each row.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from learnmart.models.translation.writer import ModelWriter, ints


@dataclass(frozen=True)
class DenseBlock:
    """A tensor with `size` values for each row: doubles, unless it holds strings or pixels for a graph."""

    name: str
    size: int

    def dense(self, writer: ModelWriter) -> str:
        return self.name

    def times(self, writer: ModelWriter, weights: np.ndarray) -> str:
        return writer.add("MatMul", self.name, writer.doubles(weights))

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> "Block":
        chosen = writer.add("Gather", self.name, places, axis=1)
        return DenseBlock(writer.add("Mul", chosen, gains) if (gains != 1).any() else chosen, len(places))


@dataclass(frozen=True)
class TableBlock:
    """For each row, the sum of the `chosen` rows of a sparse table."""

    chosen: str
    table: Any

    @property
    def size(self) -> int:
        return self.table.shape[1]

    def dense(self, writer: ModelWriter) -> str:
        # The table's rows are padded to one length, and added into zeros at their places.
        lengths = np.diff(self.table.indptr)
        filled = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        places, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
        places[filled], values[filled] = self.table.indices, self.table.data
        entries = (
            writer.add("Flatten", writer.add("Gather", each, self.chosen)) for each in (places, values)
        )
        zeros = _zeros(writer, writer.side(self.chosen), self.size)
        return writer.add("ScatterElements", zeros, *entries, axis=1, reduction="add")

    def times(self, writer: ModelWriter, weights: np.ndarray) -> str:
        rows = writer.add("Gather", writer.doubles(self.table @ weights), self.chosen)
        return writer.add("ReduceSum", rows, ints(1), keepdims=0)

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> "Block":
        return TableBlock(self.chosen, sparse.csr_array(self.table[:, places] * gains))


@dataclass(frozen=True)
class SparseBlock:
    """Three lists, with the row, the place and the value of each entry. `height` is the number of rows."""

    rows: str
    places: str
    values: str
    height: str
    size: int

    def dense(self, writer: ModelWriter) -> str:
        cells = writer.add("Add", writer.add("Mul", self.rows, np.int64(self.size)), self.places)
        zeros = writer.add("Reshape", _zeros(writer, self.height, self.size), ints(-1))
        filled = writer.add("ScatterElements", zeros, cells, self.values, reduction="add")
        return writer.add("Reshape", filled, ints(-1, self.size))

    def times(self, writer: ModelWriter, weights: np.ndarray) -> str:
        chosen = writer.cast(writer.add("Gather", weights, self.places), np.float64)
        terms = writer.add("Mul", chosen, writer.add("Unsqueeze", self.values, ints(1)))
        rows = writer.add("Expand", writer.add("Unsqueeze", self.rows, ints(1)), writer.add("Shape", terms))
        zeros = _zeros(writer, self.height, weights.shape[1])
        return writer.add("ScatterElements", zeros, rows, terms, reduction="add")

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> "Block":
        moved, factors = np.zeros(self.size, np.int64), np.zeros(self.size)
        moved[places], factors[places] = np.arange(len(places)), gains
        values = writer.add("Mul", self.values, writer.add("Gather", factors, self.places))
        return replace(self, places=writer.add("Gather", moved, self.places), values=values, size=len(places))


Block = DenseBlock | TableBlock | SparseBlock
Blocks = tuple[Block, ...]


def dense(writer: ModelWriter, blocks: Blocks) -> str:
    return writer.side_by_side(*(block.dense(writer) for block in blocks))


def times(writer: ModelWriter, blocks: Blocks, weights: np.ndarray, bias: np.ndarray) -> str:
    """`blocks @ weights + bias`."""
    shares = np.split(weights, np.cumsum([block.size for block in blocks[:-1]], dtype=int))
    products = [block.times(writer, share) for block, share in zip(blocks, shares, strict=True)]
    return writer.add("Sum", *products, bias.astype(np.float64))


def select(writer: ModelWriter, blocks: Blocks, places: np.ndarray, gains: np.ndarray) -> Blocks:
    """The values at these places, each times its gain."""
    if (np.diff(places) <= 0).any():
        distinct, order = np.unique(places, return_inverse=True)
        kept = dense(writer, select(writer, blocks, distinct, np.ones(len(distinct))))
        return (DenseBlock(kept, len(distinct)).select(writer, order, gains),)
    chosen, start = [], 0
    for block in blocks:
        if (inside := (start <= places) & (places < start + block.size)).any():
            chosen.append(block.select(writer, places[inside] - start, gains[inside]))
        start += block.size
    return tuple(chosen)


def _zeros(writer: ModelWriter, height: str, width: int) -> str:
    return writer.add("Expand", np.float64(0), writer.add("Concat", height, ints(width), axis=0))

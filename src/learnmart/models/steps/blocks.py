"""A step's result in a graph. The sparse kinds are written out in full only where a later step needs that.

ONNX has no sparse arithmetic, and a vocabulary of 100,000 terms would otherwise take 800 kB for each row.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter


@dataclass(frozen=True)
class DenseBlock:
    """A tensor with `size` values for each row: doubles, unless it holds strings or pixels for a graph."""

    name: str
    size: int

    def dense(self, writer: ModelWriter) -> str:
        return self.name

    def times(self, writer: ModelWriter, weights: np.ndarray) -> list[str]:
        """Terms whose sum is the product with a matrix."""
        return [writer.add("MatMul", self.name, writer.doubles(weights))]

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> Block:
        """The values at these places, each times its gain. The other kinds need the places in order."""
        chosen = writer.add("Gather", self.name, places, axis=1)
        return DenseBlock(writer.add("Mul", chosen, gains) if (gains != 1).any() else chosen, len(places))


@dataclass(frozen=True)
class TableBlock:
    """For each row, the sum of the `chosen` rows of a sparse table."""

    chosen: str
    table: Any
    size: int

    def dense(self, writer: ModelWriter) -> str:
        # The table's rows are padded to one length, and added into zeros at their places.
        lengths = np.diff(self.table.indptr)
        filled = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        places, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
        places[filled], values[filled] = self.table.indices, self.table.data
        entries = [
            writer.add("Flatten", writer.add("Gather", each, self.chosen)) for each in (places, values)
        ]
        zeros = _zeros(writer, writer.side(self.chosen), self.size)
        return writer.add("ScatterElements", zeros, *entries, axis=1, reduction="add")

    def times(self, writer: ModelWriter, weights: np.ndarray) -> list[str]:
        rows = writer.add("Gather", writer.doubles(self.table @ weights), self.chosen)
        return [writer.add("ReduceSum", rows, [1], keepdims=0)]

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> Block:
        return TableBlock(self.chosen, (self.table[:, places] * gains).tocsr(), len(places))


@dataclass(frozen=True)
class SparseBlock:
    """Three lists, with the row, the place and the value of each entry. `height` is the number of rows."""

    rows: str
    places: str
    values: str
    height: str
    size: int

    def dense(self, writer: ModelWriter) -> str:
        cells = writer.add("Add", writer.add("Mul", self.rows, self.size), self.places)
        zeros = writer.add("Reshape", _zeros(writer, self.height, self.size), [-1])
        filled = writer.add("ScatterElements", zeros, cells, self.values, reduction="add")
        return writer.add("Reshape", filled, [-1, self.size])

    def times(self, writer: ModelWriter, weights: np.ndarray) -> list[str]:
        chosen = writer.doubles(writer.add("Gather", weights, self.places))
        terms = writer.add("Mul", chosen, writer.add("Unsqueeze", self.values, [1]))
        rows = writer.add("Expand", writer.add("Unsqueeze", self.rows, [1]), writer.add("Shape", terms))
        zeros = _zeros(writer, self.height, weights.shape[1])
        return [writer.add("ScatterElements", zeros, rows, terms, reduction="add")]

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> Block:
        moved, factors = np.zeros(self.size, np.int64), np.zeros(self.size)
        moved[places], factors[places] = np.arange(len(places)), gains
        values = writer.add("Mul", self.values, writer.add("Gather", factors, self.places))
        return replace(self, places=writer.add("Gather", moved, self.places), values=values, size=len(places))


@dataclass(frozen=True)
class JoinedBlock:
    """Blocks side by side."""

    blocks: tuple[Block, ...]
    size: int

    def dense(self, writer: ModelWriter) -> str:
        return writer.side_by_side(*(block.dense(writer) for block in self.blocks))

    def times(self, writer: ModelWriter, weights: np.ndarray) -> list[str]:
        shares = np.split(weights, np.cumsum([block.size for block in self.blocks]))
        return [
            term for block, own in zip(self.blocks, shares, strict=False) for term in block.times(writer, own)
        ]

    def select(self, writer: ModelWriter, places: np.ndarray, gains: np.ndarray) -> Block:
        chosen, start = [], 0
        for block in self.blocks:
            if (inside := (start <= places) & (places < start + block.size)).any():
                chosen.append(block.select(writer, places[inside] - start, gains[inside]))
            start += block.size
        return JoinedBlock(tuple(chosen), len(places))


Block = DenseBlock | TableBlock | SparseBlock | JoinedBlock


def _zeros(writer: ModelWriter, height: str, width: int) -> str:
    return writer.add("Expand", 0.0, writer.add("Concat", height, [width], axis=0))

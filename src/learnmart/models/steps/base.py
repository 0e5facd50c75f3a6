"""What all steps have in common: a NumPy form from `prepare`, and an ONNX form from `write`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field, NonNegativeInt

from learnmart.data.mapping import ColumnMapping
from learnmart.data.schema import MAX_COLUMNS, Column, Record, Schema
from learnmart.graphs.parts import Part

if TYPE_CHECKING:
    from learnmart.models.steps.blocks import Block
    from learnmart.models.steps.cells import Reader
    from learnmart.models.steps.writer import ModelWriter

MAX_SIZE = 4_000_000

T = TypeVar("T")
Values = Any  # an array or a sparse CSR array, with one entry for each row of the batch
Parts = Mapping[str, Part]


class Batch:
    """Some rows, and the work on them that several steps share."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def texts(self, column: Column | None) -> Sequence[str]:
        """The rows of a text data set, or of one column of a table."""
        if column is None:
            return self.data.texts
        return self.data.select([Column(name=column.name, type="text")]).iloc[:, 0].fillna("").tolist()


Runner = Callable[[Batch, Sequence[Values]], Values]


class Step(Record):
    """Makes `size` values for each row, from the data or from the earlier steps listed in `inputs`."""

    patience: ClassVar[int] = 1
    """How many times the limit on a batch's time a model with this step may take."""

    inputs: tuple[NonNegativeInt, ...] = Field(default=(), max_length=MAX_COLUMNS)
    size: int = Field(ge=1, le=MAX_SIZE)
    mapping: ColumnMapping = Field(default=ColumnMapping(), exclude_if=lambda mapping: not mapping)

    def takes(self) -> Schema | None:
        """The data that the step works on, if it does not work on other steps."""
        return None

    def reads(self) -> Schema | None:
        """What the caller's data must have for that: the same, unless there is a `mapping`."""
        taken = self.takes()
        return self.mapping.reads(taken) if taken and self.mapping else taken

    def readers(self, parts: Parts) -> list[Reader]:
        """What reads each of the columns that it takes."""
        from learnmart.models.steps.cells import StringReader

        taken = self.takes()
        return [StringReader(self.mapping.rule(column.name)) for column in taken.columns] if taken else []

    def graphs(self) -> tuple[str, ...]:
        """Those of its parts that are ONNX graphs."""
        return ()

    def digests(self) -> tuple[str, ...]:
        """The parts that it needs."""
        return tuple(value for name in ("part", "tokenizer") if (value := getattr(self, name, None)))

    def held(self, sizes: Sequence[int]) -> int:
        """About how many values it keeps in memory for each row, given the sizes of its inputs."""
        return self.size

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        """Check the step against its parts and the sizes of its inputs, and return what runs it."""
        raise NotImplementedError

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> Block | str:
        """Add the nodes that do the same. A result that is a plain tensor may be given by its name."""
        raise NotImplementedError


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def dense(values: Values) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.toarray()

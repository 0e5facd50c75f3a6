"""Put features, models, weights and graphs together into one self-contained Model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import ValidationError

from learnmart.data.schema import Column, Label, Schema, TaskName
from learnmart.encoders.base import Encoder
from learnmart.errors import ModelError
from learnmart.graphs.parts import pack
from learnmart.models.format.manifest import Manifest, Score, Source
from learnmart.models.model import Model
from learnmart.models.program import Program, identify
from learnmart.models.steps.base import Step
from learnmart.models.steps.compute import Graph, Join, Linear, Probabilities, Select
from learnmart.models.steps.encode import Encode
from learnmart.storage import digest
from learnmart.validation import one_line

if TYPE_CHECKING:
    from onnx import ModelProto

    from learnmart.models.features import Features

Link = Literal["softmax", "sigmoid", "share", "independent"]


class Blueprint:
    """Each method adds steps and returns a handle to their result. Equal steps are kept once."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._names: list[str] = []
        self._handles: dict[str, int] = {}
        self._parts: dict[str, bytes] = {}
        self._column_order: dict[str, None] = {}

    def features(self, features: Features) -> int:
        self.order_columns(features.inputs)
        return self._splice(features.program)

    def encoder(self, encoder: Encoder, column: Column | None = None) -> int:
        """The encoder's vectors of the rows, or of the text in one column."""
        assert encoder.definition is not None
        self._parts |= encoder.parts
        return self.add(Encode(size=encoder.dimensions, encoder=encoder.definition, column=column))

    def model(self, model: Model) -> int:
        """The model's probabilities or, for a regression, its value."""
        self.order_columns(model.manifest.inputs)
        return self._splice(model.program)

    def linear(self, x: int, weights: np.ndarray, bias: Any = 0.0, *, dtype: type = np.float32) -> int:
        """`x @ weights + bias`, with one row of weights for each value of `x`."""
        weights = np.asarray(weights, dtype)
        weights = weights[:, None] if weights.ndim == 1 else weights
        part = self.part(
            pack(weights=weights, bias=np.broadcast_to(np.asarray(bias, dtype), weights.shape[1:]))
        )
        return self.add(Linear(inputs=(x,), size=weights.shape[1], part=part))

    def join(self, blocks: Sequence[int]) -> int:
        """The blocks side by side."""
        size = sum(map(self.size, blocks))
        return blocks[0] if len(blocks) == 1 else self.add(Join(inputs=tuple(blocks), size=size))

    def select(self, x: int, places: np.ndarray, gains: Any = 1.0) -> int:
        """The values of `x` at these places, each times its gain."""
        content = pack(places=np.asarray(places, np.int64), gains=np.full(len(places), gains, np.float64))
        return self.add(Select(inputs=(x,), size=len(places), part=self.part(content)))

    def probabilities(self, scores: int, link: Link = "softmax") -> int:
        """Scores as probabilities; a single score is that of the second of two classes."""
        size = max(self.size(scores), 1 if link == "independent" else 2)
        return self.add(Probabilities(inputs=(scores,), size=size, link=link))

    def graph(self, graph: ModelProto, inputs: Sequence[int], size: int | None = None) -> int:
        """The graph's first output. Its `size` for each row is needed unless the graph declares it."""
        if size is None:
            sides = [side.dim_value for side in graph.graph.output[0].type.tensor_type.shape.dim[1:]]
            size = int(np.prod(sides))
        part = self.part(graph.SerializeToString(deterministic=True))
        return self.add(Graph(inputs=tuple(inputs), size=size, part=part))

    def add(self, step: Step) -> int:
        name = identify(step, self._names)
        if name not in self._handles:
            self._handles[name] = len(self._steps)
            self._steps.append(step)
            self._names.append(name)
        return self._handles[name]

    def part(self, content: bytes) -> str:
        """Keep bytes for a step to name by the digest returned."""
        name = digest(content)
        self._parts[name] = content
        return name

    def size(self, handle: int) -> int:
        return self._steps[handle].size

    def source(self, handle: int) -> int:
        return self._steps[handle].inputs[0]

    def order_columns(self, schema: Schema) -> None:
        """List the model's columns in this order, rather than in the order in which steps read them."""
        self._column_order |= dict.fromkeys(column.key for column in schema.columns)

    def program(self, output: int) -> Program:
        return Program(self._leading_to(output), self._parts)

    def inputs(self, output: int) -> Schema:
        """The data that `output` depends on."""
        read = [schema for step in self._leading_to(output) if (schema := step.reads())]
        columns: dict[str, Column] = {}
        for column in (column for schema in read for column in schema.columns):
            columns.setdefault(column.key, column)
        order = [key for key in self._column_order | dict.fromkeys(columns) if key in columns]
        return Schema(kind=read[0].kind, columns=tuple(columns[key] for key in order))

    def build(
        self,
        output: int,
        *,
        task: TaskName,
        classes: Iterable[Label] = (),
        sources: Iterable[Source] = (),
        rows: int | None = None,
        score: Score | None = None,
    ) -> Model:
        """The model that gives `output`. Steps that do not lead to it are left out, with their parts."""
        steps = self._leading_to(output)
        used = sorted({name for step in steps for name in step.digests()})
        fields = {
            "inputs": self.inputs(output),
            "task": task,
            "classes": [label.item() if isinstance(label, np.generic) else label for label in classes],
            "steps": steps,
            "parts": {name: len(self._parts[name]) for name in used},
            "sources": tuple(dict.fromkeys(sources)),
            "rows": rows,
            "score": score,
        }
        try:
            manifest = Manifest.model_validate(fields)
        except ValidationError as error:
            raise ModelError(
                f"The model does not hold together ({one_line(error)}). Check its classes."
            ) from error
        return Model(manifest, self._parts)

    def _splice(self, program: Program) -> int:
        self._parts |= {name: part.content for name, part in program.parts.items()}
        handles: list[int] = []
        for step in program.steps:
            handles.append(self.add(_rewired(step, handles)))
        return handles[-1]

    def _leading_to(self, output: int) -> list[Step]:
        needed = {output}
        for handle in range(output, -1, -1):
            if handle in needed:
                needed.update(self._steps[handle].inputs)
        places = {handle: place for place, handle in enumerate(sorted(needed))}
        return [_rewired(self._steps[handle], places) for handle in places]


def _rewired(step: Step, places: Sequence[int] | dict[int, int]) -> Step:
    return step.model_copy(update={"inputs": tuple(places[earlier] for earlier in step.inputs)})

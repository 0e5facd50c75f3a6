"""Write ONNX graphs whose bytes are the same on every platform."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Fixed rather than onnx's defaults, which run ahead of the runtime and would change every digest.
OPSET = 18
ML_OPSET = 3
IR_VERSION = 8

Shape = Sequence[int | str]
Operand = str | float | Sequence[float] | np.ndarray | np.generic
"""The name of a value, or a constant. Python's own numbers become int64 or doubles."""
Pieces = list[bytes | memoryview]


class GraphWriter:
    """Collects nodes: `add("Mul", "x", np.float32(2))` returns the name of the result."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}

    def add(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        result = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, self._operands(inputs), [result], **attributes))
        return result

    def constant(self, value: Operand) -> str:
        """A name for `value`, which several nodes may use. It is not copied until the graph is finished."""
        name = f"c{len(self._constants)}"
        self._constants[name] = np.asarray(value)
        return name

    def cast(self, values: Operand, dtype: type) -> str:
        return self.add("Cast", values, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def unit_rows(self, rows: str) -> str:
        """Scale each row to length one; a row of zeros stays as it is."""
        length = self.add("ReduceL2", rows, [1])
        return self.add("Div", rows, self.add("Max", length, np.float32(1e-12)))

    def finish(
        self,
        inputs: Mapping[str, Shape],
        output: str,
        width: int,
        *,
        takes: type = np.float32,
        gives: type = np.float32,
    ) -> onnx.ModelProto:
        """The graph from `inputs`, each given by the shape of one row, to `width` values a row."""
        model = self._without_constants(inputs, output, width, takes, gives)
        model.graph.initializer.extend(self.initializers())
        return model

    def initializers(self) -> Iterator[onnx.TensorProto]:
        return (numpy_helper.from_array(value, name) for name, value in self._constants.items())

    def to_bytes(
        self, inputs: Mapping[str, Shape], output: str, width: int, *, takes: type = np.float32
    ) -> bytes:
        """`finish(...).SerializeToString()` for large numeric weights: one copy of them, rather than four."""
        model = self._without_constants(inputs, output, width, takes, np.float32)
        # A message is its fields one after another, in the order of their numbers.
        graph: Pieces = [onnx.GraphProto(node=model.graph.node, name=model.graph.name).SerializeToString()]
        for name, value in self._constants.items():
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            header = onnx.TensorProto(dims=value.shape, data_type=element, name=name).SerializeToString()
            values = np.ascontiguousarray(value, value.dtype.newbyteorder("<")).ravel().view(np.uint8).data
            tensor = [header, *_field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, [values])]
            graph += _field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, tensor)
        graph.append(onnx.GraphProto(input=model.graph.input, output=model.graph.output).SerializeToString())
        return b"".join(
            [
                onnx.ModelProto(ir_version=IR_VERSION).SerializeToString(),
                *_field(onnx.ModelProto.GRAPH_FIELD_NUMBER, graph),
                onnx.ModelProto(opset_import=model.opset_import).SerializeToString(),
            ]
        )

    def _operands(self, inputs: Sequence[Operand]) -> list[str]:
        return [value if isinstance(value, str) else self.constant(value) for value in inputs]

    def _without_constants(
        self, inputs: Mapping[str, Shape], output: str, width: int, takes: type, gives: type
    ) -> onnx.ModelProto:
        taken = [declared(name, takes, ["rows", *shape]) for name, shape in inputs.items()]
        graph = helper.make_graph(self._nodes, "learnmart", taken, [declared(output, gives, ["rows", width])])
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain for node in self._nodes):
            opsets.append(helper.make_opsetid("ai.onnx.ml", ML_OPSET))
        return onnx.ModelProto(ir_version=IR_VERSION, opset_import=opsets, graph=graph)


def declared(name: str, dtype: Any, shape: Shape | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def _field(number: int, pieces: Pieces) -> Pieces:
    """The pieces as one protobuf field: its tag, its length in groups of seven bits, and its content."""
    start, length = bytearray([number << 3 | 2]), sum(map(len, pieces))
    while length > 127:
        start.append(length & 127 | 128)
        length >>= 7
    return [bytes([*start, length]), *pieces]

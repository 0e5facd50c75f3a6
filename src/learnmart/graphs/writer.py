"""Write small ONNX graphs whose bytes are the same on every platform."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Fixed rather than onnx's defaults, which run ahead of the runtime and would change every digest.
OPSET = 18
ML_OPSET = 3
IR_VERSION = 8

Shape = Sequence[int | str]


class GraphWriter:
    """Collects nodes: `add("Mul", "x", np.float32(2))` returns the name of the result."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, values: str, dtype: type) -> str:
        return self.add("Cast", values, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def unit_rows(self, rows: str) -> str:
        """Scale each row to length one; a row of zeros stays as it is."""
        length = self.add("ReduceL2", rows, np.array([1], np.int64))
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

        def declared(name: str, dtype: type, shape: Shape) -> onnx.ValueInfoProto:
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, element, ["rows", *shape])

        graph = helper.make_graph(
            self._nodes,
            "learnmart",
            [declared(name, takes, shape) for name, shape in inputs.items()],
            [declared(output, gives, [width])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain for node in self._nodes):
            opsets.append(helper.make_opsetid("ai.onnx.ml", ML_OPSET))
        return onnx.ModelProto(ir_version=IR_VERSION, opset_import=opsets, graph=graph)

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

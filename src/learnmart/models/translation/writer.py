"""Collects the nodes of a whole model: its own, those of the graphs that it stores, and loops."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NoReturn

import numpy as np
import onnx
from onnx import helper, version_converter

from learnmart.errors import ModelError
from learnmart.graphs.checks import inputs_of
from learnmart.graphs.parts import unpack
from learnmart.graphs.writer import ML_OPSET, OPSET, GraphWriter
from learnmart.models.program import Program
from learnmart.models.steps.compute import Graph
from learnmart.models.steps.encode import Encode
from learnmart.models.steps.transformer import Transformer
from learnmart.validation import one_line

# The first with regular expressions. Since OPSET, the allowed operators have only gained types.
STRINGS_OPSET, STRINGS_IR_VERSION = 20, 9

Operand = str | np.ndarray | np.generic


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def refuse(fault: str) -> NoReturn:
    raise ModelError(
        f"The model cannot be exported: {fault}. Run it with `learnmart host`, or as a .lw file."
    )


class ModelWriter(GraphWriter):
    """Every inner name starts with a prefix that none of the `reserved` names has."""

    def __init__(self, program: Program, reserved: Iterable[str] = ()) -> None:
        super().__init__()
        self.program = program
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self._prefix = "/" * (1 + max((len(name) - len(name.lstrip("/")) for name in reserved), default=0))
        self._numbers = count()
        self._outputs: list[onnx.ValueInfoProto] = []
        self._made: dict[Any, Any] = {}
        self._graphs = {part: onnx.load_from_string(program.parts[part].content) for part in _graphs(program)}
        self._opsets = {"": STRINGS_OPSET, "ai.onnx.ml": ML_OPSET}
        for used in (used for graph in self._graphs.values() for used in graph.opset_import):
            self._opsets[_domain(used)] = max(used.version, self._opsets.get(_domain(used), 0))
        for part, graph in self._graphs.items():
            self._graphs[part] = self._updated(graph)

    def add(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        return self.add_several(1, operator, *inputs, **attributes)[0]

    def add_several(self, outputs: int, operator: str, *inputs: Operand, **attributes: Any) -> list[str]:
        """As `add`, for an operator with several outputs."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [self._name() for _ in range(outputs)]
        self._opsets.setdefault(attributes.get("domain", ""), 1)
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def constant(self, value: np.ndarray | np.generic) -> str:
        name = self._name()
        self._constants[name] = np.asarray(value)
        return name

    def doubles(self, values: np.ndarray) -> str:
        """A constant that is stored as narrow as it is, and widened on loading."""
        return self.cast(self.constant(values), np.float64)

    def once(self, key: Any, write: Callable[[], Any]) -> Any:
        """What `write` gives, written only the first time that this key is asked for."""
        if key not in self._made:
            self._made[key] = write()
        return self._made[key]

    def tensors(self, part: str) -> dict[str, np.ndarray]:
        return self.program.parts[part].read(unpack)

    def side_by_side(self, *blocks: Operand) -> str:
        return (
            blocks[0]
            if len(blocks) == 1 and isinstance(blocks[0], str)
            else self.add("Concat", *blocks, axis=1)
        )

    def look_up(self, keys: str, table: dict[Any, int], default: int) -> str:
        """Each string's or whole number's entry in the table."""
        if not table:
            return self.add("Expand", np.int64(default), self.add("Shape", keys))
        kind = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
        entries = {kind: list(table), "values_int64s": list(table.values()), "default_int64": default}
        return self.add("LabelEncoder", keys, domain="ai.onnx.ml", **entries)

    def side(self, values: str, axis: int = 0) -> str:
        """The length of one axis, as a list of one number."""
        return self.add("Shape", values, start=axis, end=axis + 1)

    def counting(self, length: Operand) -> str:
        """0, 1, 2 and so on, up to `length`."""
        return self.add("Range", np.int64(0), self.add("Squeeze", length), np.int64(1))

    def each_row(self, rows: str, size: int, write: Callable[[str], str]) -> str:
        """Loop over rows. `write` is given a row's position, as a list of one, and makes `size` doubles."""
        outer, self._nodes = self._nodes, []
        position, going = self._name(), self._name()
        result = self.add("Reshape", write(self.add("Unsqueeze", position, ints(0))), ints(size))
        outputs = [_declared(self.add("Identity", going), bool, []), _declared(result, np.float64, [size])]
        inputs = [_declared(position, np.int64, []), _declared(going, bool, [])]
        body, self._nodes = helper.make_graph(self._nodes, "row", inputs, outputs), outer
        return self.add("Loop", self.add("Squeeze", rows), "", body=body)

    def either(self, condition: str, if_true: Callable[[], str], otherwise: Callable[[], str]) -> str:
        """The doubles that one of two functions makes; only its nodes are run."""
        outer, branches = self._nodes, {}
        for name, write in (("then_branch", if_true), ("else_branch", otherwise)):
            self._nodes = []
            result = helper.make_tensor_value_info(write(), onnx.TensorProto.DOUBLE, None)
            branches[name] = helper.make_graph(self._nodes, name, [], [result])
        self._nodes = outer
        return self.add("If", condition, **branches)

    def inputs_of(self, part: str) -> dict[str, list[int]]:
        """The shape of each input of a stored graph, with 0 for a side of any length."""
        return {
            each.name: [max(side.dim_value, 0) for side in each.type.tensor_type.shape.dim]
            for each in inputs_of(self._graphs[part])
        }

    def stored(self, part: str, inputs: Sequence[str], size: int) -> str:
        """The first output of a stored graph, as `size` doubles for each row."""
        fixed = next(iter(self.inputs_of(part).values()))[0]
        if not fixed:
            return self._inlined(part, inputs, size)

        # A graph that was made for one batch size gets each row that many times.
        def alone(row: str) -> str:
            places = self.add("Expand", row, ints(fixed))
            result = self._inlined(part, [self.add("Gather", each, places) for each in inputs], size)
            return self.add("Gather", result, ints(0))

        return self.each_row(self.side(inputs[0]), size, alone)

    def take(self, name: str, dtype: type, shape: Sequence[int | str]) -> str:
        """Declare an input, given the shape of one row."""
        self.inputs.setdefault(name, _declared(name, dtype, ["rows", *shape]))
        return name

    def free_name(self, name: str) -> str:
        """This name for a further input, lengthened if a column has it."""
        return self.free_name(f"{name}_") if name in self.inputs else name

    def give(self, name: str, values: str, dtype: Any, shape: Sequence[int]) -> None:
        """Declare an output, given the shape of one row."""
        self._nodes.append(helper.make_node("Identity", [values], [name]))
        self._outputs.append(_declared(name, dtype, ["rows", *shape]))

    def whole(self) -> onnx.ModelProto:
        model = onnx.ModelProto(
            ir_version=max([STRINGS_IR_VERSION, *(each.ir_version for each in self._graphs.values())]),
            opset_import=[helper.make_opsetid(domain, version) for domain, version in self._opsets.items()],
            producer_name="learnmart",
        )
        graph = model.graph
        graph.name = "learnmart"
        graph.node.extend(self._nodes)
        graph.input.extend(self.inputs.values())
        graph.output.extend(self._outputs)
        graph.initializer.extend(self.initializers())
        for part, stored in self._graphs.items():
            for weights in stored.graph.initializer:
                graph.initializer.append(weights)
                graph.initializer[-1].name = self._weights_name(part, weights.name)
        return model

    def _name(self) -> str:
        return f"{self._prefix}{next(self._numbers)}"

    def _weights_name(self, part: str, name: str) -> str:
        return f"{self._prefix}{part[:8]}/{name}"

    def _updated(self, graph: onnx.ModelProto) -> onnx.ModelProto:
        own = next((used.version for used in graph.opset_import if not _domain(used)), self._opsets[""])
        if own == self._opsets[""] or OPSET <= own <= self._opsets[""] == STRINGS_OPSET:
            return graph
        try:
            return version_converter.convert_version(graph, self._opsets[""])
        except (RuntimeError, version_converter.ConvertError) as error:
            refuse(f"its graph of opset {own} has no newer form ({one_line(error)})")

    def _inlined(self, part: str, inputs: Sequence[str], size: int) -> str:
        graph, own = self._graphs[part], self._name()
        # Weights are kept once, however often the graph is used.
        names = {"": ""} | {
            each.name: self._weights_name(part, each.name) for each in graph.graph.initializer
        }
        for given, wanted, shape in zip(inputs, inputs_of(graph), self.inputs_of(part).values(), strict=True):
            if len(shape) != 2:
                # Pictures have their four sides already, and a 0 keeps a side as it is.
                free = 0 if len(shape) == 4 else -1
                given = self.add("Reshape", given, ints(0, *(side or free for side in shape[1:])))
            names[wanted.name] = self.add("Cast", given, to=wanted.type.tensor_type.elem_type)
        for node in graph.graph.node:
            copy = onnx.NodeProto(op_type=node.op_type, domain=_domain(node), attribute=node.attribute)
            copy.input.extend(names.get(name, f"{own}/{name}") for name in node.input)
            copy.output.extend(names.get(name, f"{own}/{name}") for name in node.output)
            self._nodes.append(copy)
        first = graph.graph.output[0].name
        return self.add("Reshape", self.cast(names.get(first, f"{own}/{first}"), np.float64), ints(-1, size))


def _graphs(program: Program) -> list[str]:
    own = [step.part for step in program.steps if isinstance(step, Graph | Transformer)]
    encoders = [getattr(step.encoder, "graph", None) for step in program.steps if isinstance(step, Encode)]
    return list(dict.fromkeys([*own, *filter(None, encoders)]))


def _domain(used: onnx.OperatorSetIdProto | onnx.NodeProto) -> str:
    return "" if used.domain == "ai.onnx" else used.domain


def _declared(name: str, dtype: Any, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

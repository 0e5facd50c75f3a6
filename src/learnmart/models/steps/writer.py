"""Collects the nodes of a whole model: its steps' own, those of the graphs that it stores, and loops."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NoReturn

import numpy as np
import onnx
from onnx import helper, version_converter

from learnmart.data.schema import Schema
from learnmart.errors import ExportError
from learnmart.graphs.checks import inputs_of
from learnmart.graphs.parts import Part, unpack
from learnmart.graphs.writer import ML_OPSET, OPSET, GraphWriter, Operand, Shape, declared
from learnmart.validation import one_line

# The first with regular expressions. Since OPSET, the allowed operators have only gained types.
STRINGS_OPSET, STRINGS_IR_VERSION = 20, 9


class ModelWriter(GraphWriter):
    """`graphs` are the digests of those `parts` that are graphs, and `inputs` what the model takes."""

    def __init__(
        self, parts: Mapping[str, Part], graphs: Iterable[str], inputs: Schema, read: Any = None
    ) -> None:
        super().__init__()
        self.parts = parts
        self.read: Callable[[Sequence[Any]], str] = read or self._read_inputs
        """The cells of a table that some readers give, side by side."""
        self.columns = {column.key: column for column in inputs.columns}
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        # A tokenizer stays outside the graph: its file by name, and which inputs the caller makes with it.
        self.tokenizers: dict[str, bytes] = {}
        self.token_feeds: list[dict[str, Any]] = []
        # Inputs are named after columns, so every inner name starts with a prefix that no column has.
        slashes = (len(column.name) - len(column.name.lstrip("/")) for column in inputs.columns)
        self._prefix = "/" * (1 + max(slashes, default=0))
        self._numbers = count()
        self._outputs: list[onnx.ValueInfoProto] = []
        self._made: dict[Hashable, Any] = {}
        stored = {name: onnx.load_from_string(parts[name].content) for name in graphs}
        self._opsets = {"": STRINGS_OPSET, "ai.onnx.ml": ML_OPSET}
        for used in (used for graph in stored.values() for used in graph.opset_import):
            self._opsets[_domain(used)] = max(used.version, self._opsets.get(_domain(used), 0))
        self._graphs = {name: self._updated(graph) for name, graph in stored.items()}

    def refuse(self, fault: str) -> NoReturn:
        raise ExportError.because(fault)

    def add(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        return self.add_several(1, operator, *inputs, **attributes)[0]

    def add_several(self, outputs: int, operator: str, *inputs: Operand, **attributes: Any) -> list[str]:
        """As `add`, for an operator with several outputs."""
        results = [self._name() for _ in range(outputs)]
        self._opsets.setdefault(attributes.get("domain", ""), 1)
        self._nodes.append(helper.make_node(operator, self._operands(inputs), results, **attributes))
        return results

    def constant(self, value: Operand) -> str:
        self._constants[name := self._name()] = np.asarray(value)
        return name

    def once(self, key: Hashable, write: Callable[..., Any], *arguments: Any) -> Any:
        """What `write` gives, written only the first time that this key is asked for."""
        if key not in self._made:
            self._made[key] = write(*arguments)
        return self._made[key]

    def tensors(self, part: str) -> dict[str, np.ndarray]:
        return self.parts[part].read(unpack)

    def string(self, text: str) -> str:
        return self.constant(np.array(text, object))

    def doubles(self, values: Operand) -> str:
        """The values in double precision. A constant is stored as narrow as it is."""
        return self.cast(values, np.float64)

    def side_by_side(self, first: str, *others: str) -> str:
        return self.add("Concat", first, *others, axis=1) if others else first

    def look_up(self, keys: str, table: Mapping[Any, int], default: int) -> str:
        """Each string's or whole number's entry in the table."""
        if not table:
            return self.add("Expand", default, self.add("Shape", keys))
        kind = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
        entries = {kind: list(table), "values_int64s": list(table.values()), "default_int64": default}
        return self.add("LabelEncoder", keys, domain="ai.onnx.ml", **entries)

    def side(self, values: str, axis: int = 0) -> str:
        """The length of one axis, as a list of one number."""
        return self.add("Shape", values, start=axis, end=axis + 1)

    def counting(self, length: str) -> str:
        """0, 1, 2 and so on, up to `length`."""
        return self.add("Range", 0, self.add("Squeeze", length), 1)

    def branch(self, write: Callable[[], str]) -> onnx.GraphProto:
        """One side of an `If`, which gives the doubles that `write` makes."""
        outer, self._nodes = self._nodes, []
        result = declared(write(), np.float64)
        body, self._nodes = helper.make_graph(self._nodes, "branch", [], [result]), outer
        return body

    def unless(self, condition: str, write: Callable[[], str]) -> str:
        """A zero if the condition holds, and otherwise the one double that `write` makes."""
        zero = self.branch(lambda: self.add("Identity", [0.0]))
        return self.add("If", condition, then_branch=zero, else_branch=self.branch(write))

    def each_row(self, rows: str, size: int, write: Callable[[str], str]) -> str:
        """Loop over rows. `write` is given a row's position, as a list of one, and makes `size` doubles."""
        outer, self._nodes = self._nodes, []
        position, going = self._name(), self._name()
        result = self.add("Reshape", write(self.add("Unsqueeze", position, [0])), [size])
        outputs = [declared(self.add("Identity", going), bool, []), declared(result, np.float64, [size])]
        inputs = [declared(position, np.int64, []), declared(going, bool, [])]
        body, self._nodes = helper.make_graph(self._nodes, "row", inputs, outputs), outer
        return self.add("Loop", self.add("Squeeze", rows), "", body=body)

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
            places = self.add("Expand", row, [fixed])
            result = self._inlined(part, [self.add("Gather", each, places) for each in inputs], size)
            return self.add("Gather", result, [0])

        return self.each_row(self.side(inputs[0]), size, alone)

    def take(self, name: str, dtype: type, shape: Shape) -> str:
        """Declare an input, given the shape of one row."""
        self.inputs.setdefault(name, declared(name, dtype, ["rows", *shape]))
        return name

    def give(self, name: str, values: str, dtype: Any, shape: Shape) -> None:
        """Declare an output, given the shape of one row."""
        self._nodes.append(helper.make_node("Identity", [values], [name]))
        self._outputs.append(declared(name, dtype, ["rows", *shape]))

    def whole(self) -> onnx.ModelProto:
        model = onnx.ModelProto(
            ir_version=max([STRINGS_IR_VERSION, *(each.ir_version for each in self._graphs.values())]),
            opset_import=[helper.make_opsetid(domain, version) for domain, version in self._opsets.items()],
            producer_name="learnmart",
            graph=helper.make_graph(self._nodes, "learnmart", list(self.inputs.values()), self._outputs),
        )
        weights = model.graph.initializer
        weights.extend(self.initializers())
        for part, stored in self._graphs.items():
            for tensor in stored.graph.initializer:
                weights.append(tensor)
                weights[-1].name = self._weights_name(part, tensor.name)
        return model

    def _read_inputs(self, readers: Sequence[Any]) -> str:
        return self.side_by_side(*(self.once(each.key, each.write, self) for each in readers))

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
            self.refuse(f"its graph of opset {own} has no newer form ({one_line(error)})")

    def _inlined(self, part: str, inputs: Sequence[str], size: int) -> str:
        model, own = self._graphs[part], self._name()
        # Weights are kept once, however often the graph is used.
        names = {each.name: self._weights_name(part, each.name) for each in model.graph.initializer}
        names[""] = ""
        for given, wanted, shape in zip(inputs, inputs_of(model), self.inputs_of(part).values(), strict=True):
            if len(shape) != 2:
                # Pictures have their four sides already, and a 0 keeps a side as it is.
                free = 0 if len(shape) == 4 else -1
                given = self.add("Reshape", given, [0, *(side or free for side in shape[1:])])
            names[wanted.name] = self.add("Cast", given, to=wanted.type.tensor_type.elem_type)
        for node in model.graph.node:
            copy = onnx.NodeProto(op_type=node.op_type, domain=_domain(node), attribute=node.attribute)
            copy.input.extend(names.get(name, f"{own}/{name}") for name in node.input)
            copy.output.extend(names.get(name, f"{own}/{name}") for name in node.output)
            self._nodes.append(copy)
        first = model.graph.output[0].name
        return self.add("Reshape", self.doubles(names.get(first, f"{own}/{first}")), [-1, size])


def _domain(used: onnx.OperatorSetIdProto | onnx.NodeProto) -> str:
    return "" if used.domain == "ai.onnx" else used.domain

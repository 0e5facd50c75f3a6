"""A whole table model as one standard ONNX graph.

The graph has one input for each column, named after it, of shape [N, 1]: doubles with NaN for a gap, or
strings with the empty one for a gap. `TRANSLATIONS` has one function for each kind of step.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import compose, helper, version_converter

from learnmart.data.columns import spell
from learnmart.data.mapping import ColumnRule, code_key
from learnmart.data.names import list_names
from learnmart.data.schema import Column, name_key
from learnmart.errors import ModelError
from learnmart.graphs.checks import inputs_of
from learnmart.graphs.parts import unpack
from learnmart.graphs.writer import IR_VERSION, ML_OPSET, OPSET, GraphWriter
from learnmart.models.model import Model
from learnmart.models.steps.compute import MAX_DEVIATIONS, Graph, Linear, Probabilities, Scale, Select
from learnmart.models.steps.table import Coder, Lookup, Numbers
from learnmart.validation import one_line

_COLUMNS = np.array([1], np.int64)


def whole_graph(model: Model, spellings: Mapping[str, Sequence[str]] | None = None) -> onnx.ModelProto:
    """The graph from the columns to `probabilities` or `value`, in double precision.

    A graph finds categories by their exact spelling, so `spellings` lists more of them, by column key.
    """
    if foreign := [step.op for step in model.manifest.steps if step.op not in TRANSLATIONS]:
        raise ModelError(f"The model's {list_names(foreign)} steps cannot be exported. Share its .lw file.")
    writer = ModelWriter(model, spellings or {})
    results: list[str] = []
    for step in model.manifest.steps:
        results.append(TRANSLATIONS[step.op](writer, step, *(results[earlier] for earlier in step.inputs)))
    return writer.whole(results[-1])


class ModelWriter(GraphWriter):
    """Collects the nodes of one model. Each step's result is a matrix of doubles."""

    def __init__(self, model: Model, spellings: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self.model, self.spellings = model, spellings
        self.columns = {column.key: column for column in model.manifest.inputs.columns}
        self._rows: int | str = "rows"
        self._inlined: list[onnx.TensorProto] = []
        self._graphs = {
            step.part: onnx.ModelProto.FromString(model.parts[step.part])
            for step in model.manifest.steps
            if isinstance(step, Graph)
        }
        self._opsets = {"": OPSET, "ai.onnx.ml": ML_OPSET}
        for used in (used for graph in self._graphs.values() for used in graph.opset_import):
            self._opsets[used.domain] = max(used.version, self._opsets.get(used.domain, 0))

    def tensors(self, part: str) -> dict[str, np.ndarray]:
        return self.model.program.parts[part].read(unpack)

    def source(self, rule: ColumnRule) -> tuple[str, Column]:
        """The input that a rule reads, already in the model's unit, and its column."""
        column = self.columns[name_key(rule.source)]
        cells = _tensor_name(column)
        if rule.converts:
            cells = self.add("Add", self.add("Mul", cells, np.float64(rule.scale)), np.float64(rule.offset))
        return cells, column

    def constant_column(self, value: np.generic) -> str:
        return self.add("Expand", value, self.add("Shape", _tensor_name(next(iter(self.columns.values())))))

    def side_by_side(self, *blocks: str) -> str:
        return self.add("Concat", *blocks, axis=1)

    def inline(self, part: str, inputs: Sequence[str]) -> str:
        """The first output of a stored graph, given its inputs."""
        graph = self._graphs[part]
        try:
            if any(not used.domain and used.version < self._opsets[""] for used in graph.opset_import):
                graph = version_converter.convert_version(graph, self._opsets[""])
        except (RuntimeError, version_converter.ConvertError) as error:
            raise ModelError(
                f"The model's graph cannot be exported ({one_line(error)}). Share its .lw file."
            ) from error
        graph = compose.add_prefix(graph, f"g{len(self._nodes)}/")
        for given, wanted in zip(inputs, inputs_of(graph), strict=True):
            rows, *sides = (side.dim_value for side in wanted.type.tensor_type.shape.dim)
            self._rows = rows if rows > 0 else self._rows  # a graph made for one batch size
            shaped = self.add("Reshape", given, np.array([0, *(side if side > 0 else -1 for side in sides)]))
            to = wanted.type.tensor_type.elem_type
            self._nodes.append(helper.make_node("Cast", [shaped], [wanted.name], to=to))
        self._nodes += graph.graph.node
        self._inlined += graph.graph.initializer
        return graph.graph.output[0].name

    def whole(self, result: str) -> onnx.ModelProto:
        def declared(name: str, numeric: bool, width: int) -> onnx.ValueInfoProto:
            element = onnx.TensorProto.DOUBLE if numeric else onnx.TensorProto.STRING
            return helper.make_tensor_value_info(name, element, [self._rows, width])

        manifest, columns = self.model.manifest, self.columns.values()
        output = "probabilities" if manifest.classes else "value"
        while any(column.name == output for column in columns):
            output += "_"
        # Only inputs and outputs go without a prefix, so that a column may have any name.
        inner = helper.make_graph(self._nodes, "learnmart", [], [], [*self.initializers(), *self._inlined])
        graph = helper.make_graph(
            [helper.make_node("Identity", [each.name], [f"/{_tensor_name(each)}"]) for each in columns]
            + [_prefixed(node) for node in inner.node]
            + [helper.make_node("Identity", [f"/{result}"], [output])],
            "learnmart",
            [declared(column.name, column.type == "number", 1) for column in columns],
            [declared(output, True, manifest.steps[-1].size)],
            inner.initializer,
        )
        for constant in graph.initializer:
            constant.name = f"/{constant.name}"
        opsets = [helper.make_opsetid(domain, version) for domain, version in self._opsets.items()]
        version = max([IR_VERSION, *(each.ir_version for each in self._graphs.values())])
        return onnx.ModelProto(ir_version=version, opset_import=opsets, graph=graph)


def _tensor_name(column: Column) -> str:
    return f"column/{column.name}"


def _prefixed(node: onnx.NodeProto) -> onnx.NodeProto:
    for names in (node.input, node.output):
        names[:] = [name and f"/{name}" for name in names]
    return node


def _numbers(writer: ModelWriter, step: Numbers) -> str:
    values = writer.side_by_side(
        *(_number(writer, step.mapping.rule(column.name)) for column in step.columns)
    )
    return writer.add("Where", writer.add("IsNaN", values), np.array(step.fill or [None], float), values)


def _number(writer: ModelWriter, rule: ColumnRule) -> str:
    if rule.source is None:
        return writer.constant_column(_as_numbers([rule.fill])[0])
    cells, column = writer.source(rule)
    if not rule.values:
        if column.type != "number":
            raise ModelError(f"The model reads {column.name!r} as two types at once. Share its .lw file.")
        return cells
    listed = _chosen(writer, rule, list(rule.values), _as_numbers([*rule.values.values(), None, None]))
    return (
        writer.add("Where", writer.add("IsNaN", listed), cells, listed) if column.type == "number" else listed
    )


def _lookup(writer: ModelWriter, step: Lookup) -> str:
    rows, start = [], 0
    for column, names in zip(step.columns, step.categories(writer.model.program.parts), strict=True):
        rule, coder = step.mapping.rule(column.name), Coder(names)
        if rule.source is None:
            place = len(names) if rule.fill is None else coder.find(spell(rule.fill))
            rows.append(writer.constant_column(np.int64(start + place)))
        else:
            codes = [*rule.values, *names]
            found = [coder.find(spell(rule.value_of(code))) for code in codes]
            rows.append(_chosen(writer, rule, codes, start + np.array([*found, len(names), len(names) + 1])))
        start += len(names) + 2
    # The sparse table's rows are padded to one length, and added into zeros at their places.
    tensors, chosen = writer.tensors(step.part), writer.side_by_side(*rows)
    lengths = np.diff(tensors["offsets"])
    filled = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    places, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
    places[filled], values[filled] = tensors["indices"], tensors["values"]
    scattered = (writer.add("Flatten", writer.add("Gather", table, chosen)) for table in (places, values))
    shape = writer.add("Concat", writer.add("Shape", chosen, end=1), np.array([step.size]), axis=0)
    zeros = writer.add("Expand", np.float64(0), shape)
    return writer.add("ScatterElements", zeros, *scattered, axis=1, reduction="add")


def _chosen(writer: ModelWriter, rule: ColumnRule, codes: list[str], results: np.ndarray) -> str:
    """For each cell, the result of its code. The last two results are for a gap and for anything else."""
    (cells, column), gap, other = writer.source(rule), np.int64(len(codes)), np.int64(len(codes) + 1)
    if column.type == "number":
        keys = _as_numbers([*map(code_key, codes), None])
        found = writer.add("ArgMax", writer.cast(writer.add("Equal", cells, keys), np.int32), axis=1)
        known = writer.add("Equal", cells, writer.add("Gather", keys, found))
        places = writer.add(
            "Where", known, found, writer.add("Where", writer.add("IsNaN", cells), gap, other)
        )
    else:
        words = list(dict.fromkeys([*codes, "", *writer.spellings.get(column.key, ())]))
        table = {"keys_strings": words, "values_int64s": list(map(Coder(codes).find, words))}
        places = writer.add("LabelEncoder", cells, domain="ai.onnx.ml", default_int64=int(other), **table)
    return writer.add("Gather", results, places)


def _as_numbers(values: list[Any]) -> np.ndarray:
    return pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").to_numpy(float)


def _scale(writer: ModelWriter, step: Scale, values: str) -> str:
    tensors, limit = writer.tensors(step.part), np.float64(MAX_DEVIATIONS)
    centre, gain = tensors["centre"].astype(float), tensors["gain"].astype(float)
    scores = writer.add("Mul", writer.add("Sub", values, centre), gain)
    scores = writer.add("Where", writer.add("IsNaN", scores), np.float64(0), scores)
    gaps = writer.add("Gather", writer.add("IsNaN", values), np.flatnonzero(tensors["flagged"]), axis=1)
    # The step itself rounds to single precision, and a tree's threshold can tell the difference.
    rounded = writer.cast(writer.cast(writer.add("Clip", scores, -limit, limit), np.float32), np.float64)
    return writer.side_by_side(rounded, writer.cast(gaps, np.float64))


def _select(writer: ModelWriter, step: Select, values: str) -> str:
    tensors = writer.tensors(step.part)
    return writer.add("Mul", writer.add("Gather", values, tensors["places"], axis=1), tensors["gains"])


def _linear(writer: ModelWriter, step: Linear, values: str) -> str:
    weights, bias = (writer.tensors(step.part)[name].astype(float) for name in ("weights", "bias"))
    return writer.add("Add", writer.add("MatMul", values, weights), bias)


def _probabilities(writer: ModelWriter, step: Probabilities, scores: str) -> str:
    single = writer.model.manifest.steps[step.inputs[0]].size == 1
    if step.link == "softmax" and not single:
        return writer.add("Softmax", scores, axis=1)
    shares = scores if step.link == "share" else writer.add("Sigmoid", scores)
    if single:
        return writer.side_by_side(writer.add("Sub", np.float64(1), shares), shares)
    return writer.add("Div", shares, writer.add("ReduceSum", shares, _COLUMNS))


def _graph(writer: ModelWriter, step: Graph, *inputs: str) -> str:
    result = writer.cast(writer.inline(step.part, inputs), np.float64)
    return writer.add("Reshape", result, np.array([-1, step.size]))


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "numbers": _numbers,
    "lookup": _lookup,
    "scale": _scale,
    "join": lambda writer, step, *blocks: writer.side_by_side(*blocks),
    "select": _select,
    "linear": _linear,
    "probabilities": _probabilities,
    "graph": _graph,
}

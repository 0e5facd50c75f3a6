"""What an ONNX graph must pass before onnxruntime sees it."""

from collections.abc import Container, Iterator
from math import prod
from typing import Any, NoReturn

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from learnmart.errors import LimitError, ModelError
from learnmart.graphs.operators import ALLOWED, STRING_MOVERS, STRING_READERS
from learnmart.validation import one_line

MAX_NODES = 50_000
MAX_STRING_COPIES = 1_000
MAX_STRING_BYTES = 200


def parse_graph(content: bytes) -> onnx.ModelProto:
    """The graph in `content`, unless any tensor in it points at a file."""
    model = decode_graph(content)
    if external_tensors(model):
        _refuse("keeps tensors in other files", "Export it as one file, without external data")
    return model


def decode_graph(content: bytes) -> onnx.ModelProto:
    """The graph in `content`, whose tensors may still point at files."""
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError as error:
        raise ModelError("The model is not valid ONNX. Export or fetch it again.") from error
    if len(model.graph.node) > MAX_NODES:
        raise LimitError(f"The model's graph has over {MAX_NODES:,} nodes. Use a smaller model.")
    return model


def external_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """The tensors that point at files, wherever in the graph they are."""
    tensors = (message for message in _messages(model) if isinstance(message, onnx.TensorProto))
    return [tensor for tensor in tensors if tensor.external_data or tensor.data_location]


def check_graph(content: bytes) -> int:
    """Refuse a graph that could read files, loop or escape the limit on memory; count its inputs."""
    model = parse_graph(content)
    graph = model.graph
    check_operators(model)
    # A sparse tensor of a few bytes is expanded on loading, outside the limit on memory.
    nested = (onnx.GraphProto, onnx.FunctionProto, onnx.SparseTensorProto)
    if sum(isinstance(message, nested) for message in _messages(model)) != 1:
        _refuse("holds subgraphs, functions or sparse tensors")
    try:
        onnx.checker.check_model(content)
    except (onnx.checker.ValidationError, ValueError) as error:
        _refuse(f"is not valid ONNX ({one_line(error)})", "Export or fetch it again")
    for message in _messages(graph):
        if isinstance(message, onnx.TensorProto) and prod(message.dims) > 8 * len(content):
            _refuse("declares a tensor larger than the file", "Export or fetch it again")
    if not graph.output or not all(each.type.tensor_type.shape.dim for each in inputs_of(model)):
        _refuse("does not take rows and give a result")
    for node in graph.node:
        if node.op_type.startswith("TreeEnsemble"):
            _check_trees(attributes_of(node))
    _check_strings(model)
    return len(inputs_of(model))


def check_operators(model: onnx.ModelProto, but: Container[str] = ()) -> None:
    used = {("" if node.domain == "ai.onnx" else node.domain, node.op_type) for node in model.graph.node}
    if banned := sorted(f"{domain}.{name}".lstrip(".") for domain, name in used - ALLOWED if name not in but):
        _refuse(f"uses operators that are not allowed: {ascii(', '.join(banned))[1:-1][:200]}")


def inputs_of(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The inputs that must be fed; old exporters list their weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in weights]


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def stores_rows(node: onnx.NodeProto) -> bool:
    """Whether the operator compares its input with rows that the graph keeps."""
    return node.op_type == "CDist" or any(a.name == "support_vectors" and a.floats for a in node.attribute)


def _messages(message: Message) -> Iterator[Message]:
    yield message
    if isinstance(message, onnx.TensorProto):  # its fields would be copied, and hold no further tensors
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _messages(inner)


def _check_trees(trees: dict[str, Any]) -> None:
    """A tree whose branches lead back up would never reach a leaf."""
    names = ("nodes_treeids", "nodes_nodeids", "nodes_truenodeids", "nodes_falsenodeids")
    modes = np.array(trees.get("nodes_modes", []), object)
    if not len(modes) or any(len(trees.get(name, ())) != len(modes) for name in names):
        _refuse("holds incomplete trees", "Export or fetch it again")
    tree, *nodes = (np.array(trees[name], np.int64) for name in names)
    branch = modes != b"LEAF"
    parent, yes, no = ((tree * 2**32 + node)[branch] for node in nodes)
    # Nodes are nearly always numbered downwards, which settles it without a slow import.
    if (np.minimum(yes, no) <= parent).any() and _has_cycle(parent, yes, no):
        _refuse("holds a tree with a cycle", "Export or fetch it again")
    if not 0 < trees.get("n_targets", 1) <= 2**16:
        _refuse("holds trees with too many outputs")


def _has_cycle(parent: np.ndarray, yes: np.ndarray, no: np.ndarray) -> bool:
    from scipy import sparse

    distinct, places = np.unique([parent, parent, yes, no], return_inverse=True)
    starts, ends = places.reshape(2, -1)
    edges = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(distinct) + 1,) * 2)
    # Without a cycle, every node is a component by itself, and so is the spare one.
    components, _ = sparse.csgraph.connected_components(edges, connection="strong")
    return (starts == ends).any() or components <= len(distinct)


def _check_strings(model: onnx.ModelProto) -> None:
    """Strings escape the limit on memory, so a graph may not multiply them or make them from numbers."""
    graph, text = model.graph, onnx.TensorProto.STRING
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {
        node.output[0]: node.attribute[0].t
        for node in graph.node
        if node.op_type == "Constant" and node.attribute
    }
    copies = {each.name: 1 for each in graph.input if each.type.tensor_type.elem_type == text}
    copies |= {name: 0 for name, tensor in constants.items() if tensor.data_type == text}
    for node in graph.node:
        attributes = attributes_of(node) if not node.op_type.startswith("TreeEnsemble") else {}
        taken = [copies[name] for name in node.input if name in copies]
        made = [
            *attributes.get("values_strings", []),
            *attributes.get("value_strings", []),
            attributes.get("default_string", b""),
            attributes.get("pad_value", b""),
        ]
        gives_text = attributes.get("to") == text or any(
            name in attributes
            for name in ("values_strings", "value_strings", "value_string", "values_tensor")
        )
        gives_text |= node.op_type == "CategoryMapper" and not taken
        if (gives_text and not taken) or max(map(len, made)) > MAX_STRING_BYTES:
            _refuse("makes strings from numbers", "Export it with probabilities as an output")
        if any(attribute.name == "classlabels_strings" for attribute in node.attribute):
            copies[node.output[0]] = 0
        if not taken or (node.op_type in STRING_READERS and not gives_text):
            continue
        count = sum(taken) if all(taken) and (gives_text or node.op_type in STRING_MOVERS) else np.inf
        if node.op_type in ("Gather", "ArrayFeatureExtractor"):
            count *= prod(constants[node.input[1]].dims) if node.input[1] in constants else np.inf
        if not count <= MAX_STRING_COPIES:
            _refuse(f"could copy strings without bound, in {node.op_type}")
        copies |= dict.fromkeys(node.output, int(count))


def _refuse(fault: str, advice: str = "Export it without them, or use another model") -> NoReturn:
    raise ModelError(f"The model's graph {fault}. {advice}.")

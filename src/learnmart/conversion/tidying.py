"""Cut an ONNX graph down to what one output needs, with nothing about the machine that made it."""

import onnx
from onnx import helper

from learnmart.graphs.checks import inputs_of

MAX_IR_VERSION = 10


def tidied(model: onnx.ModelProto, output: str) -> onnx.ModelProto:
    """A copy that computes only `output`. Exporters' notes, which hold paths and source lines, are gone."""
    graph = model.graph
    needed, kept = {output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    kept.reverse()

    # Inputs keep their names, which say what to feed them. The rest are often made from object ids.
    inputs = inputs_of(model)
    names = {"": ""} | {each.name: each.name for each in inputs}

    def renamed(old: list[str]) -> list[str]:
        return [names.setdefault(name, f"~{len(names)}") for name in old]

    nodes = []
    for node in kept:
        plain = helper.make_node(
            node.op_type, renamed(node.input), renamed(node.output), domain=node.domain or None
        )
        plain.attribute.extend(sorted(node.attribute, key=lambda attribute: attribute.name))
        for attribute in plain.attribute:
            attribute.ClearField("doc_string")
            if node.op_type == "OneHotEncoder" and attribute.name == "zeros":
                attribute.i = 1  # other people's data has other categories, which must not stop the model
            if attribute.HasField("t"):
                _strip(attribute.t, "")
        if node.op_type == "StringNormalizer" and all(each.name != "locale" for each in node.attribute):
            # The default, en_US.UTF-8, is missing from most containers.
            plain.attribute.append(helper.make_attribute("locale", "C.UTF-8"))
        nodes.append(plain)

    declared = next((each for each in graph.output if each.name == output), None)
    element = declared.type.tensor_type.elem_type if declared else onnx.TensorProto.FLOAT
    result = helper.make_tensor_value_info(renamed([output])[0], element, ["rows", None])
    order = {name: place for place, name in enumerate(names)}
    weights = sorted(
        (each for each in graph.initializer if each.name in names), key=lambda each: order[each.name]
    )
    clean = helper.make_graph(
        nodes, "learnmart", [helper.make_value_info(i.name, i.type) for i in inputs], [result]
    )
    if declared and declared.type.tensor_type.HasField("shape"):
        sides = clean.output[0].type.tensor_type.shape.dim
        del sides[:]
        sides.extend(onnx.TensorShapeProto.Dimension() for _ in declared.type.tensor_type.shape.dim)
    domains = {""} | {node.domain for node in nodes}
    versions = {opset.domain: opset.version for opset in model.opset_import if opset.domain in domains}
    copy = onnx.ModelProto(
        ir_version=min(max(model.ir_version, 4), MAX_IR_VERSION),
        opset_import=[helper.make_opsetid(*opset) for opset in sorted(versions.items())],
        graph=clean,
    )
    copy.graph.initializer.extend(weights)
    for tensor in copy.graph.initializer:
        _strip(tensor, names[tensor.name])
    return copy


def _strip(tensor: onnx.TensorProto, name: str) -> None:
    tensor.name = name
    tensor.ClearField("doc_string")
    tensor.ClearField("metadata_props")

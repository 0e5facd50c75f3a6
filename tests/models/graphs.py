"""Small ONNX graphs written as text, and models made of them without conversion's help."""

import onnx.parser

from learnmart.data.schema import Column, Schema
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.models.steps.compute import Graph
from learnmart.models.steps.table import Numbers, Strings
from learnmart.storage import digest

HEADER = '<ir_version: 8, opset_import: ["": 18, "ai.onnx.ml": 3, "com.microsoft": 1, "mine": 1]>'


def graph(body, signature="(float[N, 1] x) => (float[N, 1] y)", weights=""):
    return onnx.parser.parse_model(f"{HEADER} g {signature} <{weights}> {{ {body} }}".replace("<> ", ""))


def offered(proto, feed=Numbers):
    """A regression on one column, as a stranger could put it on a market."""
    content = proto if isinstance(proto, bytes) else proto.SerializeToString()
    columns = (Column(name="0", type="category" if feed is Strings else "number"),)
    manifest = Manifest(
        inputs=Schema(kind="table", columns=columns),
        task="regression",
        steps=(feed(columns=columns, size=1), Graph(inputs=(0,), size=1, part=digest(content))),
        parts={digest(content): len(content)},
    )
    return Model(manifest, {digest(content): content})

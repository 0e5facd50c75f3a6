"""A whole model as one ONNX graph, from the user's own rows to its outputs."""

import json
from typing import Any, NamedTuple

import numpy as np
import onnx

from learnmart.models.model import Model
from learnmart.models.outputs import Outputs


class Exported(NamedTuple):
    """A graph, the files of the tokenizers that make some of its inputs, and what its metadata say."""

    graph: onnx.ModelProto
    tokenizers: dict[str, bytes]
    description: dict[str, Any]


def whole_graph(model: Model, coverage: float | None = None) -> Exported:
    """The model's graph, not yet compared with it. With `coverage`, a regression gives intervals too."""
    inputs, outputs = model.manifest.inputs, Outputs(model.manifest, coverage)
    writer = model.program.writer(inputs)
    for column in inputs.columns:
        writer.take(column.name, object if column.type in ("category", "text") else np.float64, [1])
    results = model.program.write(writer)
    if model.checks_codes and model.code_check.columns:
        results = model.code_check.write(writer, results)
    outputs.write(writer, results)
    graph = writer.whole()
    description = {
        "columns": model.manifest.input_types,
        "tokens": writer.token_feeds,
        "classes": outputs.classes,
        "license": model.license,
        "sources": [source.model_dump() for source in model.manifest.sources],
    }
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in description.items()})
    return Exported(graph, writer.tokenizers, description)

"""A whole model as one ONNX graph, from the user's own rows to its outputs."""

import json
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from learnmart.deployment.columns import ColumnInputs
from learnmart.deployment.outputs import Outputs, labels_of
from learnmart.deployment.pictures import preprocessed
from learnmart.deployment.tokens import TokenInputs
from learnmart.deployment.vocabularies import count_terms, count_words
from learnmart.encoders.definitions import CodeDefinition, PictureDefinition
from learnmart.models.model import Model
from learnmart.models.steps.encode import Encode
from learnmart.models.steps.words import TextStep
from learnmart.models.translation.steps import translate
from learnmart.models.translation.writer import ModelWriter, ints, refuse

TEXT, IMAGE = "text", "image"


class Exported(NamedTuple):
    """A graph, and the files of the tokenizers that make some of its inputs, by name."""

    graph: onnx.ModelProto
    tokenizers: dict[str, bytes]

    @property
    def description(self) -> dict[str, Any]:
        """What the graph's metadata say of its inputs, classes and licences."""
        return {entry.key: json.loads(entry.value) for entry in self.graph.metadata_props}


def whole_graph(model: Model, coverage: float | None = None) -> Exported:
    """The model's graph, not yet compared with it. With `coverage`, a regression gives intervals too."""
    manifest, columns = model.manifest, model.manifest.inputs.columns
    writer = ModelWriter(model.program, [column.name for column in columns])
    cells, tokens = ColumnInputs(writer, manifest.inputs), TokenInputs(writer)

    def strings(step: TextStep) -> str:
        return cells.string(step, step.column) if step.column else writer.take(TEXT, object, [1])

    def texts(step: TextStep) -> str:
        return writer.add("Reshape", strings(step), ints(-1))

    def pixels(settings: Any) -> str:
        return preprocessed(writer, writer.take(IMAGE, np.uint8, ["height", "width", 3]), settings)

    def encode(_: ModelWriter, step: Encode) -> str:
        if isinstance(step.encoder, CodeDefinition):
            refuse(f"its encoder {step.encoder.name!r} is Python code")
        if isinstance(step.encoder, PictureDefinition):
            return writer.stored(step.encoder.graph, [pixels(step.encoder.pixels)], step.size)
        return tokens.encode(step, _tokenised_column(model, step))

    results = translate(
        writer,
        cells,
        {
            "strings": lambda _, step: cells.strings(step),
            "text": lambda _, step: strings(step),
            "words": lambda _, step: (count_words(writer, step, texts(step)),),
            "terms": lambda _, step: (count_terms(writer, step, texts(step)),),
            "transformer": lambda _, step: tokens.classify(step, _tokenised_column(model, step)),
            "pixels": lambda _, step: pixels(step),
            "encode": encode,
        },
    )
    Outputs(manifest, coverage).write(writer, results)
    graph = writer.whole()
    kind: str = manifest.inputs.kind
    description = {
        "columns": {column.name: str(column.type) for column in columns} or {kind: kind},
        "tokens": tokens.feeds,
        "classes": labels_of(manifest).tolist(),
        "license": model.license,
        "sources": [{"name": source.name, "license": source.license} for source in manifest.sources],
    }
    helper.set_model_props(graph, {key: json.dumps(value) for key, value in description.items()})
    return Exported(graph, tokens.files)


def _tokenised_column(model: Model, step: Any) -> str | None:
    """The caller's column that a tokenizer gets, or None if the mapping leaves it empty."""
    if step.column is None:
        return TEXT
    rule = step.mapping.rule(step.column.name)
    if rule.values or rule.converts or rule.fill is not None:
        refuse(f"its mapping rewrites the text in {step.column.name!r} before a tokenizer reads it")
    read = {column.key for column in step.reads().columns}
    return next((column.name for column in model.manifest.inputs.columns if column.key in read), None)

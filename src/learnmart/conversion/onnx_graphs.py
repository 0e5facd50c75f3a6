"""Take in an ONNX graph: work out what to feed it, and what its output means."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import inliner
from pydantic import ValidationError

from learnmart.conversion.comparison import TRIALS, Answers, Original, read_numbers
from learnmart.conversion.draft import Draft, Hints
from learnmart.conversion.external_weights import take_in_weights
from learnmart.conversion.tidying import tidied
from learnmart.conversion.wrappers import OnnxModel
from learnmart.data.dataset import Dataset, Table
from learnmart.data.labels import infer_task
from learnmart.data.names import list_names
from learnmart.data.schema import Column, Label, name_key
from learnmart.data.tasks import TASKS
from learnmart.data.tasks.classification import Classification
from learnmart.data.tasks.multilabel import Multilabel
from learnmart.data.tasks.regression import Regression
from learnmart.encoders.pixels import Pixels
from learnmart.errors import LimitError, ModelError, NotFoundError, UsageError
from learnmart.graphs.checks import check_graph, check_operators, decode_graph, external_tensors, inputs_of
from learnmart.graphs.runtime import Session
from learnmart.models.blueprint import Blueprint, Link
from learnmart.models.format.manifest import MAX_MODEL_BYTES
from learnmart.models.steps.base import Batch, Step
from learnmart.models.steps.image import Pictures
from learnmart.models.steps.table import Numbers, Strings
from learnmart.models.steps.text import Text
from learnmart.validation import one_line

Inputs = Sequence[onnx.ValueInfoProto]
_STRING = onnx.TensorProto.STRING
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)


def read_graph(source: Any) -> onnx.ModelProto:
    """The graph in a file, with the weights beside it, or in bytes or a ModelProto."""
    if isinstance(source, onnx.ModelProto):
        source = source.SerializeToString()
    graph = decode_graph(source if isinstance(source, bytes) else read_bounded(Path(source)))
    if not isinstance(source, bytes):
        take_in_weights(graph, Path(source))
    elif external_tensors(graph):
        raise ModelError("The graph keeps tensors in other files. Give the path of its file instead.")
    return inliner.inline_local_functions(graph) if graph.functions else graph


def read_bounded(path: Path) -> bytes:
    if not path.is_file():
        raise NotFoundError(f"There is no file at {path}. Check the path.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise LimitError(f"{path} is over the limit of 1 GiB for a model. Use a smaller one.")
    return path.read_bytes()


def convert_graph(given: OnnxModel, data: Dataset, hints: Hints) -> Draft:
    whole = read_graph(given.graph)
    check_operators(whole, but={"ZipMap"})
    graph = tidied(whole, scores_of(whole))
    check_graph(content := graph.SerializeToString())
    session = Session(content, threads=1)

    def outputs(rows: Dataset) -> np.ndarray:
        return session.run(fed(feeds, rows)).astype(np.float64)

    inputs = inputs_of(graph)
    feeds = _FEEDS[data.kind](inputs, data, given)
    sample = np.concatenate([outputs(rows) for rows in data.chunks(TRIALS[data.kind].at_once)])
    for place, step in enumerate(list(feeds)):
        if isinstance(step, Numbers) and isinstance(data, Table):
            gaps = inputs[place].type.tensor_type.elem_type in _FLOATS
            feeds[place] = read_numbers(lambda rows: Answers(outputs(rows)), data, step.columns, gaps=gaps)
    blueprint = Blueprint()
    blueprint.order_columns(data.schema)
    output = blueprint.graph(graph, [blueprint.add(step) for step in feeds], sample.shape[1])

    if hints.several_labels:
        output = output if are_probabilities(sample) else blueprint.probabilities(output, "independent")
        return Draft(blueprint, output, Multilabel(tuple(range(sample.shape[1]))))
    named = _classes_in(whole)
    if not (sample.shape[1] > 1 or given.classes or named or _lone_value_is_a_class(graph, hints)):
        return Draft(blueprint, output, Regression())
    output = blueprint.probabilities(output, link_for(sample))
    classes = named if len(named) == blueprint.size(output) else range(blueprint.size(output))
    original = _labeller(whole, feeds, named) if named and not given.classes else None
    advice = "Export it with probabilities that agree with its labels"
    return Draft(blueprint, output, Classification(tuple(classes)), original, advice)


def fed(steps: Sequence[Step], rows: Dataset) -> list[np.ndarray]:
    """What steps that have no parts make of these rows."""
    return [step.prepare({}, [])(Batch(rows), []) for step in steps]


def are_probabilities(sample: np.ndarray) -> bool:
    """Outputs that stay between 0 and 1 are; any others are logits."""
    finite = sample[np.isfinite(sample).all(axis=1)]
    return bool(((finite > -1e-4) & (finite < 1 + 1e-4)).all())


def link_for(sample: np.ndarray) -> Link:
    finite = sample[np.isfinite(sample).all(axis=1)]
    if not are_probabilities(sample):
        return "softmax"
    if finite.shape[1] > 1 and (np.abs(finite.sum(axis=1) - 1) > 0.01).any():
        raise ModelError(
            "The model's probabilities do not add up to one, so it gives a row several labels. "
            "Add --task multilabel (task=) or, if a row has one class, end it with a softmax."
        )
    return "share"


def scores_of(model: onnx.ModelProto) -> str:
    """The name of the value that holds the scores or probabilities."""
    scores = [node.input[0] for node in model.graph.node if node.op_type == "ZipMap" and node.input]
    floats = [each.name for each in model.graph.output if each.type.tensor_type.elem_type in _FLOATS]
    scores += sorted(floats, key=lambda name: not any(sign in name.lower() for sign in ("prob", "logit")))
    if not scores:
        raise ModelError("The graph gives no scores. Export it with probabilities or values as an output.")
    return scores[0]


def _lone_value_is_a_class(graph: onnx.ModelProto, hints: Hints) -> bool:
    if hints.task is not None:
        return hints.task.has_classes
    if any("Regressor" in node.op_type for node in graph.graph.node):
        return False
    if hints.labels is None:
        raise UsageError("The graph gives one value for each row. Give labels, or say what its task is.")
    return TASKS[infer_task(hints.labels)].has_classes


def _classes_in(model: onnx.ModelProto) -> list[Label]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in reversed(model.graph.node):
        names_classes = node.op_type == "ArrayFeatureExtractor" and "classes" in node.input[0]
        if names_classes and node.input[0] in weights:
            return onnx.numpy_helper.to_array(weights[node.input[0]]).ravel().tolist()
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [name.decode(errors="replace") for name in attribute.strings] or list(attribute.ints)
    return []


def _labeller(whole: onnx.ModelProto, feeds: list[Step], classes: list[Label]) -> Original | None:
    """The labels that the untouched graph gives, where it has them as its first output."""
    if (first := whole.graph.output[0]).type.tensor_type.elem_type not in (onnx.TensorProto.INT64, _STRING):
        return None
    session = Session(tidied(whole, first.name).SerializeToString(), threads=1)
    return lambda rows: Answers(None, pd.Index(classes).get_indexer(session.raw(fed(feeds, rows)).ravel()))


def _row_shape(taken: onnx.ValueInfoProto) -> list[int]:
    return [side.dim_value for side in taken.type.tensor_type.shape.dim[1:]]


def _text_feeds(inputs: Inputs, data: Dataset, given: OnnxModel) -> list[Step]:
    if [each.type.tensor_type.elem_type for each in inputs] != [_STRING]:
        raise ModelError("The graph does not take strings. Give its folder, with the tokenizer.")
    return [Text(size=1)]


def _picture_feeds(inputs: Inputs, data: Dataset, given: OnnxModel) -> list[Step]:
    if len(inputs) != 1 or inputs[0].type.tensor_type.elem_type == _STRING:
        raise ModelError("The graph does not take one batch of pixels. Check that it suits this data.")
    return [pictures_step(given.pixels, _row_shape(inputs[0]))]


def _table_feeds(inputs: Inputs, data: Any, given: OnnxModel) -> list[Step]:
    one_of_many = _row_shape(inputs[0]) in ([], [1]) and len(data.schema.columns) > 1 and not given.columns
    feeds: list[Step] = []
    for taken in inputs:
        columns = columns_of(data, [taken.name] if len(inputs) > 1 or one_of_many else given.columns)
        if (size := math.prod(_row_shape(taken))) not in (0, len(columns)):
            raise ModelError(
                f"The graph's input {taken.name!r} takes {size} values, but the data has {len(columns)} "
                "columns for it. Leave some out, or list the right ones as `columns`."
            )
        kind = Strings if taken.type.tensor_type.elem_type == _STRING else Numbers
        feeds.append(kind(columns=columns, size=len(columns)))
    return feeds


_FEEDS = {"table": _table_feeds, "text": _text_feeds, "image": _picture_feeds}


def columns_of(table: Table, names: Any) -> tuple[Column, ...]:
    return table.schema.columns if names is None else tuple(_named(table, name) for name in names)


def _named(table: Table, name: str) -> Column:
    # Exporters turn whatever is not a letter or a digit into an underscore.
    for spelling in (name_key, lambda text: "".join(filter(str.isalnum, name_key(text)))):
        for column in table.schema.columns:
            if spelling(column.name) == spelling(name):
                return column
    offered = list_names([column.name for column in table.schema.columns])
    raise ModelError(f"The model takes a column {name!r}, but the data has {offered}. Add or rename columns.")


def pictures_step(pixels: Pixels | Mapping[str, Any] | None, shape: list[int]) -> Pictures:
    """The stated preprocessing, with the size and layout of the graph's input where it is silent."""
    if pixels is None:
        raise UsageError(
            "A graph does not say how its pictures are prepared. State it with --pixels (pixels=): "
            '{"divide_by": 255} gives values from 0 to 1, and "mean" and "std" normalise those.'
        )
    known: dict[str, Any] = {}
    if len(shape) == 3:
        last = shape[2] in (1, 3) and shape[0] not in (1, 3)
        depth, height, width = (shape[2], *shape[:2]) if last else shape
        known = {"channels_last": last, "channels": "grey" if depth == 1 else "rgb"}
        known |= {"height": height, "width": width} if height and width else {}
    try:
        stated = pixels if isinstance(pixels, Pixels) else Pixels.model_validate(known | dict(pixels))
    except ValidationError as error:
        raise UsageError(
            f"Say how pictures are prepared for this model ({one_line(error)}): "
            "give pixels with a width and height and, if it was trained so, a mean and std."
        ) from error
    return Pictures(size=stated.width * stated.height * stated.depth, **dict(stated))

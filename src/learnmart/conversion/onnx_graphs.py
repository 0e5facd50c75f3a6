"""Take in an ONNX graph: work out what to feed it, and what its output means."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import inliner
from pydantic import ValidationError

from learnmart.conversion.comparison import Answers, Original, read_numbers, rescaling
from learnmart.conversion.draft import Draft
from learnmart.conversion.external_weights import take_in_weights
from learnmart.conversion.tidying import tidied
from learnmart.conversion.wrappers import OnnxModel
from learnmart.data.dataset import Dataset, Table, list_names
from learnmart.data.schema import Column, Label, TaskName, name_key
from learnmart.encoders.pixels import Pixels
from learnmart.errors import LearnmartWarning, LimitError, ModelError, NotFoundError, UsageError
from learnmart.graphs.checks import check_graph, check_operators, decode_graph, external_tensors, inputs_of
from learnmart.graphs.runtime import Session
from learnmart.models.blueprint import Blueprint, Link
from learnmart.models.format.manifest import MAX_MODEL_BYTES
from learnmart.models.steps.base import Batch, Step
from learnmart.models.steps.image import Pictures
from learnmart.models.steps.table import Numbers, Strings
from learnmart.models.steps.words import Text
from learnmart.validation import one_line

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


def convert_graph(given: OnnxModel, data: Dataset, task: TaskName | None, expected: TaskName | None) -> Draft:
    """`task` is what the owner asked for, and `expected` what the labels suggest."""
    whole = read_graph(given.graph)
    check_operators(whole, but={"ZipMap"})
    graph = tidied(whole, scores_of(whole))
    check_graph(content := graph.SerializeToString())
    session = Session(content, threads=1)

    def outputs(rows: Dataset) -> np.ndarray:
        return session.run([step.prepare({}, [])(Batch(rows), []) for step in feeds]).astype(np.float64)

    feeds = _feeds(inputs_of(graph), data, given)
    sample = _checked(outputs, data)
    if isinstance(data, Table):
        feeds = [
            read_numbers(
                lambda rows: Answers(outputs(rows)),
                data,
                step.columns,
                gaps=taken.type.tensor_type.elem_type in _FLOATS,
            )
            if isinstance(step, Numbers)
            else step
            for step, taken in zip(feeds, inputs_of(graph), strict=True)
        ]
    blueprint = Blueprint()
    blueprint.order_columns(data.schema)
    output = blueprint.graph(graph, [blueprint.add(step) for step in feeds], sample.shape[1])

    named = _classes_in(whole)
    regressor = any("Regressor" in node.op_type for node in graph.graph.node)
    classifies = sample.shape[1] > 1 or given.classes or named
    task = "classification" if classifies else task or ("regression" if regressor else expected)
    if task is None:
        raise UsageError("The graph gives one value for each row. Give labels, or say what its task is.")
    original = _labeller(whole, feeds, named) if named and not given.classes else None
    if task == "regression":
        return Draft(blueprint, output, None, None)
    link = link_for(sample)
    output = blueprint.probabilities(output, link)
    classes: list[Label] = (
        named if len(named) == blueprint.size(output) else list(range(blueprint.size(output)))
    )
    advice = "Export it with probabilities that agree with its labels"
    rescaled = rescaling(sample) if link == "share" else 0
    return Draft(blueprint, output, classes, original, advice, rescaled=rescaled)


def link_for(sample: np.ndarray) -> Link:
    """Outputs that stay between 0 and 1 are probabilities; any others are logits."""
    finite = sample[np.isfinite(sample)]
    return "share" if ((finite > -1e-4) & (finite < 1 + 1e-4)).all() else "softmax"


def scores_of(model: onnx.ModelProto) -> str:
    """The name of the value that holds the scores or probabilities."""
    scores = [node.input[0] for node in model.graph.node if node.op_type == "ZipMap" and node.input]
    floats = [each.name for each in model.graph.output if each.type.tensor_type.elem_type in _FLOATS]
    scores += sorted(floats, key=lambda name: not any(sign in name.lower() for sign in ("prob", "logit")))
    if not scores:
        raise ModelError("The graph gives no scores. Export it with probabilities or values as an output.")
    return scores[0]


def _checked(outputs: Callable[[Dataset], np.ndarray], data: Dataset) -> np.ndarray:
    return np.concatenate([outputs(chunk) for chunk in data.chunks(16 if data.kind == "image" else 1024)])


def _classes_in(model: onnx.ModelProto) -> list[Label]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in reversed(model.graph.node):
        if (
            node.op_type == "ArrayFeatureExtractor"
            and "classes" in node.input[0]
            and node.input[0] in weights
        ):
            return onnx.numpy_helper.to_array(weights[node.input[0]]).ravel().tolist()
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [name.decode(errors="replace") for name in attribute.strings] or list(attribute.ints)
    return []


def _labeller(whole: onnx.ModelProto, feeds: list[Step], classes: list[Label]) -> Original | None:
    """The labels that the untouched graph gives, where it has them as its first output."""
    if whole.graph.output[0].type.tensor_type.elem_type not in (
        onnx.TensorProto.INT64,
        onnx.TensorProto.STRING,
    ):
        return None
    graph = tidied(whole, whole.graph.output[0].name)
    session, places = (
        Session(graph.SerializeToString(), threads=1),
        {c: place for place, c in enumerate(classes)},
    )

    def original(rows: Dataset) -> Answers:
        values = [step.prepare({}, [])(Batch(rows), []) for step in feeds]
        return Answers(None, np.array([places[label] for label in session.raw(values).ravel().tolist()]))

    return original


def _feeds(inputs: list[onnx.ValueInfoProto], data: Dataset, given: OnnxModel) -> list[Step]:
    shapes = [[side.dim_value for side in each.type.tensor_type.shape.dim[1:]] for each in inputs]
    strings = [each.type.tensor_type.elem_type == onnx.TensorProto.STRING for each in inputs]
    if data.kind == "text":
        if strings != [True]:
            raise ModelError(
                "The graph does not take strings. Give its folder, with the tokenizer, or a TextClassifier."
            )
        return [Text(size=1)]
    if not isinstance(data, Table):
        if len(inputs) != 1 or strings[0]:
            raise ModelError("The graph does not take one batch of pixels. Check that it suits this data.")
        return [pictures_step(given.pixels, shapes[0])]
    by_name = len(inputs) > 1 or (
        shapes[0] in ([], [1]) and len(data.schema.columns) > 1 and not given.columns
    )
    groups = [_named(data, each.name) for each in inputs] if by_name else [columns_of(data, given.columns)]
    for each, shape, columns in zip(inputs, shapes, groups, strict=True):
        if all(shape) and np.prod(shape) != len(columns):
            raise ModelError(
                f"The graph's input {each.name!r} takes {int(np.prod(shape))} values, but the data has "
                f"{len(columns)} columns for it. Leave some out, or list the right ones as `columns`."
            )
    return [
        (Strings if text else Numbers)(columns=columns, size=len(columns))
        for text, columns in zip(strings, groups, strict=True)
    ]


def columns_of(table: Table, names: Any) -> tuple[Column, ...]:
    return table.schema.columns if names is None else tuple(c for name in names for c in _named(table, name))


def _named(table: Table, name: str) -> tuple[Column]:
    # Exporters turn whatever is not a letter or a digit into an underscore.
    for spelling in (name_key, lambda text: "".join(filter(str.isalnum, name_key(text)))):
        for column in table.schema.columns:
            if spelling(column.name) == spelling(name):
                return (column,)
    offered = list_names([column.name for column in table.schema.columns])
    raise ModelError(f"The model takes a column {name!r}, but the data has {offered}. Add or rename columns.")


def pictures_step(pixels: Pixels | Mapping[str, Any] | None, shape: list[int]) -> Pictures:
    """The stated preprocessing, with the size and layout of the graph's input where it is silent."""
    known: dict[str, Any] = {}
    if len(shape) == 3:
        last = shape[2] in (1, 3) and shape[0] not in (1, 3)
        depth, height, width = (shape[2], *shape[:2]) if last else shape
        known = {"channels_last": last, "channels": "grey" if depth == 1 else "rgb"}
        known |= {"height": height, "width": width} if height and width else {}
    try:
        stated = pixels if isinstance(pixels, Pixels) else Pixels.model_validate(known | dict(pixels or {}))
    except ValidationError as error:
        raise UsageError(
            f"Say how pictures are prepared for this model ({one_line(error)}): "
            "give pixels with a width and height and, if it was trained so, a mean and std."
        ) from error
    if pixels is None:
        warnings.warn(
            "Pictures are scaled from 0 to 1 for this model. "
            "If it was trained otherwise, give pixels with a mean and std.",
            LearnmartWarning,
            stacklevel=2,
        )
    return Pictures(size=stated.width * stated.height * stated.depth, **dict(stated))

"""Export a torch module to ONNX, and keep the module as the original to compare with."""

import copy
import logging
import warnings
from typing import Any

import numpy as np

from learnmart.conversion.comparison import TRIALS, Answers, ask
from learnmart.conversion.draft import Draft, Hints
from learnmart.conversion.onnx_graphs import (
    are_probabilities,
    columns_of,
    convert_graph,
    fed,
    link_for,
    pictures_step,
)
from learnmart.conversion.wrappers import OnnxModel, TorchModel
from learnmart.data.dataset import Dataset, Images, Table
from learnmart.errors import ModelError, UsageError, require_extra
from learnmart.graphs.writer import OPSET
from learnmart.models.blueprint import Link
from learnmart.models.steps.base import Batch
from learnmart.models.steps.compute import Probabilities
from learnmart.validation import one_line


def convert_module(given: TorchModel, data: Dataset, hints: Hints) -> Draft:
    torch = require_extra("torch", "torch", "Converting a torch module")
    require_extra("onnxscript", "torch", "Converting a torch module")
    if data.kind == "text" or (data.kind == "image" and given.pixels is None):
        raise UsageError(
            "A torch module needs its preprocessing as data. For pictures, add --pixels, or pass "
            "TorchModel(module, pixels=...). For text, export it to ONNX and pass TextClassifier."
        )
    traced = isinstance(given.module, torch.export.ExportedProgram)
    module = given.module.module() if traced else copy.deepcopy(given.module).cpu().float().eval()
    # A traced module may take only batches that are like the one that it was traced with.
    like = given.module.example_inputs[0][0] if traced else None

    def tensor(rows: Dataset, own: bool = True) -> Any:
        if isinstance(rows, Table):
            return torch.tensor(rows.numbers(columns_of(rows, given.columns)).astype(np.float32))
        if own and given.transform and isinstance(rows, Images):
            pictures = map(rows.open, range(len(rows)))
            return torch.stack([torch.as_tensor(given.transform(each)) for each in pictures]).float()
        return torch.tensor(fed([pictures_step(given.pixels, [])], rows)[0])

    def run(rows: Dataset) -> Any:
        batch = tensor(rows) if like is None else _filled(tensor(rows), like)
        result = module(batch)
        return (result if torch.is_tensor(result) else result[0])[: len(rows)]

    def scores(rows: Dataset) -> Answers:
        with torch.no_grad():
            results = list(map(run, rows.chunks(TRIALS[rows.kind].at_once if like is None else len(like))))
        return Answers(torch.cat(results).reshape(len(rows), -1).double().numpy())

    sample = np.asarray(ask(scores, data).outputs)
    link: Link = "independent" if hints.several_labels else link_for(sample)
    example = tensor(data.take([0, len(data) - 1]), own=False)
    if like is None:
        graph = _export(torch, module, example, torch.export.Dim("rows"))
    else:
        graph = _export(torch, module, _filled(example, like), torch.export.Dim.AUTO)
    exported = OnnxModel(graph, classes=given.classes, columns=given.columns, pixels=given.pixels)
    draft = convert_graph(exported, data, hints)

    def probabilities(rows: Dataset) -> Answers:
        raw = np.asarray(scores(rows).outputs)
        step = Probabilities(inputs=(0,), size=draft.task.width, link=link)
        return Answers(step.prepare({}, [raw.shape[1]])(Batch(rows), [raw]))

    advice = "Make pixels match your transform" if given.transform else "Remove what depends on the batch"
    if traced:
        advice = "Call its eval() before you save it"
    linked = draft.task.has_classes and not (hints.several_labels and are_probabilities(sample))
    return draft._replace(original=probabilities if linked else scores, advice=advice)


def _filled(batch: Any, like: Any) -> Any:
    return batch[np.arange(len(like)) % len(batch)].to(like.dtype)


def _export(torch: Any, module: Any, example: Any, rows: Any) -> Any:
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            shapes = ({0: rows},)
            program = torch.onnx.export(
                module, (example,), dynamo=True, opset_version=OPSET, dynamic_shapes=shapes, verbose=False
            )
        return program.model_proto
    except Exception as error:
        raise ModelError(
            f"torch cannot export the module ({one_line(error.__cause__ or error)[:120]}). "
            "Remove branches and loops that depend on the data."
        ) from error
    finally:
        chatter.setLevel(level)

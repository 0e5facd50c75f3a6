"""Export a torch module to ONNX, and keep the module as the original to compare with."""

import copy
import logging
import warnings
from typing import Any

import numpy as np

from learnmart.conversion.comparison import TRIALS, Answers, ask
from learnmart.conversion.draft import Draft, Hints
from learnmart.conversion.onnx_graphs import columns_of, convert_graph, fed, link_for, pictures_step
from learnmart.conversion.wrappers import OnnxModel, TorchModel
from learnmart.data.dataset import Dataset, Images, Table
from learnmart.errors import ModelError, UsageError, require_extra
from learnmart.graphs.writer import OPSET
from learnmart.models.steps.base import Batch
from learnmart.models.steps.compute import Probabilities
from learnmart.validation import one_line


def convert_module(given: TorchModel, data: Dataset, hints: Hints) -> Draft:
    torch = require_extra("torch", "torch", "Converting a torch module")
    require_extra("onnxscript", "torch", "Converting a torch module")
    if data.kind == "text" or (data.kind == "image" and given.pixels is None):
        raise UsageError(
            "A torch module needs its preprocessing as data. For pictures, pass "
            "TorchModel(module, pixels=...); for text, export it to ONNX and pass TextClassifier."
        )
    module = copy.deepcopy(given.module).cpu().float().eval()

    def tensor(rows: Dataset, own: bool = True) -> Any:
        if isinstance(rows, Table):
            return torch.tensor(rows.numbers(columns_of(rows, given.columns)), dtype=torch.float32)
        if own and given.transform and isinstance(rows, Images):
            pictures = map(rows.open, range(len(rows)))
            return torch.stack([torch.as_tensor(given.transform(each)) for each in pictures]).float()
        return torch.tensor(fed([pictures_step(given.pixels, [])], rows)[0])

    def scores(rows: Dataset) -> Answers:
        with torch.no_grad():
            results = [module(tensor(chunk)) for chunk in rows.chunks(TRIALS[rows.kind].at_once)]
        firsts = [result if torch.is_tensor(result) else result[0] for result in results]
        return Answers(torch.cat(firsts).reshape(len(rows), -1).double().numpy())

    link = link_for(np.asarray(ask(scores, data).outputs))
    graph = _export(torch, module, tensor(data.take([0, len(data) - 1]), own=False))
    exported = OnnxModel(graph, classes=given.classes, columns=given.columns, pixels=given.pixels)
    draft = convert_graph(exported, data, hints)

    def probabilities(rows: Dataset) -> Answers:
        raw = np.asarray(scores(rows).outputs)
        step = Probabilities(inputs=(0,), size=max(raw.shape[1], 2), link=link)
        return Answers(step.prepare({}, [raw.shape[1]])(Batch(rows), [raw]))

    advice = "Make pixels match your transform" if given.transform else "Remove what depends on the batch"
    return draft._replace(original=probabilities if draft.task.has_classes else scores, advice=advice)


def _export(torch: Any, module: Any, example: Any) -> Any:
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            shapes = ({0: torch.export.Dim("rows")},)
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

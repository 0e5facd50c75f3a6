"""A Hugging Face text classifier, given as ONNX with its tokenizer."""

import json
from pathlib import Path

from learnmart.data.dataset import Dataset
from learnmart.errors import ModelError, UsageError
from learnmart.graphs.checks import inputs_of
from learnmart.models.blueprint import Blueprint
from learnmart.models.conversion.draft import Draft
from learnmart.models.conversion.onnx_graphs import read_bounded, read_graph, scores_of
from learnmart.models.conversion.tidying import tidied
from learnmart.models.conversion.wrappers import TextClassifier
from learnmart.models.steps.transformer import Transformer


def convert_text_classifier(given: TextClassifier, data: Dataset) -> Draft:
    if data.kind != "text":
        raise ModelError("A text classifier takes one column of text. Name that column with --text.")
    if not 4 <= given.max_tokens <= 8192:
        raise UsageError(f"max_tokens is {given.max_tokens}. Give a number from 4 to 8,192.")
    path = Path(given.graph)
    path = _beside(path, "model.onnx", "onnx/model.onnx") if path.is_dir() else path
    whole = read_graph(path)
    scores = scores_of(whole)
    shape = next(each for each in whole.graph.output if each.name == scores).type.tensor_type.shape.dim
    config = _beside(path.parent, "config.json", "../config.json")
    try:
        settings = json.loads(config.read_bytes()) if config.is_file() else {}
        names = [name for _, name in sorted((int(k), v) for k, v in settings.get("id2label", {}).items())]
        positions = int(settings.get("max_position_embeddings", given.max_tokens))
    except (ValueError, AttributeError, TypeError) as error:
        raise ModelError(f"{config} is damaged. Download it again.") from error
    size = shape[1].dim_value or len(given.classes or names) if len(shape) == 2 else 0
    if not size:
        raise ModelError("The graph gives no score for each class. Export it for text classification.")

    graph, blueprint = tidied(whole, scores), Blueprint()
    fixed = [
        each.type.tensor_type.shape.dim[-1].dim_value
        for each in inputs_of(graph)
        if each.type.tensor_type.shape.dim
    ]
    tokenizer = Path(given.tokenizer or _beside(path.parent, "tokenizer.json", "../tokenizer.json"))
    step = Transformer(
        size=size,
        part=blueprint.part(graph.SerializeToString(deterministic=True)),
        tokenizer=blueprint.part(
            read_bounded(tokenizer / "tokenizer.json" if tokenizer.is_dir() else tokenizer)
        ),
        max_tokens=max(4, min(given.max_tokens, positions, *filter(None, fixed))),
    )
    output = blueprint.probabilities(blueprint.add(step))
    unnamed = len(names) != blueprint.size(output) or str(names[0]).startswith("LABEL_")
    return Draft(blueprint, output, list(range(blueprint.size(output))) if unnamed else names, None)


def _beside(folder: Path, *names: str) -> Path:
    return next((folder / name for name in names if (folder / name).is_file()), folder / names[0])

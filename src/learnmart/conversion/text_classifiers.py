"""A Hugging Face text classifier, given as ONNX with its tokenizer."""

from pathlib import Path

from learnmart.conversion.draft import Draft
from learnmart.conversion.heads import Hints, draft_of_head, label_names
from learnmart.conversion.onnx_graphs import read_bounded, read_graph, scores_of
from learnmart.conversion.tidying import tidied
from learnmart.conversion.wrappers import TextClassifier
from learnmart.data.dataset import list_names
from learnmart.encoders.networks.checkpoint import blaming
from learnmart.encoders.networks.hub import EXPORTS, Repository
from learnmart.encoders.networks.text import first_position, positions_of
from learnmart.errors import ModelError, UsageError
from learnmart.graphs.checks import inputs_of
from learnmart.models.blueprint import Blueprint
from learnmart.models.steps.transformer import MAX_TOKENS, Transformer, role_of


def convert_text_classifier(given: TextClassifier, hints: Hints) -> Draft:
    if not 4 <= given.max_tokens <= MAX_TOKENS:
        raise UsageError(f"max_tokens is {given.max_tokens}. Give a number from 4 to {MAX_TOKENS:,}.")
    path = Path(given.graph)
    path = _beside(path, *EXPORTS) if path.is_dir() else path
    whole = read_graph(path)
    scores = scores_of(whole)
    shape = next(each for each in whole.graph.output if each.name == scores).type.tensor_type.shape.dim
    folder = Repository(_beside(path.parent, "config.json", "../config.json").parent)
    config = folder.json("config.json")
    size = shape[1].dim_value or len(given.classes or label_names(config)) if len(shape) == 2 else 0
    if not size:
        raise ModelError("The graph gives no score for each class. Export it for text classification.")

    graph, blueprint = tidied(whole, scores), Blueprint()
    names = [each.name for each in inputs_of(graph)]
    roles = list(map(role_of, names))
    if roles.count("ids") != 1:
        raise ModelError(
            f"The graph's inputs are {list_names(names)}, and it is not clear which takes what. "
            "Export it with the names input_ids, attention_mask, token_type_ids and position_ids."
        )
    shapes = (each.type.tensor_type.shape.dim for each in inputs_of(graph))
    fixed = [shape[-1].dim_value for shape in shapes if shape]
    tokenizer = Path(given.tokenizer or _beside(path.parent, "tokenizer.json", "../tokenizer.json"))
    definition = read_bounded(tokenizer / "tokenizer.json" if tokenizer.is_dir() else tokenizer)
    with blaming(folder):
        step = Transformer(
            size=size,
            part=blueprint.part(graph.SerializeToString(deterministic=True)),
            tokenizer=blueprint.part(definition),
            max_tokens=max(4, min(filter(None, [given.max_tokens, positions_of(config), *fixed]))),
            first_position=first_position(config) if "positions" in roles else 0,
        )
    draft = draft_of_head(blueprint, blueprint.add(step), config, hints)
    # A README with no config.json beside it need not be about this model.
    return draft._replace(license=folder.license if config else None)


def _beside(folder: Path, *names: str) -> Path:
    return next((folder / name for name in names if (folder / name).is_file()), folder / names[0])

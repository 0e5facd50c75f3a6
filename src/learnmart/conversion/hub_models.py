"""A classifier of text or pictures from Hugging Face, by its name, its folder or its ONNX export."""

from collections import Counter
from pathlib import Path
from typing import Any

from learnmart.conversion.draft import Draft, Hints
from learnmart.conversion.onnx_graphs import pictures_step, read_bounded, read_graph, scores_of
from learnmart.conversion.tidying import tidied
from learnmart.conversion.wrappers import HubModel, TextClassifier
from learnmart.data.labels import classes_of
from learnmart.data.names import list_names
from learnmart.data.schema import Label, label_key
from learnmart.data.tasks.classification import Classification
from learnmart.data.tasks.multilabel import Multilabel
from learnmart.data.tasks.regression import Regression
from learnmart.encoders.networks import text, vision
from learnmart.encoders.networks.checkpoint import blaming
from learnmart.encoders.networks.hub import EXPORTS, SCHEME, WEIGHTS, Repository
from learnmart.errors import ModelError, UsageError
from learnmart.graphs.checks import inputs_of
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import Source
from learnmart.models.model import Model
from learnmart.models.steps.compute import Graph
from learnmart.models.steps.transformer import MAX_TOKENS, Transformer, role_of
from learnmart.models.synonyms import match_synonyms
from learnmart.storage import PathLike
from learnmart.validation import checked

_PROBLEMS = (None, "single_label_classification", "multi_label_classification", "regression")


def load_hub_model(name: PathLike) -> Model:
    """The model as it is, with its own names for the classes."""
    draft = convert_hub_model(HubModel(name), None, Hints())
    return draft.build().replace(ref=draft.sources[0].name if draft.sources else None)


def convert_hub_model(given: HubModel, _: object, hints: Hints) -> Draft:
    repository = Repository(given.name)
    config = repository.json("config.json")
    family, blueprint = config.get("model_type"), Blueprint()
    export = next(filter(repository.has, EXPORTS), None)
    # The owner of a folder exported it on purpose; on the Hub, an export is often the work of a bot.
    built = repository.folder is None and repository.has(WEIGHTS) and str(family) in text.FAMILIES
    if family in vision.FAMILIES:
        draft = _draft_of_head(blueprint, _read_pictures(blueprint, repository), config, hints)
    elif repository.has("preprocessor_config.json"):
        raise ModelError(
            f"{repository} is a model of type {str(family)[:40]!r}. For pictures, use one of these types: "
            f"{', '.join(vision.FAMILIES)}; or give its ONNX file, with --pixels."
        )
    elif export and not built:
        tokenizer = repository.path("tokenizer.json") if repository.folder is None else None
        exported = TextClassifier(repository.path(export), tokenizer, classes=given.classes)
        draft = convert_text_classifier(exported, None, hints)
    else:
        draft = _draft_of_head(blueprint, _read_text(blueprint, repository), config, hints)
    if repository.folder is not None:
        return draft._replace(license=repository.license)
    source = Source(name=f"{SCHEME}{repository}@{repository.commit}", license=repository.license)
    return draft._replace(license=source.license, sources=(source,))


def convert_text_classifier(given: TextClassifier, _: object, hints: Hints) -> Draft:
    if not 4 <= given.max_tokens <= MAX_TOKENS:
        raise UsageError(f"max_tokens is {given.max_tokens}. Give a number from 4 to {MAX_TOKENS:,}.")
    path = Path(given.graph)
    path = _beside(path, *EXPORTS) if path.is_dir() else path
    whole = read_graph(path)
    scores = scores_of(whole)
    shape = next(each for each in whole.graph.output if each.name == scores).type.tensor_type.shape.dim
    folder = Repository(_beside(path.parent, "config.json", "../config.json").parent)
    config = folder.json("config.json")
    size = shape[1].dim_value or len(given.classes or _label_names(config)) if len(shape) == 2 else 0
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
            max_tokens=max(4, min(filter(None, [given.max_tokens, text.positions_of(config), *fixed]))),
            first_position=text.first_position(config) if "positions" in roles else 0,
            keeps_end=text.keeps_end(folder, definition),
        )
    draft = _draft_of_head(blueprint, blueprint.add(step), config, hints)
    # A README with no config.json beside it need not be about this model.
    return draft._replace(license=folder.license if config else None)


def _beside(folder: Path, *names: str) -> Path:
    return next((folder / name for name in names if (folder / name).is_file()), folder / names[0])


def _read_text(blueprint: Blueprint, repository: Repository) -> int:
    network = text.text_classifier(repository)
    step = checked(
        Transformer,
        size=network.dimensions,
        part=blueprint.part(network.graph),
        tokenizer=blueprint.part(network.tokenizer),
        max_tokens=min(network.window, MAX_TOKENS),
        keeps_end=text.keeps_end(repository, network.tokenizer),
    )
    return blueprint.add(step)


def _read_pictures(blueprint: Blueprint, repository: Repository) -> int:
    network = vision.picture_classifier(repository)
    pixels = blueprint.add(pictures_step(network.pixels, []))
    return blueprint.add(Graph(inputs=(pixels,), size=network.dimensions, part=blueprint.part(network.graph)))


def _label_names(config: dict[str, Any]) -> list[str]:
    try:
        return [str(name) for _, name in sorted((int(k), v) for k, v in config.get("id2label", {}).items())]
    except (ValueError, AttributeError, TypeError) as error:
        raise ModelError("The model's config.json has a damaged id2label. Download it again.") from error


def _draft_of_head(blueprint: Blueprint, scores: int, config: dict[str, Any], hints: Hints) -> Draft:
    """The scores as a number, or as the probabilities of named classes, going by `config.json`."""
    problem, size = config.get("problem_type"), blueprint.size(scores)
    if problem not in _PROBLEMS:
        raise ModelError(f"The model's problem_type is {str(problem)[:40]!r}. Correct its config.json.")
    if problem == "regression" and size > 1:
        raise ModelError(f"The model predicts {size} numbers for each row. Use one that predicts one.")
    if problem == "regression" or (problem is None and size == 1 and not hints.two_classes):
        return Draft(blueprint, scores, Regression())
    names, count = _label_names(config), max(size, 2)
    classes: list[Label] = list(range(count))
    if len(names) == count and not names[0].startswith("LABEL_"):
        classes = match_synonyms(_distinct(names), [] if hints.labels is None else classes_of(hints.labels))
    if size > 1 and (problem == "multi_label_classification" or (problem is None and hints.several_labels)):
        return Draft(blueprint, blueprint.probabilities(scores, "independent"), Multilabel(tuple(classes)))
    return Draft(blueprint, blueprint.probabilities(scores), Classification(tuple(classes)))


def _distinct(names: list[str]) -> list[Label]:
    """A repeated name, like the bird and the machine called "crane", gets the number of its output."""
    uses = Counter(map(label_key, names))
    return [name if uses[label_key(name)] == 1 else f"{name} ({place})" for place, name in enumerate(names)]

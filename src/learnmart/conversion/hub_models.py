"""A classifier of text or pictures from Hugging Face, by its name or its folder."""

from learnmart.conversion.draft import Draft
from learnmart.conversion.heads import Hints, draft_of_head
from learnmart.conversion.onnx_graphs import pictures_step
from learnmart.conversion.text_classifiers import convert_text_classifier
from learnmart.conversion.wrappers import HubModel, TextClassifier
from learnmart.encoders.networks import text, vision
from learnmart.encoders.networks.hub import EXPORTS, SCHEME, WEIGHTS, Repository
from learnmart.encoders.pixels import Pixels
from learnmart.errors import ModelError
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import Source
from learnmart.models.model import Model
from learnmart.models.steps.compute import Graph
from learnmart.models.steps.transformer import MAX_TOKENS, Transformer
from learnmart.storage import PathLike
from learnmart.validation import checked


def load_hub_model(name: PathLike) -> Model:
    """The model as it is, with its own names for the classes."""
    draft = convert_hub_model(HubModel(name), Hints())
    return draft.build(draft.classes).replace(ref=draft.sources[0].name if draft.sources else None)


def convert_hub_model(given: HubModel, hints: Hints) -> Draft:
    repository = Repository(given.name)
    config = repository.json("config.json")
    family, blueprint = config.get("model_type"), Blueprint()
    export = next(filter(repository.has, EXPORTS), None)
    # The owner of a folder exported it on purpose; on the Hub, an export is often the work of a bot.
    built = repository.folder is None and repository.has(WEIGHTS) and str(family) in text.FAMILIES
    if family in vision.FAMILIES:
        draft = draft_of_head(blueprint, _read_pictures(blueprint, repository), config, hints)
    elif repository.has("preprocessor_config.json"):
        raise ModelError(
            f"{repository} is a model of type {str(family)[:40]!r}. For pictures, use one of these types: "
            f"{', '.join(vision.FAMILIES)}; or give its ONNX file, with --pixels."
        )
    elif export and not built:
        tokenizer = repository.path("tokenizer.json") if repository.folder is None else None
        exported = TextClassifier(repository.path(export), tokenizer, classes=given.classes)
        draft = convert_text_classifier(exported, hints)
    else:
        draft = draft_of_head(blueprint, _read_text(blueprint, repository), config, hints)
    if repository.folder is not None:
        return draft._replace(license=repository.license)
    source = Source(name=f"{SCHEME}{repository}@{repository.commit}", license=repository.license)
    return draft._replace(license=source.license, sources=(source,))


def _read_text(blueprint: Blueprint, repository: Repository) -> int:
    network = text.text_classifier(repository)
    step = checked(
        Transformer,
        size=network.dimensions,
        part=blueprint.part(network.graph),
        tokenizer=blueprint.part(network.tokenizer),
        max_tokens=min(network.window, MAX_TOKENS),
    )
    return blueprint.add(step)


def _read_pictures(blueprint: Blueprint, repository: Repository) -> int:
    network = vision.picture_classifier(repository)
    pixels = blueprint.add(pictures_step(checked(Pixels, **network.pixels), []))
    return blueprint.add(Graph(inputs=(pixels,), size=network.dimensions, part=blueprint.part(network.graph)))

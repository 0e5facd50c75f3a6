"""Encoders built from a Hugging Face repository, on the Hub or in a folder."""

from collections.abc import Sequence
from functools import partial
from importlib import resources

import numpy as np

from learnmart.encoders.definitions import SentenceDefinition
from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.networks import siglip, text, vision
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.recipe import AS_PUBLISHED, Recipe
from learnmart.encoders.networks.tokens import Tokenizer
from learnmart.encoders.pictures import ImageEncoder, levelled
from learnmart.encoders.sentences import SentenceEncoder
from learnmart.encoders.tolerance import SIGLIP
from learnmart.errors import UnavailableError
from learnmart.graphs.writer import GraphWriter
from learnmart.progress import announce
from learnmart.storage import digest

# About 750 words of English. More windows cost time in proportion, and barely move the mean.
MOST_WINDOWS = 4
# On many subjects and in many registers, so that their mean holds only what all text shares.
_NEUTRAL_TEXTS = resources.files(__package__).joinpath("neutral_texts.txt")


def built_in(space: str, repository: str, recipe: Recipe, name: str | None) -> NetworkEncoder:
    """One of our own choices, whose revision is pinned."""
    encoder = pretrained(Repository(f"hf://{repository}"), name, recipe)
    if encoder.space != space:
        raise UnavailableError(
            f"The files of {repository} in Hugging Face's cache are not those of the Hub. "
            "Delete that model from the cache, and it is downloaded again."
        )
    return encoder


def pretrained(
    repository: Repository, name: str | None = None, recipe: Recipe = AS_PUBLISHED
) -> NetworkEncoder:
    """The repository's network as an encoder of text or of pictures, whichever it takes."""
    # A market is told the name, and a folder's path is nobody's business.
    name = name or (repository.folder.resolve().name if repository.folder else repository.name)
    _announce_download(repository, f"the encoder {name}")
    if repository.json("config.json").get("model_type") in vision.ENCODER_FAMILIES:
        return _of_pictures(repository, name, recipe)
    return _of_sentences(repository, name, recipe)


def _of_pictures(repository: Repository, name: str, recipe: Recipe) -> ImageEncoder:
    reads_captions = repository.json("config.json")["model_type"] == "siglip"
    # Vectors that must meet their captions' are not moved.
    network = vision.picture_network(
        repository, GraphWriter.unit_rows if reads_captions else levelled, recipe
    )
    encoder = ImageEncoder.of(network.pixels, network.graph, network.dimensions, name)
    if reads_captions:
        encoder.read_captions, encoder.own_tolerance = partial(read_captions, repository, recipe), SIGLIP
    return encoder


def _of_sentences(repository: Repository, name: str, recipe: Recipe) -> SentenceEncoder:
    network = text.sentence_network(repository, recipe)
    definition = SentenceDefinition(
        graph=digest(network.graph),
        tokenizer=digest(network.tokenizer),
        dimensions=network.dimensions,
        window=network.window,
        most_windows=MOST_WINDOWS,
        neutral_texts=tuple(_NEUTRAL_TEXTS.read_text("utf-8").splitlines()),
    )
    parts = {definition.graph: network.graph, definition.tokenizer: network.tokenizer}
    return SentenceEncoder(definition, parts.__getitem__, name)


def read_captions(repository: Repository | str, recipe: Recipe, captions: Sequence[str]) -> np.ndarray:
    """Unit vectors from SigLIP's tower for text, which is built for this call and then freed."""
    from learnmart.graphs.runtime import Session, thread_count

    repository = Repository(repository) if isinstance(repository, str) else repository
    _announce_download(repository, "the network that reads class names")
    network = siglip.caption_network(repository, recipe)
    session = Session(network.graph, threads=thread_count())
    tokenizer = Tokenizer(network.tokenizer)
    pieces = tokenizer.ids(captions, tokenizer.room(network.window))
    vectors = np.concatenate([session.run(tokenizer.batch([piece]), network.dimensions) for piece in pieces])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _announce_download(repository: Repository, what: str) -> None:
    if size := repository.missing_bytes():
        source = f"{repository}, {size / 1e6:,.0f} MB, licence {repository.license or 'not stated'}"
        announce(f"Downloading {what} once ({source}).", always=True)

"""Encoders built from a Hugging Face repository, on the Hub or in a folder."""

from functools import cache
from importlib import resources

from learnmart.encoders.definitions import SentenceDefinition
from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.networks import text, vision
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.pictures import ImageEncoder, levelled
from learnmart.encoders.sentences import SentenceEncoder
from learnmart.encoders.tolerance import Tolerance
from learnmart.errors import UnavailableError
from learnmart.progress import announce
from learnmart.storage import digest

# About 750 words of English. More windows cost time in proportion, and barely move the mean.
MOST_WINDOWS = 4
# On many subjects and in many registers, so that their mean holds only what all text shares.
_NEUTRAL_TEXTS = resources.files(__package__).joinpath("neutral_texts.txt")


@cache
def built_in(name: str, repository: str, space: str, tolerance: Tolerance, seconds: float) -> NetworkEncoder:
    """One of our own choices, whose revision is pinned."""
    encoder = pretrained(Repository(f"hf://{repository}"), name, tolerance)
    if encoder.space != space:
        raise UnavailableError(
            f"Hugging Face's cache holds only part of {repository}. Connect to the Hub once."
        )
    encoder.seconds = seconds
    return encoder


def pretrained(repository: Repository, name: str = "", tolerance: Tolerance | None = None) -> NetworkEncoder:
    """The repository's network as an encoder of text or of pictures, whichever it takes."""
    # A market is told the name, and a folder's path is nobody's business.
    name = name or (repository.folder.resolve().name if repository.folder else repository.name)
    if size := repository.missing_bytes():
        source = f"{repository}, {size / 1e6:,.0f} MB, licence {repository.license or 'not stated'}"
        announce(f"Downloading the encoder {name} once ({source}).", always=True)
    if repository.json("config.json").get("model_type") in vision.FAMILIES:
        pictures = vision.picture_network(repository, finish=levelled)
        return ImageEncoder.of(pictures.pixels, pictures.graph, pictures.dimensions, name, tolerance)
    network = text.sentence_network(repository)
    definition = SentenceDefinition(
        graph=digest(network.graph),
        tokenizer=digest(network.tokenizer),
        dimensions=network.dimensions,
        window=network.window,
        most_windows=MOST_WINDOWS,
        neutral_texts=tuple(_NEUTRAL_TEXTS.read_text("utf-8").splitlines()),
    )
    parts = {definition.graph: network.graph, definition.tokenizer: network.tokenizer}
    return SentenceEncoder(definition, parts.__getitem__, name, tolerance)

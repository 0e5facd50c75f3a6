"""Encoders stated as data, for models and markets to store. Light to import."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Discriminator, Field, RootModel, Tag

from learnmart.data.schema import MAX_NAME_LENGTH, Kind, Record
from learnmart.encoders.pixels import Pixels
from learnmart.graphs.parts import Digest
from learnmart.validation import read_record

Dimensions = Annotated[int, Field(ge=1, le=16_384)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class PictureDefinition(Record):
    """Preprocessing, and the digest of the graph that takes it to centred unit rows."""

    kind: ClassVar[Kind] = "image"

    format: Literal[1] = 1
    pixels: Pixels
    graph: Digest
    dimensions: Dimensions

    def digests(self) -> tuple[str, ...]:
        return (self.graph,)


class SentenceDefinition(Record):
    """A tokenizer, and a graph from its tokens and their mask to one vector.

    A text is cut into at most `most_windows` windows of `window` tokens. What the vectors of `neutral_texts`
    share is taken from every text's.
    """

    kind: ClassVar[Kind] = "text"

    format: Literal[2] = 2
    type: Literal["sentences"] = "sentences"
    graph: Digest
    tokenizer: Digest
    dimensions: Dimensions
    window: int = Field(ge=4, le=8192)
    most_windows: int = Field(ge=1, le=16)
    neutral_texts: tuple[Name, ...] = Field(min_length=1, max_length=256, repr=False)

    def digests(self) -> tuple[str, ...]:
        return self.graph, self.tokenizer


class CodeDefinition(Record):
    """Names an encoder that is Python. Whoever runs the model must have registered it themselves."""

    format: Literal[2] = 2
    type: Literal["code"] = "code"
    kind: Literal["text", "image"]
    name: Name
    space: Name
    dimensions: Dimensions

    def digests(self) -> tuple[str, ...]:
        return ()


def _type_of(definition: Any) -> Any:
    # Definitions of format 1 are all of pictures, and have no `type`.
    return (definition if isinstance(definition, dict) else vars(definition)).get("type", "pictures")


Definition = Annotated[
    Annotated[PictureDefinition, Tag("pictures")]
    | Annotated[SentenceDefinition, Tag("sentences")]
    | Annotated[CodeDefinition, Tag("code")],
    Discriminator(lambda value: _type_of(value) if isinstance(value, dict | Record) else None),
]


def read_definition(content: bytes) -> Definition:
    """The definition in a stranger's JSON."""
    return read_record(RootModel[Definition], content, "The encoder", 2**16).root

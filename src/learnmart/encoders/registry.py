"""The encoders that have names, and which one some data gets."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from learnmart.data.schema import KIND_NAMES, Kind
from learnmart.encoders import spaces
from learnmart.encoders.base import Encoder
from learnmart.encoders.definitions import CodeDefinition, Definition
from learnmart.encoders.network import Fetch
from learnmart.encoders.pictures import ImageEncoder
from learnmart.encoders.tolerance import Tolerance
from learnmart.errors import ModelError, UsageError

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset

Choice = Encoder | str | os.PathLike[str] | None


class Registration(NamedTuple):
    """What is known of an encoder without loading it, which may take a download."""

    kind: Kind
    space: str
    load: Callable[[], Encoder]
    tolerance: Tolerance | None = None


def _later(function: str) -> Callable[[], Encoder]:
    return lambda: pkgutil.resolve_name(f"learnmart.encoders.{function}")()


ENCODERS = {
    "columns": Registration("table", spaces.TABLE_SPACE, _later("columns:ColumnEncoder")),
    "words": Registration("text", spaces.TEXT_SPACE, _later("words:WordEncoder")),
    "resnet18": Registration("image", spaces.RESNET_SPACE, _later("resnet:resnet_encoder")),
    "pixels": Registration("image", spaces.PIXEL_SPACE, _later("pictures:pixel_encoder")),
}
_DEFAULTS = {"table": "columns", "text": "words", "image": "resnet18"}


def register_encoder(encoder: Encoder) -> None:
    """Make an encoder of text or pictures known by its name, in this process."""
    if encoder.kind == "table":
        raise UsageError("Tables have one encoder, since search compares them column by column.")
    known = ENCODERS.setdefault(encoder.name, Registration(encoder.kind, encoder.space, lambda: encoder))
    if known.space != encoder.space:
        raise UsageError(f"Another encoder is already called {encoder.name!r}. Choose another name.")


def name_of(space: str) -> str | None:
    """The name under which the encoder of this space is registered."""
    return next((name for name, known in ENCODERS.items() if known.space == space), None)


def encoder_in(space: str, held: Iterable[Encoder] = ()) -> Encoder | None:
    """The encoder of a space: one of those `held`, which need no download, or else a registered one."""
    found = next((encoder for encoder in held if encoder.space == space), None)
    return found or (ENCODERS[name].load() if (name := name_of(space)) else None)


def restore_encoder(definition: Definition, fetch: Fetch, name: str | None = None) -> Encoder:
    """The encoder that a model or a market stored."""
    if isinstance(definition, CodeDefinition):
        known = ENCODERS.get(definition.name)
        if known is None or (known.kind, known.space) != (definition.kind, definition.space):
            raise ModelError(
                f"The model needs the encoder {definition.name!r}, which is Python and so is not part of it. "
                "Get that encoder from its author, and pass it to learnmart.register_encoder."
            )
        return known.load()
    encoder = ImageEncoder(definition, fetch, name)
    if registered := name_of(encoder.space):
        return type(encoder)(definition, fetch, registered, ENCODERS[registered].tolerance)
    return encoder


def open_encoder(choice: Encoder | str | os.PathLike[str], held: Iterable[Encoder] = ()) -> Encoder:
    """The encoder of this name."""
    if isinstance(choice, Encoder):
        return choice
    if choice not in ENCODERS:
        raise UsageError(f"There is no encoder {choice!r}. Use one of {', '.join(ENCODERS)}.")
    return encoder_in(ENCODERS[str(choice)].space, held) or ENCODERS[str(choice)].load()


def _default(data: Dataset, held: Sequence[Encoder]) -> Encoder | str:
    # Pictures keep the encoder that the models at hand were built on, such as that of thumbnails.
    own = (each for each in held if each.kind == data.kind == "image" and each.space != spaces.RESNET_SPACE)
    return next(own, _DEFAULTS[data.kind])


def choose_encoder(data: Dataset, choice: Choice = None, held: Iterable[Encoder] = ()) -> Encoder:
    """The encoder for `data`: the chosen one, or else the default for its kind.

    `held` are those at hand, in models or a market. They need no download.
    """
    held = list(held)
    encoder = open_encoder(choice or _default(data, held), held)
    if encoder.kind != data.kind:
        if isinstance(choice, ImageEncoder):  # 0.1 took a market's image encoder along with any data
            return choose_encoder(data, None, held)
        suitable = ", ".join(name for name, known in ENCODERS.items() if known.kind == data.kind)
        raise UsageError(
            f"The encoder {encoder.name} takes {KIND_NAMES[encoder.kind]}, not {KIND_NAMES[data.kind]}. "
            f"Use {suitable}, or leave the choice out."
        )
    return encoder.for_inputs(data.schema)

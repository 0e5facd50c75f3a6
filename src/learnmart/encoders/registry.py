"""The encoders that have names, and which one some data gets."""

from __future__ import annotations

import os
import pkgutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from learnmart.data.schema import KIND_NAMES, Kind
from learnmart.encoders import spaces
from learnmart.encoders.base import Encoder
from learnmart.encoders.definitions import CodeDefinition, Definition
from learnmart.encoders.language import encoder_for_language
from learnmart.encoders.network import Fetch, NetworkEncoder
from learnmart.encoders.networks.recipe import Recipe
from learnmart.encoders.pictures import ImageEncoder
from learnmart.encoders.sentences import SentenceEncoder
from learnmart.encoders.tolerance import DINOV2, E5, SENTENCES, SIGLIP, Tolerance
from learnmart.errors import LearnmartWarning, ModelError, NotFoundError, UnavailableError, UsageError
from learnmart.progress import announce

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset, Texts

Choice = Encoder | str | os.PathLike[str] | None
Choices = Choice | Sequence[Encoder | str | os.PathLike[str]]


class Registration(NamedTuple):
    """What is known of an encoder without loading it, which may take a download."""

    kind: Kind
    space: str
    load: Callable[[], Encoder]
    tolerance: Tolerance | None = None
    seconds: float | None = None
    read_captions: Callable[[Sequence[str]], np.ndarray] | None = None


def _later(function: str, *arguments: object) -> Callable[..., Any]:
    return lambda *more: pkgutil.resolve_name(f"learnmart.encoders.{function}")(*arguments, *more)


def _hub(
    kind: Kind, space: str, tolerance: Tolerance, repository: str, recipe: Recipe, seconds: float
) -> Registration:
    @cache
    def load() -> Encoder:
        from learnmart.encoders.pretrained import built_in

        return _as_registered(built_in(space, repository, recipe, name_of(space)))

    return Registration(kind, space, load, tolerance, seconds)


_ENGLISH = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
_E5 = "intfloat/e5-small-v2@ffb93f3bd4047442299a41ebb6fa998a38507c52"
_DINOV2 = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
_SIGLIP = "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"

ENCODERS = {
    "columns": Registration("table", spaces.TABLE_SPACE, _later("columns:ColumnEncoder")),
    "words": Registration("text", spaces.TEXT_SPACE, _later("words:WordEncoder")),
    "english": _hub("text", spaces.ENGLISH_SPACE, SENTENCES, _ENGLISH, Recipe(window=256, prompt=""), 3e-4),
    "e5": _hub("text", spaces.E5_SPACE, E5, _E5, Recipe(int8=True, window=128, prompt="query: "), 4e-4),
    "multilingual": _hub(
        "text", spaces.MULTILINGUAL_SPACE, SENTENCES, _MULTILINGUAL, Recipe(window=128, prompt=""), 6e-4
    ),
    "dinov2": _hub("image", spaces.DINOV2_SPACE, DINOV2, _DINOV2, Recipe(), 0.17),
    "siglip": _hub("image", spaces.SIGLIP_SPACE, SIGLIP, _SIGLIP, Recipe(int8=True), 0.25)._replace(
        read_captions=_later("pretrained:read_captions", f"hf://{_SIGLIP}", Recipe(int8=True))
    ),
    "resnet18": Registration("image", spaces.RESNET_SPACE, _later("resnet:resnet_encoder")),
    "pixels": Registration("image", spaces.PIXEL_SPACE, _later("pictures:pixel_encoder")),
}
# What a learner reads side by side, in place of the one encoder that a specification gets by default.
_TO_LEARN_FROM = {"english": ("e5", "english"), "dinov2": ("siglip",)}
# What stands in for a default that cannot be downloaded.
_LIGHTER: dict[Kind, str] = {"text": "words", "image": "resnet18"}
# Defaults that could not be downloaded. Trying again in this process would only repeat the wait.
_unavailable: set[str] = set()


def register_encoder(encoder: Encoder) -> None:
    """Make an encoder of text or pictures known by its name, in this process."""
    if encoder.kind == "table":
        raise UsageError("Tables have one encoder, since search compares them column by column.")
    new = Registration(encoder.kind, encoder.space, lambda: encoder, encoder.tolerance)
    known = ENCODERS.setdefault(encoder.name, new)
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
    network = ImageEncoder if definition.kind == "image" else SentenceEncoder
    return _as_registered(network(definition, fetch, name))


def _as_registered(encoder: NetworkEncoder) -> NetworkEncoder:
    """Wherever a network came from, it gets the name and whatever else is registered for its space."""
    if name := name_of(encoder.space):
        known = ENCODERS[name]
        encoder.name, encoder.seconds = name, known.seconds
        encoder.own_tolerance = known.tolerance or encoder.own_tolerance
        if isinstance(encoder, ImageEncoder):
            encoder.read_captions = known.read_captions
    return encoder


def open_encoder(choice: Encoder | str | os.PathLike[str], held: Sequence[Encoder] = ()) -> Encoder:
    """The encoder of this name, Hugging Face id or folder. One of those `held` spares the download."""
    if isinstance(choice, Encoder):
        return choice
    if not isinstance(choice, str | os.PathLike):
        raise UsageError(f"A {type(choice).__name__} is not an encoder. Give a name, such as 'english'.")
    name = os.fspath(choice)
    if known := ENCODERS.get(name.strip().lower()) or ENCODERS.get(name):
        return encoder_in(known.space, held) or known.load()
    if not Path(name).is_dir():
        if named := [each for each in held if each.name == name.removeprefix("hf://")]:
            return named[0]
        if "/" not in name:
            raise UsageError(
                f"There is no encoder {name!r}. Use one of {', '.join(ENCODERS)}, a Hugging Face id such as "
                "ORG/NAME, or a folder."
            )
    from learnmart.encoders.networks.hub import Repository
    from learnmart.encoders.pretrained import pretrained

    return _as_registered(pretrained(Repository(name)))


def choose_encoder(data: Dataset, choice: Choice = None, held: Sequence[Encoder] = ()) -> Encoder:
    """The encoder for `data`: the chosen one, or else one that suits it.

    `held` are those at hand, in models or a market. They need no download.
    """
    encoder = _defaults(data, held, {})[0] if choice is None else open_encoder(choice, held)
    if encoder.kind == "text" and any(column.type == "text" for column in data.schema.columns):
        from learnmart.encoders.columns import ColumnEncoder

        return ColumnEncoder(data.schema, encoder)
    if encoder.kind != data.kind:
        suitable = ", ".join(name for name, known in ENCODERS.items() if known.kind == data.kind)
        raise UsageError(
            f"The encoder {encoder.name} takes {KIND_NAMES[encoder.kind]}, not {KIND_NAMES[data.kind]}. "
            f"Use {suitable}, or leave the choice out."
        )
    return encoder.for_inputs(data.schema)


def choose_encoders(data: Dataset, choice: Choices = None, held: Sequence[Encoder] = ()) -> list[Encoder]:
    """The encoders to learn from, side by side: those chosen, in a list or with commas, or the best known.

    A table with free text gets one encoder of columns for each encoder of its text.
    """
    from learnmart.data.dataset import Table
    from learnmart.encoders.columns import free_text

    chosen: Sequence[Choice] = listed_encoders(choice)
    if not chosen:
        texts = free_text(data) if isinstance(data, Table) else None
        chosen = _defaults(texts or data, held, _TO_LEARN_FROM)
    encoders = [choose_encoder(data, each, held) for each in chosen]
    return list({(getattr(each, "for_text", None) or each).space: each for each in encoders}.values())


def listed_encoders(choice: Choices) -> Sequence[Choice]:
    """Each of the encoders that were chosen, alone, in a list or with commas. None of them for no choice."""
    if choice is None:
        return []
    if isinstance(choice, str) and not Path(choice).is_dir():
        choice = _names_in(choice)
    if not (chosen := choice if isinstance(choice, list | tuple) else [cast(Choice, choice)]):
        raise UsageError("The list of encoders is empty. Name one, or leave the choice out.")
    return chosen


def default_encoder(name: str, held: Sequence[Encoder] = ()) -> Encoder:
    """The encoder of this name or, where it cannot be downloaded, a lighter one."""
    return _obtainable([name], name, held)[0]


def preferred_encoder(kind: Kind) -> str | None:
    """The one that LEARNMART_ENCODER names for this kind of data."""
    names = _names_in(os.environ.get("LEARNMART_ENCODER", ""))
    if unknown := [name for name in names if name not in ENCODERS]:
        raise UsageError(f"LEARNMART_ENCODER holds {unknown[0]!r}. Use names among {', '.join(ENCODERS)}.")
    return next((name for name in names if ENCODERS[name].kind == kind), None)


def _names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _defaults(data: Dataset, held: Sequence[Encoder], instead: Mapping[str, Sequence[str]]) -> list[Encoder]:
    if data.kind == "table":
        return [open_encoder("columns")]
    # Pictures keep a special encoder that the models at hand were built on, such as that of thumbnails.
    usual = spaces.GENERAL_PICTURE_SPACES
    if own := [each for each in held if each.kind == data.kind == "image" and each.space not in usual]:
        return own[:1]
    if name := preferred_encoder(data.kind):
        return [open_encoder(name, held)]
    name = encoder_for_language(cast("Texts", data).texts) if data.kind == "text" else "dinov2"
    encoders = _obtainable(instead.get(name, [name]), name, held)
    announce(f"Using the encoder {' and '.join(each.name for each in encoders)} (--encoder).")
    return encoders


def _obtainable(best: Sequence[str], usual: str, held: Sequence[Encoder]) -> list[Encoder]:
    """Those of the `best` that are at hand or can be downloaded; or the `usual` one; or a lighter one."""
    errors: list[Exception] = []

    def opened(names: Sequence[str]) -> Iterator[Encoder]:
        for name in names:
            if name not in _unavailable or any(each.space == ENCODERS[name].space for each in held):
                try:
                    yield open_encoder(name, held)
                except (UnavailableError, NotFoundError) as error:
                    _unavailable.add(name)
                    errors.append(error)

    lighter = _LIGHTER[ENCODERS[usual].kind]
    found = list(opened(best)) or list(opened([usual])) or [open_encoder(lighter, held)]
    if errors:
        instead = f"The encoder {found[0].name} is used instead, which learns more slowly."
        warnings.warn(f"{errors[0]} {instead}", LearnmartWarning, stacklevel=3)
    return found

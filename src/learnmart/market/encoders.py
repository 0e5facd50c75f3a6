"""What a market's specifications are made with: its encoders and its SpecNet generators."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from learnmart.data.schema import Kind
from learnmart.encoders.base import Encoder
from learnmart.encoders.definitions import read_definition
from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.registry import (
    Choice,
    choose_encoder,
    default_encoder,
    encoder_in,
    name_of,
    preferred_encoder,
    restore_encoder,
)
from learnmart.encoders.spaces import GENERAL_PICTURE_SPACES, TABLE_SPACE, TEXT_SPACE, USUAL_PICTURE_SPACES
from learnmart.errors import ForbiddenError, LearnmartWarning, UsageError
from learnmart.market.protocol import Backend, Resources
from learnmart.specs.specification import MAX_SUMMARIES
from learnmart.specs.specnet.generator import Generator

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset


class MarketEncoders:
    """Fetches each from the market once, and an encoder's parts only when it first runs."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._generators: dict[str, Generator] = {}
        self._encoders: dict[str, Encoder] = {}

    def generators(self) -> list[Generator]:
        self._generators = {
            digest: self._generators.get(digest) or Generator.from_bytes(self.backend.blob(digest))
            for digest in self.backend.resources().generators
        }
        return list(self._generators.values())

    def held(self, resources: Resources | None = None) -> list[Encoder]:
        """The encoders that the market hands out."""
        resources = resources or self.backend.resources()
        names = dict.fromkeys(filter(None, [resources.image_encoder])) | resources.encoders
        for space in names.keys() - self._encoders.keys():
            definition = read_definition(self.backend.blob(space))
            self._encoders[space] = restore_encoder(definition, self.backend.blob, names[space])
        return [self._encoders[space] for space in names]

    def usual(self) -> list[Encoder]:
        """Those that a default may use: one owner's choice for pictures is not everyone's."""
        resources = self.backend.resources()
        spaces = (resources.image_encoder, *GENERAL_PICTURE_SPACES)
        return [each for each in self.held(resources) if each.kind == "text" or each.space in spaces]

    def image_encoder(self) -> Encoder:
        """The market's own encoder of pictures, or else the default one."""
        space, held = self.backend.resources().image_encoder, self.held()
        own = encoder_in(space, held) if space else None
        return own or default_encoder(preferred_encoder("image") or "dinov2", held)

    def choose(self, data: Dataset, choice: Choice = None, others: Sequence[Encoder] = ()) -> Encoder:
        """The encoder for a model of `data`. A market's own encoder of pictures is the default there."""
        if data.kind == "table":
            return choose_encoder(data, choice)
        held = self.usual() if choice is None else self.held()
        return choose_encoder(data, choice, [*held, *others])

    def for_owner(self, encoder: Encoder) -> list[Encoder]:
        """The spaces of a learnware: its own, the one that every user has, and those of the generators."""
        if encoder.kind == "table":
            return [encoder]
        resources = self.backend.resources()
        spaces = [encoder.space, _common(encoder.kind, resources), *self._learnt(encoder.kind)]
        return self._in_spaces(spaces, resources, encoder)

    def for_user(self, data: Dataset, choice: Choice, *, elsewhere: bool) -> list[Encoder]:
        """The spaces of a query: the chosen one, or else those of the market's learnwares.

        In a market with none, a specification that may be used `elsewhere` gets those of an owner.
        """
        resources = None if data.kind == "table" else self.backend.resources()
        if resources is None or choice is not None:
            return self.for_owner(self.choose(data, choice))
        if used := resources.spaces.get(data.kind, ()):
            # Learnwares in a space whose encoder is not to be had are found by their second summary.
            known = {each.space for each in self.held(resources)}
            spaces = [
                space if space in known or name_of(space) else _common(data.kind, resources) for space in used
            ]
            if needed := self._in_spaces([*spaces, *self._learnt(data.kind)], resources):
                return needed
        if elsewhere:
            return self.for_owner(self.choose(data))
        # Where there is nothing to find, nothing is worth a download or a network's time.
        return [choose_encoder(data, "words" if data.kind == "text" else "pixels")]

    def for_generators(self, data: Dataset) -> list[Encoder]:
        """The encoders that the generators for this kind of data were trained over."""
        return self._in_spaces(self._learnt(data.kind), self.backend.resources()) or [self.choose(data)]

    def offer(self, space: str, encoder: Encoder | None) -> None:
        """Have the market hand out the encoder of a new learnware's space, if it can."""
        if space in (TABLE_SPACE, TEXT_SPACE):
            return
        resources = self.backend.resources()
        if space in (resources.image_encoder, *resources.encoders):
            return
        if isinstance(encoder := encoder or encoder_in(space), NetworkEncoder):
            try:
                self.install(encoder)
            except ForbiddenError:
                warnings.warn(
                    f"The market lacks the encoder {encoder.name}, so searches cannot use its space. "
                    "The operator can add it with `learnmart encoders --add`.",
                    LearnmartWarning,
                    stacklevel=4,
                )

    def install(self, encoder: Encoder) -> None:
        """Have the market hand out a network."""
        if not isinstance(encoder, NetworkEncoder):
            raise UsageError(f"{encoder.name} is Python, which no market hands out. Each user registers it.")
        resources = self.backend.resources()
        if encoder.space in (*resources.encoders, resources.image_encoder):
            return
        if encoder.space in USUAL_PICTURE_SPACES and resources.image_encoder is None:
            self.backend.install_image_encoder(encoder.to_bytes(), encoder.parts)
        else:
            self.backend.install_encoder(encoder.name, encoder.to_bytes(), encoder.parts)

    def _learnt(self, kind: Kind) -> list[str]:
        return [each.encoder_space for each in self.generators() if each.inputs.kind == kind]

    def _in_spaces(self, spaces: Sequence[str | None], resources: Resources, *own: Encoder) -> list[Encoder]:
        held = [*own, *self.held(resources)]
        found = (encoder_in(space, held) for space in dict.fromkeys(spaces) if space)
        return [encoder for encoder in found if encoder][:MAX_SUMMARIES]


def _common(kind: Kind, resources: Resources) -> str | None:
    """The space in which any client of this market can specify its rows."""
    return TEXT_SPACE if kind == "text" else resources.image_encoder

"""What a network takes of texts or pictures: in training, and as the steps of a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto

from learnmart.data.schema import Kind
from learnmart.encoders.networks.tokens import Tokenizer
from learnmart.models.blueprint import Blueprint
from learnmart.models.steps.image import Pictures
from learnmart.models.steps.transformer import Transformer

MOST_TOKENS = 256


class TextInputs:
    """The start of each text. `centre` is what the encoder takes from its network's unit vectors."""

    def __init__(self, encoder: Any, rows: Any) -> None:
        self._file, self._size = encoder.parts[encoder.definition.tokenizer], encoder.dimensions
        self._tokenizer, self._window = Tokenizer(self._file), min(encoder.definition.window, MOST_TOKENS)
        self._ids = self._tokenizer.ids(rows.texts, self._tokenizer.room(self._window))
        self.lengths, self.centre = np.array([len(each) for each in self._ids]), encoder.centre

    def batch(self, places: Sequence[int]) -> list[np.ndarray]:
        return self._tokenizer.batch([self._ids[place] for place in places])

    def write(self, blueprint: Blueprint, network: ModelProto) -> int:
        part, tokenizer = blueprint.part(network.SerializeToString()), blueprint.part(self._file)
        step = Transformer(size=self._size, part=part, tokenizer=tokenizer, max_tokens=self._window)
        return blueprint.add(step)


class PictureInputs:
    def __init__(self, encoder: Any, rows: Any) -> None:
        self._pixels, self._rows = encoder.definition.pixels, rows
        self.lengths, self.centre = np.ones(len(rows)), np.zeros(encoder.dimensions, np.float32)

    def batch(self, places: Sequence[int]) -> list[np.ndarray]:
        return [self._pixels.apply(map(self._rows.open, places))]

    def write(self, blueprint: Blueprint, network: ModelProto) -> int:
        pixels = self._pixels
        step = Pictures(size=pixels.width * pixels.height * pixels.depth, **dict(pixels))
        return blueprint.graph(network, [blueprint.add(step)])


INPUTS: dict[Kind, type[TextInputs | PictureInputs]] = {"text": TextInputs, "image": PictureInputs}

"""From a user's rows to the features that a learner's pool is made of."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.schema import Kind
from learnmart.encoders.base import Encoder
from learnmart.learn.features import fields_and_text, fit_features
from learnmart.models.features import Features


class Reader(NamedTuple):
    """Features, and the encoder whose vectors they are, if they are."""

    features: Features
    encoder: Encoder | None = None


def readers_for(data: Dataset, encoders: Sequence[Encoder]) -> dict[str, Reader]:
    """What reads rows like these, each under the name of its source in the pool."""
    return _READERS[data.kind](data, encoders)


def _of_table(data: Table, encoders: Sequence[Encoder]) -> dict[str, Reader]:
    apart = [found for each in encoders if (found := fields_and_text(data, each))]
    if not apart:
        return {"columns": Reader(fit_features(data, encoder=encoders[0]))}
    texts = {f"encoder {encoder.name}": Reader(vectors, encoder) for _, vectors, encoder in apart}
    return {"columns": Reader(apart[0][0])} | texts


def _of_texts(data: Texts, encoders: Sequence[Encoder]) -> dict[str, Reader]:
    return {"words": Reader(fit_features(data, encoder="words"))} | _encoded(data, encoders)


def _encoded(data: Dataset, encoders: Sequence[Encoder]) -> dict[str, Reader]:
    stored = (each for each in encoders if each.definition is not None)
    return {f"encoder {each.name}": Reader(fit_features(data, encoder=each), each) for each in stored}


_READERS: dict[Kind, Callable[[Any, Sequence[Encoder]], dict[str, Reader]]] = {
    "table": _of_table,
    "text": _of_texts,
    "image": _encoded,
}

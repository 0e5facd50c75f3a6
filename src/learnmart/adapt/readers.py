"""From a user's rows to the features that a learner's pool is made of."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Kind
from learnmart.encoders.base import Encoder
from learnmart.labels.pictures import with_blanks
from learnmart.learn.features import fields_and_text, fit_features
from learnmart.learn.pool import SAMPLE_ROWS, Pool, Rows
from learnmart.learn.settings import SETTINGS
from learnmart.models.features import Features
from learnmart.models.steps.base import Batch

WHOLE_POOL = 2_000
"""A pool of up to this many distinct rows is encoded at once, since each row then adds to the clusters."""
STARTING_CHARACTERS, MOST_READ = 150_000, 4_000
"""Of a larger one, about ten seconds' worth of text on one core. An encoder reads only so much of each."""
FEWEST_TEXTS, STARTING_PICTURES = 500, 1_000
"""Fewer would leave too little choice of questions."""


class Reader(NamedTuple):
    """Features, and the encoder whose vectors they are, if they are."""

    features: Features
    encoder: Encoder | None = None


def readers_for(data: Dataset, encoders: Sequence[Encoder]) -> dict[str, Reader]:
    """What reads rows like these, each under the name of its source in the pool."""
    return _READERS[data.kind](data, encoders)


def pool_of(data: Dataset, digests: np.ndarray, readers: dict[str, Reader], costly: bool, seed: int) -> Pool:
    """Rows with equal `digests` are one. If reading is `costly`, the pool's sample is small."""
    _, firsts, groups = np.unique(digests, return_index=True, return_inverse=True)
    pool = Pool(firsts[groups], SETTINGS[data.kind], seed)
    if costly and len(pool.order) > WHOLE_POOL:
        pool = Pool(firsts[groups], SETTINGS[data.kind], seed, _affordable(data.take(pool.sampled)))

    def read(positions: np.ndarray) -> Rows:
        rows = with_blanks(data.take(positions))
        return {name: reader.features.transform(rows) for name, reader in readers.items()}

    def sort(name: str, rows: Any) -> str:
        return "vectors" if readers[name].encoder else "words" if sparse.issparse(rows) else "columns"

    return pool.with_features(read, sort)


def _affordable(sample: Dataset) -> int:
    if isinstance(sample, Images):
        return STARTING_PICTURES
    columns: list[Any] = [column for column in sample.schema.columns if column.type == "text"]
    if isinstance(sample, Table) and not columns:
        return SAMPLE_ROWS
    lengths = [
        [min(len(text), MOST_READ) for text in Batch(sample).texts(column)] for column in columns or [None]
    ]
    read = np.cumsum(np.sum(lengths, axis=0))
    return max(int(np.searchsorted(read, STARTING_CHARACTERS)), FEWEST_TEXTS)


def _of_table(data: Table, encoders: Sequence[Encoder]) -> dict[str, Reader]:
    if apart := fields_and_text(data, encoders[0]):
        return {"columns": Reader(apart[0]), "text": Reader(*apart[1:])}
    return {"columns": Reader(fit_features(data, encoder=encoders[0]))}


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

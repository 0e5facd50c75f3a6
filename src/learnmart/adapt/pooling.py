"""From a user's rows and models to the `Pool` of arrays that a strategy sees."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Label
from learnmart.encoders.base import Encoder
from learnmart.labels.pictures import with_blanks
from learnmart.learn.features import fields_and_text, fit_features
from learnmart.learn.names import name_vectors
from learnmart.learn.pool import SAMPLE_ROWS, Computed, Pool, Rest, shuffled
from learnmart.models.features import Features
from learnmart.models.model import Model, encoders_of, run_all
from learnmart.models.steps.base import Batch
from learnmart.search.copies import Behaviour
from learnmart.storage import digest

WHOLE_POOL = 2_000
"""A pool of up to this many distinct rows is encoded at once, since each row then adds to the clusters."""
STARTING_CHARACTERS, MOST_READ = 150_000, 4_000
"""Of a larger one, about ten seconds' worth of text on one core. An encoder reads only so much of each."""
FEWEST_TEXTS, STARTING_PICTURES = 500, 1_000
"""Fewer would leave too little choice of questions."""
COMPARED_ROWS = 1_000


class Readers(NamedTuple):
    """What turns rows into a pool's features and, for text with a sentence encoder, its vectors."""

    features: Features
    vectors: Features | None


def build_pool(
    data: Dataset,
    usable: Dataset,
    encoder: Encoder,
    models: Sequence[Model],
    model_classes: Sequence[Sequence[Label]],
    descriptions: Mapping[str, Sequence[str]],
    seed: int,
    whole: bool,
    second_choices: Sequence[bool] = (),
) -> tuple[Pool, Readers]:
    """The pool of `data`, whose features are fitted to its `usable` columns. `whole` encodes all now."""
    names = None
    if apart := fields_and_text(usable, encoder):
        readers, encoder = Readers(*apart[:2]), apart[2]
    else:
        readers = Readers(fit_features(usable, encoder=encoder), None)
    if data.kind == "text" and encoder.definition is not None:
        readers = Readers(fit_features(data, encoder="words"), readers.features)
    if readers.vectors:
        names = functools.partial(name_vectors, lambda texts: encoder.encode(Texts(texts)), descriptions)

    def compute(positions: np.ndarray | None) -> Computed:
        rows = data if positions is None else with_blanks(data.take(positions))
        vectors = readers.vectors.transform(rows) if readers.vectors else None
        return readers.features.transform(rows), run_all(models, rows), vectors

    rest, first = None, None
    costly = any(each.costly for each in (encoder, *encoders_of(models)))
    if not whole and (apart or (costly and not isinstance(data, Table))):
        twin = _first_of_equal_rows(data)
        order = shuffled(twin, np.random.default_rng(seed))
        first = order[: _starting_rows(data, order)]
        # Words cost little, so their leading directions need not rest on so few rows.
        words = readers.features.transform(data.take(order[:SAMPLE_ROWS])) if readers.vectors else None
        rest = Rest(twin, order, compute, words)
    features, outputs, vectors = compute(first)
    copies = _copies(models, outputs, model_classes, second_choices or [False] * len(models))
    return Pool(
        features, outputs, model_classes, seed, vectors=vectors, name_vectors=names, rest=rest, copies=copies
    ), readers


def _copies(
    models: Sequence[Model],
    outputs: Sequence[np.ndarray],
    model_classes: Sequence[Sequence[Label]],
    second_choices: Sequence[bool],
) -> set[int]:
    """The models that repeat an earlier one. Two mappings of a model stay rivals, however alike."""
    copies, originals = set(), {False: list[Behaviour](), True: list[Behaviour]()}
    for place, (model, said) in enumerate(zip(models, outputs, strict=True)):
        spread = said[:: 1 + len(said) // COMPARED_ROWS]
        own, earlier = (
            Behaviour(spread, model_classes[place], model.specification),
            originals[second_choices[place]],
        )
        if any(map(own.copies, earlier)):
            copies.add(place)
        else:
            earlier.append(own)
    return copies


def _first_of_equal_rows(data: Dataset) -> np.ndarray:
    if isinstance(data, Texts):
        contents = data.texts
    elif isinstance(data, Table):
        contents = pd.util.hash_pandas_object(data.select(data.schema.columns), index=False).tolist()
    else:
        assert isinstance(data, Images)
        contents = [digest(data.encoded(row) or data.open(row).tobytes()) for row in range(len(data))]
    codes = pd.factorize(np.array(contents, object))[0]
    return np.unique(codes, return_index=True)[1][codes]


def _starting_rows(data: Dataset, order: np.ndarray) -> int:
    if len(order) <= WHOLE_POOL:
        return len(order)
    if isinstance(data, Images):
        return STARTING_PICTURES
    rows = Batch(data.take(order[:SAMPLE_ROWS]))
    columns: list[Any] = [column for column in data.schema.columns if column.type == "text"]
    lengths = [[min(len(text), MOST_READ) for text in rows.texts(column)] for column in columns or [None]]
    read = np.cumsum(np.sum(lengths, axis=0))
    return max(int(np.searchsorted(read, STARTING_CHARACTERS)), FEWEST_TEXTS)

"""Class names as a first model: each class is the direction of its name, drawn towards the pool's rows."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import softmax

from learnmart.data.schema import Label, label_key
from learnmart.learn.pool import Pool
from learnmart.learn.projections import unit_rows

ROUNDS = 8
"""Of soft k-means. Later rounds move the centres little, and then mostly away from the names."""
ANCHOR = 0.35
"""The name's weight in a centre, against 1 for the mean of its rows."""
ANCHOR_ROWS = 3
"""A class that few rows claim stays near its name, as if so many rows had said nothing."""
EVENING_ROWS = 0.3
"""Each size gains so many rows for each class: among many, a general name claims more than its own."""
ASSIGNING = 1.5
"""Rows are shared out more sharply than they are predicted, or neighbouring centres would merge."""
AGREEMENT = (0.2, 0.5)
"""Clusters that agree with the names less than the first are of something else, as topics are to sentiment,
and are ignored. From the second on they are taken whole."""
FEWEST_ROWS = 50
"""In a smaller pool a centre would be a few rows, and give them away."""

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_EMPTY_WORDS = {"yes", "no", "true", "false", "class", "label", "cluster", "category"}


def as_words(label: Label) -> str:
    """`card_arrival`, `CardArrival` and `card.arrival` as "card arrival"; nothing for `c17`, `0` or `yes`."""
    words = re.sub(r"[_./|:-]+", " ", _CAMEL.sub(" ", str(label))).lower().split()
    telling = (word for word in _WORD.findall(" ".join(words)) if word not in _EMPTY_WORDS)
    # One letter says nothing, but one character of a script without letters is a word.
    return " ".join(words) if any(len(word) > 1 or not word.isascii() for word in telling) else ""


def name_vectors(
    encode: Callable[[list[str]], np.ndarray],
    descriptions: Mapping[str, Sequence[str]],
    classes: Sequence[Label],
) -> np.ndarray | None:
    """The mean vector of each class's name and phrases, zero where they say nothing; None if all do.

    `descriptions` go by `label_key`.
    """
    names = [as_words(label) for label in classes]
    if len({tuple(_WORD.findall(name)) for name in names}) == 1:  # such as topic_1 and topic_2
        names = [""] * len(names)
    phrases = [
        (place, phrase)
        for place, (label, name) in enumerate(zip(classes, names, strict=True))
        for phrase in (name, *descriptions.get(label_key(label), ()))
        if phrase
    ]
    if not phrases or len(classes) < 2:
        return None
    places, texts = zip(*phrases, strict=True)
    return unit_rows(np.eye(len(classes))[:, places] @ encode(list(texts)))


def name_logits(pool: Pool, classes: Sequence[Label]) -> np.ndarray | None:
    """Dense weights that give the names' logits, if the pool has vectors and the names say anything."""
    vectors = pool.name_vectors(classes) if pool.name_vectors and "vectors" in pool.views else None
    if vectors is None or pool.vectors is None:
        return None
    block, mean, named = (
        pool.view_blocks["vectors"],
        -pool.views["vectors"].bias,
        np.asarray(vectors.any(axis=1)),
    )
    rows = np.column_stack([pool.sample.dense[:, block] + pool.centre[block], np.ones(len(pool.sampled))])
    rows = rows.astype(np.float32)
    # What all names share is that they are names. A lone one can only be set against the pool.
    names = unit_rows((vectors - (vectors[named].mean(axis=0) if named.sum() > 1 else mean)) * named[:, None])
    # The view is centred, which would hide that most of the pool lies towards one name.
    length = np.linalg.norm(pool.vectors[: len(rows)] - mean, axis=1).mean()
    plain = drawn = _as_logits(rows, names, names @ mean / max(length, 1e-6))
    if len(rows) >= FEWEST_ROWS:
        for _ in range(ROUNDS):
            drawn = _drawn_to_rows(rows, drawn, names)
        trust = np.interp(_agreement(rows @ plain, rows @ drawn), AGREEMENT, (0, 1))
        drawn = trust * drawn + (1 - trust) * plain
    weights = pool.raw_weights(block, drawn[:-1])
    weights[0] += drawn[-1]
    return weights


def _drawn_to_rows(rows: np.ndarray, logits: np.ndarray, names: np.ndarray) -> np.ndarray:
    """One round of soft k-means, whose centres are tied to the names and whose classes may differ in size."""
    shares = softmax(ASSIGNING * rows @ logits, axis=1)
    claimed = shares.sum(axis=0)[:, None]
    means = shares.T @ rows[:, :-1] / np.maximum(claimed, 1e-9)
    origin = means.mean(axis=0)
    centres = unit_rows(unit_rows(means - origin) * claimed / (claimed + ANCHOR_ROWS) + ANCHOR * names)
    moved = _as_logits(rows, centres, -centres @ origin)
    sizes = np.log(claimed[:, 0] + EVENING_ROWS * len(names))
    moved[-1] += (sizes - sizes.mean()) / ASSIGNING
    return moved


def _as_logits(rows: np.ndarray, centres: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Encoders' cosines differ in scale, so logits get a set spread: what it takes to beat more rivals."""
    spread = 0.5 + 0.4 * np.log(len(centres))
    found = (rows[:1_000, :-1] @ centres.T.astype(np.float32)).std()
    return (np.vstack([centres.T, offsets]) * spread / max(found, 0.01)).astype(np.float32)


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's kappa between the classes that two sets of logits favour; one if both favour a single class."""
    said = first.argmax(axis=1), second.argmax(axis=1)
    chance = np.dot(*(np.bincount(each, minlength=first.shape[1]) / len(each) for each in said))
    return float(1 - np.mean(said[0] != said[1]) / max(1 - chance, 1e-9))

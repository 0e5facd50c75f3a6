"""What the models say about the user's classes before any label: class maps and first weights."""

from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Label, label_key
from learnmart.reuse.strategies.pool import Pool

RANK_DECAY = 0.75
ANCHOR_DECAY = 0.5
UNNAMED_TRUST = 0.02


def class_map(theirs: Sequence[Label], ours: Sequence[Label]) -> np.ndarray:
    """A first guess at P(our class | their class).

    Classes match by name. The others share the classes that are left, by position if they are as many.
    """
    places = {label_key(label): place for place, label in enumerate(ours)}
    found = np.array([places.get(label_key(label), -1) for label in theirs] or [-1])
    guess = np.zeros((len(found), len(ours)))
    guess[found >= 0, found[found >= 0]] = 1
    unmatched, left = np.flatnonzero(found < 0), np.setdiff1d(np.arange(len(ours)), found)
    if theirs and len(unmatched) == len(left):
        guess[unmatched, left] = 1
    else:
        shared = left if len(left) else np.arange(len(ours))
        guess[np.ix_(unmatched, shared)] = 1 / len(shared)
    return guess


def opinion_weights(pool: Pool, model: int, classes: Sequence[Label] | None) -> np.ndarray:
    """Dense weights that give a model's own prediction: probabilities of `classes`, or its value."""
    block, theirs = pool.model_blocks[model], pool.model_classes[model]
    mapping = np.full((len(theirs) or 1, 1), not theirs) if classes is None else class_map(theirs, classes)
    weights = np.zeros((len(pool.centre), mapping.shape[1]))
    if classes is not None and not theirs:
        weights[0] = mapping[0]
    else:
        weights[block], weights[0] = mapping, pool.centre[block] @ mapping
    return weights


def name_overlap(theirs: Sequence[Label], ours: Sequence[Label] | None) -> float:
    """The share of our classes that a model knows by name; for regression, whether it gives values."""
    if ours is None:
        return float(not theirs)
    return len(set(map(label_key, theirs)) & set(map(label_key, ours))) / len(ours)


def first_weights(pool: Pool, opinions: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """How far to trust each model before any label: by class names, search rank, and agreement."""
    weights = np.maximum(overlap**2, UNNAMED_TRUST) * RANK_DECAY ** np.arange(len(overlap))
    if len(complete := np.flatnonzero(overlap == 1)) > 1:
        weights[complete] *= _agreement(pool, opinions[complete])
    return weights / weights.sum()


def evened(pool: Pool, opinions: np.ndarray, weights: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
    """Opinions rescaled so that a class which few of the models know can still win their joint vote."""
    knows = np.array([np.minimum(class_map(theirs, classes).sum(axis=0), 1) for theirs in pool.model_classes])
    coverage = np.maximum(weights @ knows, 0.05)
    return opinions * (coverage.mean() / coverage)


def _agreement(pool: Pool, opinions: np.ndarray) -> np.ndarray:
    """Each model's correlation with the best-ranked ones, which a crowd further down cannot outvote."""
    said = (pool.sample.dense[:1_000, 1:] @ opinions[:, 1:]).reshape(len(opinions), -1)
    said /= np.linalg.norm(said, axis=1, keepdims=True) + 1e-12
    agreement = np.maximum(said @ said.T, 0.02) @ ANCHOR_DECAY ** np.arange(len(said))
    return (agreement / agreement.max()) ** 2

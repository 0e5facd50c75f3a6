"""What the models say about the user's classes before any label: class maps and first weights."""

from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Label, label_key
from learnmart.reuse.pool import Pool

RANK_DECAY = 0.7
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
    return len({label_key(label) for label in theirs} & {label_key(label) for label in ours}) / len(ours)


def first_weights(pool: Pool, classes: Sequence[Label] | None) -> np.ndarray:
    """How far to trust each model before any label."""
    overlap = np.array([name_overlap(theirs, classes) for theirs in pool.model_classes])
    trust = np.maximum(overlap**2, UNNAMED_TRUST) * RANK_DECAY ** np.arange(len(overlap))
    return trust / max(trust.sum(), 1e-12)

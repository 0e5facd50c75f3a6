"""What the models say about the user's classes before any label, and how far each is trusted."""

from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Label
from learnmart.learn.class_maps import class_map, match_classes
from learnmart.learn.pool import Pool

RANK_DECAY = 0.75
"""Each hit counts this much of the one before, so the first three or four carry the vote."""
ANCHOR_DECAY = 0.5
"""Agreement is mostly with the first two hits, which a crowd further down then cannot outvote."""
UNNAMED_TRUST = 0.02
"""A model that knows none of the classes by name has a say only where no other does."""
LEAST_COVERAGE = 0.05
"""A class that hardly any model knows is raised by at most the inverse of this."""


def opinion_weights(pool: Pool, model: int, classes: Sequence[Label] | None) -> np.ndarray:
    """Dense weights that give a model's own prediction: probabilities of `classes`, or its value."""
    block, theirs = pool.model_blocks[model], pool.model_classes[model]
    mapping = np.full((len(theirs) or 1, 1), not theirs) if classes is None else class_map(theirs, classes)
    if classes is not None and not theirs:
        return np.vstack([mapping, np.zeros((len(pool.centre) - 1, len(classes)))])
    return pool.raw_weights(block, mapping)


def logit_weights(pool: Pool, vote: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
    """For each model, dense weights that give logits of `classes`, which sum to zero.

    A model with one output for each class gives its own logits. Any other gives its probabilities as a
    score, raised for the classes that few of the models know, so that these can still win the `vote`.
    """
    maps = [class_map(theirs, classes) for theirs in pool.model_classes]
    coverage = vote @ [np.minimum(each.sum(axis=0), 1) for each in maps]
    # The more classes no model knows, the less a vote among the others means.
    evening = np.mean(coverage > 0) / np.maximum(coverage, LEAST_COVERAGE)
    weights = []
    for model, theirs in enumerate(pool.model_classes):
        whole = maps[model] == 1
        if len(theirs) > len(classes):  # its other classes drop out, as if they were known not to occur
            whole &= (match_classes(theirs, classes) >= 0)[:, None]
        if theirs and (whole.sum(axis=0) == 1).all():
            weights.append(pool.raw_weights(pool.logit_blocks[model], whole))
        else:
            weights.append(sure_logit(len(classes)) * opinion_weights(pool, model, classes) * evening)
    return weights - np.mean(weights, axis=2, keepdims=True)


def sure_logit(classes: int) -> float:
    """The lead over the other classes that makes one about 97% likely or more."""
    return float(2 + 2 * np.log(classes))


def first_weights(pool: Pool, classes: Sequence[Label] | None, overlap: np.ndarray) -> np.ndarray:
    """How far to trust each model before any label: by class names, search rank, and agreement."""
    ranks = np.cumsum(pool.voters) - 1
    weights = pool.voters * np.maximum(overlap**2, UNNAMED_TRUST) * RANK_DECAY**ranks
    if len(complete := np.flatnonzero(pool.voters & (overlap == 1))) > 1:
        rows = pool.sample.dense[:1_000, 1:]
        said = np.array([(rows @ opinion_weights(pool, j, classes)[1:]).ravel() for j in complete.tolist()])
        said /= np.maximum(np.linalg.norm(said, axis=1, keepdims=True), np.finfo(float).tiny)
        agreement = np.maximum(said @ said.T, UNNAMED_TRUST) @ ANCHOR_DECAY ** np.arange(len(said))
        weights[complete] *= (agreement / agreement.max()) ** 2
    return weights / weights.sum()

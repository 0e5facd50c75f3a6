"""Whether a model did no better than guessing on its owner's own rows. Light to import."""

import numpy as np

from learnmart.models.format.manifest import Score
from learnmart.search.noise import Errors, wobble
from learnmart.specs.specification import Specification

NO_GAIN, LUCKY_GAIN = 0.02, 0.25
"""Shares of the way from guessing to a perfect score: too little in any case, and too little if in doubt."""
LOPSIDED = 0.75
"""Where one class has this share, a good ranking of the others may not show in the accuracy."""
DISTINCT_CLASSES = 2.0
"""Class means differ if they lie this many times further apart, in squares, than their noise explains."""


def no_better_than_chance(score: Score, classes: int, specification: Specification) -> bool:
    """Guessing is always naming the commonest of so many classes or, if there are none, the mean."""
    if score.interval is None or (summary := specification.summary) is None:
        return False
    guessing = 0.0
    if score.metric == "accuracy":
        named = [
            share for share, label in zip(summary.shares, summary.labels, strict=True) if label is not None
        ]
        guessing = even = 1 / max(classes, 2)
        commonest = max([even, *named])
        if commonest < LOPSIDED or (len(summary.counts) > 1 and _classes_are_alike(specification)):
            guessing = commonest
    gain = (score.value - guessing) / (1 - guessing)
    return gain < (LUCKY_GAIN if score.interval[0] <= guessing else NO_GAIN)


def _classes_are_alike(specification: Specification) -> bool:
    """Whether no mean differs from the commonest class's, even if the privacy noise hid a difference."""
    assert specification.summary is not None
    means, commonest = specification.summary.means, np.argmax(specification.summary.counts)
    errors = Errors(specification, means)
    added = errors.privacy.diagonal() + errors.privacy[commonest, commonest] - 2 * errors.privacy[commonest]
    gaps = np.square(means - means[commonest]).sum(axis=1) / errors.blocks
    most = gaps - added * (1 - 2 * wobble(means.shape[1]))
    return bool((most <= DISTINCT_CLASSES * (errors.sampling + errors.sampling[commonest])).all())

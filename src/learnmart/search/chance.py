"""Whether a model did no better than guessing on its owner's own rows. Light to import."""

import numpy as np

from learnmart.encoders.spaces import BLOCK
from learnmart.models.format.manifest import Score
from learnmart.search.entries import mean_noise
from learnmart.specs.specification import Specification

NO_GAIN, LUCKY_GAIN = 0.02, 0.25
"""Shares of the way from guessing to a perfect score: too little in any case, and too little if in doubt."""
LOPSIDED = 0.75
"""Where one class has this share, a good ranking of the others may not show in the accuracy."""
DISTINCT_CLASSES = 2.0
"""Class means differ if they lie this many times further apart, in squares, than their noise explains."""


def no_better_than_chance(score: Score | None, specification: Specification) -> bool:
    """Guessing is always naming the commonest class, or the mean. A model with no score is not judged."""
    if score is None or score.interval is None or (summary := specification.summary) is None:
        return False
    guessing = 0.0
    if score.metric == "accuracy":
        named = [
            count for count, label in zip(summary.counts, summary.labels, strict=True) if label is not None
        ]
        guessing = max(named, default=0) / max(sum(summary.counts), specification.rows)
        if guessing >= LOPSIDED and (len(named) < 2 or _classes_differ(specification)):
            guessing = 1 / max(len(named), 2)
    gain = (score.value - guessing) / (1 - guessing)
    return gain < (LUCKY_GAIN if score.interval[0] <= guessing else NO_GAIN)


def class_noise(specification: Specification) -> np.ndarray:
    """The expected squared error of each mean in the summary."""
    summary, privacy = specification.summary, specification.privacy
    assert summary is not None
    width = BLOCK if specification.kind == "table" else summary.dimensions
    blocks, means = summary.dimensions // width, summary.means
    lengths = np.vecdot(means, means) / blocks
    return blocks * mean_noise(lengths, np.array(summary.counts), privacy.noise if privacy else 0.0, width)


def _classes_differ(specification: Specification) -> bool:
    assert specification.summary is not None
    means, noise = specification.summary.means, class_noise(specification)
    commonest = np.argmax(specification.summary.counts)
    gaps = np.square(means - means[commonest]).sum(axis=1)
    return bool((gaps > DISTINCT_CLASSES * (noise + noise[commonest])).any())

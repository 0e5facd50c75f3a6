"""What the labels say of models taken one by one: whether to look for others, and which of those to use.

Questions are the rows in most doubt, so the share of them that a model gets right says little. Likelihood is
not biased by that choice. It sets how far a model's probabilities hold, and the pool then gives its skill.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from learnmart.data.schema import Label
from learnmart.learn.class_maps import class_map, match_classes
from learnmart.learn.evidence import class_evidence
from learnmart.learn.hypotheses import signs
from learnmart.learn.pool import LEAST_PROBABILITY

SLOPES = {0.15: 0.08, 0.3: 0.12, 0.6: 0.25, 1.0: 0.35, 1.5: 0.12, 3.0: 0.08}
"""Factors on a model's logits, with their odds."""
USELESS = 0.25
"""The odds that none of the models knows anything."""
LEAST_SKILL = 0.3
"""Models are rejected if they explain less of the labels' variance: about 75% right of two even classes."""
OUTCLASSED, STILL_OUTCLASSED = np.log(10), np.log(3)
"""The lead in evidence that sets a poor model aside, and the smaller one that keeps it there."""
SHIFT = 0.3
"""The variance of an intercept that is learnt on the way, since the classes' shares may be others."""


class Forecast(NamedTuple):
    """A model's probabilities of the user's classes, or its values: the labelled rows, then random ones."""

    said: np.ndarray
    named: frozenset[int] = frozenset()
    """The positions of the classes that it knows by name."""

    @classmethod
    def of(cls, outputs: np.ndarray, theirs: Sequence[Label], classes: Sequence[Label]) -> "Forecast":
        if bool(theirs) != bool(classes):
            return cls(np.full((len(outputs), len(classes) or 1), 1 / (len(classes) or 1)))
        if not classes:
            return cls(outputs)
        return cls(
            outputs @ class_map(theirs, classes), frozenset(match_classes(theirs, classes).tolist()) - {-1}
        )


class Score(NamedTuple):
    evidence: float
    """The logarithm of how much likelier the labels are with the model than without."""
    skill: float
    """The share of the labels' variance that it explains, if it knows anything."""


def rejected(forecasts: Sequence[Forecast], truth: np.ndarray) -> bool:
    """Whether neither one of these models nor all together can be expected to do well."""
    evidence, skills = np.transpose([score(each, truth) for each in (*forecasts, _together(forecasts))])
    belief = softmax([np.log(USELESS), *evidence - np.log(len(evidence))])
    return bool(belief[1:] @ skills < LEAST_SKILL)


def improvers(held: Sequence[Forecast], offered: Sequence[Forecast], truth: np.ndarray) -> list[int]:
    """The places of the offered models that do better than those held, alone or beside them; best first."""
    vote = _together(held)
    best = max(0.0, *(score(each, truth).evidence for each in (*held, vote)))
    gains = np.array(
        [
            max(score(way, truth).evidence for way in (each, _together([vote, each]))) - best
            for each in offered
        ]
    )
    # The more that were tried, the more one may gain by luck.
    if not len(gains) or gains.max() <= np.log(1 + len(gains)):
        return []
    return [place for place in np.argsort(-gains, kind="stable").tolist() if gains[place] > gains.max() / 3]


def outclassed(forecasts: Sequence[Forecast], truth: np.ndarray, already: Sequence[bool]) -> list[bool]:
    """Which models are poor, and clearly worse than a later one that knows all their classes.

    One whose classes have other names is spared, since the learner may yet find what they mean.
    """
    scores = [score(each, truth) for each in forecasts]
    best = max(range(len(scores)), key=lambda place: scores[place].evidence)
    evidence, skill = scores[best]
    return [
        place < best
        and evidence - max(own.evidence, 0) > (STILL_OUTCLASSED if aside else OUTCLASSED)
        and own.skill < min(LEAST_SKILL, skill / 2)
        and (truth.dtype.kind != "i" or frozenset() < forecast.named <= forecasts[best].named)
        for place, (forecast, own, aside) in enumerate(zip(forecasts, scores, already, strict=True))
    ]


def score(forecast: Forecast, truth: np.ndarray) -> Score:
    """Whole numbers in `truth` are positions of classes."""
    count, classes = len(truth), forecast.said.shape[1]
    if truth.dtype.kind != "i":
        return _value_score(forecast.said[:count, 0], truth)
    logits = np.log(forecast.said + LEAST_PROBABILITY / classes)
    ways = [
        (sign * slope, odds * sign_odds)
        for sign, sign_odds in signs(classes, bool(forecast.named))
        for slope, odds in SLOPES.items()
    ]
    slopes, odds = np.transpose(ways)
    priors = np.append(0, slopes)[:, None, None] * logits[:count]
    fits = class_evidence(priors, np.full((1, count, count), SHIFT, np.float32), truth)[0]
    weighed = fits[1:] - fits[0] + np.log(odds / odds.sum())
    stated = softmax(slopes[:, None, None] * logits[count:], axis=2)
    doubt = 1 - np.square(stated.mean(axis=1)).sum(axis=1)
    skills = stated.var(axis=1).sum(axis=1) / np.maximum(doubt, 1e-9)
    return Score(float(logsumexp(weighed)), float(softmax(weighed) @ skills))


def _value_score(values: np.ndarray, truth: np.ndarray) -> Score:
    """By a straight line, since the learner can change a model's unit."""
    count = len(truth)
    explained = (
        np.clip(np.corrcoef(values, truth)[0, 1], 0, 1 - 1e-9) ** 2 if values.std() and truth.std() else 0
    )
    evidence = -(count - 2) / 2 * np.log1p(-explained) - np.log(count) / 2
    return Score(float(evidence), float(1 - (1 - explained) * (count - 1) / (count - 2)))


def _together(forecasts: Sequence[Forecast]) -> Forecast:
    return Forecast(
        np.mean([each.said for each in forecasts], axis=0),
        frozenset().union(*(each.named for each in forecasts)),
    )

"""What the labels say of models taken one by one: whether to look for others, and which of those to use.

Questions are the rows in most doubt, so the share of them that a model gets right says little. Likelihood is
not biased by that choice. It sets how far a model's probabilities hold, and the pool then gives its skill.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.learn.likelihoods import likelihood_of
from learnmart.learn.priors.base import LEAST_PROBABILITY
from learnmart.learn.priors.class_maps import class_map, match_classes
from learnmart.learn.weighing import signs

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
    """A model's outputs for the user's task: for the labelled rows, and then for random ones."""

    ref: str | None
    said: np.ndarray
    named: frozenset[int] = frozenset()
    """The positions of the classes that it knows by name."""


class Score(NamedTuple):
    evidence: float
    """The logarithm of how much likelier the labels are with the model than without."""
    skill: float
    """The share of the labels' variance that it explains, if it knows anything."""


class Judge(NamedTuple):
    task: Task
    truth: np.ndarray

    def forecast(self, ref: str | None, outputs: np.ndarray, theirs: Sequence[Label]) -> Forecast:
        if bool(theirs) != self.task.has_classes:
            return Forecast(ref, np.full((len(outputs), self.task.width), 1 / self.task.width))
        if not theirs:
            return Forecast(ref, outputs)
        named = frozenset(match_classes(theirs, self.task.classes).tolist()) - {-1}
        return Forecast(ref, outputs @ class_map(theirs, self.task.classes), named)

    def rejects(self, forecasts: Sequence[Forecast]) -> bool:
        """Whether neither one of these models nor all together can be expected to do well."""
        evidence, skills = np.transpose([self.score(each) for each in (*forecasts, _together(forecasts))])
        belief = softmax([np.log(USELESS), *evidence - np.log(len(evidence))])
        return bool(belief[1:] @ skills < LEAST_SKILL)

    def improvers(self, held: Sequence[Forecast], offered: Sequence[Forecast]) -> list[Forecast]:
        """The offered models that do better than those held, alone or beside them; best first."""
        vote = _together(held)
        best = max(0.0, *(self.score(each).evidence for each in (*held, vote)))
        ways = ((each, _together([vote, each])) for each in offered)
        gains = np.array([max(self.score(way).evidence for way in both) - best for both in ways])
        # The more that were tried, the more one may gain by luck.
        if not len(gains) or gains.max() <= np.log(1 + len(gains)):
            return []
        return [
            offered[at] for at in np.argsort(-gains, kind="stable").tolist() if gains[at] > gains.max() / 3
        ]

    def outclassed(self, forecasts: Sequence[Forecast], already: Sequence[str]) -> list[bool]:
        """Which models are poor, and clearly worse than a later one that knows all their classes.

        One whose classes have other names is spared, since the learner may yet find what they mean.
        """
        scores = [self.score(each) for each in forecasts]
        best = max(range(len(scores)), key=lambda place: scores[place].evidence)
        evidence, skill = scores[best]
        return [
            place < best
            and evidence - max(own.evidence, 0) > (STILL_OUTCLASSED if each.ref in already else OUTCLASSED)
            and own.skill < min(LEAST_SKILL, skill / 2)
            and (not self.task.has_classes or frozenset() < each.named <= forecasts[best].named)
            for place, (each, own) in enumerate(zip(forecasts, scores, strict=True))
        ]

    def score(self, forecast: Forecast) -> Score:
        count, classes = len(self.truth), self.task.width
        if not self.task.has_classes:
            return _value_score(forecast.said[:count, 0], self.truth)
        logits = np.log(forecast.said + LEAST_PROBABILITY / classes)
        ways = signs(self.task, bool(forecast.named)).items()
        slopes, odds = np.transpose(
            [(sign * slope, a * b) for sign, a in ways for slope, b in SLOPES.items()]
        )
        priors = np.append(0, slopes)[:, None, None] * logits[:count]
        fits = likelihood_of(self.task).evidence(priors, np.full((1, count, count), SHIFT), self.truth)[0]
        weighed = fits[1:] - fits[0] + np.log(odds / odds.sum())
        stated = self.task.link(slopes[:, None, None] * logits[count:])
        shares = stated.mean(axis=1)
        skills = stated.var(axis=1).sum(axis=1) / np.maximum((shares * (1 - shares)).sum(axis=1), 1e-9)
        return Score(float(logsumexp(weighed)), float(softmax(weighed) @ skills))


def _value_score(values: np.ndarray, truth: np.ndarray) -> Score:
    """By a straight line, since the learner can change a model's unit."""
    count, explained = len(truth), 0.0
    if values.std() and truth.std():
        explained = np.clip(np.corrcoef(values, truth)[0, 1], 0, 1 - 1e-9) ** 2
    evidence = -(count - 2) / 2 * np.log1p(-explained) - np.log(count) / 2
    return Score(float(evidence), float(1 - (1 - explained) * (count - 1) / (count - 2)))


def _together(forecasts: Sequence[Forecast]) -> Forecast:
    said = np.mean([each.said for each in forecasts], axis=0)
    return Forecast(None, said, frozenset().union(*(each.named for each in forecasts)))

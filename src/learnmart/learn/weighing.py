"""What the labels favour: how much of each expert to keep, and how far to stray along each kernel."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from learnmart.data.tasks import Task
from learnmart.learn.likelihoods import Likelihood

FLIPPED, FLIPPED_UNNAMED = 0.03, 0.8
"""The odds that two classes are the wrong way round: if they match by name, and if only by position."""
BOOST = 20.0
"""Each group of kernels is then tried at this many times the others' share."""
KEYWORD_FACTORS = np.array([0.0, 0.5, 1.0])
STEPS, LEAST_SHARE = 4, 0.1
"""Learners' weights are tried in so many steps. One that is left with less need not ship."""


class Hypothesis(NamedTuple):
    """That the truth is near this mix of the experts' scores."""

    mix: np.ndarray
    odds: float
    informed: bool = True
    """Whether a prior has a part in it. The labels must otherwise teach everything."""


class Weights(NamedTuple):
    mix: np.ndarray
    variances: np.ndarray
    """One for each kernel."""
    shift: float
    """The variance of the intercepts."""
    keywords: float = 0.0


def variants(mix: np.ndarray, odds: float, by_name: bool, likelihood: Likelihood) -> list[Hypothesis]:
    """That a mix is right, too sure or too shy; and, of two classes, that it has them the wrong way round."""
    return [
        Hypothesis(sign * slope * mix, odds * sign_odds * slope_odds)
        for sign, sign_odds in signs(likelihood.task, by_name).items()
        for slope, slope_odds in likelihood.slopes.items()
    ]


def signs(task: Task, by_name: bool) -> dict[int, float]:
    # The maps of more classes are too many to list, and a kernel learns them.
    if task.width != 2 or task.independent:
        return {1: 1.0}
    return {1: 1.0, -1: FLIPPED if by_name else FLIPPED_UNNAMED}


def weigh(
    likelihood: Likelihood,
    hypotheses: Sequence[Hypothesis],
    scores: np.ndarray,
    keywords: np.ndarray,
    kernels: np.ndarray,
    groups: np.ndarray,
    truth: np.ndarray,
    caution: float,
) -> Weights:
    """The posterior mean of the mix and of the factors on the kernels, by prequential evidence.

    `scores` are the experts' (experts, rows, width), each made without its row's label or any later one.
    So are those of the `keywords` (rows, width), which may be added to any mix.
    `kernels` (kernels, rows, rows) have their usual variances, and each of `groups` marks some.
    `caution` is the share of the odds that goes to the narrowest width, which changes next to nothing.
    """
    mixes = np.array([each.mix for each in hypotheses])
    widths = np.repeat(list(likelihood.widths), len(likelihood.shifts))
    shifts = np.tile(list(likelihood.shifts), len(likelihood.widths))
    odds = _grid_odds(likelihood.widths, likelihood.shifts, hypotheses, caution)
    tried = widths[:, None, None] * kernels.sum(axis=0) + shifts[:, None, None]
    belief = softmax(np.log(odds + 1e-9) + likelihood.evidence(np.tensordot(mixes, scores, 1), tried, truth))
    mix = belief.sum(axis=0) @ mixes
    width, shift = np.exp(belief.sum(axis=1) @ np.log([widths, shifts]).T)

    boosts = np.vstack([np.ones(len(kernels)), 1 + (BOOST - 1) * groups])
    factors = width * boosts / boosts.mean(axis=1, keepdims=True)
    tried = np.tensordot(factors, kernels, 1) + shift
    added = KEYWORD_FACTORS if keywords.any() else KEYWORD_FACTORS[1:2]
    offsets = np.tensordot(mix, scores, 1) + added[:, None, None] * keywords
    belief = softmax(likelihood.evidence(offsets, tried, truth))
    return Weights(mix, belief.sum(axis=1) @ factors, float(shift), float(belief.sum(axis=0) @ added))


def stack(likelihood: Likelihood, outputs: np.ndarray, truth: np.ndarray, head_start: float) -> np.ndarray:
    """The learners' weights in a mean of their `outputs` (rows, learners, width), made before each label.

    `head_start` is the log odds of giving the first learner everything. A small weight becomes none.
    """
    steps = itertools.product(range(STEPS + 1), repeat=outputs.shape[1])
    tried = np.array([each for each in steps if sum(each) == STEPS]) / STEPS
    evidence = likelihood.fit_of(np.einsum("ml,rlw->mrw", tried, outputs), truth) if len(truth) else 0
    weights = softmax(evidence + head_start * tried[:, 0]) @ tried
    weights[weights < LEAST_SHARE] = 0
    return weights / weights.sum()


def _grid_odds(
    widths: Mapping[float, tuple[float, float]],
    shifts: Mapping[float, float],
    hypotheses: Sequence[Hypothesis],
    caution: float,
) -> np.ndarray:
    beside, alone = np.transpose(list(widths.values()))
    beside = (1 - caution) * beside + caution * np.eye(len(widths))[0]
    by_width = np.column_stack([each.odds * (beside if each.informed else alone) for each in hypotheses])
    return np.kron(by_width, np.array(list(shifts.values()))[:, None])

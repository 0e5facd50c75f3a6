"""What the labels favour: how much of each prior to keep, and how far to stray from it along each kernel."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from learnmart.learn.evidence import TAIL, class_evidence, value_evidence
from learnmart.learn.hypotheses import Hypotheses

CLASS_WIDTHS = {0.003: (0.02, 0.0), 0.1: (0.25, 0.01), 0.5: (0.3, 0.1), 2.0: (0.28, 0.4), 10.0: (0.15, 0.5)}
"""Factors on all the kernels' usual variances, with their odds beside a prior and with none."""
VALUE_WIDTHS = {0.01: (0.7, 0.0), 0.1: (0.2, 0.05), 1.0: (0.07, 0.35), 10.0: (0.02, 0.4), 300.0: (0.01, 0.2)}
"""The same for values, whose variances count in multiples of the noise's."""
CLASS_SHIFTS = {0.05: 0.6, 1.0: 0.4}
"""The variance of the intercepts, with its odds: the class shares are the prior's, or they are not."""
VALUE_SHIFTS = {0.01: 0.8, 0.5: 0.1, 1e3: 0.05, 1e10: 0.05}
"""The widest are for a model whose values are in other units."""
BOOST, BOOST_ODDS = 6.0, 0.5
"""Each kernel is then tried at this many times more and less, with these odds against staying."""


@dataclass(frozen=True)
class Settings:
    mix: np.ndarray
    """A weight for each expert."""
    variances: np.ndarray
    """A variance for each kernel, of which the first is the intercept's."""
    noise: np.ndarray
    """For values, each row's noise variance."""


def weigh(
    hypotheses: Hypotheses,
    opinions: np.ndarray,
    kernels: np.ndarray,
    usual: np.ndarray,
    answers: np.ndarray,
    caution: float,
    drifted: bool = False,
) -> Settings:
    """The posterior mean of the experts' weights and of the variances' logarithms.

    `opinions` is (experts, rows, outputs) and `kernels` (kernels, rows, rows). Whole `answers` are classes.
    `caution` is the share of the odds that goes to the narrowest width, which changes next to nothing.
    Where the rows have `drifted`, the widths have the odds that they have with no prior.
    """
    classifies, noise = answers.dtype.kind == "i", np.ones(len(answers))
    precision = np.float32 if classifies else np.float64
    opinions, kernels = opinions.astype(precision), kernels.astype(precision)

    def evidence(mixes: np.ndarray, variances: np.ndarray) -> np.ndarray:
        priors, summed = (
            np.tensordot(mixes.astype(precision), opinions, 1),
            np.tensordot(variances.astype(precision), kernels, 1),
        )
        if classifies:
            return class_evidence(priors, summed, answers)
        return value_evidence(priors, summed, answers, noise)

    widths, shifts = (CLASS_WIDTHS, CLASS_SHIFTS) if classifies else (VALUE_WIDTHS, VALUE_SHIFTS)
    grid = np.array([[shift, *width * usual] for width in widths for shift in shifts])
    beside, alone = np.transpose(list(widths.values()))
    beside = alone if drifted else (1 - caution) * beside + caution * np.eye(len(widths))[0]
    odds = np.where(hypotheses.mixes.any(axis=1), beside[:, None], alone[:, None])
    odds = np.kron(odds, np.array(list(shifts.values()))[:, None])
    if not classifies:
        misses = answers - np.tensordot(hypotheses.mixes[0], opinions, 1)[:, 0]
        noise = _noise(np.tensordot([1e3, *10 * usual], kernels, 1), misses, noise)
    belief = softmax(np.log(odds + 1e-9) + hypotheses.log_odds + evidence(hypotheses.mixes, grid))
    mix, variances = belief.sum(axis=0) @ hypotheses.mixes, np.exp(belief.sum(axis=1) @ np.log(grid))

    if not classifies:
        misses = answers - np.tensordot(mix, opinions, 1)[:, 0]
        noise = _noise(np.tensordot(variances, kernels, 1), misses, noise)
    steps = np.log(BOOST) * np.eye(len(variances))[1:]
    tried = evidence(mix[None], variances * np.exp(np.vstack([0 * steps[0], steps, -steps])))[:, 0]
    gains = tried[1:].reshape(2, -1) - tried[0] + np.log(BOOST_ODDS)
    up, down, _ = softmax(np.vstack([gains, np.zeros(len(steps))]), axis=0)
    variances = variances * np.exp((up - down) @ steps)
    if not classifies:
        noise = _noise(np.tensordot(variances, kernels, 1), misses, noise)
    return Settings(mix, variances, noise)


def _noise(kernel: np.ndarray, misses: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Reweighting for Student's t: a row that the others predict badly counts for less."""
    inverse = np.linalg.inv(kernel + np.diag(noise))
    # A row far from the others is hard to predict without being wrong, so its error is set against its doubt.
    doubts = np.sqrt(np.maximum(1 / inverse.diagonal() - noise, 0) + 1)
    errors = np.abs(inverse @ misses / inverse.diagonal()) / doubts
    typical = np.median(errors) / 0.67  # the median size of a standard normal
    return (TAIL + np.minimum(errors / typical, 1e3) ** 2) / (TAIL + 1) if typical else noise

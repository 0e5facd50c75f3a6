"""A metric on the whole pool, from the model's predictions for it and a few labels that check them.

The labels show how far the model's probabilities can be trusted: a Bayesian logistic regression of the truth
on the held-out logit. Each draw from it labels every row of the pool, and so gives a value of the metric.
Most of a metric's variance lies between rows that the model can tell apart, and the pool settles that part
without labels, as in prediction-powered inference.

Rows that were chosen may differ from random rows with the same prediction. They get terms of their own, so
they count for less, and as labels grow the random rows have the last word.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtri, stdtrit

from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.data.tasks.metric_names import METRICS, MetricFacts
from learnmart.evaluation.metrics import score
from learnmart.models.intervals import LEVEL

DRAWS = 400
SUREST = 8.0
"""Logits level off here, at 1 in 3,000: a few labels cannot vouch for more."""
SPREAD = 0.7
"""The standard deviation of each way in which the truth may depart from the logits."""
CHOSEN = 0.6
"""How far chosen rows may differ from random ones, as a share of that spread."""
SLACK = 1.5
"""Each end moves out by this many rows' worth: the held-out predictors are not quite the final one."""
CHOSEN_ERRORS = 0.15
"""The standard deviation of the log ratio between chosen and random rows' errors."""
HEAD_START = 4
"""With n labels, the final predictor's error may be this / n below that of the held-out ones."""
VARIATION = {"mae": (0.8, 1.1), "rmse": (1.6, 2.6)}
"""The least coefficient of variation of a loss, for each end. A small sample usually misses the long tail."""


@dataclass(frozen=True)
class Estimate:
    """How well the model does on rows like the pool's, with an interval: 95% unless another is asked for."""

    metric: str
    """In words: "accuracy", "AUC", "mean absolute error" and so on."""
    value: float
    low: float
    high: float
    rows: int
    """The number of randomly drawn rows that the estimate rests on. The other labels count for less."""
    labels: int
    """The number of labels known when it was made."""
    level: float = LEVEL
    positive: Label | None = None
    """The class that the metric is about, if it is about one."""

    @property
    def is_error(self) -> bool:
        """Whether it is in the labels' unit and lower is better, and not a share from 0 to 1."""
        return self._facts.is_error

    def figure(self, value: float) -> str:
        """`value` as this metric is usually written."""
        if self.is_error:
            return f"{float(f'{value:.3g}'):,g}"
        return f"{value:.0%}" if self._facts.is_percentage else f"{value:.2f}"

    @property
    def _facts(self) -> MetricFacts:
        return next(facts for facts in METRICS.values() if facts.title == self.metric)

    def __str__(self) -> str:
        about = "" if self.positive is None else f" for {self.positive}"
        return (
            f"{self.metric} {self.figure(self.value)}{about} ({self.level * 100:g}% interval "
            f"{self.figure(self.low)} to {self.figure(self.high)}, "
            f"from {self.labels} labels, {self.rows} of them random)"
        )


@dataclass(frozen=True)
class Stratum:
    """Outputs for a part of the pool and for its labelled rows, each made without the row's label."""

    pool: np.ndarray
    labelled: np.ndarray
    truth: np.ndarray
    drawn: np.ndarray
    """Which of the labelled rows were drawn at random."""


def estimate_metric(
    strata: Sequence[Stratum], task: Task, threshold: float | tuple[float, ...] | None, level: float
) -> tuple[float, float, float]:
    """The task's metric and the ends of its interval."""
    if not task.has_classes:
        return _estimate_error(strata, str(task.metric), level)
    rng, outputs = np.random.default_rng(0), np.concatenate([each.pool for each in strata])
    draw = _likely_labels if task.independent else _likely_truth
    truth = np.hstack([draw(each, task, rng) for each in strata])
    values = score(task, outputs, task.decide(outputs, threshold), truth)
    low, value, high = np.nanquantile(values, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
    slack = SLACK * sum(len(each.pool) / len(each.truth) for each in strata) / len(outputs)
    return value, max(low - slack, 0.0), min(high + slack, 1.0)


def _likely_truth(stratum: Stratum, task: Task, rng: np.random.Generator) -> np.ndarray:
    """Draws of the pool's classes. The labels check one class of each row: the positive, or the likeliest."""
    said, size = np.vstack([stratum.pool, stratum.labelled]), len(stratum.pool)
    about = task.positive_place if task.facts.has_positive or task.width == 2 else None
    focus = said.argmax(axis=1) if about is None else np.full(len(said), about)
    in_focus = _likely_flags(
        said[np.arange(len(said)), focus], stratum.truth == focus[size:], stratum.drawn, rng
    )

    # A row that is not of that class is of another, by its probabilities. A few draws serve for all.
    others = np.log(said[:size] + 1e-12) + rng.gumbel(size=(8, size, task.width))
    others[:, np.arange(size), focus[:size]] = -np.inf
    return np.where(in_focus, focus[:size], np.resize(others.argmax(axis=2), in_focus.shape))


def _likely_labels(stratum: Stratum, task: Task, rng: np.random.Generator) -> np.ndarray:
    """Draws of the pool's labels. Each answer checks every label's probability, so fewer draws are made."""
    stated, drawn = np.append(stratum.pool, stratum.labelled), np.repeat(stratum.drawn, task.width)
    flags = _likely_flags(stated, stratum.truth.ravel(), drawn, rng, DRAWS // 4)
    return flags.reshape(-1, *stratum.pool.shape)


def _likely_flags(
    stated: np.ndarray, happened: np.ndarray, drawn: np.ndarray, rng: np.random.Generator, count: int = DRAWS
) -> np.ndarray:
    """Draws of whether each `stated` probability comes true, but for the last, of which that is known."""
    stated, size = stated.clip(1e-15, 1 - 1e-15), len(stated) - len(happened)
    logits = SUREST * np.tanh(np.log(stated / (1 - stated)) / SUREST)
    terms = SPREAD * _departures(logits, size)
    own = np.hstack([terms[size:], CHOSEN * terms[size:] * ~drawn[:, None]])
    draws = _posterior(own, logits[size:], happened, rng)[:count, : terms.shape[1]]
    return rng.random((count, size)) < expit(logits[:size] + draws @ terms[:size].T)


def _departures(logits: np.ndarray, size: int) -> np.ndarray:
    """A shift, a slope, a slope in rank, and bumps along the ranks. The pool's `size` logits come first."""
    ranks = ndtri(pd.Series(logits).rank().to_numpy() / (len(logits) + 1))
    bumps = np.exp(-np.square(ranks[:, None] - np.arange(-2, 3))) / 2
    return np.column_stack([np.ones(len(logits)), logits - logits[:size].mean(), ranks, bumps])


def _posterior(
    terms: np.ndarray, offsets: np.ndarray, happened: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draws of a logistic regression's weights under a standard normal prior, by Laplace's approximation."""
    signs = np.where(happened, 1.0, -1.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (offsets + terms @ weights)
        return weights @ weights / 2 - log_expit(margins).sum(), weights - terms.T @ (signs * expit(-margins))

    mode = minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x
    chances = expit(offsets + terms @ mode)
    curvature = np.eye(len(mode)) + terms.T * (chances * (1 - chances)) @ terms
    return rng.multivariate_normal(mode, np.linalg.inv(curvature), DRAWS, method="cholesky")


def pool_shares(pool: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The share of the pool that each labelled row stands for, going by their predicted values.

    Questions favour unusual values, whose errors tend to be larger.
    """
    if not len(labelled):
        return labelled
    order = np.argsort(labelled, kind="stable")
    ranks = np.searchsorted(np.sort(pool), labelled[order]) / len(pool)
    shares = np.diff([0, *(ranks[1:] + ranks[:-1]) / 2, 1])
    return uniform_filter1d(shares, 2 * int(len(shares) ** 0.5 / 2) + 3)[np.argsort(order)]


def _estimate_error(strata: Sequence[Stratum], metric: str, level: float) -> tuple[float, float, float]:
    """Each stratum's weighted mean of the held-out losses, with Student's interval on its logarithm."""
    power, ends = (2 if metric == "rmse" else 1), []
    for each in strata:
        losses = np.abs(each.labelled[:, 0] - each.truth) ** power
        variation = np.maximum(np.std(losses) / (losses.mean() or 1), VARIATION[metric])
        weights = np.ones(len(losses))
        weights[~each.drawn] = pool_shares(each.pool[:, 0], each.labelled[~each.drawn, 0])
        chosen, drawn = 1 / (np.square(weights[~each.drawn]).sum() or np.inf), each.drawn.sum()
        # However many they are, the chosen rows are worth only so many random ones.
        worth = chosen / (1 + chosen * (CHOSEN_ERRORS * power / variation[0]) ** 2)
        mean = np.average(losses, weights=weights * np.where(each.drawn, 1, worth))
        below, above = stdtrit(max(len(losses) - 1, 1), (1 + level) / 2) * variation / np.sqrt(drawn + worth)
        ends.append(mean * np.exp([0, -below - power * HEAD_START / len(losses), above]))
    value, low, high = np.average(ends, axis=0, weights=[len(each.pool) for each in strata]) ** (1 / power)
    return float(value), float(low), float(high)

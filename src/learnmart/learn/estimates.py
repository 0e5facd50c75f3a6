"""A metric on the whole pool, from the model's predictions for it and a few labels that check them.

The labels show how far the model's probabilities can be trusted: a Bayesian logistic regression of the truth
on the held-out logit. Each draw from it gives every row of the pool a probability, and so gives a value of
the metric. Most of a metric's variance lies between rows that the model can tell apart, and the pool
settles that part without labels, as in prediction-powered inference.

Rows that were chosen may differ from random rows with the same prediction. They get terms of their own, so
they count for less, and as labels grow the random rows have the last word.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtri, softmax, stdtrit
from scipy.stats import rankdata

from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.data.tasks.metric_names import METRICS
from learnmart.models.decisions import choose_classes
from learnmart.models.intervals import LEVEL

DRAWS = 400
ROWS, ROWS_PER_CLASS = 300, 20
"""This many of the pool's rows, at even steps of rank, stand for it: more where each class needs its own."""
SUREST = 8.0
"""Logits level off here, at 1 in 3,000: a few labels cannot vouch for more."""
BUMPS = np.linspace(-2, 2, 5)

# The prior, chosen on the tuning tasks of benchmarks/evaluation.
SLOPE = 1.1
"""The final predictor has more labels than the held-out ones, and learners are timid with few."""
SPREADS = {"shift": 0.7, "slope": 0.7, "rank": 0.7, "bumps": 0.4}
"""The standard deviation of each departure from calibration, in logits."""
CHOSEN = 0.6
"""How far chosen rows may differ from random ones, as a share of those spreads."""
SLACK = 1.5
"""Each end moves out by this many rows' worth: the held-out predictors are not quite the final one."""
CLASS_SPREAD = 0.5
"""Of several classes, how far one's share of the mistakes may be from what the probabilities say."""
CHOSEN_ERRORS = 0.15
"""The standard deviation of the log ratio between chosen and random rows' errors."""
HEAD_START = 4
"""With n labels, the final predictor's error may be this / n below that of the held-out ones."""
VARIATION = {"mae": (0.8, 1.1), "rmse": (1.6, 2.6)}
"""The least coefficient of variation of a loss, for each end. A small sample usually misses the long tail."""


_PERCENTAGES = {facts.title for facts in METRICS.values() if facts.is_percentage}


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
        return self.metric in (METRICS["mae"].title, METRICS["rmse"].title)

    def figure(self, value: float) -> str:
        """`value` as this metric is usually written."""
        if self.is_error:
            return f"{float(f'{value:.3g}'):,g}"
        return f"{value:.0%}" if self.metric in _PERCENTAGES else f"{value:.2f}"

    def __str__(self) -> str:
        about = "" if self.positive is None else f" for {self.positive}"
        return (
            f"{self.metric} {self.figure(self.value)}{about} ({self.level * 100:g}% interval "
            f"{self.figure(self.low)} to {self.figure(self.high)}, "
            f"from {self.labels} labels, {self.rows} of them random)"
        )


@dataclass(frozen=True)
class Evidence:
    """Logits or values, (rows, columns), each from a predictor that never saw the row's label."""

    pool: np.ndarray
    labelled: np.ndarray
    truth: np.ndarray
    drawn: np.ndarray
    """Which of the labelled rows were drawn at random."""


def estimate_metric(
    evidence: Evidence, target: Task, threshold: float | None, level: float
) -> tuple[float, float, float]:
    """The target's metric and the ends of its interval."""
    if target.name == "regression":
        return _estimate_error(evidence, target.metric == "rmse", level)
    rng = np.random.default_rng(0)
    pool, labelled = (softmax(each.astype(float), axis=1) for each in (evidence.pool, evidence.labelled))
    about = target.positive_place if target.facts.has_positive or pool.shape[1] == 2 else None
    focus, logits = _focus(np.vstack([pool, labelled]), about)
    terms, size = _terms(logits, len(pool)), len(pool)
    own = np.hstack([terms[size:], CHOSEN * terms[size:] * ~evidence.drawn[:, None]])
    draws = _posterior(own, SLOPE * logits[size:], evidence.truth == focus[size:], rng)[:, : terms.shape[1]]

    count = min(size, max(ROWS, ROWS_PER_CLASS * pool.shape[1] * target.weighs_classes))
    steps = (np.arange(count) + 0.5) * size / count
    rows = np.argsort(logits[:size], kind="stable")[steps.astype(int)]
    chances = expit(SLOPE * logits[rows] + draws @ terms[rows].T)
    # The pool is itself a sample: Rubin's Bayesian bootstrap.
    weights = rng.gamma(size / count, size=chances.shape)
    beliefs = Beliefs(pool[rows], focus[rows], chances, weights, rng)
    values = beliefs.metric(target, pool[rows], threshold)
    low, value, high = np.quantile(values, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
    slack = SLACK / len(labelled)
    return value, max(low - slack, 0.0), min(high + slack, 1.0)


def expected_gain(
    before: np.ndarray, now: np.ndarray, target: Task, thresholds: tuple[float | None, float | None]
) -> float:
    """How much better the logits `now` do than those `before`, if their own probabilities are right."""
    before, now = (softmax(each.astype(float), axis=1) for each in (before, now))
    beliefs = Beliefs(now, now.argmax(axis=1), now.max(axis=1)[None], np.ones((1, len(now))))
    return float(
        (beliefs.metric(target, now, thresholds[1]) - beliefs.metric(target, before, thresholds[0]))[0]
    )


class Beliefs:
    """For each draw, the `chances` that each row is of its `focus` class. The others share the rest."""

    def __init__(
        self,
        probabilities: np.ndarray,
        focus: np.ndarray,
        chances: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator | None = None,
    ) -> None:
        self._is_focus = np.eye(probabilities.shape[1], dtype=bool)[focus]
        self._others = np.where(self._is_focus, 0, probabilities + 1e-12)
        shape = len(chances), probabilities.shape[1]
        self._leaning = np.ones(shape) if rng is None else rng.lognormal(0, CLASS_SPREAD, shape)
        self._weights, self._in_focus = weights, weights * chances
        self._elsewhere = (weights - self._in_focus) / (self._leaning @ self._others.T)

    def metric(self, target: Task, probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
        """For each draw, the metric of a model that gives these probabilities."""
        positive = target.positive_place
        places = range(probabilities.shape[1]) if positive is None else [positive]
        if target.metric in ("auc", "average_precision"):
            each = [self._ranking(probabilities[:, at], at, target.metric == "auc") for at in places]
            return np.mean(each, axis=0)
        said = np.eye(probabilities.shape[1])[choose_classes(probabilities, positive, threshold)]
        hits, actual = self._totals(said), self._totals(np.ones_like(said))
        if target.metric == "accuracy":
            return hits.sum(axis=1) / actual.sum(axis=1)
        if target.metric == "balanced_accuracy":
            return (hits / actual).mean(axis=1)
        return (2 * hits / (actual + self._weights @ said))[:, places].mean(axis=1)

    def _totals(self, counted: np.ndarray) -> np.ndarray:
        """The weight of each class, (draws, classes), in the rows that are `counted` for it."""
        elsewhere = self._elsewhere @ (self._others * counted) * self._leaning
        return self._in_focus @ (self._is_focus * counted) + elsewhere

    def _ranking(self, scores: np.ndarray, place: int, auc: bool) -> np.ndarray:
        elsewhere = self._elsewhere * self._others[:, place] * self._leaning[:, [place]]
        own, order = self._in_focus * self._is_focus[:, place] + elsewhere, np.argsort(-scores)
        starts = np.unique(-scores[order], return_index=True)[1]
        hits, rows = (np.add.reduceat(each[:, order], starts, axis=1) for each in (own, self._weights))
        found, alarms = hits.cumsum(axis=1), rows - hits
        if auc:
            return (alarms * (found - hits / 2)).sum(axis=1) / (found[:, -1] * alarms.sum(axis=1))
        return (hits * found / rows.cumsum(axis=1)).sum(axis=1) / found[:, -1]


def _focus(probabilities: np.ndarray, about: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The class whose probability is checked, `about` or else each row's likeliest, and its logit."""
    focus = probabilities.argmax(axis=1) if about is None else np.full(len(probabilities), about)
    stated = probabilities[np.arange(len(focus)), focus].clip(1e-15, 1 - 1e-15)
    return focus, SUREST * np.tanh(np.log(stated / (1 - stated)) / SUREST)


def _terms(logits: np.ndarray, size: int) -> np.ndarray:
    """The ways in which the truth may depart from the logits, of which the first `size` are the pool's."""
    ranks = ndtri(rankdata(logits) / (len(logits) + 1))
    return np.column_stack(
        [
            np.full(len(logits), SPREADS["shift"]),
            SPREADS["slope"] * (logits - logits[:size].mean()),
            SPREADS["rank"] * ranks,
            SPREADS["bumps"] * np.exp(-np.square(ranks[:, None] - BUMPS)),
        ]
    )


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


def _estimate_error(evidence: Evidence, squared: bool, level: float) -> tuple[float, float, float]:
    """A weighted mean of the held-out losses, with Student's interval on its logarithm."""
    losses = np.abs(evidence.labelled[:, 0] - evidence.truth) ** (2 if squared else 1)
    if not losses.any():
        return 0.0, 0.0, 0.0
    least = np.array(VARIATION["rmse" if squared else "mae"])
    variation = np.maximum(np.std(losses / losses.mean(), ddof=1), least)
    chosen, drawn = (~evidence.drawn).sum(), evidence.drawn.sum()
    # However many they are, the chosen rows are worth only so many random ones.
    worth = chosen / (1 + chosen * (CHOSEN_ERRORS * (2 if squared else 1) / variation[0]) ** 2)
    mean = np.average(losses, weights=np.where(evidence.drawn, 1, worth / max(chosen, 1)))
    reach = stdtrit(len(losses) - 1, (1 + level) / 2) * variation / np.sqrt(drawn + worth)
    value, low, high = (mean * np.exp([0, -reach[0], reach[1]])) ** (0.5 if squared else 1)
    return float(value), float(low * np.exp(-HEAD_START / len(losses))), float(high)

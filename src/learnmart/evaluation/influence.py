"""Scores with each row's influence on them, from which the difference of two models gets its interval.

A row's influence is how far the score moves when that row counts twice, to the first order.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import t

from learnmart.evaluation.classification import SURPRISE, row_losses
from learnmart.evaluation.uncertainty import auc_influence
from learnmart.models.intervals import Interval


class Influenced(NamedTuple):
    value: float
    influence: np.ndarray
    step: float = 0.0
    """How far one more mistake would move the score. Two good models may show none in a small sample."""


def paired_interval(ours: Influenced, theirs: Influenced, level: float) -> Interval:
    """For `ours` less `theirs`. What the two share row by row cancels, so it is narrower than their own."""
    moves, difference = ours.influence - theirs.influence, ours.value - theirs.value
    # The rows are taken to have missed one disagreement each way, as Bonett and Price do for shares.
    unseen = max(ours.step, theirs.step, float(np.abs(moves).max()))
    reach = t.ppf((1 + level) / 2, max(len(moves) - 1, 1)) * np.sqrt(moves @ moves + 2 * unseen**2)
    return float(difference - reach), float(difference + reach)


def of_predictions(truth: np.ndarray, predicted: np.ndarray, positive: int | None) -> dict[str, Influenced]:
    present, rows, right = np.unique(truth).tolist(), np.bincount(truth), truth == predicted
    recalls = np.bincount(truth, right) / np.maximum(rows, 1)
    weights = 1 / (rows[truth] * len(present))
    return {
        "accuracy": _mean(right, 1 / len(truth)),
        "balanced_accuracy": Influenced(
            recalls[present].mean(), (right - recalls[truth]) * weights, weights.max()
        ),
        "f1": _over(
            present if positive is None else [positive], lambda at: _f1(truth == at, predicted == at)
        ),
    }


def of_probabilities(truth: np.ndarray, said: np.ndarray, ranked: Sequence[int]) -> dict[str, Influenced]:
    """`ranked` are the classes whose ranking is scored."""
    scores = {}
    if ranked:
        scores["auc"] = _over(ranked, lambda at: _auc(said[:, at], truth == at))
        scores["average_precision"] = _over(ranked, lambda at: _average_precision(said[:, at], truth == at))
    squares, surprises = row_losses(said, truth)
    return scores | {
        "brier": _mean(squares, 1 / len(truth)),
        "log_loss": _mean(surprises, SURPRISE / len(truth)),
    }


def of_values(truth: np.ndarray, predicted: np.ndarray) -> dict[str, Influenced]:
    squared, spread = _mean((truth - predicted) ** 2), _mean((truth - truth.mean()) ** 2)
    root = np.sqrt(squared.value)
    scores = {
        "mae": _mean(np.abs(truth - predicted)),
        "rmse": Influenced(root, squared.influence / (2 * root or 1)),
    }
    if spread.value:
        left = squared.value / spread.value
        scores["r2"] = Influenced(1 - left, (left * spread.influence - squared.influence) / spread.value)
    return scores


def _mean(values: np.ndarray, step: float = 0.0) -> Influenced:
    return Influenced(values.mean(), (values - values.mean()) / len(values), step)


def _over(places: Sequence[int], score: Callable[[int], Influenced]) -> Influenced:
    value, influence, step = 0.0, np.zeros(1), 0.0
    for each in map(score, places):
        value, influence, step = value + each.value, influence + each.influence, max(step, each.step)
    return Influenced(value / len(places), influence / len(places), step / len(places))


def _f1(actual: np.ndarray, said: np.ndarray) -> Influenced:
    hits, mentions = 2.0 * (actual & said), 1.0 * actual + said
    total = mentions.sum() or 1
    return Influenced(hits.sum() / total, (hits - hits.sum() / total * mentions) / total, 1 / total)


def _auc(scores: np.ndarray, is_class: np.ndarray) -> Influenced:
    # A row of the rarer side that is ranked at random loses half of its pairs.
    return Influenced(*auc_influence(scores, is_class), 0.5 / min(is_class.sum(), (~is_class).sum()))


def _average_precision(scores: np.ndarray, is_class: np.ndarray) -> Influenced:
    levels = np.unique(-scores, return_inverse=True)[1]
    found, flagged = np.bincount(levels, is_class), np.cumsum(np.bincount(levels))
    precision = np.cumsum(found) / flagged
    value = found @ precision / found.sum()
    # A row also counts in the precision at every hit that is ranked with it or below it.
    hit, any_row = (
        np.cumsum(each[::-1])[::-1][levels] for each in (found / flagged, found * precision / flagged)
    )
    moves = is_class * (precision[levels] - value + hit) - any_row
    return Influenced(value, moves / found.sum(), 0.5 / found.sum())

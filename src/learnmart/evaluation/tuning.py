"""`tune`: set a model's threshold, when it abstains, or its prediction intervals, from labelled rows."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import bdtr

from learnmart.data.schema import Label
from learnmart.data.tasks.metric_names import parse_metric
from learnmart.errors import DataError, UsageError
from learnmart.evaluation.estimators import as_model
from learnmart.evaluation.metrics import SCORERS, Scored
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.repeats import fresh_rows
from learnmart.models.decisions import best_threshold, confidence, fit_margins, label_thresholds
from learnmart.models.format.decisions import Abstention
from learnmart.models.format.manifest import Manifest
from learnmart.models.intervals import check_share
from learnmart.models.model import Model, dataset_for

PROMISE_LEVEL = 0.9
CANDIDATES = 20
"""Cutoffs to test. More would find a closer one, but each takes a part of the risk that is allowed."""
F1_METRICS = ("micro_f1", "macro_f1")
FEWEST_VALUES = 9
"""The fewest rows that give a 90% prediction interval."""


def tune(
    model: Any,
    X: Any,
    y: Any,
    *,
    positive: Label | None = None,
    cost: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    metric: str | None = None,
    max_error: float | None = None,
    level: float = PROMISE_LEVEL,
    independent: bool = False,
) -> Model:
    """A copy of `model` that decides as asked. The rows must be drawn at random.

    The threshold on `positive` minimises the cost, where a miss costs `cost` false alarms; or it keeps a
    `precision` or a `recall`; or it maximises `metric`. With `max_error`, the model marks rows for review so
    that at most that share of the others are wrong. Each promise holds with probability `level`; at
    level 0, a precision or a recall is just reached on these rows, and nothing is promised.
    A regression takes no option, and gets prediction intervals.
    Rows that the model learnt from are left out, and copies count once, unless all are `independent`.
    """
    aims = {"cost": cost, "precision": precision, "recall": recall, "metric": metric}
    aim = {name: value for name, value in aims.items() if value is not None}
    model = as_model(model, X)
    data = dataset_for(X, model.manifest.inputs)
    labels = model.labels_for(data, y)
    _check(model, aim, max_error, level)
    if not independent:
        kept, cases = fresh_rows([(model, data)], labels)
        kept = kept[np.sort(np.unique(cases, return_index=True)[1])]
        data, labels = data.take(kept), labels[kept]
    outcomes = Outcomes.of(model, data, labels, metric, positive)
    return model.replace(manifest=tuned_manifest(outcomes, aim, max_error, level))


def tuned_manifest(
    outcomes: Outcomes, aim: dict[str, Any], max_error: float | None, level: float
) -> Manifest:
    """The manifest that `tune` gives. `aim` holds at most one of its options for the threshold."""
    manifest, rows = outcomes.manifest, outcomes.rows
    if not rows.task.has_classes:
        if len(rows.truth) < FEWEST_VALUES:
            raise DataError(f"There are only {len(rows.truth)} rows. Give at least {FEWEST_VALUES}.")
        return manifest.replace(margins=fit_margins(rows.decided, rows.truth))
    if rows.task.independent:
        thresholds = label_thresholds(rows.outputs, rows.task.metric, rows.truth)[: len(manifest.classes)]
        return manifest.replace(threshold=thresholds, metric=rows.task.metric, score=None)
    for name, value in aim.items():
        own = rows
        if max_error is not None:
            # A promise tested on the rows that chose the threshold would not hold.
            halves = np.array_split(np.random.default_rng(0).permutation(len(rows.truth)), 2)
            own, rows = map(rows.take, halves)
        manifest = manifest.replace(
            threshold=_threshold(own, name, value, level),
            positive=own.task.positive,
            metric=own.task.metric if name == "metric" else manifest.metric,
            # Both were measured with the old threshold.
            abstention=None,
            score=None,
        )
    if max_error is None:
        return manifest
    return manifest.replace(abstention=_abstention(manifest, rows, max_error, level))


def _check(model: Model, aim: dict[str, Any], max_error: float | None, level: float) -> None:
    if (task := model.manifest.target).independent:
        if list(aim) != ["metric"] or max_error is not None or parse_metric(aim["metric"]) not in F1_METRICS:
            task.refuse_several("That aim", f"Give only the metric {' or '.join(F1_METRICS)}")
        return
    if not model.manifest.target.has_classes:
        if aim or max_error is not None:
            raise UsageError("A regression has no threshold and does not abstain. Leave those options out.")
    elif len(aim) > 1 or not (aim or max_error is not None):
        raise UsageError(
            "Give one aim for the threshold (cost, precision, recall or metric), an error rate, or both."
        )
    if "cost" in aim and not (isinstance(aim["cost"], Real) and 0 < float(aim["cost"]) < math.inf):
        raise UsageError(
            f"The cost is {aim['cost']!r}. Say how many false alarms one miss is worth, such as 10."
        )
    if "metric" in aim and SCORERS[parse_metric(aim["metric"])].reads_probabilities:
        raise UsageError("No threshold changes that metric. Use f1, balanced_accuracy or accuracy.")
    if aim.get("metric") and len(model.manifest.classes) > 2 and parse_metric(aim["metric"]) != "f1":
        raise UsageError("Of more than two classes, a threshold can be chosen only for one's F1. Use f1.")
    if level != 0 or max_error is not None:
        check_share("level", level)
    for name, share in (aim | {"error rate": max_error}).items():
        if name not in ("cost", "metric") and share is not None:
            check_share(name, share)


def _threshold(rows: Scored, aim: str, value: Any, level: float) -> float:
    name, place = rows.task.positive, rows.task.positive_place
    if place is None:
        raise UsageError("A threshold is about one class. Name it with --positive (positive=).")
    scores, is_positive = rows.outputs[:, place], rows.truth == place
    if is_positive.all() or not is_positive.any():
        raise DataError(f"A threshold needs rows of {name!r} and rows of other classes. Give both.")
    if aim == "cost":
        return best_threshold(scores, is_positive, aim, value)
    if aim == "metric":
        return best_threshold(scores, is_positive, parse_metric(value))
    if level == 0:
        cutoffs = np.unique(scores)
        flagged, hits = (
            len(each) - np.sort(each).searchsorted(cutoffs) for each in (scores, scores[is_positive])
        )
        reaching = cutoffs[hits / (is_positive.sum() if aim == "recall" else flagged) >= value]
        if not len(reaching):
            raise DataError(f"No threshold reaches a precision of {value:g} on these rows. Ask for less.")
        return _just_under(reaching[-1 if aim == "recall" else 0])
    if aim == "recall":
        own = np.sort(scores[is_positive])
        allowed = np.flatnonzero(bdtr(np.arange(len(own)), len(own), 1 - value) <= 1 - level)
        if not len(allowed):
            raise DataError(
                f"To promise a recall of {value:g} takes {_fewest(1 - value, 1 - level):,} rows of {name!r}, "
                f"and there are {len(own):,}. Label more, lower the recall, "
                "or do without a promise: --level 0."
            )
        return _just_under(own[allowed[-1]])
    # Only rows of the class can be flagged rightly, so no more than this many can reach the precision.
    cutoff = _safe_cutoff(scores, ~is_positive, 1 - value, level, math.ceil(is_positive.sum() / value))
    if cutoff is None:
        raise DataError(
            f"No threshold can promise a precision of {value:g} on these {len(scores):,} rows, of which "
            f"{is_positive.sum():,} are {name!r}. Label more, lower the precision, "
            "or do without a promise: --level 0."
        )
    return cutoff


def _abstention(manifest: Manifest, rows: Scored, error: float, level: float) -> Abstention:
    sure = confidence(manifest, rows.outputs)
    wrong = rows.truth != manifest.target.decide(rows.outputs, manifest.threshold)
    if (cutoff := _safe_cutoff(sure, wrong, error, level, len(sure))) is None:
        needed = _fewest(error, (1 - level) / CANDIDATES)
        cause = (
            f"takes at least {needed:,} rows, and there are {len(sure):,}"
            if len(sure) < needed
            else f"fails: even the surest of these {len(sure):,} rows are wrong too often"
        )
        raise DataError(f"To promise an error rate of {error:g} {cause}. Label more, or allow a higher rate.")
    return Abstention(cutoff=cutoff, error=error, level=level, rows=len(sure))


def _safe_cutoff(
    scores: np.ndarray, wrong: np.ndarray, error: float, level: float, most: int
) -> float | None:
    """The lowest cutoff above which, by an exact binomial test, at most `error` of the rows are wrong.

    This is Learn then Test (Angelopoulos et al., 2021) with Wiens's fallback procedure: each candidate has
    an equal part of the risk, and one that passes hands its part on.
    """
    part, risk, found = (1 - level) / CANDIDATES, 0.0, None
    first, most = _fewest(error, part), min(most, len(scores))
    descending = np.sort(scores)[::-1]
    for count in np.linspace(first, most, CANDIDATES).astype(int) if first <= most else ():
        kept, risk = scores >= descending[count - 1], risk + part
        if bdtr(wrong[kept].sum(), kept.sum(), error) <= risk:
            found = _just_under(descending[count - 1])
        else:
            risk = 0.0
    return found


def _fewest(error: float, risk: float) -> int:
    """How many rows, all of them right, rule out an error rate above `error`."""
    return math.ceil(math.log(risk) / math.log1p(-error))


def _just_under(score: float) -> float:
    """A cutoff that `score` reaches in any batch, though sums differ in their last digits."""
    return float(score - 1e-6 * min(score, 1 - score))

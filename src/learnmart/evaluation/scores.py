"""Every score of some outcomes, for each task."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from learnmart.data.schema import Label
from learnmart.data.tasks import Classification, Multilabel, Regression
from learnmart.evaluation.metrics import SCORERS, Scored
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import (
    Answered,
    CalibrationBin,
    ClassificationScores,
    ClassScores,
    MultilabelScores,
    RegressionScores,
    Scores,
)
from learnmart.evaluation.uncertainty import effective_rows, f1_interval, share_of
from learnmart.models.decisions import for_review, ranges
from learnmart.models.intervals import Interval, normal_quantile

CALIBRATION_BINS = 10


def scores_of(outcomes: Outcomes, level: float) -> Scores:
    return _BY_TASK[outcomes.rows.task.name](outcomes, level)


def _of_classes(outcomes: Outcomes, level: float) -> ClassificationScores:
    rows, task, names = outcomes.rows, outcomes.rows.task, outcomes.names
    places = zip(task.among(names).encode(outcomes.labels), outcomes.labels, strict=True)
    classes = [_class_scores(rows, place, label, level) for place, label in places]
    values, intervals = outcomes.measure((*task.metrics, "brier", "log_loss"), level)
    # Ignoring the rows gives any F1 that one likes, by the threshold.
    baselines = {name: SCORERS[name].baseline(outcomes.rows_for(name)) for name in values if name != "f1"}
    bins, values["calibration_error"], intervals["calibration_error"] = _calibration(outcomes.known, level)
    confusion: dict[str, dict[str, int]] = {}
    pairs = Counter(zip(rows.truth.tolist(), rows.decided.tolist(), strict=True))
    for (actual, said), count in sorted(pairs.items()):
        confusion.setdefault(str(names[actual]), {})[str(names[said])] = count
    return ClassificationScores(
        **values,
        rows=len(rows.truth),
        majority_class=max(classes, key=lambda one: one.rows).label,
        majority_baseline=baselines["accuracy"],
        classes=tuple(classes),
        metric=outcomes.metric,
        positive=task.positive,
        threshold=cast(float | None, outcomes.manifest.threshold),
        calibration=bins,
        confusion=confusion,
        unknown_rows=len(rows.truth) - len(outcomes.known.truth),
        answered=_answered(outcomes, level),
        baselines=baselines,
        level=level,
        intervals=intervals,
    )


def _of_labels(outcomes: Outcomes, level: float) -> MultilabelScores:
    rows, places = outcomes.rows, np.flatnonzero(outcomes.rows.truth.any(axis=0)).tolist()
    values, intervals = outcomes.measure(rows.task.metrics, level)
    # Ignoring the rows, one would name the commonest labels, and as many of them as scores best.
    guessed, shares = rows.guessed(), rows.truth.mean(axis=0)
    ordered = np.sort(shares)[::-1]
    cut = ordered[(ordered.cumsum() / (np.arange(1, len(shares) + 1) + shares.sum())).argmax()]
    guessed = replace(guessed, decided=np.broadcast_to(shares >= cut, rows.truth.shape))
    return MultilabelScores(
        **values,
        rows=len(rows.truth),
        classes=tuple(_class_scores(rows.of_label(at), 1, outcomes.names[at], level) for at in places),
        metric=outcomes.metric,
        baselines={name: float(SCORERS[name].value(guessed)) for name in values},
        level=level,
        intervals=intervals,
    )


def _of_values(outcomes: Outcomes, level: float) -> RegressionScores:
    rows, margins = outcomes.rows, outcomes.manifest.margins
    values, intervals = outcomes.measure((*rows.task.metrics, "r2"), level)
    coverage = {}
    for nominal in margins.widths if margins else ():
        low, high = ranges(outcomes.manifest, rows.decided, nominal).T
        coverage[nominal] = np.mean((low <= rows.truth) & (rows.truth <= high))
    baselines = {name: SCORERS[name].baseline(rows) for name in values}
    return RegressionScores(
        **values,
        rows=len(rows.truth),
        baselines=baselines,
        baseline_rmse=baselines["rmse"],
        baseline_mae=baselines["mae"],
        metric=outcomes.metric,
        coverage=coverage,
        level=level,
        intervals=intervals,
    )


def _class_scores(rows: Scored, place: int, label: Label, level: float) -> ClassScores:
    actual, said = rows.truth == place, rows.decided == place
    precision, of_precision = share_of(actual[said], rows.copies[said], level)
    recall, of_recall = share_of(said[actual], rows.copies[actual], level)
    f1 = 2 * precision * recall / (precision + recall or 1)
    of_f1 = f1_interval(f1, effective_rows(rows.copies[actual | said]), level)
    intervals = {"precision": of_precision, "recall": of_recall, "f1": of_f1}
    return ClassScores(
        label=label, precision=precision, recall=recall, f1=f1, rows=actual.sum(), intervals=intervals
    )


def _calibration(rows: Scored, level: float) -> tuple[tuple[CalibrationBin, ...], float, Interval]:
    """Bins by the probability of the positive class, or else the likeliest, and their mean gap."""
    positive = rows.task.positive_place
    about = rows.outputs.argmax(axis=1) if positive is None else positive
    stated, happened = rows.outputs[np.arange(len(rows.truth)), about], rows.truth == about
    places = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    bins, error, noise = [], 0.0, []
    for place in np.unique(places):
        own = places == place
        observed, interval = share_of(happened[own], rows.copies[own], level)
        bins.append(
            CalibrationBin(predicted=stated[own].mean(), observed=observed, interval=interval, rows=own.sum())
        )
        error += abs(stated[own].mean() - observed) * own.mean()
        worth = effective_rows(rows.copies[own])
        smoothed = (observed * worth + 1) / (worth + 2)
        noise.append(np.sqrt(smoothed * (1 - smoothed) / worth) * own.mean())
    # Chance alone opens gaps, which the lower end takes away.
    by_chance, reach = np.sqrt(2 / np.pi) * sum(noise), normal_quantile(level) * np.linalg.norm(noise)
    return tuple(bins), error, (max(error - by_chance - reach, 0.0), min(error + reach, 1.0))


def _answered(outcomes: Outcomes, level: float) -> Answered | None:
    if (abstention := outcomes.manifest.abstention) is None:
        return None
    rows = outcomes.rows.take(~for_review(outcomes.manifest, outcomes.rows.outputs))
    error, interval = share_of(rows.truth != rows.decided, rows.copies, level)
    return Answered(rows=len(rows.truth), error=error, interval=interval, promised=abstention.error)


_BY_TASK: dict[str, Callable[[Outcomes, float], Scores]] = {
    Classification.name: _of_classes,
    Multilabel.name: _of_labels,
    Regression.name: _of_values,
}

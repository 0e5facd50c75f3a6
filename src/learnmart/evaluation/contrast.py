"""Two models on the same rows: the differences of their scores, and the rows on which they part."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.labels import require_distinct
from learnmart.data.schema import label_key
from learnmart.evaluation.metrics import SCORERS, Scored
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import DifferingRow, ModelComparison, ScoreDifference, Verdict
from learnmart.evaluation.uncertainty import paired_reach

LEAST_GAP = 0.1
"""Two values differ if they are this share of the labels' standard deviation apart."""


def compare(
    ours: Outcomes, theirs: Outcomes, against: str, metrics: list[str], level: float, ids: pd.Series
) -> ModelComparison:
    """`ids` has each row's position as its index."""
    first, second, shared = ours.rows, theirs.rows, np.ones(len(ids), bool)
    if first.task.independent:
        first, second = _over_the_same_labels(ours, theirs)
        ours, theirs = replace(ours, rows=first, names=first.task.classes), replace(theirs, rows=second)
    elif first.task.has_classes:
        shared = (first.truth < first.task.width) & (second.truth < second.task.width)
        first, second = _over_the_same_classes(ours, theirs)
    differences = {}
    for name in filter(SCORERS.__contains__, metrics):
        pair = (
            (first.take(shared), second.take(shared))
            if SCORERS[name].reads_probabilities
            else (first, second)
        )
        if len(pair[0].truth) and not np.isnan(SCORERS[name].value(pair[0])):
            differences[name] = _difference(name, *pair, level)
    differing = tuple(_differing(ours, theirs, first.decided != second.decided, ids))
    metric = ours.metric if ours.metric in differences else first.task.metrics[0]
    return ModelComparison(
        against=against,
        metric=metric,
        verdict=differences[metric].verdict,
        scores=differences,
        shared_rows=shared.sum(),
        gains=sum(each.winner == "model" for each in differing),
        losses=sum(each.winner == "other" for each in differing),
        differing=differing,
    )


def _over_the_same_classes(ours: Outcomes, theirs: Outcomes) -> Iterator[Scored]:
    require_distinct(ours.manifest.classes)
    require_distinct(theirs.manifest.classes)
    classes = {label_key(label): label for label in (*ours.manifest.classes, *theirs.manifest.classes)}
    names = classes | {label_key(label): label for label in ours.labels}
    task = ours.rows.task.among(list(classes.values()))
    for one in (ours, theirs):
        rows, places = one.rows, task.among(list(names.values())).encode(one.names)
        outputs = np.zeros((len(rows.truth), task.width))
        outputs[:, places[: rows.task.width]] = rows.outputs
        yield Scored(task, outputs, places[rows.decided], places[rows.truth], rows.copies)


def _over_the_same_labels(ours: Outcomes, theirs: Outcomes) -> Iterator[Scored]:
    names = {label_key(label): label for label in (*theirs.names, *ours.names)}
    task = ours.rows.task.among(list(names.values()))
    for one in (ours, theirs):
        rows, moves = one.rows, task.encode([[label] for label in one.names])
        yield Scored(task, rows.outputs @ moves, rows.decided @ moves, rows.truth @ moves, rows.copies)


def _difference(name: str, ours: Scored, theirs: Scored, level: float) -> ScoreDifference:
    """What the two share row by row cancels, so the interval is narrower than their own."""
    scorer = SCORERS[name]
    model, other = float(scorer.value(ours)), float(scorer.value(theirs))
    reach = paired_reach(
        scorer.influence(ours) - scorer.influence(theirs), scorer.mistake(ours), ours.copies, level
    )
    reach += scorer.bias(ours)
    low, high = model - other - reach, model - other + reach
    if ours.task.has_classes and not scorer.is_loss:
        low, high = max(low, -1), min(high, 1)
    verdict: Verdict = "unclear"
    if low > 0 or high < 0:
        verdict = "better" if (low > 0) != scorer.is_loss else "worse"
    return ScoreDifference(
        model=model, other=other, difference=model - other, interval=(low, high), verdict=verdict
    )


def _differing(
    ours: Outcomes, theirs: Outcomes, differ: np.ndarray, ids: pd.Series
) -> Iterator[DifferingRow]:
    first, second = ours.rows, theirs.rows
    if first.task.independent:
        lead = (second.decided != second.truth).sum(axis=1) - (first.decided != first.truth).sum(axis=1)
        rows = np.flatnonzero(differ.any(axis=1))
    elif first.task.has_classes:
        lead = (first.decided == first.truth).astype(int) - (second.decided == second.truth)
        rows = np.flatnonzero(differ)
    else:
        lead = np.abs(second.decided - second.truth) - np.abs(first.decided - first.truth)
        rows = np.flatnonzero(np.abs(first.decided - second.decided) > LEAST_GAP * first.truth.std())
        rows = rows[np.argsort(-np.abs(lead[rows]), kind="stable")]
    columns = {
        "row": ids.index[rows],
        "id": ids.to_numpy(na_value=None)[rows],
        "truth": first.task.among(ours.names).decode(first.truth[rows]),
        "model": first.task.decode(first.decided[rows]),
        "other": second.task.decode(second.decided[rows]),
        "winner": np.select([lead[rows] > 0, lead[rows] < 0], ["model", "other"], "neither"),
    }
    for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
        plain: list[Any] = [str(cell) if isinstance(cell, list) else cell for cell in cells]
        yield DifferingRow(**dict(zip(columns, plain, strict=True)))

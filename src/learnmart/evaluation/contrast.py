"""Two models on the same rows: the differences of their scores, and the rows on which they part."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.labels import require_distinct
from learnmart.data.schema import label_key
from learnmart.data.tasks import Classification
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
    if first.task.has_classes:
        first, second = _over_the_same_classes(ours, theirs)
        shared = ours.is_known & theirs.is_known
    differences = {}
    for name in filter(SCORERS.__contains__, metrics):
        pair = first, second
        if SCORERS[name].reads_probabilities:
            pair = first.take(shared), second.take(shared)
        if len(pair[0].truth) and not np.isnan(SCORERS[name].value(pair[0])):
            differences[name] = _difference(name, *pair, level)
    differing = tuple(_differing(ours, theirs, first, second, ids))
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
    classes = {label_key(label): label for label in (*ours.rows.task.classes, *theirs.rows.task.classes)}
    names = list((classes | {label_key(label): label for label in ours.labels}).values())
    task = ours.rows.task.among(list(classes.values()))
    for one in (ours, theirs):
        rows, outputs = one.rows, np.zeros((len(one.rows.truth), task.width))
        outputs[:, Classification(task.classes).encode(rows.task.classes)] = rows.outputs
        decided, truth = (task.among(names).encode(one.decode(each)) for each in (rows.decided, rows.truth))
        yield Scored(task, outputs, decided, truth, rows.copies)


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
    ours: Outcomes, theirs: Outcomes, first: Scored, second: Scored, ids: pd.Series
) -> Iterator[DifferingRow]:
    """`first` and `second` are their rows over the same classes."""
    distance = first.task.distance
    lead = distance(second.decided, second.truth) - distance(first.decided, first.truth)
    if first.task.has_classes:
        rows = np.flatnonzero(distance(first.decided, second.decided))
    else:
        rows = np.flatnonzero(distance(first.decided, second.decided) > LEAST_GAP * first.truth.std())
        rows = rows[np.argsort(-np.abs(lead[rows]), kind="stable")]
    columns = {
        "row": ids.index[rows].tolist(),
        "id": ids.to_numpy(na_value=None)[rows].tolist(),
        "truth": ours.decode(ours.rows.truth[rows]),
        "model": ours.decode(ours.rows.decided[rows]),
        "other": theirs.decode(theirs.rows.decided[rows]),
        "winner": np.select([lead[rows] > 0, lead[rows] < 0], ["model", "other"], "neither").tolist(),
    }
    for cells in zip(*columns.values(), strict=True):
        plain: list[Any] = [str(cell) if isinstance(cell, list) else cell for cell in cells]
        yield DifferingRow(**dict(zip(columns, plain, strict=True)))

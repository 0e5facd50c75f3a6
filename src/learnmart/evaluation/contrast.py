"""Two models on the same rows: the differences of their scores, and the rows on which they part."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, label_key
from learnmart.errors import DataError, UsageError
from learnmart.evaluation import influence
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import DifferingRow, ModelComparison, ScoreDifference
from learnmart.models.model import Model

LOSSES = ("brier", "log_loss", "mae", "rmse")
LEAST_GAP = 0.1
"""Two values differ if they are this share of the labels' standard deviation apart."""


class Rival(NamedTuple):
    """The model to compare with, and the rows as it reads them."""

    model: Model
    data: Dataset
    name: str


def compare_outcomes(
    ours: Outcomes, rival: Rival, labels: np.ndarray, level: float, ids: pd.Series | None
) -> ModelComparison:
    if rival.model.manifest.task != ours.manifest.task:
        raise UsageError(
            f"One model does {ours.manifest.task} and {rival.name} does {rival.model.manifest.task}, "
            "so they have no score in common. Compare two that do the same."
        )
    if len(rival.data) != len(labels):
        raise DataError(
            f"{rival.name} reads {len(rival.data):,} rows where the first model reads {len(labels):,}. "
            "Give a file that both read alike."
        )
    theirs = Outcomes.of(rival.model, rival.data, labels, None, None, called=rival.name)
    scores, shared, parting = _classifiers(ours, theirs) if ours.names else _regressions(ours, theirs)
    differences = {name: _difference(name, one, scores[1][name], level) for name, one in scores[0].items()}
    rows = parting.pop("row")
    parting["id"] = [None] * len(rows) if ids is None else list(map(str, ids.iloc[rows]))
    differing = tuple(
        DifferingRow(row=row, **dict(zip(parting, cells, strict=True)))
        for row, *cells in zip(rows, *parting.values(), strict=True)
    )
    metric = ours.target.metric if ours.target.metric in differences else "accuracy"
    return ModelComparison(
        against=rival.name,
        metric=metric,
        verdict=differences[metric].verdict,
        scores=differences,
        shared_rows=shared,
        gains=sum(each.winner == "model" for each in differing),
        losses=sum(each.winner == "other" for each in differing),
        differing=differing,
    )


Contrast = tuple[list[dict[str, influence.Influenced]], int, dict[str, list[Any]]]
"""Each model's scores, how many rows have a class that both know, and the columns of the differing rows."""


def _classifiers(ours: Outcomes, theirs: Outcomes) -> Contrast:
    names: dict[str, Label] = {}
    for label in (*ours.names, *theirs.names):
        names.setdefault(label_key(label), label)
    places = {key: place for place, key in enumerate(names)}
    moved = np.array([places[label_key(label)] for label in theirs.names])
    truth, positive, said = ours.truth, ours.target.positive_place, (ours.predicted, moved[theirs.predicted])
    scores = [influence.of_predictions(truth, each, positive) for each in said]
    shared = (truth < ours.outputs.shape[1]) & (theirs.truth < theirs.outputs.shape[1])
    if shared.any():
        present = np.unique(truth[shared]).tolist()
        ranked = [place for place in present if len(present) > 1 and positive in (None, place)]
        own = np.arange(ours.outputs.shape[1])
        columns = own, moved[: theirs.outputs.shape[1]]
        for found, outputs, where in zip(scores, (ours.outputs, theirs.outputs), columns, strict=True):
            aligned = np.zeros((shared.sum(), max(each.max() for each in columns) + 1))
            aligned[:, where] = outputs[shared]
            found |= influence.of_probabilities(truth[shared], aligned, ranked)
    rows, spelt = np.flatnonzero(said[0] != said[1]), np.array(list(names.values()), object)
    lead = (said[0][rows] == truth[rows]).astype(int) - (said[1][rows] == truth[rows])
    return scores, int(shared.sum()), _columns(rows, lead, spelt[truth], spelt[said[0]], spelt[said[1]])


def _regressions(ours: Outcomes, theirs: Outcomes) -> Contrast:
    truth, said = ours.truth, (ours.predicted, theirs.predicted)
    rows = np.flatnonzero(np.abs(said[0] - said[1]) > LEAST_GAP * truth.std())
    lead = (np.abs(said[1] - truth) - np.abs(said[0] - truth))[rows]
    order = np.argsort(-np.abs(lead), kind="stable")
    scores = [influence.of_values(truth, each) for each in said]
    return scores, len(truth), _columns(rows[order], lead[order], truth, *said)


def _columns(rows: np.ndarray, lead: np.ndarray, *values: np.ndarray) -> dict[str, list[Any]]:
    shown = dict(zip(("truth", "model", "other"), (each[rows].tolist() for each in values), strict=True))
    winners = np.select([lead > 0, lead < 0], ["model", "other"], "neither").tolist()
    return {"row": rows.tolist(), **shown, "winner": winners}


def _difference(
    name: str, ours: influence.Influenced, theirs: influence.Influenced, level: float
) -> ScoreDifference:
    low, high = influence.paired_interval(ours, theirs, level)
    if name not in (*LOSSES, "r2"):
        low, high = max(low, -1), min(high, 1)
    return ScoreDifference(
        model=ours.value,
        other=theirs.value,
        difference=ours.value - theirs.value,
        interval=(low, high),
        verdict="unclear" if low <= 0 <= high else "better" if (low > 0) != (name in LOSSES) else "worse",
    )

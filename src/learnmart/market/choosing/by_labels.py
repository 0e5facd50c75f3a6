"""Rank hits by a few labelled rows, on the user's machine: by their class means, and then by running them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, as_model_sees
from learnmart.data.labels import as_amounts, classes_of, holds_amounts, labels_for
from learnmart.data.schema import Label, Schema, TaskName
from learnmart.data.tasks import Multilabel
from learnmart.data.tasks.label_sets import LISTS, LabelSet, holds_sets
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import encoder_in
from learnmart.errors import DataError, FormatError, ModelError, NotFoundError
from learnmart.labels.answers import known_labels
from learnmart.market.choosing.meanings import Meanings
from learnmart.market.loading import load_model
from learnmart.market.protocol import Backend, Hit
from learnmart.models.model import run_all
from learnmart.specs.specification import Specification, over_columns

FEWEST_LABELS, MOST_LABELS = 10, 200
"""Fewer labels agree with one model of many by luck. More only take longer."""
MOST_COMPARED, MOST_RUN, MOST_BYTES = 200, 30, 2**28
ORDER_WEIGHT, HALF_WAY = 0.2, 10
"""How much agreement the first place before the labels is worth, and the place at which half is left."""
# A model that is broken, gone or unable to read these rows is no reason to stop.
_UNUSABLE = (DataError, FormatError, ModelError, NotFoundError)


class Labelled:
    """The rows that have a label. `truth` has a column for each of the `classes`, or one of numbers."""

    def __init__(self, data: Dataset, labels: Any) -> None:
        if isinstance(labels, Mapping):
            labels = known_labels(labels, data)
        else:
            column = labels_for(data, labels, True, task=_task_of(labels)).tolist()
            labels = {row: said for row, said in enumerate(column) if pd.isna(said) is not True}
        told = list(labels.items())
        told = [told[place] for place in np.random.default_rng(0).permutation(len(told))[:MOST_LABELS]]
        self.rows = data.take([row for row, _ in told])
        self.classes: list[Label] = []
        self.truth = np.zeros((0, 0))
        self._vectors: dict[tuple[str, Schema], np.ndarray] = {}
        if len(told) >= FEWEST_LABELS:
            given = labels_for(self.rows, [said for _, said in told], task=_task_of(labels.values()))
            if holds_sets(given):
                task = Multilabel(tuple(classes_of(given)))
                self.classes, self.truth = list(task.classes), task.as_outputs(task.encode(given.tolist()))
            elif not holds_amounts(given):
                codes, distinct = pd.factorize(given)
                self.classes, self.truth = distinct.tolist(), np.eye(len(distinct))[codes]
            else:
                self.truth = as_amounts(given)[:, None]

    @property
    def is_informative(self) -> bool:
        """Whether there are enough labels, and they differ."""
        return bool((self.truth != self.truth[:1]).any())

    def encoded(self, encoder: Encoder, inputs: Schema) -> np.ndarray:
        """The vectors of what a model with these `inputs` reads of the rows."""
        if (encoder.space, inputs) not in self._vectors:
            rows = as_model_sees(self.rows, inputs)
            self._vectors[encoder.space, inputs] = encoder.for_inputs(inputs).encode(rows)
        return self._vectors[encoder.space, inputs]

    def agreement(self, outputs: np.ndarray, classes: Sequence[Label]) -> float:
        """About the share of the labels' variance that `outputs` explain. It is negative for reversed ones.

        Classes with the labels' names are read by name. Any others count by whether rows with one label get
        like outputs (centred kernel alignment, without the diagonal), which needs no map between them.
        """
        said, truth = outputs - outputs.mean(axis=0), self.truth - self.truth.mean(axis=0)
        links = Meanings([classes]).links(dict.fromkeys(self.classes, ()))[0] if self.classes else {}
        if links and len(set(links.values())) == len(self.classes):
            mapping = np.array([[links.get(theirs) == ours for ours in self.classes] for theirs in classes])
            correlation = _cosine(said @ mapping, truth)
            return correlation * abs(correlation)
        pairs = np.triu_indices(len(truth), 1)
        return max(_cosine((said @ said.T)[pairs], (truth @ truth.T)[pairs]), 0.0)


def rank_by_labels(
    hits: Sequence[Hit], labelled: Labelled, market: Backend, encoders: Sequence[Encoder]
) -> list[Hit]:
    """Those that were run, by their `agreement`, and then the others."""
    hits = hits[:MOST_COMPARED]
    head_start = ORDER_WEIGHT * HALF_WAY / (HALF_WAY + np.arange(len(hits)))
    promise = head_start + [_by_means(hit, labelled, market, encoders) for hit in hits]
    order, parts, agreements = np.argsort(-promise, kind="stable").tolist(), dict[str, int](), {}
    for place in order[:MOST_RUN]:
        with suppress(*_UNUSABLE):
            if sum(parts.values()) < MOST_BYTES and not hits[place].partial:
                model = load_model(market, hits[place].ref)
                parts |= model.manifest.parts
                (outputs,) = run_all([model], labelled.rows)
                agreements[place] = labelled.agreement(outputs, hits[place].classes)
    order.sort(key=lambda place: -agreements.get(place, 0) - head_start[place])
    return [_explained(hits[place], agreements.get(place), len(labelled.rows)) for place in order]


def _by_means(hit: Hit, labelled: Labelled, market: Backend, encoders: Sequence[Encoder]) -> float:
    """The agreement of the rows' likeness to the class means. A specification is a small download."""
    with suppress(*_UNUSABLE):
        own = Specification.from_bytes(market.blob(hit.specification))
        for summary in own.summaries:
            if encoder := encoder_in(summary.space, encoders):
                means = over_columns(summary.means, own.inputs, hit.inputs)
                scores = labelled.encoded(encoder, hit.inputs) @ means.T
                classes = ["" if label is None else label for label in summary.labels]
                return labelled.agreement(scores - scores.mean(axis=1, keepdims=True), classes)
    return 0.0


def _task_of(labels: Any) -> TaskName | None:
    """A search is told no task, so lists among the labels show it."""
    for each in labels if np.iterable(labels) else ():
        if isinstance(each, LabelSet) or (isinstance(each, LISTS) and len(each) != 1):
            return "multilabel"
    return None


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _explained(hit: Hit, agreement: float | None, labels: int) -> Hit:
    if agreement is None:
        return hit
    said = f"Its predictions agree with {labels} labels by {agreement:.2f}, where 0 is chance and 1 the most."
    return hit.model_copy(update={"agreement": round(agreement, 3), "reason": f"{said} {hit.reason}"})

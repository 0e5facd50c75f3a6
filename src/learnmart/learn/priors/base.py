"""What every prior is, and how its outputs become an opinion on the user's task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool
from learnmart.learn.predictor import Source
from learnmart.learn.priors.class_maps import class_map, match_classes, name_overlap
from learnmart.learn.views import View
from learnmart.models.blueprint import Blueprint

LOGIT_GAIN = 2.5
"""The logarithm of a probability plus so many times itself is near its logit, and needs no other view."""
LEAST_PROBABILITY = 0.01
"""Shared among a prior's classes before logarithms are taken, so that a zero can be overruled."""


@dataclass(frozen=True)
class Opinion:
    """What a prior says of the user's task."""

    scores: Linear
    trust: float
    named: float
    """The share of the user's classes that it knows by name; for numbers, whether it gives any."""
    coverage: np.ndarray | float = 1.0
    """For each of the user's classes, how far it can say that one at all."""
    view: str | None = None
    """The view of its own outputs, from which the labels can learn what those mean."""
    anchors: Linear | None = None
    """A direction for each class, if it has those."""
    rough: bool = False
    """Whether it only ranks the rows for one class, which the others do not gather around."""


class Prior:
    """Something that has opinions on rows before any is labelled. The labels weigh it against the others.

    A subclass sets `name` and `classes`, and implements `scores`. Given as a teacher, it is asked about the
    pool, and the model does not need it. One that `ships` in the model also implements `write`.
    """

    name = "a prior"
    """What reports call it."""
    classes: Sequence[Label] = ()
    """Its own, which meet the user's by name. There are none if it gives numbers."""
    trust = 1.0
    """Its weight before any label, where a market's first hit has 1."""
    cost: int | None = None
    """The most rows that it may be asked about, if each takes time or money."""
    ships = False

    def scores(self, rows: Dataset, positions: np.ndarray) -> np.ndarray:
        """For each row, the probability of each of `classes`, or one value; NaN where it has no opinion.

        `positions` say where the rows are in the pool.
        """
        raise NotImplementedError

    def write(self, blueprint: Blueprint, source: Source) -> int:
        """Add the steps that give `scores`. `source` adds those of the pool's features."""
        raise NotImplementedError

    def views(self, source: str, outputs: np.ndarray) -> dict[str, View]:
        """What the pool keeps of a prior that ships, given its outputs for the sample."""
        if self.classes:
            floor = LEAST_PROBABILITY / len(self.classes)
            return {source: View(source), f"log {source}": View(source, None, floor, "log")}
        # A value may lie far from zero, so it is standardised before it gets single precision.
        gain = 1 / (outputs.std() or 1)
        return {source: View(source, np.array([[gain]]), -outputs.mean() * gain)}

    def opinion(self, pool: Pool, task: Task, source: str) -> Opinion | None:
        """None if it has nothing to say of this task. The pool has its outputs under the name `source`."""
        if bool(self.classes) != task.has_classes:
            return Opinion(Linear({}, np.zeros(task.width)), self.trust, 0.0, 0.0, source)
        if not task.has_classes:
            return Opinion(_own_values(pool, source), self.trust, 1.0, view=source)
        if task.independent:
            same = match_classes(self.classes, task.classes)[:, None] == np.arange(task.width)
            known = same.any(axis=0)
            scores = _label_logits(pool, task, source, same / same.sum(axis=0).clip(1))
            return Opinion(scores, self.trust, float(known.any()), known.astype(float), source)
        mapping = class_map(self.classes, task.classes)
        scores = _own_logits(source, self.classes, task.classes, mapping)
        named, coverage = name_overlap(self.classes, task.classes), np.minimum(mapping.sum(axis=0), 1)
        return Opinion(scores, self.trust, named, coverage, source)


def _own_values(pool: Pool, source: str) -> Linear:
    view = pool.views[source]
    assert view.weights is not None
    return Linear({source: 1 / view.weights}, -view.bias / view.weights[0])


def _label_logits(pool: Pool, task: Task, source: str, mapping: np.ndarray) -> Linear:
    """How far a prior moves the labels that it knows by name from their usual score."""
    logits = Linear({f"log {source}": mapping, source: LOGIT_GAIN * mapping}, np.zeros(task.width))
    if np.allclose(pool.sample[source].sum(axis=1), 1, atol=1e-3):
        # It must name one class for every row, so it shows which rows have a label but not how many.
        return (logits + Linear({}, -logits.scores(pool.sample).mean(axis=0) - mapping.sum(axis=0))) * 0.5
    return logits + Linear({}, -task.usual_score * mapping.sum(axis=0))


def _own_logits(source: str, theirs: Sequence[Label], ours: Sequence[Label], mapping: np.ndarray) -> Linear:
    """A prior with one output for each class gives its own logits, and any other its probabilities."""
    whole = mapping == 1
    if len(theirs) > len(ours):  # its other classes drop out, as if they were known not to occur
        whole &= (match_classes(theirs, ours) >= 0)[:, None]
    if (whole.sum(axis=0) == 1).all():
        return Linear({f"log {source}": whole - whole.mean(axis=1, keepdims=True)}, np.zeros(len(ours)))
    sure = 2 + 2 * np.log(len(ours))  # the lead that makes a class about 97% likely
    return Linear({source: sure * mapping}, np.zeros(len(ours)))

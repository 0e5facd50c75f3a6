"""The labels of a session, beside what its models, and any others, say of the same rows."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from learnmart.adapt.learner import Learner
from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label
from learnmart.errors import ModelError
from learnmart.labels.journal import Journal
from learnmart.labels.log import Log
from learnmart.labels.pictures import with_blanks
from learnmart.learn.scoring import Forecast
from learnmart.mapping.models import Candidate
from learnmart.models.model import Model, run_all

JUDGED_LABELS, JUDGED_ROWS = 200, 200

NamedForecasts = list[tuple[str | None, Forecast]]
"""Models by their references. One with two mappings comes twice."""


class Adaptation(NamedTuple):
    """The parts of `ActiveReuse` that a change of models concerns."""

    journal: Journal
    data: Dataset
    learner: Learner
    models: Sequence[Model]
    classes_of: Callable[[Sequence[Model]], Sequence[Sequence[Label]]]
    """Further models' classes, under the user's names."""
    use: Callable[[Sequence[Candidate]], None]


class LabelledRows:
    """Only the first `count` labels are used, so that a resumed session judges as the first one did."""

    def __init__(self, session: Adaptation, log: Log, count: int) -> None:
        self._session, learner = session, session.learner
        self.classes, _, _, answers, _ = learner.learning(log)
        told = list(islice(answers.items(), max(count + len(learner.earlier), learner.at_start(log))))
        told = [told[place] for place in np.random.default_rng(0).permutation(len(told))[:JUDGED_LABELS]]
        self._rows = [*(row for row, _ in told), *learner.pool.sampled[:JUDGED_ROWS].tolist()]
        self.truth = np.array([label for _, label in told], int if self.classes else float)

    def commonest(self) -> list[Label]:
        """The classes in the labels, commonest first."""
        counts = np.bincount(self.truth) if self.classes else np.zeros(0)
        return [self.classes[place] for place in np.argsort(-counts, kind="stable") if counts[place]]

    def held(self) -> NamedForecasts:
        """The models in use, whose outputs the pool has."""
        pool = self._session.learner.pool
        return self._named(self._session.models, pool.said(self._rows), pool.model_classes)

    def forecasts(self, candidates: Sequence[Candidate]) -> NamedForecasts:
        """Those of these others that answer for every row."""
        if not candidates:
            return []
        data = with_blanks(self._session.data.take(self._rows))
        models, outputs = _run([each.model for each in candidates], data)
        return self._named(models, outputs, self._session.classes_of(models))

    def _named(
        self, models: Sequence[Model], outputs: Sequence[np.ndarray], classes: Sequence[Sequence[Label]]
    ) -> NamedForecasts:
        each = zip(models, outputs, classes, strict=True)
        return [(model.ref, Forecast.of(said, theirs, self.classes)) for model, said, theirs in each]


def _run(models: Sequence[Model], data: Dataset) -> tuple[list[Model], list[np.ndarray]]:
    try:
        return list(models), run_all(models, data)
    except ModelError:
        alone = [_run([model], data) for model in models] if len(models) > 1 else []
        return [each for ran, _ in alone for each in ran], [each for _, said in alone for each in said]

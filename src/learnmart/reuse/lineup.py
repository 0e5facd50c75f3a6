"""Which of a shortlist's models a session uses, and the search for others when the labels reject them."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import NonNegativeInt, ValidationError

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, Record
from learnmart.errors import LearnmartError, LearnmartWarning, ModelError
from learnmart.mapping.models import Candidate
from learnmart.models.model import Model, run_all
from learnmart.models.synonyms import with_synonyms
from learnmart.reuse.session.journal import Journal, stored_steps
from learnmart.reuse.session.learner import Learner
from learnmart.reuse.session.log import Log
from learnmart.reuse.session.pictures import with_blanks
from learnmart.reuse.session.steps import LABELLING
from learnmart.reuse.strategies.merit import Forecast, improvers, rejected
from learnmart.storage import PathLike

EVERY = 5
"""The models are judged at every so many labels and, from 40 on, whenever there are a quarter more."""
MOST_TRIED = 150
JUDGED_LABELS, JUDGED_ROWS = 200, 200


@runtime_checkable
class ModelSource(Protocol):
    """What a session needs of a market's `Shortlist`."""

    k: int
    key: str
    more: bool
    fresh: bool
    announce: Callable[[str, Sequence[Candidate]], None] | None

    @property
    def refs(self) -> list[str]: ...
    def resume(self, refs: Sequence[str] | None) -> None: ...
    def candidates(self, refs: Sequence[str]) -> list[Candidate]: ...
    def further(self, count: int, classes: Sequence[Label] = ()) -> list[str]: ...


class Shortlisted(Record):
    """What the file of answers keeps of a shortlist. `tried` more models were judged on `labels` labels."""

    search: str
    first: tuple[str, ...]
    added: tuple[str, ...] = ()
    tried: NonNegativeInt = 0
    labels: NonNegativeInt = 0

    def __str__(self) -> str:
        if not self.tried:
            return ""
        tried = "one more was" if self.tried == 1 else f"{self.tried} more were"
        outcome = f"Now also using {', '.join(self.added)}" if self.added else "None did clearly better"
        return f"The labels rejected the first models, so {tried} tried. {outcome}."


class Adaptation(NamedTuple):
    """The parts of `ActiveReuse` that a change of models concerns."""

    journal: Journal
    data: Dataset
    learner: Learner
    models: Sequence[Model]
    classes_of: Callable[[Sequence[Model]], Sequence[Sequence[Label]]]
    """Further models' classes, under the user's names."""
    use: Callable[[Sequence[Candidate]], None]


def resume(source: ModelSource, state: PathLike | None) -> Shortlisted:
    """Give `source` the models that the answers in `state` were given with, if it is the same search."""
    steps = [] if source.fresh or state is None else stored_steps(state)
    begun = any(step.do in (*LABELLING, "hold") for step in steps)
    settings = {name: value for step in steps for name, value in (step.values or {}).items()}
    stored = _stored(settings)
    if begun and stored and stored.search == source.key and stored.first:
        source.resume(stored.first)
        if source.refs:
            return stored
        source.resume(None)
    return Shortlisted(search=source.key, first=tuple(source.refs))


class Lineup:
    """The models that did best on the labels come first, and then the shortlist."""

    def __init__(self, source: ModelSource, state: PathLike | None, classes: Iterable[Label]) -> None:
        self._source, self._classes = source, list(classes)
        self.record = resume(source, state)
        self._judged, self._following = self.record.labels, threading.Lock()

    def candidates(self, refs: Sequence[str] | None = None) -> list[Candidate]:
        found = self._source.candidates((*self.record.added, *self.record.first) if refs is None else refs)
        return [each._replace(model=with_synonyms(each.model, self._classes)) for each in found]

    def store(self, journal: Journal) -> None:
        with journal.editing() as log:
            if self.record.first or "shortlist" in log.settings:
                journal.set(shortlist=self.record.model_dump(mode="json"))

    def follow(self, now: Callable[[], Adaptation]) -> None:
        """Take up another process's change of models, or make one. The answers are safe whatever fails."""
        if not self._following.acquire(blocking=False):
            return
        try:
            log = (session := now()).journal.read()
            stored = _stored(log.settings)
            count = _checkpoint(len(log.answers) - len(session.learner.learnt(log)))
            if (
                stored
                and stored != self.record
                and (stored.search, stored.first) == (self.record.search, self.record.first)
            ):
                self._judged = stored.labels
                self._change(session, stored)
            elif count != self._judged and self._source.more and self.record.first:
                self._judged = count
                if count and (record := self._reconsidered(session, log, count)):
                    self._change(session, record)
                    self.store(session.journal)
        except LearnmartError as error:
            warnings.warn(
                f"No further models could be tried just now: {error}", LearnmartWarning, stacklevel=2
            )
        finally:
            self._following.release()

    def _change(self, session: Adaptation, record: Shortlisted) -> None:
        before = self.record
        if record.added != before.added:
            session.use(self.candidates((*record.added, *record.first)))
        self.record = record
        if self._source.announce and str(record) != str(before):
            new = [ref for ref in record.added if ref not in before.added]
            self._source.announce(str(record), self._source.candidates(new))

    def _reconsidered(self, session: Adaptation, log: Log, count: int) -> Shortlisted | None:
        """None if the first `count` labels do not reject the models in use, or the market has no others."""
        classes, _, _, answers, _ = session.learner.learning(log)
        pool, record, k = session.learner.pool, self.record, self._source.k
        if log.task == "classification" and len(classes) < 2:
            return None
        told = list(
            islice(answers.items(), max(count + len(session.learner.earlier), session.learner.at_start(log)))
        )
        told = [told[place] for place in np.random.default_rng(0).permutation(len(told))[:JUDGED_LABELS]]
        rows = [*(row for row, _ in told), *pool.sampled[:JUDGED_ROWS].tolist()]
        truth = np.array([label for _, label in told], int if classes else float)
        held = [Forecast.of(*each, classes) for each in zip(pool.said(rows), pool.model_classes, strict=True)]
        if not rejected(held, truth):
            return None
        first = [
            each for each, model in zip(held, session.models, strict=True) if model.ref not in record.added
        ]
        seen = (
            [classes[at] for at in np.argsort(-np.bincount(truth), kind="stable") if at in truth]
            if classes
            else []
        )
        data, reach = with_blanks(session.data.take(rows)), record.tried
        while True:
            reach = min(2 * reach + k, MOST_TRIED)
            refs = self._source.further(reach, seen)
            models, outputs = _run([each.model for each in self.candidates(refs)], data)
            offered = [
                Forecast.of(*each, classes) for each in zip(outputs, session.classes_of(models), strict=True)
            ]
            better = improvers(first, offered, truth)[:k]
            # Few labels cannot tell the best of many from the luckiest, so they look less far.
            far_enough = len(refs) < reach or reach >= min(k * 2 ** min(count // EVERY - 1, 10), MOST_TRIED)
            if far_enough or (better and not rejected([*(offered[at] for at in better), *first], truth)):
                break
        added = tuple(dict.fromkeys(str(models[at].ref) for at in better)) or record.added
        changes = {"added": added, "tried": max(len(refs), record.tried), "labels": count}
        return record.model_copy(update=changes) if refs else None


def _checkpoint(labels: int) -> int:
    """The last count of labels at which the models were due to be judged."""
    due = 0
    while (later := due + EVERY * max(due // (4 * EVERY), 1)) <= labels:
        due = later
    return due


def _run(models: Sequence[Model], data: Dataset) -> tuple[list[Model], list[np.ndarray]]:
    """Those of the models that answer for every row, and their outputs."""
    try:
        return list(models), run_all(models, data)
    except ModelError:
        alone = [_run([model], data) for model in models] if len(models) > 1 else []
        return [each for ran, _ in alone for each in ran], [each for _, said in alone for each in said]


def _stored(settings: Mapping[str, object]) -> Shortlisted | None:
    try:
        return Shortlisted.model_validate(settings.get("shortlist"))
    except ValidationError:
        return None

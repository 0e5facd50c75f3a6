"""The record of a shortlist's models in use, and the step that changes it."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, ValidationError

from learnmart.adapt.session import Session
from learnmart.adapt.shortlist.judging import Forecast, Judge
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.data.schema import Label, Record, label_key
from learnmart.errors import LearnmartError, LearnmartWarning, ModelError
from learnmart.labels.events import LABELLING
from learnmart.labels.journal import stored_events, stored_settings
from learnmart.labels.log import Log
from learnmart.labels.pictures import with_blanks
from learnmart.labels.recorder import Recorder
from learnmart.learn.priors.class_maps import match_classes
from learnmart.mapping.models import Candidate
from learnmart.market.choosing.by_labels import Labelled
from learnmart.market.choosing.meanings import Described, Meanings
from learnmart.market.choosing.shortlist import Shortlist
from learnmart.models.model import Model, run_all
from learnmart.models.synonyms import with_synonyms
from learnmart.storage import PathLike

EVERY = 5
"""The models are judged at every so many labels and, from 40 on, whenever there are a quarter more."""
MOST_TRIED, JUDGED_LABELS, JUDGED_ROWS = 150, 200, 200

Forecaster = Callable[[Sequence[Candidate]], list[Forecast]]


class Shortlisted(Record):
    """What the file of answers keeps of a shortlist. It last changed at `labels` labels."""

    search: str
    first: tuple[str, ...]
    added: tuple[str, ...] = ()
    aside: tuple[str, ...] = ()
    tried: NonNegativeInt = 0
    labels: NonNegativeInt = 0

    @property
    def in_use(self) -> tuple[str, ...]:
        return tuple(ref for ref in (*self.added, *self.first) if ref not in self.aside)

    def __str__(self) -> str:
        sentences = []
        if self.tried:
            tried = "one more was" if self.tried == 1 else f"{self.tried} more were"
            added = ", ".join(ref for ref in self.added if ref not in self.aside)
            sentences.append(f"The labels rejected the first models, so {tried} tried.")
            sentences.append(f"Now also using {added}." if added else "None did clearly better.")
        if self.aside:
            sentences.append(f"Set aside, as far worse on the labels than another: {', '.join(self.aside)}.")
        return " ".join(sentences)


def resume(source: Shortlist, state: PathLike | None) -> Shortlisted:
    """Give `source` the models that the answers in `state` were given with, if it is the same search."""
    if state is not None and not source.fresh:
        begun = any(event.do in (*LABELLING, "hold") for event in stored_events(state))
        stored = _stored(stored_settings(state))
        if begun and stored and stored.search == source.key and stored.first:
            source.resume(stored.first)
            if source.refs:
                return stored
            source.resume(None)
    return Shortlisted(search=source.key, first=tuple(source.refs))


class ModelSelection:
    """The models that did best on the labels come first, and then the shortlist.

    `class_map` grows as models are fetched: the user's class for each `label_key` of theirs that means one.
    """

    def __init__(
        self, source: Shortlist, state: PathLike | None, classes: Described, X: Any = None, labels: Any = None
    ) -> None:
        self._source, self._classes = source, classes
        self.class_map: dict[str, Label] = {}
        labelled = None if labels is None else Labelled(as_dataset(X), labels)
        source.query.offer(for_classes=classes or None, labels=labelled)
        self.record = resume(source, state)
        self._judged, self._following = self.record.labels, threading.Lock()

    def candidates(self, refs: Sequence[str] | None = None) -> list[Candidate]:
        found = self._source.candidates(self.record.in_use if refs is None else refs)
        found = [each._replace(model=with_synonyms(each.model, self._classes)) for each in found]
        if self._classes:
            theirs = [each.model.manifest.classes for each in found]
            meanings = Meanings(theirs, self._source.query.name_encoder).links(self._classes)
            for classes, links in zip(theirs, meanings, strict=True):
                for label, place in zip(classes, match_classes(classes, list(self._classes)), strict=True):
                    if place < 0 and label in links:
                        self.class_map.setdefault(label_key(label), links[label])
        return found

    def store(self, recorder: Recorder) -> None:
        with recorder.editing() as log:
            if self.record.first or "shortlist" in log.settings:
                recorder.set(shortlist=self.record.model_dump(mode="json"))

    def follow(
        self, recorder: Recorder, session: Session, fitted: Callable[[Sequence[Candidate]], list[Candidate]]
    ) -> None:
        """Take up another process's change of models, or make one. `fitted` gives the models to use."""
        if not self._following.acquire(blocking=False):
            return
        try:
            log, before = recorder.read(), self.record
            record, count = _stored(log.settings), _checkpoint(len(log.answers) - len(session.learnt(log)))
            if record and record != before and (record.search, record.first) == (before.search, before.first):
                self._judged = record.labels
            elif count != self._judged and before.first:
                self._judged = count
                record = self._reconsidered(session, log, count) if count else before
            else:
                return
            if record.in_use != before.in_use:
                session.use(fitted(self.candidates(record.in_use)))
            self.record = record
            self.store(recorder)
            if self._source.announce and str(record) not in ("", str(before)):
                added = self._source.candidates([ref for ref in record.added if ref not in before.added])
                self._source.announce(str(record), added)
        except LearnmartError as error:
            warnings.warn(
                f"No further models could be tried just now: {error}", LearnmartWarning, stacklevel=2
            )
        finally:
            self._following.release()

    def _reconsidered(self, session: Session, log: Log, count: int) -> Shortlisted:
        """The record as the first `count` labels would have it, so that a resumed session judges alike."""
        record, now = self.record, session.learning(log)
        if now.task.independent or (now.task.has_classes and now.task.width < 2):
            return record
        told = list(islice(now.answers.items(), max(count + len(session.earlier), now.problem.at_start)))
        told = [told[place] for place in np.random.default_rng(0).permutation(len(told))[:JUDGED_LABELS]]
        rows = [*(row for row, _ in told), *now.problem.pool.sampled[:JUDGED_ROWS].tolist()]
        judge, data = (
            Judge(now.task, np.array([truth for _, truth in told])),
            with_blanks(session.data.take(rows)),
        )

        def forecasts(candidates: Sequence[Candidate]) -> list[Forecast]:
            ran = _run([each.model for each in candidates], data)
            return [judge.forecast(model.ref, said, session.classes_now(model, log)) for model, said in ran]

        held = forecasts([*session.candidates, *self.candidates(record.aside)])
        if self._source.more and held and judge.rejects(held):
            record, held = self._widened(judge, forecasts, held, count)
        ranks = {ref: rank for rank, ref in enumerate((*record.first, *record.added))}
        held.sort(key=lambda each: ranks.get(str(each.ref), -1))
        poor = judge.outclassed(held, record.aside) if held else []
        kept = {each.ref for each, out in zip(held, poor, strict=True) if not out}
        judged = {each.ref for each in held}
        aside = tuple(ref for ref in (*record.added, *record.first) if ref in judged - kept)
        # A poor model does harm at the head of the list, where it has the most trust.
        if record.added or record.aside or record.first[0] in aside:
            record = record.model_copy(update={"aside": aside})
        return record if record == self.record else record.model_copy(update={"labels": count})

    def _widened(
        self, judge: Judge, forecasts: Forecaster, held: list[Forecast], count: int
    ) -> tuple[Shortlisted, list[Forecast]]:
        """Try the next models, and take those that beat the first ones."""
        record, k, task = self.record, self._source.k, judge.task
        first, reach = [each for each in held if each.ref not in record.added], record.tried
        counts = task.as_outputs(judge.truth).sum(axis=0) if task.has_classes else np.zeros(0)
        commonest = [task.classes[place] for place in np.argsort(-counts, kind="stable") if counts[place]]
        while True:
            reach = min(2 * reach + k, MOST_TRIED)
            refs = self._source.further(reach, commonest)
            better = judge.improvers(first, forecasts(self.candidates(refs)))[:k]
            # Few labels cannot tell the best of many from the luckiest, so they look less far.
            far_enough = len(refs) < reach or reach >= min(k * 2 ** min(count // EVERY - 1, 10), MOST_TRIED)
            if far_enough or (better and not judge.rejects(better + first)):
                break
        added = tuple(dict.fromkeys(str(each.ref) for each in better)) or record.added
        record = record.model_copy(update={"added": added, "tried": max(len(refs), record.tried)})
        return record, better + first if better else held


def _run(models: Sequence[Model], data: Dataset) -> list[tuple[Model, np.ndarray]]:
    """Those that answer for every row, with their outputs."""
    try:
        return list(zip(models, run_all(models, data), strict=True))
    except ModelError:
        return [ran for model in models for ran in _run([model], data)] if len(models) > 1 else []


def _checkpoint(labels: int) -> int:
    """The last count of labels at which the models were due to be judged."""
    due = 0
    while (later := due + EVERY * max(due // (4 * EVERY), 1)) <= labels:
        due = later
    return due


def _stored(settings: Mapping[str, object]) -> Shortlisted | None:
    try:
        return Shortlisted.model_validate(settings.get("shortlist"))
    except ValidationError:
        return None

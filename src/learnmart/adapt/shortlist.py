"""Keeps a session, and its file of answers, on the models that `market.choosing` selects."""

import threading
import warnings
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from learnmart.adapt.session import Session
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Label, label_key
from learnmart.errors import LearnmartError, LearnmartWarning
from learnmart.labels.log import Log
from learnmart.labels.pictures import with_blanks
from learnmart.labels.recorder import Recorder
from learnmart.learn.priors.class_maps import match_classes
from learnmart.mapping.models import Candidate
from learnmart.market.choosing.by_labels import Labelled
from learnmart.market.choosing.judging import Forecast, Judge
from learnmart.market.choosing.meanings import Described, Meanings
from learnmart.market.choosing.selection import Shortlisted, checkpoint, reconsider, resume
from learnmart.market.choosing.shortlist import Shortlist, run_each
from learnmart.models.synonyms import with_synonyms
from learnmart.storage import PathLike

JUDGED_LABELS, JUDGED_ROWS = 200, 200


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
            record = Shortlisted.stored_in(log.settings)
            count = checkpoint(len(log.answers) - len(session.learnt(log)))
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
        judge = Judge(now.task, np.array([truth for _, truth in told]))
        data = with_blanks(session.data.take(rows))

        def forecasts(refs: Sequence[str], more: Sequence[Candidate] = ()) -> list[Forecast]:
            models = [each.model for each in (*more, *self.candidates(refs))]
            return [
                judge.forecast(model.ref, said, session.classes_now(model, log))
                for model, said in zip(models, run_each(models, data), strict=True)
                if isinstance(said, np.ndarray)
            ]

        held = forecasts(record.aside, session.candidates)
        changed = reconsider(record, self._source, judge, held, forecasts, count)
        return record if changed == record else changed.model_copy(update={"labels": count})

"""Which of a shortlist's models a session uses, and the search for others when the labels reject them."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, runtime_checkable

from pydantic import NonNegativeInt, ValidationError

from learnmart.adapt.forecasts import Adaptation, LabelledRows, NamedForecasts
from learnmart.data.schema import Label, Record
from learnmart.errors import LearnmartError, LearnmartWarning
from learnmart.labels.events import LABELLING
from learnmart.labels.journal import Journal, stored_steps
from learnmart.labels.log import Log
from learnmart.labels.opening import warn_of_own_models
from learnmart.learn.scoring import improvers, outclassed, rejected
from learnmart.mapping.models import Candidate
from learnmart.models.synonyms import with_synonyms
from learnmart.storage import PathLike

EVERY = 5
"""The models are judged at every so many labels and, from 40 on, whenever there are a quarter more."""
MOST_TRIED = 150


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


class ModelSelection:
    """The models that did best on the labels come first, and then the shortlist."""

    def __init__(self, source: ModelSource, state: PathLike | None, classes: Iterable[Label]) -> None:
        self._source, self._classes = source, list(classes)
        self.record = resume(source, state)
        self._judged, self._following = self.record.labels, threading.Lock()

    def candidates(self, refs: Sequence[str] | None = None) -> list[Candidate]:
        found = self._source.candidates(self.record.in_use if refs is None else refs)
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
            elif count != self._judged and self.record.first:
                self._judged = count
                if count and (record := self._reconsidered(session, log, count)) != self.record:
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
        if record.in_use != before.in_use:
            session.use(self.candidates(record.in_use))
        self.record = record
        new = self._source.candidates([ref for ref in record.added if ref not in before.added])
        warn_of_own_models([each.model for each in new], session.journal.read())
        if self._source.announce and str(record) not in ("", str(before)):
            self._source.announce(str(record), new)

    def _reconsidered(self, session: Adaptation, log: Log, count: int) -> Shortlisted:
        """The record as the first `count` labels would have it."""
        record, labelled = self.record, LabelledRows(session, log, count)
        if log.task == "classification" and len(labelled.classes) < 2:
            return record
        named = labelled.held() + labelled.forecasts(self.candidates(record.aside))
        if self._source.more and rejected([each for _, each in named], labelled.truth):
            record, named = self._widened(labelled, named, count)
        ranks = {ref: rank for rank, ref in enumerate((*record.first, *record.added))}
        refs, forecasts = zip(*sorted(named, key=lambda pair: ranks.get(str(pair[0]), -1)), strict=True)
        poor = outclassed(forecasts, labelled.truth, [ref in record.aside for ref in refs])
        kept = {ref for ref, out in zip(refs, poor, strict=True) if not out}
        aside = tuple(ref for ref in (*record.added, *record.first) if ref in refs and ref not in kept)
        # A poor model does harm at the head of the list, where the others are held up against it.
        if record.added or record.aside or record.first[0] in aside:
            record = record.model_copy(update={"aside": aside})
        return record if record == self.record else record.model_copy(update={"labels": count})

    def _widened(
        self, labelled: LabelledRows, named: NamedForecasts, count: int
    ) -> tuple[Shortlisted, NamedForecasts]:
        """Try the next models, and take those that beat the first ones."""
        record, k, truth = self.record, self._source.k, labelled.truth
        first, reach = [pair for pair in named if pair[0] not in record.added], record.tried
        while True:
            reach = min(2 * reach + k, MOST_TRIED)
            refs = self._source.further(reach, labelled.commonest())
            offered = labelled.forecasts(self.candidates(refs))
            places = improvers([each for _, each in first], [each for _, each in offered], truth)
            better = [offered[place] for place in places[:k]]
            # Few labels cannot tell the best of many from the luckiest, so they look less far.
            far_enough = len(refs) < reach or reach >= min(k * 2 ** min(count // EVERY - 1, 10), MOST_TRIED)
            if far_enough or (better and not rejected([each for _, each in better + first], truth)):
                break
        added = tuple(dict.fromkeys(str(ref) for ref, _ in better)) or record.added
        record = record.model_copy(update={"added": added, "tried": max(len(refs), record.tried)})
        return record, better + first if better else named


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

"""Which of a shortlist's models are in use, and how the labels change that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, ValidationError

from learnmart.data.schema import Record
from learnmart.labels.events import LABELLING
from learnmart.labels.journal import stored_events, stored_settings
from learnmart.market.choosing.judging import Forecast, Judge
from learnmart.market.choosing.shortlist import Shortlist
from learnmart.storage import PathLike

EVERY = 5
"""The models are judged at every so many labels and, from 40 on, whenever there are a quarter more."""
MOST_TRIED = 150

Forecaster = Callable[[Sequence[str]], list[Forecast]]
"""Runs the models with these references on the rows that they are judged by."""


class Shortlisted(Record):
    """What the file of answers keeps of a shortlist. It last changed at `labels` labels."""

    search: str
    first: tuple[str, ...]
    added: tuple[str, ...] = ()
    aside: tuple[str, ...] = ()
    tried: NonNegativeInt = 0
    labels: NonNegativeInt = 0

    @classmethod
    def stored_in(cls, settings: Mapping[str, object]) -> Self | None:
        try:
            return cls.model_validate(settings.get("shortlist"))
        except ValidationError:
            return None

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
        stored = Shortlisted.stored_in(stored_settings(state))
        if begun and stored and stored.search == source.key and stored.first:
            source.resume(stored.first)
            if source.refs:
                return stored
            source.resume(None)
    return Shortlisted(search=source.key, first=tuple(source.refs))


def checkpoint(labels: int) -> int:
    """The last count of labels at which the models were due to be judged."""
    due = 0
    while (later := due + EVERY * max(due // (4 * EVERY), 1)) <= labels:
        due = later
    return due


def reconsider(
    record: Shortlisted,
    source: Shortlist,
    judge: Judge,
    held: list[Forecast],
    forecasts: Forecaster,
    count: int,
) -> Shortlisted:
    """The record once `count` labels have judged the models `held`: those in use, and those set aside."""
    if not held:
        return record
    if source.more and judge.rejects(held):
        first = [each for each in held if each.ref not in record.added]
        better, tried = _better_models(source, judge, forecasts, first, record.tried, count)
        if better:
            held = better + first
        added = tuple(dict.fromkeys(str(each.ref) for each in better)) or record.added
        record = record.model_copy(update={"added": added, "tried": max(tried, record.tried)})
    ranks = {ref: rank for rank, ref in enumerate((*record.first, *record.added))}
    held.sort(key=lambda each: ranks.get(str(each.ref), -1))
    poor = judge.outclassed(held, record.aside)
    kept = {each.ref for each, out in zip(held, poor, strict=True) if not out}
    dropped = {each.ref for each in held} - kept
    aside = tuple(ref for ref in (*record.added, *record.first) if ref in dropped)
    # A poor model does harm at the head of the list, where it has the most trust.
    if record.added or record.aside or record.first[0] in aside:
        return record.model_copy(update={"aside": aside})
    return record


def _better_models(
    source: Shortlist, judge: Judge, forecasts: Forecaster, first: list[Forecast], reach: int, count: int
) -> tuple[list[Forecast], int]:
    """Those of the next models that beat the `first` ones, and how many were tried."""
    k, task = source.k, judge.task
    counts = task.as_outputs(judge.truth).sum(axis=0) if task.has_classes else np.zeros(0)
    commonest = [task.classes[place] for place in np.argsort(-counts, kind="stable") if counts[place]]
    # Few labels cannot tell the best of many from the luckiest, so they look less far.
    farthest = min(k * 2 ** min(count // EVERY - 1, 10), MOST_TRIED)
    while True:
        reach = min(2 * reach + k, MOST_TRIED)
        refs = source.further(reach, commonest)
        better = judge.improvers(first, forecasts(refs))[:k]
        if len(refs) < reach or reach >= farthest or (better and not judge.rejects(better + first)):
            return better, len(refs)

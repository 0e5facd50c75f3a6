"""Last month's answers as the first events of this month's, and the record of what a model has learnt."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from pydantic import Field

from learnmart.data.schema import Label, Record
from learnmart.labels.class_names import merge_classes
from learnmart.labels.events import Event
from learnmart.labels.log import Log, Slot
from learnmart.models.format.manifest import MAX_MANIFEST_BYTES, Manifest, Source
from learnmart.validation import read_record

_CARRIED_SETTINGS = ("columns", "overlap")


class InnerModel(Record):
    """A model inside an adapted one. `step` names its last step, and `read_as` its classes as the user's."""

    step: str
    classes: tuple[Label, ...]
    read_as: tuple[Label, ...]
    ref: str | None
    license: str | None
    sources: tuple[Source, ...]
    multilabel: bool = Field(default=False, exclude_if=lambda several: not several)


class Provenance(Record):
    """A model was made from a log's first `steps` events and these models. Its rows may be `kept`."""

    model: str
    steps: int
    inner: tuple[InnerModel, ...]
    kept: bool


def provenances(log: Log) -> Iterator[Provenance]:
    """Of each model that was made from the log, the latest first."""
    for event in reversed(log.events):
        if event.values and (made := event.values.get("made")):
            yield read_record(
                Provenance, json.dumps(made).encode(), "The file of answers", MAX_MANIFEST_BYTES
            )


def provenance_of(log: Log, manifest: Manifest) -> Provenance | None:
    return next((each for each in provenances(log) if each.model == manifest.weights_digest), None)


def learnt_slots(log: Log, manifest: Manifest) -> set[Slot]:
    """The rows whose present label the model has learnt."""
    made = provenance_of(log, manifest)
    if made is None:  # better to waste an answer than to count it twice
        return set(log.histories)
    then, task = log.until(made.steps), log.task
    return {
        slot
        for slot, history in then.histories.items()
        if log.history(slot) and task.with_classes(history.label, log.current) == log.history(slot).label
    }


def carried_events(
    earlier: Log, manifest: Manifest, learnt: Collection[Slot], other_rows: Collection[int]
) -> list[Event]:
    """The classes, answers and skips of `earlier`, which is read against the new rows.

    The answers for the `learnt` rows are marked so. `other_rows` have the id of an answer that is not theirs.
    """

    def carried(event: Event, slot: Slot) -> Event:
        name = None if slot in other_rows else event.id
        return replace(event, id=name, carried=True, learnt=event.learnt or slot in learnt, joined=False)

    answers = [carried(each, slot) for slot, history in earlier.histories.items() for each in history.events]
    skips = [
        replace(each, id=None if other_rows else each.id, carried=True, joined=False)
        for number, each in enumerate(earlier.events)
        if each.do == "skip" and number not in earlier.undone
    ]
    settings = [
        Event("set", values={name: each.values[name]})
        for each in earlier.events
        for name in _CARRIED_SETTINGS
        if each.values and each.values.get(name) is not None
    ]
    changes = [
        Event("remove" if new is None else "merge", label=old, into=new, carried=True)
        for old, new in earlier.renamed.items()
    ]
    if manifest.classes:
        answered = earlier.task.classes_in(each.label for each in answers)
        changes.append(Event("declare", classes=merge_classes(earlier.classes, manifest.classes, answered)))
    changes += [
        Event("declare", label=key, phrases=said) for key, said in earlier.descriptions.items() if said
    ]
    return [*settings, *changes, *answers, *skips]

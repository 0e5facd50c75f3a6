"""Which of a person's changes undo and redo come to next."""

from collections.abc import Collection, Iterator

from learnmart.data.schema import label_key
from learnmart.errors import ConflictError
from learnmart.labels.events import LABELLING, UNDOABLE, Event
from learnmart.labels.log import Log
from learnmart.labels.records import Change


def next_undo(log: Log, names: Collection[str]) -> Change | None:
    for number, event in _latest_first(log, names):
        if event.do != "undo" and number not in log.undone:
            return _change(log, number)
    return None


def next_redo(log: Log, names: Collection[str]) -> Change | None:
    redone = 0
    for _, event in _latest_first(log, names):
        if event.of is not None and not redone:
            return _change(log, event.of)
        if event.of is None and not event.redone:
            break
        redone += 1 if event.redone else -1
    return None


def check_unused(log: Log, change: Change) -> None:
    """Refuse to take a class name away from under the people who have used it since."""
    first = log.events[change.number]
    if first.do not in ("add", "rename"):
        return
    name, start = first.label if first.do == "add" else first.into, change.number + 1
    for number, event in enumerate(log.events[start:], start):
        theirs = event.do in UNDOABLE and event.by != first.by and number not in log.undone
        named = log.task.classes_in([event.label]) if event.do in LABELLING else (event.label, event.into)
        if theirs and label_key(name) in map(label_key, (*named, *event.classes)):
            way_out = "Remove or merge it" if first.do == "add" else "Rename it again"
            raise ConflictError(f"{event.by} has used the class {name!r} since. {way_out} instead.")


def _latest_first(log: Log, names: Collection[str]) -> Iterator[tuple[int, Event]]:
    for number in range(len(log.events) - 1, -1, -1):
        event = log.events[number]
        if (
            event.by in names
            and (event.do in UNDOABLE or event.do == "undo")
            and not (event.joined or event.carried)
        ):
            yield number, event


def _change(log: Log, number: int) -> Change:
    events = log.action(number)
    slots = [log.slot(event) for event in events if event.row]
    label = events[0].label if not slots or len({event.label for event in events}) == 1 else None
    return Change(events[-1].do, tuple(slot for slot in slots if isinstance(slot, int)), label, number)

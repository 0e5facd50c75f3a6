"""Which of a person's changes undo and redo come to next."""

from collections.abc import Collection, Iterator

from learnmart.data.schema import label_key
from learnmart.errors import ConflictError
from learnmart.labels.events import UNDOABLE, Event
from learnmart.labels.log import Log
from learnmart.labels.records import Change


def next_undo(log: Log, names: Collection[str]) -> Change | None:
    for number, step in _latest_first(log, names):
        if step.do != "undo" and number not in log.undone:
            return _change(log, number)
    return None


def next_redo(log: Log, names: Collection[str]) -> Change | None:
    redone = 0
    for _, step in _latest_first(log, names):
        if step.of is not None and not redone:
            return _change(log, step.of)
        if step.of is None and not step.redone:
            break
        redone += 1 if step.redone else -1
    return None


def check_unused(log: Log, change: Change) -> None:
    """Refuse to take a class name away from under the people who have used it since."""
    first = log.steps[change.number]
    if first.do not in ("add", "rename"):
        return
    name, start = first.label if first.do == "add" else first.into, change.number + 1
    for number, step in enumerate(log.steps[start:], start):
        theirs = step.do in UNDOABLE and step.by != first.by and number not in log.undone
        if theirs and label_key(name) in (label_key(each) for each in (step.label, step.into, *step.classes)):
            way_out = "Remove or merge it" if first.do == "add" else "Rename it again"
            raise ConflictError(f"{step.by} has used the class {name!r} since. {way_out} instead.")


def _latest_first(log: Log, names: Collection[str]) -> Iterator[tuple[int, Event]]:
    for number in range(len(log.steps) - 1, -1, -1):
        step = log.steps[number]
        if (
            step.by in names
            and (step.do in UNDOABLE or step.do == "undo")
            and not (step.joined or step.carried)
        ):
            yield number, step


def _change(log: Log, number: int) -> Change:
    steps = log.action(number)
    slots = [log.slot(step) for step in steps if step.row]
    label = steps[0].label if not slots or len({step.label for step in steps}) == 1 else None
    return Change(steps[-1].do, tuple(slot for slot in slots if isinstance(slot, int)), label, number)

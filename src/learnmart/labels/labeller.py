"""One person's part in a session: their answers and changes of classes, and what they can take back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from learnmart.data.schema import Label
from learnmart.errors import BudgetError, UsageError
from learnmart.labels import undo
from learnmart.labels.answers import by_position, check_answers, check_labels, check_row
from learnmart.labels.class_changes import ClassChanges
from learnmart.labels.events import CLASS_CHANGES, Action, Event, now
from learnmart.labels.log import Log
from learnmart.labels.records import Change
from learnmart.labels.resolution import RowHistory
from learnmart.labels.seats import Seat
from learnmart.labels.sharing import (
    login_name,
    room_for,
)


class Labeller(Seat):
    """Get one from `ActiveReuse.labeller`. It keeps nothing itself. Undo goes by the name, from any seat."""

    @property
    def answers(self) -> dict[int, Label]:
        """This person's own latest label for each row that they labelled this month."""
        return {
            row: each.label
            for row, history in self._recorder.read().histories.items()
            for each in history.annotations
            if each.by == self.name and isinstance(row, int) and not each.carried and each.label is not None
        }

    @property
    def skipped(self) -> list[int]:
        """The rows that this person skipped and that nobody has answered."""
        log = self._recorder.read()
        return [row for row in log.skipped if self.name in log.skips[row]]

    @property
    def next_undo(self) -> Change | None:
        return undo.next_undo(self._recorder.read(), self._names())

    @property
    def next_redo(self) -> Change | None:
        return undo.next_redo(self._recorder.read(), self._names())

    def tell(
        self, answers: Mapping[int, Any] | pd.Series, *, suggested: bool = False, alone: bool = False
    ) -> None:
        """Record all these labels or none. One that differs from another person's is kept as a conflict.

        Say that they were `suggested` if the model's guess was shown, so that the estimate leaves them out.
        Someone who works `alone` overrules anyone, minds no budget, and undoes one row at a time.
        """
        with self._recorder.editing() as log:
            told = self._checked(answers, log)
            events = [
                log.event(do, row, label=label, suggested=suggested)
                for row, label in told.items()
                if (do := self._way_to_say(label, log.history(row), alone))
            ]
            if not alone:
                self._check_room(log, events)
            self._act(events, together=not alone)

    def settle(self, answers: Mapping[int, Any] | pd.Series) -> None:
        """Decide the labels of answered rows, whoever answered them. The earlier answers stay on record."""
        with self._recorder.editing() as log:
            told = self._checked(answers, log)
            if unanswered := [row for row in told if row not in log.answers]:
                raise UsageError(f"Row {unanswered[0]} has no answer to settle. Answer it first.")
            last = {row: log.history(row).events[-1] for row in told}
            new = [row for row in told if (last[row].do, last[row].label) != ("settle", told[row])]
            self._act([log.event("settle", row, label=told[row]) for row in new])

    def skip(self, *rows: int, alone: bool = False) -> None:
        """Leave these rows unlabelled, and ask nobody about them again. A second opinion goes to another."""
        with self._recorder.editing() as log:
            positions = dict.fromkeys(check_row(row, len(log.keys)) for row in rows)
            held = {row for row, hold in log.held() if hold.by == self.name}
            new = [row for row in positions if row in held or not (row in log.answers or row in log.skips)]
            self._act([log.event("skip", row) for row in new], together=not alone)

    def undo(self, *, hold: bool = True) -> Change | None:
        """Take back this person's last change, and `hold` its rows again."""
        with self._recorder.editing() as log:
            if (change := undo.next_undo(log, self._names())) is None:
                return None
            undo.check_unused(log, change)
            log = self._recorder.append([Event("undo", by=self.name, at=now(), of=change.number)])
            if change.rows:
                self._hold_again(log, change.rows, here=hold and len(change.rows) == 1)
            return change

    def redo(self) -> Change | None:
        """Make again the change that this person last undid, unless they have made another since."""
        with self._recorder.editing() as log:
            if (change := undo.next_redo(log, self._names())) is None:
                return None
            events, classes = log.action(change.number), self._recorder.classes(log)
            if change.action in CLASS_CHANGES:
                events = ClassChanges(log, classes).again(events) or events
            elif change.action != "skip":
                labels = check_labels([event.label for event in events], log, classes)
                events = [replace(event, label=label) for event, label in zip(events, labels, strict=True)]
                self._check_room(log, events)
            self._act([replace(event, redone=True) for event in events])
            return replace(change, number=len(log.events))

    def add_class(self, label: Label, description: str | Sequence[str] | None = None) -> None:
        """Add a class after those in use."""
        self._change_classes(lambda changes: changes.add(label, description))

    def describe_class(self, label: Label, description: str | Sequence[str] | None) -> None:
        """Say what a class means, for the labellers and, with texts, for the model."""
        self._change_classes(lambda changes: changes.describe(label, description))

    def rename_class(self, old: Label, new: Label) -> None:
        """Rename a class, in the answers and the models too. Files that have the old name still work."""
        self._change_classes(lambda changes: changes.rename(old, new))

    def merge_classes(self, labels: Iterable[Label], into: Label) -> None:
        """Make these classes one: `into`, which is any class or a new name."""
        self._change_classes(lambda changes: changes.merge(labels, into))

    def remove_class(self, label: Label) -> None:
        """Remove a class. Its rows return to the queue, and undo brings their answers back."""
        self._change_classes(lambda changes: changes.remove(label))

    def _names(self) -> tuple[str, ...]:
        """Answers from before names were recorded are taken for those of whoever runs the program."""
        return (self.name, "") if self.name == login_name() else (self.name,)

    def _act(self, events: Sequence[Event], *, together: bool = True) -> None:
        signed = [replace(event, by=self.name, at=now(), joined=together) for event in events]
        self._recorder.append([replace(event, joined=False) for event in signed[:1]] + signed[1:])

    def _change_classes(self, change: Callable[[ClassChanges], list[Event]]) -> None:
        with self._recorder.editing() as log:
            self._act(change(ClassChanges(log, self._recorder.classes(log))))

    def _checked(self, answers: Any, log: Log) -> dict[int, Any]:
        placed = by_position(answers, self._recorder.data, self._chooser.asked.copy(), log)
        return check_answers(placed, log, self._recorder.classes(log))

    def _way_to_say(self, label: Any, history: RowHistory, overruling: bool) -> Action | None:
        """None if it would say nothing new. Whoever settled a row corrects that verdict."""
        if overruling:
            if history.label == label and not history.in_conflict:
                return None
            unopposed = all(
                each.by in (self.name, "") and each.do != "settle" for each in history.annotations
            )
            return "answer" if unopposed else "settle"
        own = [each for each in history.annotations if each.by == self.name]
        if own and own[-1].label == label:
            return None
        return own[-1].do if own else "answer"

    def _check_room(self, log: Log, events: Sequence[Event]) -> None:
        if log.budget is None:
            return
        needed, held, promised = 0, {row for row, hold in log.held() if hold.by == self.name}, True
        for event in events:
            history = log.history(slot := log.slot(event))
            more = history.after(replace(event, by=self.name)).cost - history.cost
            needed, promised = needed + more, promised and (slot in held or more <= 0)
        left = log.budget - log.labels_used
        if needed > max(left if promised else room_for(log, self.name) or 0, 0):
            cause = (
                "is spent" if left <= 0 else f"has {left:,} left" if needed > left else "is held by others"
            )
            raise BudgetError(
                f"The budget of {log.budget:,} labels {cause}, so nothing was recorded. Raise it to go on."
            )

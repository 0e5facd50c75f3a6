"""One person's part in a session: the rows that they hold, their answers, and what they can take back."""

import math
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Protocol

import pandas as pd

from learnmart.data.schema import Label
from learnmart.errors import BudgetError, UsageError
from learnmart.labels import undo
from learnmart.labels.answers import by_position, check_answers, check_labels, check_row
from learnmart.labels.class_changes import ClassChanges
from learnmart.labels.class_names import match_class
from learnmart.labels.events import CLASS_CHANGES, Action, Event, now
from learnmart.labels.log import Log
from learnmart.labels.recorder import Recorder
from learnmart.labels.records import Change, Group, Guess
from learnmart.labels.resolution import RowHistory
from learnmart.labels.sharing import (
    GRID,
    SHEET,
    check_count,
    check_name,
    login_name,
    open_to,
    room_for,
    second_opinions,
)

HOLD_SECONDS, SHEET_SECONDS, LONGEST_HOLD = 600, 7 * 86_400, 366 * 86_400


class Chooser(Protocol):
    """Whatever knows the rows well enough to choose among them, and to guess their labels."""

    asked: set[int]
    """The rows that it has given out."""

    def next_rows(self, log: Log, count: int, people: int) -> list[int]:
        """Up to `count` rows that nobody has answered or holds, for one of so many `people`."""

    def prepare(self, log: Log, people: int) -> None:
        """Get ready for the next `next_rows`."""

    def group(self, log: Log, count: int, label: Label | None) -> Group | None:
        """Up to `count` open rows that seem to be of one class."""

    def suggestions(self, log: Log, rows: Sequence[int]) -> dict[int, Guess]:
        """For those of these open rows that may be shown with one."""

    def second_guesses(self, log: Log) -> dict[int, Guess]:
        """For answered rows, each made without that row's answer."""


class Labeller:
    """Get one from `ActiveReuse.labeller`. It keeps nothing itself, and any thread may use it.

    Rows are held by name and `seat`, so one person can work in two places. Undo goes by the name alone.
    """

    def __init__(self, recorder: Recorder, chooser: Chooser, name: str, seat: str = "") -> None:
        self._recorder, self._chooser = recorder, chooser
        self.name, self.seat = check_name(name), str(seat)

    @property
    def room(self) -> int | None:
        """How many more labels the budget allows, less the rows that other people hold."""
        return room_for(self._recorder.read(), self.name)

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
    def held(self) -> list[int]:
        """The rows that this seat was asked and has not answered, unless they have gone to somebody else."""
        log, own = self._recorder.read(), {(self.name, self.seat), (self.name, GRID + self.seat)}
        asked = [row for row, holds in log.holds.items() if any((h.by, h.seat) in own for h in holds)]
        live = {row for row, hold in log.held() if (hold.by, hold.seat) in own}
        return [row for row in asked if row in live or open_to(log, self.name, [row])]

    @property
    def next_undo(self) -> Change | None:
        return undo.next_undo(self._recorder.read(), self._names())

    @property
    def next_redo(self) -> Change | None:
        return undo.next_redo(self._recorder.read(), self._names())

    def ask(self, n: int = 1, seconds: float = HOLD_SECONDS) -> list[int]:
        """Up to `n` rows, which nobody else is given for `seconds`. They come again until answered."""
        return self._take(check_count(n), _check_seconds(seconds), self.seat)

    def prepare(self) -> None:
        """Choose a team's next questions while its people read, so that no `ask` has to wait for a fit."""
        log = self._recorder.read()
        if room_for(log) != 0:
            self._chooser.prepare(log, self._people(log))

    def hand_out(self, n: int, seconds: float = SHEET_SECONDS) -> dict[int, str]:
        """Up to `n` rows to be answered elsewhere, each with the code to bring its answer back under."""
        sheet = secrets.token_hex(3)
        rows = self._take(check_count(n), _check_seconds(seconds), SHEET + sheet)
        keys = self._recorder.read().keys
        return {row: f"q{sheet}-{keys.key(row)}" for row in rows}

    def ask_group(
        self, n: int = 12, seconds: float = HOLD_SECONDS, label: Label | None = None
    ) -> Group | None:
        """Up to `n` similar rows that the model takes for one class, held like those of `ask`."""
        self._recorder.read().task.refuse_several("A grid", "Answer the rows one by one")
        n, seconds, seat = check_count(n), _check_seconds(seconds), GRID + self.seat
        while True:
            classes = self._recorder.classes(log := self._recorder.read())
            wanted, held = None if label is None else match_class(label, classes), self._held(log, seat)
            shown = next((hold.label for hold in held.values()), None)
            if shown in classes and wanted in (None, shown):
                group: Group | None = Group(shown, tuple(held))
            else:
                group = self._chooser.group(log, self._within(log, n), wanted)
            if group is None:
                return None
            with self._recorder.editing() as log:
                held = self._held(log, seat)
                free = [row for row in group.rows if row in held or open_to(log, self.name, [row])]
                rows = free[: self._within(log, n)]
                holds = [self._hold(log, row, seat, seconds, group.label) for row in rows]
                self._recorder.append([*self._releases(log, self.seat, seat), *holds])
                if rows or not self._within(log, n):
                    return Group(group.label, tuple(rows)) if rows else None

    def release(self, *, everywhere: bool = False) -> int:
        """Give back the rows held at this seat or `everywhere`, sheets included. Returns how many."""
        with self._recorder.editing() as log:
            own = [hold.seat for _, hold in log.held() if hold.by == self.name]
            seats = dict.fromkeys(own if everywhere else (self.seat, GRID + self.seat))
            self._recorder.append(self._releases(log, *seats))
            return sum(seat in seats for seat in own)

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
                # Undoing an answer brings back the hold that it ended, wherever that was.
                holds = [(row, each) for row, each in log.held() if each.by == self.name]
                ended = [replace(h, do="release", until=None) for row, h in holds if row in change.rows]
                log = self._recorder.append([*ended, *self._releases(log, self.seat, GRID + self.seat)])
            if hold and len(change.rows) == 1:
                rows = open_to(log, self.name, list(change.rows))
                self._recorder.append([self._hold(log, row, self.seat, HOLD_SECONDS) for row in rows])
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

    def _within(self, log: Log, count: int) -> int:
        room = room_for(log, self.name)
        return count if room is None else min(count, room)

    def _held(self, log: Log, seat: str) -> dict[int, Event]:
        return {row: hold for row, hold in log.held() if (hold.by, hold.seat) == (self.name, seat)}

    def _hold(self, log: Log, row: int, seat: str, seconds: float, label: Label | None = None) -> Event:
        until = now() + timedelta(seconds=math.ceil(seconds))
        return log.event("hold", row, label=label, by=self.name, seat=seat, until=until)

    def _releases(self, log: Log, *seats: str) -> list[Event]:
        return [Event("release", by=self.name, seat=seat) for seat in seats if self._held(log, seat)]

    def _take(self, count: int, seconds: float, seat: str) -> list[int]:
        """Rows are chosen before the file is locked, so another person may take one first: then again."""
        while True:
            log = self._recorder.read()
            at_hand = len(self._held(log, seat)) + len(second_opinions(log, self.name))
            fresh, lacking = [], self._allowed(log, count, seat) - at_hand
            if lacking > 0:
                people = 1 if seat.startswith(SHEET) else self._people(log)
                fresh = self._chooser.next_rows(log, lacking, people)
            with self._recorder.editing() as log:
                held, wanted = self._held(log, seat), self._allowed(log, count, seat)
                free = [*second_opinions(log, self.name), *open_to(log, self.name, fresh)]
                rows = list(dict.fromkeys([*held, *free]))[:wanted]
                soon = now() + timedelta(seconds=seconds / 2)
                due = [row for row in rows if row not in held or (held[row].until or soon) <= soon]
                left_grid = self._releases(log, GRID + seat)
                self._recorder.append([*left_grid, *(self._hold(log, row, seat, seconds) for row in due)])
            if len(rows) == wanted or len(fresh) < lacking:
                return rows

    def _people(self, log: Log) -> int:
        """How many seats are at work, this one included."""
        seats = {(h.by, h.seat) for _, h in log.held() if not h.seat.startswith(SHEET)}
        return len(seats | {(self.name, self.seat)})

    def _allowed(self, log: Log, count: int, seat: str) -> int:
        """How many rows the seat may hold. It keeps those that it has while the budget is not spent."""
        left = count if log.budget is None else log.budget - log.labels_used
        return max(self._within(log, count), min(len(self._held(log, seat)), count, left))


def _check_seconds(seconds: Any) -> float:
    if not (isinstance(seconds, int | float) and 0 < seconds <= LONGEST_HOLD):
        raise UsageError(f"Cannot hold rows for {seconds!r} seconds. Give a time of up to a year.")
    return float(seconds)

"""Where a person is asked: the rows that they hold there, within the budget that all share."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Protocol

from learnmart.data.schema import Label
from learnmart.labels.class_names import match_class
from learnmart.labels.events import Event, now
from learnmart.labels.log import Log
from learnmart.labels.recorder import Recorder
from learnmart.labels.records import Group, Guess
from learnmart.labels.sharing import (
    GRID,
    SHEET,
    check_count,
    check_name,
    open_to,
    room_for,
    second_opinions,
)

ON_SCREEN, ON_A_SHEET = timedelta(minutes=10), timedelta(weeks=1)
"""How long a row is held."""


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


class Seat:
    """Rows are held by `name` and `seat`, so one person can work in two places. Any thread may use it."""

    def __init__(self, recorder: Recorder, chooser: Chooser, name: str, seat: str = "") -> None:
        self._recorder, self._chooser = recorder, chooser
        self.name, self.seat = check_name(name), str(seat)

    @property
    def room(self) -> int | None:
        """How many more labels the budget allows, less the rows that other people hold."""
        return room_for(self._recorder.read(), self.name)

    @property
    def held(self) -> list[int]:
        """The rows that this seat was asked and has not answered, unless they have gone to somebody else."""
        log, own = self._recorder.read(), {(self.name, self.seat), (self.name, GRID + self.seat)}
        asked = [row for row, holds in log.holds.items() if any((h.by, h.seat) in own for h in holds)]
        live = {row for row, hold in log.held() if (hold.by, hold.seat) in own}
        return [row for row in asked if row in live or open_to(log, self.name, [row])]

    def ask(self, n: int = 1) -> list[int]:
        """Up to `n` rows, which nobody else is given for ten minutes. They come again until answered."""
        return self._take(check_count(n), self.seat)

    def prepare(self) -> None:
        """Choose a team's next questions while its people read, so that no `ask` has to wait for a fit."""
        log = self._recorder.read()
        if room_for(log) != 0:
            self._chooser.prepare(log, self._people(log))

    def hand_out(self, n: int) -> dict[int, str]:
        """Up to `n` rows to be answered elsewhere, each with the code to bring its answer back under."""
        sheet = secrets.token_hex(3)
        rows = self._take(check_count(n), SHEET + sheet)
        keys = self._recorder.read().keys
        return {row: f"q{sheet}-{keys.key(row)}" for row in rows}

    def ask_group(self, n: int = 12, label: Label | None = None) -> Group | None:
        """Up to `n` similar rows that the model takes for one class, held like those of `ask`."""
        self._recorder.read().task.refuse_several("A grid", "Answer the rows one by one")
        n, seat = check_count(n), GRID + self.seat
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
                holds = [self._hold(log, row, seat, group.label) for row in rows]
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

    def _hold_again(self, log: Log, rows: Sequence[int], *, here: bool) -> None:
        """After an undo, which brings back the holds that these rows had, wherever those were."""
        own = [hold for row, hold in log.held() if hold.by == self.name and row in rows]
        ended = [replace(hold, do="release", until=None) for hold in own]
        log = self._recorder.append([*ended, *self._releases(log, self.seat, GRID + self.seat)])
        if here:
            self._recorder.append([self._hold(log, row, self.seat) for row in open_to(log, self.name, rows)])

    def _within(self, log: Log, count: int) -> int:
        room = room_for(log, self.name)
        return count if room is None else min(count, room)

    def _held(self, log: Log, seat: str) -> dict[int, Event]:
        return {row: hold for row, hold in log.held() if (hold.by, hold.seat) == (self.name, seat)}

    def _hold(self, log: Log, row: int, seat: str, label: Label | None = None) -> Event:
        until = now() + (ON_A_SHEET if seat.startswith(SHEET) else ON_SCREEN)
        return log.event("hold", row, label=label, by=self.name, seat=seat, until=until)

    def _releases(self, log: Log, *seats: str) -> list[Event]:
        return [Event("release", by=self.name, seat=seat) for seat in seats if self._held(log, seat)]

    def _take(self, count: int, seat: str) -> list[int]:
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
                soon = now() + ON_SCREEN / 2
                due = [row for row in rows if row not in held or (held[row].until or soon) <= soon]
                left_grid = self._releases(log, GRID + seat)
                self._recorder.append([*left_grid, *(self._hold(log, row, seat) for row in due)])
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

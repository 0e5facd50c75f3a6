"""What a session's events add up to, for the rows that are in the data now."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from learnmart.data.schema import Label, class_key, label_key
from learnmart.data.tasks import TASKS, Task, task_named
from learnmart.labels.events import CLASS_CHANGES, LABELLING, Event, now
from learnmart.labels.keys import RowKeys
from learnmart.labels.resolution import NO_HISTORY, RowHistory

Slot = int | tuple[str, str]
"""A row's position or, if it is no longer in the data, its id or its key."""


class Log:
    """It never changes: `after` gives a new one, so any thread may go on reading the one that it has."""

    def __init__(self, keys: RowKeys) -> None:
        self.keys = keys
        self.events: list[Event] = []
        self.undone: set[int] = set()
        self.settings: dict[str, Any] = {}
        self.classes: tuple[Label, ...] = ()
        """Those that were declared or added. Empty while they follow the models and the answers."""
        self.descriptions: dict[str, tuple[str, ...]] = {}
        self.renamed: dict[str, Label | None] = {}
        """By `label_key`, what became of classes that are gone: None if they were removed."""
        self.histories: dict[Slot, RowHistory] = {}
        self.skips: dict[int, tuple[str, ...]] = {}
        self.holds: dict[int, tuple[Event, ...]] = {}
        self.labels_used = 0
        self.revision = 0
        """Grows whenever the answers, the skips or the classes change."""
        self.at_start: dict[int, Any] = {}
        """The labels of the rows that came labelled, with the data or from an earlier month."""
        self.asked: dict[int, Any] = {}
        """The labels of the other rows, as they were given."""

    @property
    def task(self) -> Task:
        """The task, over the classes that were declared or added."""
        return task_named(self.settings.get("task", "classification"), self.classes)

    @property
    def budget(self) -> int | None:
        return self.settings.get("budget")

    @cached_property
    def answers(self) -> dict[int, Any]:
        return self.at_start | self.asked

    @property
    def skipped(self) -> list[int]:
        return [row for row in self.skips if row not in self.histories]

    @property
    def absent(self) -> int:
        """How many rows that were labelled this month are no longer in the data."""
        return sum(not (isinstance(slot, int) or each.carried) for slot, each in self.histories.items())

    def history(self, slot: Slot) -> RowHistory:
        return self.histories.get(slot, NO_HISTORY)

    def current(self, label: Label) -> Label | None:
        """What a class is called now; None if it was removed."""
        return self.renamed.get(label_key(label), label) if self.renamed else label

    def overlaps(self, row: int) -> bool:
        """Whether the row is one for two people."""
        return bool(self.keys.lot(row) < self.settings.get("overlap", 0))

    def held(self) -> list[tuple[int, Event]]:
        """The holds that have not run out, oldest first."""
        time = now()
        return [(row, h) for row, holds in self.holds.items() for h in holds if h.until and h.until > time]

    def event(self, do: Any, row: int, **fields: Any) -> Event:
        return Event(do, self.keys.key(row), self.keys.id(row), **fields)

    def slot(self, event: Event) -> Slot:
        assert event.row is not None
        row = self.keys.find(event.row, event.id)
        if row is not None:
            return row
        return ("key", event.row) if event.id is None else ("id", event.id)

    def action(self, number: int) -> list[Event]:
        """The event with this number, and those that were made with it in one go."""
        end = number + 1
        while end < len(self.events) and self.events[end].joined:
            end += 1
        return self.events[number:end]

    def until(self, number: int) -> "Log":
        """The log as it was before the event with this number."""
        return Log(self.keys).after(self.events[:number])

    def with_settings(self, **values: Any) -> "Log":
        """The log with those of these settings that differ."""
        changed = {name: value for name, value in values.items() if self.settings.get(name) != value}
        return self.after([Event("set", values=changed)]) if changed else self

    def after(self, events: Sequence[Event]) -> "Log":
        """The log with these events added. Only an undo makes it go over the earlier ones again."""
        if any(event.do == "undo" for event in events):
            log, start = Log(self.keys), 0
        else:
            log, start = copy.copy(self), len(self.events)
            vars(log).pop("answers", None)
            vars(log).update({k: v.copy() for k, v in vars(log).items() if isinstance(v, dict)})
        log.events = [*self.events, *events]
        for event in log.events[start:]:
            if event.of is not None:
                log.undone.update(range(event.of, event.of + len(log.action(event.of))))
        for number, event in enumerate(log.events[start:], start):
            if _changes_answers(event):
                log.revision = number + 1
            if number not in log.undone:
                log._apply(event)
        return log

    def _apply(self, event: Event) -> None:
        if isinstance(event.label, list) != (event.do in LABELLING and self.task.independent):
            raise ValueError("an answer does not suit the task")
        if event.do in LABELLING:
            self._label(event)
        elif event.do == "set":
            self._set(event.values or {})
        elif event.do == "declare" or event.do in CLASS_CHANGES:
            self._change_classes(event)
        elif event.do == "release" and event.row is None:
            for each in list(self.holds):
                self._free(each, event.by, event.seat)
        elif event.row is not None and isinstance(row := self.slot(event), int):
            if event.do == "skip":
                self.skips[row] = (*self.skips.get(row, ()), event.by)
                self._free(row, event.by if row in self.histories else None)
                return
            self._free(row, event.by, event.seat)
            if event.do == "hold":
                self.holds[row] = (*self.holds.get(row, ()), event)

    def _set(self, values: dict[str, Any]) -> None:
        _check_settings(values)
        self.settings |= values
        self.keys.recognise(values.get("columns", ()))
        if not self.task.has_classes or "classes" in values:
            self.classes = ()
        if "previous" in values:
            for slot, history in list(self.histories.items()):
                self._put(slot, RowHistory(each for each in history.events if not each.carried))
        if "task" in values:
            self._relabel(lambda label: self.task.with_classes(label, self.current))

    def _label(self, event: Event) -> None:
        label = self.task.with_classes(event.label, self.current)
        if label is None:
            return
        slot = self.slot(event)
        self._put(
            slot, self.history(slot).after(event if label is event.label else replace(event, label=label))
        )
        if isinstance(slot, int):
            self._free(slot, event.by if self.overlaps(slot) and event.do == "answer" else None)

    def _relabel(self, change: Any) -> None:
        for slot, history in list(self.histories.items()):
            labels = [change(each.label) for each in history.events]
            if any(new is not each.label for new, each in zip(labels, history.events, strict=True)):
                pairs = zip(history.events, labels, strict=True)
                self._put(
                    slot, RowHistory(replace(each, label=new) for each, new in pairs if new is not None)
                )

    def _put(self, slot: Slot, history: RowHistory) -> None:
        if isinstance(slot, int):
            self.labels_used += history.cost - self.history(slot).cost
            _store(self.at_start, slot, history.label, history.known_at_start)
            _store(self.asked, slot, history.label, bool(history) and not history.known_at_start)
        _store(self.histories, slot, history, bool(history))

    def _free(self, row: int, by: str | None, seat: str | None = None) -> None:
        holds = self.holds.get(row, ())
        left = tuple(each for each in holds if by not in (None, each.by) or seat not in (None, each.seat))
        _store(self.holds, row, left, bool(left))

    def _change_classes(self, event: Event) -> None:
        self.classes = _distinct(self.classes, map(self.current, event.classes))
        if event.label is None:
            return
        key, described = label_key(event.label), class_key(self.classes)
        if event.do == "add":
            self.renamed.pop(key, None)
            self.classes = _distinct(self.classes, [event.label])
        if event.do in ("declare", "add", "describe"):
            self.descriptions[described(self.current(event.label))] = event.phrases
            return

        def moved(label: Any) -> Any:
            return event.into if label is not None and label_key(label) == key else label

        kept = [each for each in self.classes if event.do == "rename" or label_key(each) != key]
        self.classes = _distinct(map(moved, kept))
        self.renamed = {old: moved(new) for old, new in self.renamed.items()} | {key: event.into}
        phrases = self.descriptions.pop(key, ())
        if event.into is not None:
            self.renamed.pop(label_key(event.into), None)
            if phrases:
                into = described(event.into)
                self.descriptions[into] = (*self.descriptions.get(into, ()), *phrases)
        self._relabel(lambda label: self.task.with_classes(label, moved))


def _changes_answers(event: Event) -> bool:
    if event.do == "set":
        return not {"task", "previous"}.isdisjoint(event.values or ())
    return event.do not in ("hold", "release")


def _check_settings(values: dict[str, Any]) -> None:
    kinds: dict[str, Any] = {"budget": int | None, "overlap": int | float, "columns": list, "previous": str}
    kinds |= {"reading": dict, "chosen": dict}
    if values.get("task", "regression") not in TASKS or not all(
        isinstance(values[name], kind) for name, kind in kinds.items() if name in values
    ):
        raise ValueError("a setting has the wrong type")


def _store(mapping: dict[Any, Any], key: object, value: object, wanted: bool) -> None:
    if wanted:
        mapping[key] = value
    else:
        mapping.pop(key, None)


def _distinct(*lists: Iterable[Label | None]) -> tuple[Label, ...]:
    kept = [[label for label in labels if label is not None] for labels in lists]
    key, first = class_key(*kept), dict[str, Label]()
    for labels in kept:
        for label in labels:
            first.setdefault(key(label), label)
    return tuple(first.values())

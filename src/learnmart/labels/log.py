"""What a session's steps add up to, for the rows that are in the data now."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from learnmart.data.schema import Label, TaskName, label_key
from learnmart.labels.events import CLASS_CHANGES, LABELLING, Event, now
from learnmart.labels.keys import RowKeys

Slot = int | tuple[str, str]
"""A row's position or, if it is no longer in the data, its id or its key."""
Opinions = tuple[Event, ...]
"""The steps that label one row, less those that their authors corrected."""


class Log:
    """It never changes: `after` gives a new one, so any thread may go on reading the one that it has."""

    def __init__(self, keys: RowKeys) -> None:
        self.keys = keys
        self.steps: list[Event] = []
        self.undone: set[int] = set()
        self.settings: dict[str, Any] = {}
        self.classes: tuple[Label, ...] = ()
        """Those that were declared or added. Empty while they follow the models and the answers."""
        self.descriptions: dict[str, tuple[str, ...]] = {}
        self.renamed: dict[str, Label | None] = {}
        """By `label_key`, what became of classes that are gone: None if they were removed."""
        self.opinions: dict[Slot, Opinions] = {}
        self.skips: dict[int, tuple[str, ...]] = {}
        self.holds: dict[int, tuple[Event, ...]] = {}
        self.labels_used = 0
        self.revision = 0
        """Grows whenever the answers, the skips or the classes change."""
        self._given: dict[int, Label] = {}
        self._standing: dict[int, Label] = {}
        self._learnt: dict[int, None] = {}

    @property
    def task(self) -> TaskName:
        task: TaskName = self.settings.get("task", "classification")
        return task

    @property
    def budget(self) -> int | None:
        return self.settings.get("budget")

    @cached_property
    def answers(self) -> dict[int, Label]:
        """Each labelled row's label: those that came with the data, then the others as they were given."""
        return self._given | self._standing

    @property
    def at_start(self) -> list[int]:
        """The rows whose label came with the data, or from earlier answers."""
        return list(self._given)

    @property
    def learnt(self) -> dict[int, None]:
        """The rows whose label the model that was carried on has learnt already."""
        return self._learnt

    @property
    def skipped(self) -> list[int]:
        return [row for row in self.skips if row not in self._standing]

    @property
    def absent(self) -> int:
        """How many labelled rows are no longer in the data."""
        return len(self.opinions) - len(self._standing)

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

    def step(self, do: Any, row: int, **fields: Any) -> Event:
        return Event(do, self.keys.key(row), self.keys.id(row), **fields)

    def slot(self, step: Event) -> Slot:
        assert step.row is not None
        row = self.keys.find(step.row, step.id)
        return row if row is not None else ("key", step.row) if step.id is None else ("id", step.id)

    def action(self, number: int) -> list[Event]:
        """The step with this number, and those that were made with it in one go."""
        end = number + 1
        while end < len(self.steps) and self.steps[end].joined:
            end += 1
        return self.steps[number:end]

    def after(self, steps: Sequence[Event]) -> "Log":
        """The log with these steps added. Only an undo makes it go over the earlier ones again."""
        if any(step.do == "undo" for step in steps):
            log, start = Log(self.keys), 0
        else:
            log, start = copy.copy(self), len(self.steps)
            vars(log).pop("answers", None)
            vars(log).update({k: v.copy() for k, v in vars(log).items() if isinstance(v, dict)})
        log.steps = [*self.steps, *steps]
        for step in log.steps[start:]:
            if step.of is not None:
                log.undone.update(range(step.of, step.of + len(log.action(step.of))))
        for number, step in enumerate(log.steps[start:], start):
            if step.do not in ("hold", "release") and (
                step.do != "set" or {"task", "previous"} & {*(step.values or ())}
            ):
                log.revision = number + 1
            if number not in log.undone:
                log._apply(step)
        return log

    def _apply(self, step: Event) -> None:
        if step.do in LABELLING:
            self._label(step)
        elif step.do == "set":
            self._set(step.values or {})
        elif step.do == "declare" or step.do in CLASS_CHANGES:
            self._change_classes(step)
        elif step.do == "release" and step.row is None:
            for each in list(self.holds):
                self._free(each, step.by, step.seat)
        elif step.row is not None and isinstance(row := self.slot(step), int):
            if step.do == "skip":
                self.skips[row] = (*self.skips.get(row, ()), step.by)
                self._free(row, step.by if row in self._standing else None)
            else:
                others = tuple(h for h in self.holds.get(row, ()) if (h.by, h.seat) != (step.by, step.seat))
                self._hold(row, (*others, step) if step.do == "hold" else others)

    def _set(self, values: dict[str, Any]) -> None:
        _check_settings(values)
        self.settings |= values
        self.keys.recognise(values.get("columns", ()))
        if values.get("task") == "regression" or "classes" in values:
            self.classes = ()
        if "previous" in values:
            for slot, opinions in list(self.opinions.items()):
                self._put(slot, tuple(each for each in opinions if not each.carried))
        if values.get("task") == "regression":
            for slot, opinions in list(self.opinions.items()):
                self._put(slot, tuple(replace(each, label=float(str(each.label))) for each in opinions))

    def _label(self, step: Event) -> None:
        assert step.label is not None
        label = float(step.label) if self.task == "regression" else self.current(step.label)
        if label is None:
            return
        step, slot = step if label is step.label else replace(step, label=label), self.slot(step)
        self._put(slot, with_opinion(self.opinions.get(slot, ()), step))
        if isinstance(slot, int):
            self._free(slot, step.by if self.overlaps(slot) and step.do == "answer" else None)

    def _put(self, slot: Slot, opinions: Opinions) -> None:
        if isinstance(slot, int):
            self.labels_used += cost(opinions) - cost(self.opinions.get(slot, ()))
            label, learnt = standing(opinions), [each for each in opinions if each.learnt]
            given = next((each.label for each in opinions if each.do == "given" or each.carried), None)
            _store(self._standing, slot, label, label is not None)
            _store(self._given, slot, given, given is not None)
            _store(self._learnt, slot, None, bool(learnt) and standing(learnt) == label)
        _store(self.opinions, slot, opinions, bool(opinions))

    def _free(self, row: int, by: str | None, seat: str | None = None) -> None:
        if holds := self.holds.get(row):
            self._hold(row, tuple(h for h in holds if by not in (None, h.by) or seat not in (None, h.seat)))

    def _hold(self, row: int, holds: tuple[Event, ...]) -> None:
        _store(self.holds, row, holds, bool(holds))

    def _change_classes(self, step: Event) -> None:
        self.classes = _distinct([*self.classes, *map(self.current, step.classes)])
        if step.label is None:
            return
        key = label_key(step.label)
        if step.do == "add":
            self.renamed.pop(key, None)
            self.classes = _distinct([*self.classes, step.label])
        if step.do in ("declare", "add", "describe"):
            self.descriptions[label_key(self.current(step.label))] = step.phrases
            return

        def moved(label: Any) -> Any:
            return step.into if label is not None and label_key(label) == key else label

        kept = [each for each in self.classes if step.do == "rename" or label_key(each) != key]
        self.classes = _distinct(map(moved, kept))
        self.renamed = {old: moved(new) for old, new in self.renamed.items()} | {key: step.into}
        phrases = self.descriptions.pop(key, ())
        if step.into is not None:
            self.renamed.pop(into := label_key(step.into), None)
            if phrases:
                self.descriptions[into] = (*self.descriptions.get(into, ()), *phrases)
        for slot, opinions in list(self.opinions.items()):
            if any(label_key(each.label) == key for each in opinions):
                left = [each for each in opinions if moved(each.label) is not None]
                self._put(slot, tuple(replace(each, label=moved(each.label)) for each in left))


def with_opinion(opinions: Opinions, step: Event) -> Opinions:
    """A row's opinions after `step`. An answer corrects its author's and nameless ones; an import, none."""
    if step.do == "given":
        return (step, *(each for each in opinions if each.do != "given" or each.carried != step.carried))
    if step.do == "settle" or step.imported or step.carried:
        return (*opinions, step)
    own = [each.do == "answer" and each.by in (step.by, "") and not each.carried for each in opinions]
    kept = [each for each, corrected in zip(opinions, own, strict=True) if not corrected]
    # A correction keeps its place, since the first answer wins a tie.
    in_place = any(own) and not any(each.do == "settle" for each in opinions)
    kept.insert(own.index(True) if in_place else len(kept), step)
    return tuple(kept)


def standing(opinions: Sequence[Event]) -> Label | None:
    """The latest verdict of a review, else the majority, else the first answer."""
    if len(opinions) < 2:
        return opinions[0].label if opinions else None
    votes = _votes(opinions)
    if votes[0].do == "settle":
        return votes[0].label
    return Counter(each.label for each in votes).most_common(1)[0][0]


def in_conflict(opinions: Opinions) -> bool:
    return len(opinions) > 1 and len({each.label for each in _votes(opinions)}) > 1


def cost(opinions: Opinions) -> int:
    """What a row takes of the budget: one label for each person who answered it, unless it came labelled."""
    if not opinions or any(each.do == "given" or each.carried for each in opinions):
        return 0
    return len({each.by for each in opinions if each.do == "answer"}) or 1


def _votes(opinions: Sequence[Event]) -> Sequence[Event]:
    """The latest verdict and what came after. A direct answer overrules labels that came with the data."""
    direct = [each for each in opinions if each.do != "given" and not each.carried]
    if not all(each.imported and each.do == "answer" for each in direct):
        opinions = direct
    elif any(each.do == "answer" and each.carried and not each.imported for each in opinions):
        opinions = [each for each in opinions if not (each.do == "given" and each.carried)]
    verdicts = [place for place, each in enumerate(opinions) if each.do == "settle"]
    return opinions[verdicts[-1] :] if verdicts else opinions


def _check_settings(values: dict[str, Any]) -> None:
    kinds = {
        "budget": int | None,
        "overlap": int | float,
        "columns": list,
        "previous": str,
    }
    if values.get("task", "regression") not in ("classification", "regression") or not all(
        isinstance(values[name], kind) for name, kind in kinds.items() if name in values
    ):
        raise ValueError("a setting has the wrong type")


def _store(mapping: dict[Any, Any], key: object, value: object, wanted: bool) -> None:
    if wanted:
        mapping[key] = value
    else:
        mapping.pop(key, None)


def _distinct(labels: Iterable[Label | None]) -> tuple[Label, ...]:
    first: dict[str, Label] = {}
    for label in labels:
        if label is not None:
            first.setdefault(label_key(label), label)
    return tuple(first.values())

"""The events that a file of answers holds, and how the first format becomes them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, JsonValue, NonNegativeInt, TypeAdapter, with_config

from learnmart.data.schema import Label, Record, TaskName
from learnmart.labels.keys import KEY, RowKeys

Action = Literal[
    "given", "answer", "settle", "skip", "hold", "release", "undo",
    "declare", "add", "describe", "rename", "merge", "remove", "set",
]  # fmt: skip
LABELLING = ("given", "answer", "settle")
CLASS_CHANGES = ("add", "describe", "rename", "merge", "remove")
UNDOABLE = ("answer", "settle", "skip", *CLASS_CHANGES)
_NEEDED = {
    **dict.fromkeys(LABELLING, ("row", "label")),
    **dict.fromkeys(CLASS_CHANGES, ("label",)),
    **dict.fromkeys(("rename", "merge"), ("label", "into")),
    **{"skip": ("row",), "hold": ("row", "until"), "undo": ("of",), "set": ("values",)},
}

if TYPE_CHECKING:  # what a label is depends on the event, and on the task
    _Said = Any
else:
    _Said = Label | list[Label] | None


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened. docs/formats/answers.md explains the fields."""

    do: Action
    row: Annotated[str, Field(pattern=f"^{KEY}$")] | None = None
    id: str | None = None
    label: _Said = None
    by: str = ""
    at: AwareDatetime | None = None
    suggested: bool = False
    imported: bool = False
    carried: bool = False
    learnt: bool = False
    joined: bool = False
    redone: bool = False
    seat: str = ""
    until: AwareDatetime | None = None
    of: NonNegativeInt | None = None
    into: Label | None = None
    classes: tuple[Label, ...] = ()
    phrases: tuple[str, ...] = ()
    values: dict[str, JsonValue] | None = None

    def __post_init__(self) -> None:
        for name in _NEEDED.get(self.do, ()):
            if getattr(self, name) is None:
                raise ValueError(f"an event that does {self.do} needs {name}")


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


@functools.cache
def _adapter() -> TypeAdapter[list[Event]]:
    return TypeAdapter(list[Event])


def write_events(events: Sequence[Event]) -> bytes:
    """The events as JSON objects with commas between, on one line."""
    return _adapter().dump_json(list(events), exclude_defaults=True)[1:-1]


def read_events(listed: bytes) -> list[Event]:
    return _adapter().validate_json(b"[" + listed + b"]")


class FirstStep(Record):
    row: NonNegativeInt
    label: Label | None


class FirstFormat(Record):
    """Answers by position, which fit only the very rows that have this fingerprint."""

    format: int
    fingerprint: str
    rows: int
    task: TaskName
    classes: tuple[Label, ...] = ()
    at_start: dict[NonNegativeInt, Label] = Field(default_factory=dict)
    steps: tuple[FirstStep, ...] = ()

    @property
    def labelled(self) -> set[int]:
        return {*self.at_start, *(event.row for event in self.steps if event.label is not None)}

    def migrated(self, keys: RowKeys) -> list[Event]:
        """Its events, for data that begins with those rows. Who gave them, and when, is not known."""
        if any(row >= self.rows for row in (*self.at_start, *(event.row for event in self.steps))):
            raise ValueError("a row is past the end")
        told: list[tuple[Action, int, Label | None]] = [("given", *pair) for pair in self.at_start.items()]
        told += [
            ("skip" if event.label is None else "answer", event.row, event.label) for event in self.steps
        ]
        return [
            Event("set", values={"task": self.task, "columns": list(keys.columns), "data": keys.stamp}),
            Event("declare", classes=self.classes),
            *(Event(do, keys.key(row), keys.id(row), label) for do, row, label in told),
        ]

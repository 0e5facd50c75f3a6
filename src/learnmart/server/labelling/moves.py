"""What the page's buttons do.

Each move says what its page showed, so that a tab which has fallen behind cannot overwrite or undo what it
has not seen, and a move that is sent twice counts once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from learnmart.data.schema import Label, Record, label_key
from learnmart.errors import ConflictError, ForbiddenError
from learnmart.labels.answers import check_label, check_row
from learnmart.server.frontend.rendering import counted
from learnmart.server.labelling.keys import MOST_BUTTONS, letter_keys
from learnmart.server.labelling.prompts import history, is_own_row
from learnmart.server.labelling.session import LabellingSession, Visitor

MORE_LABELS = 10

EverybodysAction = Literal["answer", "confirm", "skip", "undo", "redo"]
ClassAction = Literal["add", "describe", "rename", "merge", "remove", "numbers"]
RunAction = Literal["more", "limits", "invite", "revoke", "save"]


class Move(Record):
    """One press of a button. `was` is the label that the page showed for `row`, if any.

    The row was `asked` by the queue and not picked from a list. `name` is a class to change, or a person.
    """

    action: EverybodysAction | ClassAction | RunAction
    row: int | None = None
    rows: tuple[int, ...] = ()
    label: str = ""
    was: str = ""
    asked: bool = False
    suggested: bool = False
    revision: str = ""
    name: str = ""
    description: str = ""
    budget: int | None = Field(default=None, ge=0, le=10**9)
    overlap: float = Field(default=0, ge=0, le=100)


@dataclass(frozen=True)
class Outcome:
    """What a move did, in words, and the link that it made."""

    notice: str
    link: str | None = None


class Mover:
    """Makes one person's move."""

    def __init__(self, session: LabellingSession, visitor: Visitor, move: Move) -> None:
        self._session, self._visitor, self._move = session, visitor, move
        self._reuse, self._me = session.reuse, session.labeller(visitor.name)

    def make(self) -> Outcome:
        moves: dict[str, Callable[[], str | Outcome]] = {
            "answer": self._answer,
            "confirm": self._confirm,
            "skip": self._skip,
            "undo": self._undo,
            "redo": self._redo,
        }
        if self._visitor.is_owner:
            moves |= {
                "add": self._add,
                "describe": self._describe,
                "rename": self._rename,
                "merge": self._merge,
                "remove": self._remove,
                "numbers": self._ask_for_numbers,
                "more": self._allow_more,
                "limits": self._set_limits,
                "invite": self._invite,
                "revoke": self._revoke,
                "save": self._session.save,
            }
        if self._move.action not in moves:
            raise ForbiddenError("Only the person who runs this page can do that. Ask them.")
        with self._session.turn(self._visitor):
            outcome = moves[self._move.action]()
        return Outcome(outcome) if isinstance(outcome, str) else outcome

    def _label(self) -> Label:
        if self._reuse.task == "regression":
            return check_label(self._move.label, "regression")
        label = self._reuse.current_class(self._move.label)  # the page may be older than a change of classes
        if label is None:
            raise ConflictError(f"The class “{self._move.label}” has been removed. Choose another.")
        return self._reuse.match_class(label)

    def _own_row(self, row: int | None) -> int:
        row = check_row(row, len(self._reuse.data))
        picked = self._visitor.is_owner and not self._move.asked
        if not (picked or is_own_row(self._me, row)):
            raise ConflictError(f"Row {row} is no longer yours to answer, so that was not recorded.")
        return row

    def _answer(self) -> str:
        me, was = self._me, self._move.was
        row, label = self._own_row(self._move.row), self._label()
        judging = self._visitor.is_owner and not self._move.asked and row not in me.held
        known = (self._reuse.answers if judging else me.answers).get(row)
        if known is not None and known != label and label_key(str(known)) != label_key(was):
            raise ConflictError(
                f"Row {row} was meanwhile labelled “{known}” elsewhere, and that stands. "
                "You can change it under Answers."
            )
        if judging and was and known is not None and (known == label or not self._is_mine_alone(row)):
            me.settle({row: label})
        elif known != label:
            me.tell({row: label}, suggested=self._move.suggested)
        return f"Row {row} is “{label}”."

    def _is_mine_alone(self, row: int) -> bool:
        return all((each.by, each.source) == (self._me.name, "asked") for each in self._reuse.records(row))

    def _confirm(self) -> str:
        label, known = self._label(), self._me.answers
        rows = [self._own_row(row) for row in self._move.rows]
        if any(known.get(row, label) != label for row in rows):
            raise ConflictError("You have meanwhile labelled some of these rows, so none was changed.")
        if not rows:
            return "No row was ticked."
        self._me.tell(dict.fromkeys(rows, label), suggested=True)
        return f"Labelled {counted(len(rows), 'row')} “{label}”."

    def _skip(self) -> str:
        row = self._own_row(self._move.row)
        self._me.skip(row)
        known = self._me.answers.get(row)
        return f"Skipped row {row}." if known is None else f"Row {row} is already “{known}”."

    def _undo(self) -> str:
        self._require_current("undone")
        change = self._me.undo()
        return "There is nothing to undo." if change is None else f"Took back {change}."

    def _redo(self) -> str:
        self._require_current("redone")
        change = self._me.redo()
        return "There is nothing to redo." if change is None else f"Restored {change}."

    def _require_current(self, done: str) -> None:
        if self._move.revision != history(self._me).revision:
            raise ConflictError(
                f"Your answers changed elsewhere, so nothing was {done}. This page is now up to date."
            )

    def _add(self) -> str:
        name, before = self._move.label.strip(), self._reuse.classes
        if label_key(name) in map(label_key, before):
            return f"“{name}” is already a class."
        self._me.add_class(name, self._move.description.strip() or None)
        added, kept = f"Added the class “{name}”.", letter_keys(self._reuse.classes)
        if len(before) == MOST_BUTTONS:
            return f"{added} That is too many for a key each, so the digits now choose among the likeliest."
        lost = [letter for move, letter in letter_keys(before).items() if move not in kept]
        return f"{added} The key {lost[0]} now starts a search." if lost else added

    def _class(self) -> Label:
        return self._reuse.match_class(self._move.name)

    def _describe(self) -> str:
        label = self._class()
        self._me.describe_class(label, self._move.description.splitlines())
        return f"Changed the description of “{label}”."

    def _rename(self) -> str:
        label, name = self._class(), self._move.label.strip()
        self._me.rename_class(label, name)
        return f"Renamed “{label}” to “{name}”."

    def _merge(self) -> str:
        label, into = self._class(), self._label()
        self._me.merge_classes([label], into)
        return f"Merged “{label}” into “{into}”."

    def _remove(self) -> str:
        label = self._class()
        self._me.remove_class(label)
        return f"Removed the class “{label}”."

    def _ask_for_numbers(self) -> str:
        self._reuse.set_task("regression")
        return "Each answer is now a number."

    def _allow_more(self) -> str:
        reuse = self._reuse
        if reuse.budget is not None and self._me.room == 0:
            reuse.set_budget(max(reuse.budget, reuse.labels_used) + MORE_LABELS)
        return self._budget()

    def _set_limits(self) -> str:
        self._reuse.set_overlap(self._move.overlap / 100)
        if self._move.budget is not None:
            self._reuse.set_budget(self._move.budget)
        return f"{self._budget()} The overlap is {self._move.overlap:g}%."

    def _budget(self) -> str:
        budget = self._reuse.budget
        return "There is no budget." if budget is None else f"The budget is now {counted(budget, 'label')}."

    def _invite(self) -> Outcome:
        earlier = " The earlier one no longer works." * bool(self._session.links.known(self._move.name))
        name, link = self._session.invite(self._move.name)
        return Outcome(f"Made a link for {name}.{earlier}", link)

    def _revoke(self) -> str:
        self._session.revoke(self._move.name)
        return f"Revoked the link of {self._move.name}. Their answers stay."

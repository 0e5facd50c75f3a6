"""What the page's buttons do.

Each request says what its page showed, so that a tab which has fallen behind cannot overwrite or undo what it
has not seen, and a request that is sent twice counts once.
"""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

from pydantic import Field

from learnmart.data.names import counted
from learnmart.data.schema import Label, Record, label_key
from learnmart.errors import ConflictError, DataError, ForbiddenError
from learnmart.labels.answers import check_row
from learnmart.server.labelling.questions import history, matches
from learnmart.server.labelling.session import LabellingSession, Visitor
from learnmart.validation import checked

EverybodysAction = Literal["answer", "confirm", "skip", "undo", "redo"]
ClassAction = Literal["add", "describe", "rename", "merge", "remove", "numbers"]
SessionAction = Literal["more", "limits", "invite", "revoke", "save"]


class LabelRequest(Record):
    """One press of a button. `was` is the label that the page showed for `row`, if any.

    The row was `asked` by the queue and not picked from a list. A class is a `label`, or the best match of
    what is `typed`. `name` is a class to change, or a person.
    """

    action: EverybodysAction | ClassAction | SessionAction
    row: int | None = None
    rows: tuple[int, ...] = ()
    label: str = ""
    labels: tuple[str, ...] = ()
    typed: str = ""
    was: str = ""
    asked: bool = False
    suggested: bool = False
    revision: str = ""
    name: str = ""
    description: str = ""
    budget: int | None = Field(default=None, ge=0, le=10**9)
    overlap: float = Field(default=0, ge=0, le=100)

    @classmethod
    def from_form(cls, form: Sequence[tuple[str, object]]) -> Self:
        fields = {name: value for name, value in form if value != ""}
        lists = {each: [value for name, value in form if name == each] for each in ("rows", "labels")}
        return checked(cls, **{**fields, **lists})


class RequestHandler:
    """Carries out one person's request. Each action is the method of its name, and says what it did."""

    def __init__(self, session: LabellingSession, visitor: Visitor, request: LabelRequest) -> None:
        self._session, self._visitor, self._request = session, visitor, request
        self._reuse, self._me = session.reuse, session.labeller(visitor.name)
        self._link: str | None = None

    def handle(self) -> dict[str, str | None]:
        """A `notice` of what was done, and the `link` if one was made."""
        action = self._request.action
        if not self._visitor.is_owner and action not in get_args(EverybodysAction):
            raise ForbiddenError("Only the person who runs this page can do that. Ask them.")
        if action == "save":  # which can take seconds, and need not hold up the next answer
            return {"notice": self._session.save()}
        if action in get_args(EverybodysAction):
            self._session.note_answer(self._visitor)
        with self._session.turn(self._visitor):
            notice = getattr(self, f"_{action}")()
        return {"notice": notice, "link": self._link}

    def _label(self) -> Any:
        """A button sends a whole answer as `label`. Otherwise it is what was typed, or ticked."""
        request, task = self._request, self._session.task
        said = request.label or request.labels or request.typed
        if request.typed:
            said = next((str(each.label) for each in matches(self._reuse, request.typed) if each.best), said)
        if task.independent and not said:
            raise DataError("Nothing is ticked. Tick the labels that apply, or choose “None of these”.")
        return task.with_classes(task.check(said), self._current)

    def _current(self, name: Label) -> Label:
        """The page may be older than a change of classes."""
        if (label := self._reuse.current_class(name)) is None:
            raise ConflictError(f"The class “{name}” has been removed. Choose another.")
        return self._reuse.match_class(label)

    def _own_row(self, row: int | None) -> int:
        row = check_row(row, len(self._reuse.data))
        picked = self._visitor.is_owner and not self._request.asked
        if not (picked or self._session.is_own_row(self._visitor, row)):
            raise ConflictError(f"Row {row} is no longer yours to answer, so that was not recorded.")
        return row

    def _answer(self) -> str:
        me, was = self._me, self._request.was
        row, label = self._own_row(self._request.row), self._label()
        judging = self._visitor.is_owner and not self._request.asked and row not in me.held
        known = (self._reuse.answers if judging else me.answers).get(row)
        if known is not None and known != label and label_key(str(known)) != label_key(was):
            raise ConflictError(
                f"Row {row} was meanwhile labelled “{known}” elsewhere, and that stands. "
                "You can change it under Answers."
            )
        if judging and was and known is not None and (known == label or not self._is_mine_alone(row)):
            me.settle({row: label})
        elif known != label:
            me.tell({row: label}, suggested=self._request.suggested)
        return f"Row {row} is “{label}”."

    def _is_mine_alone(self, row: int) -> bool:
        return all((each.by, each.source) == (self._me.name, "asked") for each in self._reuse.records(row))

    def _confirm(self) -> str:
        label, known = self._label(), self._me.answers
        rows = [self._own_row(row) for row in self._request.rows]
        if any(known.get(row, label) != label for row in rows):
            raise ConflictError("You have meanwhile labelled some of these rows, so none was changed.")
        if not rows:
            return "No row was ticked."
        self._me.tell(dict.fromkeys(rows, label), suggested=True)
        return f"Labelled {counted(len(rows), 'row')} “{label}”."

    def _skip(self) -> str:
        row = self._own_row(self._request.row)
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
        if self._request.revision != history(self._me).revision:
            raise ConflictError(
                f"Your answers changed elsewhere, so nothing was {done}. This page is now up to date."
            )

    def _add(self) -> str:
        name = self._request.label.strip()
        if label_key(name) in map(label_key, self._reuse.classes):
            return f"“{name}” is already a class."
        self._me.add_class(name, self._request.description.strip() or None)
        return f"Added the class “{name}”."

    def _class(self) -> Label:
        return self._reuse.match_class(self._request.name)

    def _describe(self) -> str:
        label = self._class()
        self._me.describe_class(label, self._request.description.splitlines())
        return f"Changed the description of “{label}”."

    def _rename(self) -> str:
        label, name = self._class(), self._request.label.strip()
        self._me.rename_class(label, name)
        return f"Renamed “{label}” to “{name}”."

    def _merge(self) -> str:
        label, into = self._class(), self._current(self._request.label)
        self._me.merge_classes([label], into)
        return f"Merged “{label}” into “{into}”."

    def _remove(self) -> str:
        label = self._class()
        self._me.remove_class(label)
        return f"Removed the class “{label}”."

    def _numbers(self) -> str:
        self._reuse.set_task("regression")
        return "Each answer is now a number."

    def _more(self) -> str:
        reuse = self._reuse
        if reuse.budget is not None and self._me.room == 0:
            reuse.set_budget(max(reuse.budget, reuse.labels_used) + self._session.more_labels)
        return self._budget()

    def _limits(self) -> str:
        self._reuse.set_overlap(self._request.overlap / 100)
        if self._request.budget is not None:
            self._reuse.set_budget(self._request.budget)
        return f"{self._budget()} The overlap is {self._request.overlap:g}%."

    def _budget(self) -> str:
        budget = self._reuse.budget
        return "There is no budget." if budget is None else f"The budget is now {counted(budget, 'label')}."

    def _invite(self) -> str:
        name, self._link = self._session.invite(self._request.name)
        return f"Made a link for {name}. Any earlier one no longer works."

    def _revoke(self) -> str:
        self._session.revoke(self._request.name)
        return f"Revoked the link of {self._request.name}. Their answers stay."

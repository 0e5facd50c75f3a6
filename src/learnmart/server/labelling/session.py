"""What the page asks and what its buttons do.

The answers live in `ActiveReuse` alone. Each move says what its page showed, so that a tab which has fallen
behind another tab or the terminal cannot overwrite or undo an answer that it has not seen.
"""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from learnmart.data.schema import Label, Record, label_key
from learnmart.data.writing import write_table
from learnmart.errors import ConflictError, UsageError
from learnmart.models.predictions import prediction_table
from learnmart.reuse.active import ActiveReuse
from learnmart.reuse.session.answers import check_label, check_row
from learnmart.server.labelling.keys import assign_keys
from learnmart.server.labelling.rows import Shown, show
from learnmart.storage import digest

MORE_LABELS = 10


class Move(Record):
    """One press of a button. `was` is the label that the page showed for `row`, if any."""

    action: Literal["answer", "skip", "undo", "add", "more", "save"]
    row: int | None = None
    label: str = ""
    was: str = ""
    revision: str = ""


@dataclass(frozen=True)
class Prompt:
    """What to show next. `shown` is None when the budget is spent or no row is left."""

    shown: Shown | None
    label: Label | None
    classes: list[tuple[str | None, Label]]
    labels_used: int
    budget: int | None
    can_undo: bool
    revision: str

    @property
    def spent(self) -> bool:
        return self.budget is not None and self.labels_used >= self.budget


class LabellingSession:
    """One person's labelling, from any number of tabs."""

    def __init__(
        self, reuse: ActiveReuse, output: Path, budget: int | None = None, ids: pd.Series | None = None
    ) -> None:
        self.reuse, self.output, self.budget, self._ids = reuse, output, budget, ids
        self.predictions = output.with_name(f"{output.stem}.predictions.csv")
        self._saved_revision: str | None = None
        self._moving = threading.RLock()

    @property
    def revision(self) -> str:
        """Changes whenever the answers, the skips or the classes do."""
        return digest(ascii((self.reuse.answers, self.reuse.skipped, self.reuse.classes)).encode())[:16]

    @property
    def keeping(self) -> str:
        """What becomes of the answers when the page stops."""
        if self.reuse.state is None:
            return "The answers are in memory only, and last as long as the program."
        return f"Each answer is kept in {Path(self.reuse.state).name} as you give it."

    @property
    def saved(self) -> bool:
        return self._saved_revision == self.revision

    def question(self, row: int | None = None) -> Prompt:
        """The row most worth labelling, or the given one."""
        reuse = self.reuse
        with self._moving:
            revision = self.revision
            if row is not None:
                check_row(row, len(reuse.data))
            elif not self._spent():
                row = next(iter(reuse.ask(1)), None)
            return Prompt(
                shown=None if row is None else show(reuse.data, row),
                label=None if row is None else reuse.answers.get(row),
                classes=assign_keys(reuse.classes),
                labels_used=reuse.labels_used,
                budget=self.budget,
                can_undo=bool(reuse.labels_used or reuse.skipped),
                revision=revision,
            )

    def make(self, move: Move) -> str:
        """Make the move, and say what happened."""
        with self._moving:
            match move.action:
                case "answer":
                    return self._answer(check_row(move.row, len(self.reuse.data)), move.label, move.was)
                case "skip":
                    return self._skip(check_row(move.row, len(self.reuse.data)))
                case "undo":
                    return self._undo(move.revision)
                case "add":
                    return self._add(move.label)
                case "more":
                    return self._allow_more()
                case "save":
                    return self._save()

    def _spent(self) -> bool:
        return self.budget is not None and self.reuse.labels_used >= self.budget

    def _answer(self, row: int, typed: str, was: str) -> str:
        classes = self.reuse.classes
        label, known = check_label(typed, self.reuse.task, classes), self.reuse.answers.get(row)
        if self.reuse.task == "classification" and label not in classes:
            raise UsageError(f"There is no class “{typed[:60]}”. Correct it, or add the class first.")
        if known is None and self._spent():
            raise ConflictError(
                f"The budget is used up, so row {row} was not labelled. Allow more labels first."
            )
        if known is not None and known != label and label_key(str(known)) != label_key(was):
            raise ConflictError(
                f"Row {row} was meanwhile labelled “{known}” elsewhere, and that stands. "
                "You can change it under Answers."
            )
        self.reuse.tell({row: label})
        return f"Row {row} is “{label}”."

    def _skip(self, row: int) -> str:
        self.reuse.skip(row)
        known = self.reuse.answers.get(row)
        return f"Skipped row {row}." if known is None else f"Row {row} is already “{known}”."

    def _undo(self, revision: str) -> str:
        if revision != self.revision:
            raise ConflictError(
                "The answers changed elsewhere, so nothing was undone. This page is now up to date."
            )
        row = self.reuse.undo()
        if row is None:
            return "There is nothing to undo."
        known = self.reuse.answers.get(row)
        return f"Took back row {row}." if known is None else f"Row {row} is “{known}” again."

    def _add(self, name: str) -> str:
        if label_key(name) in map(label_key, self.reuse.classes):
            return f"“{name.strip()}” is already a class."
        self.reuse.add_class(name.strip())
        return f"Added the class “{name.strip()}”."

    def _allow_more(self) -> str:
        if self._spent():
            self.budget = self.reuse.labels_used + MORE_LABELS
        return f"The budget is now {self.budget:,} labels." if self.budget else "There is no budget."

    def _save(self) -> str:
        revision, model, answers = self.revision, self.reuse.model(), self.reuse.answers
        table = prediction_table(model, self.reuse.data)
        table["your_label"] = pd.Series(answers, dtype=object)
        if self._ids is None:
            table["row"] = table.index
        else:
            name = f"{self._ids.name}_id" if self._ids.name in table else self._ids.name or "id"
            table[name] = self._ids.to_numpy()
        model.save(self.output)
        write_table(self.predictions, [table])
        self._saved_revision = revision
        return f"Saved the model as {self.output} and the predictions as {self.predictions}."

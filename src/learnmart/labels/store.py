"""The answers about some rows: who gave them, the budget, the classes, and sheets to fill in."""

import functools
import numbers
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, TaskName, class_key
from learnmart.data.tasks import task_named
from learnmart.data.writing import write_table
from learnmart.errors import ConflictError, DataError, LearnmartError, LearnmartWarning, UsageError
from learnmart.labels import class_names, importing, review, sheets
from learnmart.labels.answers import check_row
from learnmart.labels.events import Event
from learnmart.labels.keys import ids_for
from learnmart.labels.label_studio import exports, tasks
from learnmart.labels.labeller import Labeller
from learnmart.labels.log import Log
from learnmart.labels.opening import check_task
from learnmart.labels.pictures import unreadable_rows, with_blanks
from learnmart.labels.recorder import Recorder
from learnmart.labels.records import Answer, Doubt, Imported, Inherited, LabellerAgreement, Reply
from learnmart.labels.seats import Chooser
from learnmart.labels.sharing import check_count, login_name
from learnmart.storage import PathLike


class AnswerStore:
    """Its own `tell`, `skip` and `undo` are for one person alone. `labeller` gives each of a team theirs."""

    data: Dataset
    ids: pd.Series | None

    def __init__(self, recorder: Recorder, ids: pd.Series | None, chooser: Chooser) -> None:
        self.data, self.ids = recorder.data, ids
        self._recorder, self._chooser = recorder, chooser

    @property
    def task(self) -> TaskName:
        return self._recorder.read().task.name

    @property
    def answers(self) -> dict[int, Any]:
        """Every labelled row and its label, oldest first. In a conflict the majority or the first stands."""
        return dict(self._recorder.read().answers)

    @property
    def skipped(self) -> list[int]:
        return self._recorder.read().skipped

    @property
    def classes(self) -> list[Label]:
        """The classes so far; none for regression. Unless declared, they follow the models and answers."""
        return list(self._recorder.classes(self._recorder.read()))

    @property
    def descriptions(self) -> dict[Label, list[str]]:
        """The phrases that describe each class that has any."""
        described, key = self._recorder.read().descriptions, class_key(self.classes)
        return {each: list(said) for each in self.classes if (said := described.get(key(each)))}

    @property
    def labels_used(self) -> int:
        """What counts against a budget: one for each row and person, less the rows known at the start."""
        return self._recorder.read().labels_used

    @property
    def budget(self) -> int | None:
        """How many labels all the labellers together may give."""
        return self._recorder.read().budget

    @property
    def overlap(self) -> float:
        """The share of the rows that go to two people."""
        return float(self._recorder.read().settings.get("overlap", 0))

    @property
    def revision(self) -> int:
        """Changes whenever the answers, the skips or the classes do."""
        return self._recorder.read().revision

    @property
    def labellers(self) -> dict[str, int]:
        """How many rows each person has answered this month."""
        counts = Counter[str]()
        for history in self._recorder.read().histories.values():
            answers = (each for each in history.annotations if each.do == "answer" and not each.carried)
            counts.update(list(dict.fromkeys(each.by for each in answers if each.by)))
        return dict(counts)

    @property
    def held(self) -> dict[str, int]:
        """How many rows each person holds, on a screen or a sheet."""
        return dict(Counter(hold.by for _, hold in self._recorder.read().held()))

    @property
    def absent(self) -> int:
        """How many answered rows are no longer in the data. Their answers count again if they come back."""
        return self._recorder.read().absent

    @property
    def carried(self) -> list[int]:
        """The rows that have an answer from an earlier session."""
        log = self._recorder.read()
        return [row for row in log.at_start if log.history(row).carried]

    @property
    def inherited(self) -> Inherited | None:
        """What the answers of earlier months come to; None if there are none."""
        return review.inherited_in(self._recorder.read())

    @property
    def conflicts(self) -> list[int]:
        """The rows whose answers differ, and that nobody has settled."""
        return review.conflicts_in(self._recorder.read())

    def labeller(self, name: str | None = None, seat: str = "") -> Labeller:
        """One of several people who label at once; by default, whoever is logged in."""
        return Labeller(self._recorder, self._chooser, login_name() if name is None else name, seat)

    def set_budget(self, budget: int | None) -> None:
        """Store the budget for all labellers; None for no limit."""
        with self._recorder.editing():
            self._recorder.set(budget=None if budget is None else check_count(budget, "labels"))

    def offer_budget(self, budget: int | None) -> None:
        """Store the budget unless it was also the last one offered, so that a restart undoes no raise."""
        if budget is not None:
            with self._recorder.editing() as log:
                if log.settings.get("offered") != (budget := check_count(budget, "labels")):
                    self._recorder.set(budget=budget, offered=budget)

    def set_overlap(self, share: float) -> None:
        """Have this share of the rows answered by two people."""
        if not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
            raise UsageError(f"The overlap is {share!r}. Give a share from 0 to 1, such as 0.1.")
        with self._recorder.editing():
            self._recorder.set(overlap=float(share))

    def set_task(self, task: TaskName) -> None:
        """Change the task, while there is no answer, or only numbers that were taken for classes."""
        with self._recorder.editing() as log:
            check_task(log, task_named(task).name, self._recorder)
            self._recorder.set(task=task)

    def tell(self, answers: Mapping[int, Any] | pd.Series) -> None:
        """Record labels for any rows, asked or not, or correct old ones. One bad label records none.

        A mapping goes by the rows' positions, and a Series by their index.
        """
        self.labeller().tell(answers, alone=True)

    def skip(self, *rows: int) -> None:
        """Leave these rows unlabelled and do not ask about them again."""
        self.labeller().skip(*rows, alone=True)

    def undo(self) -> int | None:
        """Take back your last answer, skip or change of classes. Returns its row, if it has one."""
        change = self.labeller().undo(hold=False)
        return change.rows[-1] if change and change.rows else None

    def add_class(self, label: Label) -> None:
        """Add a class to those in use."""
        self.labeller().add_class(label)

    def match_class(self, typed: Any) -> Label:
        """The class that `typed` names, as `travel alert` does `travel_alert`. The error suggests some."""
        return class_names.match_class(typed, self.classes)

    def current_class(self, label: Label) -> Label | None:
        """What a class is called now that classes have been renamed or merged; None if it was removed."""
        return self._recorder.read().current(label)

    def find_classes(self, typed: str, n: int = 8) -> list[Label]:
        """The classes whose names or descriptions best match what has been typed so far."""
        return class_names.find_classes(
            str(typed), self.classes, self.descriptions, check_count(n, "classes")
        )

    def unreadable(self) -> list[int]:
        """The pictures whose files cannot be opened just now."""
        return unreadable_rows(self.data)

    def records(self, row: int | None = None) -> list[Answer]:
        """The answers for one row or for all, with who gave them and when."""
        log = self._recorder.read()
        slots = log.histories if row is None else [check_row(row, len(self.data))]
        return [answer for slot in slots for answer in review.answers_for(log, slot)]

    def review(self, n: int = 30) -> list[Doubt]:
        """The `n` rows most worth a second look: conflicts, then the answers that the model most doubts."""
        log = self._recorder.read()
        return review.review_list(log, self._chooser.second_guesses(log), check_count(n))

    def agreement(self) -> LabellerAgreement | None:
        """How well people agree; None until two have answered the same row."""
        return review.agreement_in(self._recorder.read())

    def export_questions(self, path: PathLike, n: int, by: str | None = None) -> list[int]:
        """Write the next `n` questions as a sheet with an empty `answer` column, and return their rows.

        They are held for a week under the name `by`, so the next sheet has others. A name that ends in
        .json gets Label Studio's tasks instead, with their labelling configuration beside it as .xml.
        """
        interface = None
        if tasks.is_task_file(path):
            task = task_named(self.task, self.classes)
            interface = tasks.configuration(self.data.kind, task, self.descriptions)
        else:
            self._refuse_to_lose_answers(path)
        codes = self.labeller(by).hand_out(n)
        try:
            if interface:
                suggestions = self._chooser.suggestions(self._recorder.read(), list(codes))
                tasks.write_tasks(path, self.data, codes, suggestions, interface)
            else:
                sheets.write_questions(path, self.data, codes)
        except BaseException:
            self.take_in([Reply(code, None) for code in codes.values()])
            raise
        return list(codes)

    def export_review(self, path: PathLike, n: int = 30) -> list[int]:
        """Write the review list as a sheet. Importing it settles the rows whose answer is filled in."""
        self._refuse_to_lose_answers(path)
        doubts, keys = self.review(n), self._recorder.read().keys
        notes: dict[str, Any] = {
            "reason": [each.reason for each in doubts],
            "answers so far": [review.who_said(each.answers) for each in doubts],
            "the model says": ["" if each.suggestion is None else str(each.suggestion) for each in doubts],
        }
        codes = {each.row: f"q{importing.REVIEW}-{keys.key(each.row)}" for each in doubts}
        sheets.write_questions(path, self.data, codes, notes)
        return list(codes)

    def import_answers(self, path: PathLike, by: str | None = None) -> int:
        """Record the answers in a sheet from `export_questions` or a Label Studio export, and count them.

        It warns of those that differ from other people's, or that the budget has no room for.
        """
        imported = self.import_sheet(path, by)
        if imported.conflicts or imported.over_budget:
            warnings.warn(f"Of the answers in {path}: {imported}", LearnmartWarning, stacklevel=2)
        return imported.new + imported.known + imported.over_budget

    def import_sheet(self, path: PathLike, by: str | None = None) -> Imported:
        """As `import_answers`, saying what became of the answers. Blank rows return to the queue."""
        task = self._recorder.read().task
        return self.take_in(exports.read_export(path, task) or sheets.read_replies(path, task), by)

    def take_in(self, replies: Iterable[Reply], by: str | None = None) -> Imported:
        """Record what came back for the questions of `Labeller.hand_out`, by default in that name."""
        listed = list(replies)
        with self._recorder.editing() as log:
            events, imported = self._events_for(log, listed, by)
            self._recorder.append(events)
        return imported

    def answer_table(self, ids: Any = None) -> pd.DataFrame:
        """One line for each answer: who and when, the label that stands, any conflict, and the row."""
        return sheets.answer_table(self._recorder.read(), self.data, self._ids(ids))

    def export_answers(self, path: PathLike, ids: Any = None) -> None:
        """Write `answer_table` as CSV, TSV, xlsx, Parquet or JSON lines."""
        write_table(path, [self.answer_table(ids)], private=True)

    def _ids(self, ids: Any = None) -> pd.Series | None:
        """These `ids` in the order of the rows, or else the session's own."""
        return self.ids if ids is None else ids_for(self.data, ids)

    def _events_for(self, log: Log, replies: Sequence[Reply], by: str | None) -> tuple[list[Event], Imported]:
        fingerprint = functools.cache(lambda: with_blanks(self.data).fingerprint())
        return importing.events_for(log, replies, by, self._recorder.classes(log), fingerprint)

    def _refuse_to_lose_answers(self, path: PathLike) -> None:
        log = self._recorder.read()
        try:
            replies = sheets.read_replies(path, log.task) if Path(path).is_file() else []
        except LearnmartError:  # it is no sheet of ours
            return
        with suppress(DataError):  # an answer that cannot be taken in is not to be lost either
            imported = self._events_for(log, replies, None)[1]
            if not (imported.new or imported.over_budget):
                return
        raise ConflictError(f"{path} holds answers that are not recorded. Import it, or name another file.")

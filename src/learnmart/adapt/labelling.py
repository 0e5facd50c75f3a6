"""The half of `ActiveReuse` that keeps answers: questions, labellers, the budget, sheets and review."""

import functools
import numbers
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import pandas as pd

from learnmart.adapt.learner import Learner
from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, TaskName, label_key
from learnmart.data.writing import write_table
from learnmart.errors import UsageError
from learnmart.labels import answers as checks
from learnmart.labels import importing, review, sheets, tables
from learnmart.labels.events import now
from learnmart.labels.journal import Journal
from learnmart.labels.label_studio import exports, tasks
from learnmart.labels.labeller import Labeller
from learnmart.labels.log import in_conflict, standing
from learnmart.labels.opening import check_task
from learnmart.labels.pictures import unreadable_rows, with_blanks
from learnmart.labels.records import Answer, Doubt, Imported, LabellerAgreement, Reply
from learnmart.labels.sharing import check_count, login_name, room_for
from learnmart.storage import PathLike


class Labelling:
    """Its own `ask`, `tell` and `undo` are for one person alone. `labeller` gives each of a team theirs."""

    data: Dataset
    ids: pd.Series | None
    _journal: Journal
    _learner: Learner
    _keeps_budget = False

    @property
    def task(self) -> TaskName:
        return self._journal.read().task

    @property
    def answers(self) -> dict[int, Label]:
        """Every labelled row and its label, oldest first. In a conflict the majority or the first stands."""
        return dict(self._journal.read().answers)

    @property
    def skipped(self) -> list[int]:
        return self._journal.read().skipped

    @property
    def classes(self) -> list[Label]:
        """The classes so far; none for regression. Unless declared, they follow the models and answers."""
        return list(self._learner.classes(self._journal.read()))

    @property
    def descriptions(self) -> dict[Label, list[str]]:
        """The phrases that describe each class that has any."""
        described = self._journal.read().descriptions
        return {each: list(said) for each in self.classes if (said := described.get(label_key(each)))}

    @property
    def labels_used(self) -> int:
        """What counts against a budget: one for each row and person, less the rows known at the start."""
        return self._journal.read().labels_used

    @property
    def budget(self) -> int | None:
        """How many labels all the labellers together may give."""
        return self._journal.read().budget

    @property
    def overlap(self) -> float:
        """The share of the rows that go to two people."""
        return float(self._journal.read().settings.get("overlap", 0))

    @property
    def revision(self) -> int:
        """Changes whenever the answers, the skips or the classes do."""
        return self._journal.read().revision

    @property
    def labellers(self) -> dict[str, int]:
        """How many rows each person has answered."""
        people = (
            dict.fromkeys(
                each.by for each in opinions if each.do == "answer" and each.by and not each.carried
            )
            for opinions in self._journal.read().opinions.values()
        )
        return dict(Counter(name for names in people for name in names))

    @property
    def held(self) -> dict[str, int]:
        """How many rows each person holds, on a screen or a sheet."""
        return dict(Counter(hold.by for _, hold in self._journal.read().held()))

    @property
    def absent(self) -> int:
        """How many answered rows are no longer in the data. Their answers count again if they come back."""
        opinions = self._journal.read().opinions
        return sum(not (isinstance(slot, int) or each[-1].carried) for slot, each in opinions.items())

    @property
    def carried(self) -> list[int]:
        """The rows that have an answer from an earlier session."""
        log = self._journal.read()
        return [row for row in log.at_start if any(each.carried for each in log.opinions[row])]

    @property
    def earlier_rows(self) -> int:
        """How many labelled rows of earlier months, which are not in the data, the model learns from."""
        return len(self._learner.earlier)

    @property
    def conflicts(self) -> list[int]:
        """The rows whose answers differ, and that nobody has settled."""
        return review.conflicts_in(self._journal.read())

    def labeller(self, name: str | None = None, seat: str = "") -> Labeller:
        """One of several people who label at once; by default, whoever is logged in."""
        return Labeller(self._journal, lambda: self._learner, login_name() if name is None else name, seat)

    def set_budget(self, budget: int | None) -> None:
        """Store the budget for all labellers; None for no limit."""
        with self._journal.editing():
            self._journal.set(budget=None if budget is None else check_count(budget, "labels"))

    def offer_budget(self, budget: int | None) -> None:
        """Store the budget unless it was also the last one offered, so that a restart undoes no raise."""
        if budget is not None:
            with self._journal.editing() as log:
                if log.settings.get("offered") != (budget := check_count(budget, "labels")):
                    self._journal.set(budget=budget, offered=budget)

    def set_overlap(self, share: float) -> None:
        """Have this share of the rows answered by two people."""
        if not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
            raise UsageError(f"The overlap is {share!r}. Give a share from 0 to 1, such as 0.1.")
        with self._journal.editing():
            self._journal.set(overlap=float(share))

    def set_task(self, task: TaskName) -> None:
        """Change the task, while there is no answer, or only numbers that were taken for classes."""
        if task not in get_args(TaskName):
            raise UsageError(f"There is no task {task!r}. Use 'classification' or 'regression'.")
        with self._journal.editing() as log:
            check_task(log, task, self._journal)
            self._journal.set(task=task)

    def ask(self, n: int = 1) -> list[int]:
        """The positions of the `n` rows most worth labelling: fewer, or none, when the pool runs out."""
        log, n = self._journal.read(), check_count(n)
        room = room_for(log, login_name()) if self._keeps_budget else None
        return self._learner.choose(log, n if room is None else min(n, room))

    def tell(self, answers: Mapping[int, Label]) -> None:
        """Record labels for any rows, asked or not, or correct old ones. One bad label records none."""
        with self._journal.editing() as log:
            steps, name, time = [], login_name(), now()
            for row, label in checks.check_answers(answers, log, self._learner.classes(log)).items():
                opinions = log.opinions.get(row, ())
                if standing(opinions) != label or in_conflict(opinions):
                    own = all(each.by in (name, "") and each.do != "settle" for each in opinions)
                    steps.append(log.step("answer" if own else "settle", row, label=label, by=name, at=time))
            self._journal.append(steps)

    def skip(self, *rows: int) -> None:
        """Leave these rows unlabelled and do not ask about them again."""
        with self._journal.editing() as log:
            positions, name = (
                dict.fromkeys(checks.check_row(row, len(self.data)) for row in rows),
                login_name(),
            )
            new = [row for row in positions if not (row in log.answers or row in log.skips)]
            self._journal.append([log.step("skip", row, by=name, at=now()) for row in new])

    def undo(self) -> int | None:
        """Take back your last answer, skip or change of classes. Returns its row, if it has one."""
        change = self.labeller().undo(hold=False)
        return change.rows[-1] if change and change.rows else None

    def add_class(self, label: Label) -> None:
        """Add a class to those in use."""
        self.labeller().add_class(label)

    def match_class(self, typed: Any) -> Label:
        """The class that `typed` names, as `travel alert` does `travel_alert`. The error suggests some."""
        return checks.match_class(typed, self.classes)

    def current_class(self, label: Label) -> Label | None:
        """What a class is called now that classes have been renamed or merged; None if it was removed."""
        return self._journal.read().current(label)

    def find_classes(self, typed: str, n: int = 8) -> list[Label]:
        """The classes whose names or descriptions best match what has been typed so far."""
        return checks.find_classes(str(typed), self.classes, self.descriptions, check_count(n, "classes"))

    def likeliest(self, row: int, n: int = 5) -> list[tuple[Label, float]]:
        """The `n` likeliest classes of a row, with their probabilities."""
        row, n = checks.check_row(row, len(self.data)), check_count(n, "classes")
        return self._learner.likeliest(self._journal.read(), row, n)

    def is_blind(self, row: int) -> bool:
        """Whether to ask about the row without a suggestion, since the estimate may rest on its answer."""
        return self._learner.is_blind(checks.check_row(row, len(self.data)))

    def unreadable(self) -> list[int]:
        """The pictures whose files cannot be opened just now."""
        return unreadable_rows(self.data)

    def records(self, row: int | None = None) -> list[Answer]:
        """The answers for one row or for all, with who gave them and when."""
        log = self._journal.read()
        slots = log.opinions if row is None else [checks.check_row(row, len(self.data))]
        return [answer for slot in slots for answer in review.answers_for(log, slot)]

    def review(self, n: int = 30) -> list[Doubt]:
        """The `n` rows most worth a second look: conflicts, then the answers that the model most doubts."""
        log = self._journal.read()
        return review.review_list(log, self._learner.learning(log), check_count(n))

    def agreement(self) -> LabellerAgreement | None:
        """How well people agree; None until two have answered the same row."""
        return review.agreement_in(self._journal.read())

    def export_questions(self, path: PathLike, n: int, by: str | None = None) -> list[int]:
        """Write the next `n` questions as a sheet with an empty `answer` column, and return their rows.

        They are held for a week under the name `by`, so the next sheet has others. A name that ends in
        .json gets Label Studio's tasks instead, with their labelling configuration beside it as .xml.
        """
        interface = None
        if tasks.is_task_file(path):
            classes = self.classes if self.task == "classification" else None
            interface = tasks.configuration(self.data.kind, classes, self.descriptions)
        codes = self.labeller(by).hand_out(n)
        try:
            if interface:
                suggestions = tasks.suggestions_for(self._learner, self._journal.read(), list(codes))
                tasks.write_tasks(path, self.data, codes, suggestions, interface)
            else:
                sheets.write_questions(path, self.data, codes)
        except BaseException:
            self.take_in([Reply(code, None) for code in codes.values()])
            raise
        return list(codes)

    def export_review(self, path: PathLike, n: int = 30) -> list[int]:
        """Write the review list as a sheet. Importing it settles the rows whose answer is filled in."""
        doubts, keys = self.review(n), self._journal.read().keys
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

        It warns of those that differ from earlier answers, or that the budget has no room for.
        """
        imported = self.import_sheet(path, by)
        importing.warn_of(imported, path)
        return imported.new + imported.known + imported.over_budget

    def import_sheet(self, path: PathLike, by: str | None = None) -> Imported:
        """As `import_answers`, saying what became of the answers. Blank rows return to the queue."""
        return self.take_in(exports.read_export(path, self.task) or sheets.read_replies(path, self.task), by)

    def take_in(self, replies: Iterable[Reply], by: str | None = None) -> Imported:
        """Record what came back for the questions of `Labeller.hand_out`, by default in that name."""
        fingerprint = functools.cache(lambda: with_blanks(self.data).fingerprint())
        listed = list(replies)
        with self._journal.editing() as log:
            steps, imported = importing.steps_for(log, listed, by, self._learner.classes(log), fingerprint)
            self._journal.append(steps)
        return imported

    def answer_table(self, ids: pd.Series | None = None) -> pd.DataFrame:
        """One line for each answer: who and when, the label that stands, any conflict, and the row."""
        return tables.answer_table(self._journal.read(), self.data, self.ids if ids is None else ids)

    def export_answers(self, path: PathLike, ids: pd.Series | None = None) -> None:
        """Write `answer_table` as CSV, TSV, xlsx, Parquet or JSON lines."""
        write_table(path, [self.answer_table(ids)])

"""What a session tells of its answers: who gave them, where they differ, and what an import did."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from learnmart.data.names import counted
from learnmart.data.schema import Label
from learnmart.data.tasks.label_sets import LabelSet

Source = Literal["asked", "file", "earlier", "review"]


def quoted(label: object) -> str:
    """A label for a sentence. Several are written as they are typed."""
    return repr(str(label) if isinstance(label, LabelSet) else label)


@dataclass(frozen=True)
class Answer:
    """One person's label for one row."""

    row: int | None
    """None if the row is no longer in the data."""
    label: Label
    by: str
    """Empty if nobody's name is known."""
    at: datetime | None
    source: Source
    suggested: bool
    id: str | None


@dataclass(frozen=True)
class Change:
    """Something that its author can undo. `number` tells it from every other change in the session."""

    action: str
    """One of "answer", "settle", "skip", "add", "describe", "rename", "merge" and "remove"."""
    rows: tuple[int, ...]
    label: Label | None
    number: int

    def __str__(self) -> str:
        rows = f"row {self.rows[0]}" if len(self.rows) == 1 else f"{len(self.rows):,} rows"
        if self.action in ("answer", "settle"):
            answer = "answers" if self.label is None else f"answer {quoted(self.label)}"
            return f"the {answer} for {rows}"
        if self.action == "skip":
            return f"skipping {rows}"
        return f"{self.action.removesuffix('e')}ing the class {self.label!r}"


@dataclass(frozen=True)
class Doubt:
    """A row whose label deserves a second look."""

    row: int
    label: Label
    reason: Literal["conflict", "doubted"]
    answers: tuple[Answer, ...]
    suggestion: Label | None
    """What a model that has not seen this row's label predicts."""
    probability: float | None
    """That model's probability of its suggestion, if that is a class."""
    doubt: float
    """From 0 to 1. It orders the list, and is not the chance of an error."""

    @property
    def disputed(self) -> list[Label]:
        """Where a row has several labels, those that only some of its answers have."""
        labels: list[object] = [each.label for each in self.answers]
        sets = [set(each) for each in labels if isinstance(each, LabelSet)]
        return LabelSet(set.union(*sets) - set.intersection(*sets) if sets else ())


class Guess(NamedTuple):
    """What a model predicts for a row, with its probability if that is a class.

    For an answered row, `doubt` is that of the answer, from 0 to 1.
    """

    label: Label | None = None
    probability: float | None = None
    doubt: float = 0.5


@dataclass(frozen=True)
class LabellerAgreement:
    """How alike the answers are on the `rows` that several people answered."""

    rows: int
    share: float
    """Of the pairs of answers to one row, those that are equal."""
    alpha: float | None
    """Krippendorff's: 1 is full agreement and 0 is chance. None if all the answers are the same."""
    by_labeller: dict[str, float]

    def __str__(self) -> str:
        alpha = "" if self.alpha is None else f" (Krippendorff's alpha {self.alpha:.2f})"
        rows = counted(self.rows, "row")
        return f"On the {rows} that several people answered, they agree {self.share:.0%} of the time{alpha}."


@dataclass(frozen=True)
class Inherited:
    """What earlier months left: so many labelled `rows`, of which some are `present` in this month's data."""

    rows: int
    present: int
    labellers: dict[str, int]
    """How many of the rows each person answered."""
    first: datetime | None
    last: datetime | None
    absent_conflicts: int
    """Open conflicts about rows that are no longer there to be shown."""


@dataclass(frozen=True)
class Group:
    """Similar rows, all of which the model takes for `label`."""

    label: Label
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Reply:
    """What came back for a question that was handed out. With no label and no skip, the row is freed."""

    code: str
    label: Label | None
    by: str | None = None
    at: datetime | None = None
    suggested: bool = False
    skip: bool = False
    id: str = ""
    """Its id in the tool that it comes from, if it has one."""


@dataclass(frozen=True)
class Imported:
    """What became of the answers in an import."""

    new: int
    known: int
    conflicts: tuple[int, ...]
    """The rows for which a new answer differs from an earlier one. Both are kept."""
    absent: int
    """New answers for rows that have left the data. They count once the rows are back."""
    over_budget: int
    """Answers that were not taken. Importing again takes them, once the budget allows."""
    corrected: int = 0
    """New answers that replace their author's earlier ones."""

    def __str__(self) -> str:
        counts = {
            "of them corrections": self.corrected,
            "known already": self.known,
            "in conflict with earlier answers and kept beside them": len(self.conflicts),
            "kept for rows that are no longer in the data": self.absent,
            "over the budget and not taken": self.over_budget,
        }
        rest = [f"{count:,} {what}" for what, count in counts.items() if count]
        return ", ".join([f"{self.new:,} new", *rest]) + "."

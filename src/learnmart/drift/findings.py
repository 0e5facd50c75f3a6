"""What a check for drift finds. Light to import."""

from learnmart.data.names import counted, list_names
from learnmart.data.schema import Kind, Record
from learnmart.reports.showing import Shown

TOO_NOISY = "The model's summary rests on too few rows to show drift through its privacy noise."


class ColumnDrift(Record):
    """One column of a table.

    `distance` is the squared distance from the model's summary in standard deviations, less what chance
    would give. It reads like a population stability index: 0.1 is a visible change and 1 a complete one.
    The share of gaps was `empty_before` in the model's rows, and is `empty_now`.
    """

    name: str
    drifted: bool
    distance: float | None
    unknown_codes: tuple[str, ...] = ()
    unknown_share: float = 0.0
    reason: str = ""
    empty_before: float | None = None
    empty_now: float = 0.0


class ClassShare(Record):
    """A class's share of the model's rows, and an estimate of its share of the new ones."""

    label: str
    before: float
    now: float


class Drift(Shown, Record):
    """The verdict on `rows` rows, of which `sampled` were looked at. `reasons` has a line for each alarm.

    Tables have `columns`. Text and pictures have a `distance` from the model's data, as a share of their
    variance, and unless they have drifted their `classes`. `notes` say what could not be checked.
    """

    __slots__ = ("check",)  # for a notebook's plots; no copy, pickle or JSON has its rows

    drifted: bool
    kind: Kind
    rows: int
    sampled: int
    reasons: tuple[str, ...] = ()
    columns: tuple[ColumnDrift, ...] = ()
    distance: float | None = None
    classes: tuple[ClassShare, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def checked(self) -> bool:
        """Whether there was anything to compare the rows with."""
        distances = [self.distance, *(column.distance for column in self.columns)]
        return self.drifted or any(distance is not None for distance in distances)

    @property
    def verdict(self) -> str:
        """One sentence on the whole."""
        rows = counted(self.rows, "row")
        if self.sampled < self.rows:
            rows += f", judged by a sample of {self.sampled:,},"
        resemble, have = ("resembles", "has") if self.rows == 1 else ("resemble", "have")
        if not self.checked:
            return f"The {rows} cannot be compared."
        if not self.drifted:
            return f"The {rows} {resemble} the data that the model learnt from."
        if not self.columns:
            return self.reasons[0]
        names = list_names([column.name for column in self.columns if column.drifted])
        return (
            f"The {rows} {have} drifted in {len(self.reasons):,} of {len(self.columns):,} columns: {names}."
        )

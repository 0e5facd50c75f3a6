"""What a check for drift finds. Light to import."""

from learnmart.data.schema import Kind, Record


class ColumnDrift(Record):
    """One column of a table.

    `distance` is the squared distance from the model's summary in standard deviations, less what chance
    would give. It reads like a population stability index: 0.1 is a visible change and 1 a complete one.
    """

    name: str
    drifted: bool
    distance: float | None
    unknown_codes: tuple[str, ...] = ()
    unknown_share: float = 0.0
    reason: str = ""


class ClassShare(Record):
    """A class's share of the model's rows, and an estimate of its share of the new ones."""

    label: str
    before: float
    now: float


class Drift(Record):
    """The verdict on `rows` rows, of which `sampled` were looked at. `reasons` has a line for each alarm.

    Tables have `columns`. Text and pictures have a `distance` from the model's data, as a share of their
    variance, and unless they have drifted their `classes`. `notes` say what could not be checked.
    """

    drifted: bool
    kind: Kind
    rows: int
    sampled: int
    reasons: tuple[str, ...] = ()
    columns: tuple[ColumnDrift, ...] = ()
    distance: float | None = None
    classes: tuple[ClassShare, ...] = ()
    notes: tuple[str, ...] = ()

"""What the page shows a person next: a row with the classes to choose from, or a grid of similar rows."""

import math
from dataclasses import dataclass
from itertools import zip_longest

from learnmart.adapt.active import ActiveReuse
from learnmart.data.schema import Label, label_key, name_key
from learnmart.errors import ForbiddenError
from learnmart.labels.answers import check_row
from learnmart.labels.labeller import Labeller
from learnmart.labels.records import Answer
from learnmart.server.labelling.keys import MOST_BUTTONS, letter_keys, suggestion_keys
from learnmart.server.labelling.rows import PREVIEW_CHARACTERS, Shown, show
from learnmart.server.labelling.session import LabellingSession, Visitor
from learnmart.storage import digest

SUGGESTIONS = 5
MOST_MATCHES = 30
GRID_ROWS = 12


@dataclass(frozen=True)
class Option:
    """A class on offer. Enter takes the `best` match of a search."""

    label: Label
    description: str
    key: str | None = None
    best: bool = False


@dataclass(frozen=True)
class History:
    """What a person's Undo and Redo would do. A move quotes `revision`, to show that its tab knew."""

    undo: str | None
    redo: str | None
    revision: str


@dataclass(frozen=True)
class Prompt:
    """`shown` is None when the budget is spent or no row is left. `room` is this person's part of it."""

    shown: Shown | None
    label: Label | None
    others: list[Answer]
    classes: list[tuple[str | None, Label]]
    options: list[Option]
    suggested: bool
    letters: dict[str, str]
    labels_used: int
    budget: int | None
    room: int | None
    can_undo: bool
    history: History
    revision: str

    @property
    def spent(self) -> bool:
        return self.budget is not None and self.labels_used >= self.budget

    @property
    def listed(self) -> bool:
        """Whether there are too many classes for a button each."""
        return len(self.classes) > MOST_BUTTONS

    @property
    def state(self) -> str:
        """Changes when a tab that shows this has to be redrawn, and not whenever somebody else answers."""
        seen = (self.shown and self.shown.row, self.label, self.classes, self.room == 0, self.spent)
        return _short_digest((seen, self.budget, self.revision))


@dataclass(frozen=True)
class Grid:
    """Similar rows that are likely to be of the class `option`. There are none if that is None."""

    option: Option | None
    shown: list[Shown]
    history: History


def history(me: Labeller) -> History:
    changes = undo, redo = me.next_undo, me.next_redo
    return History(str(undo) if undo else None, str(redo) if redo else None, _short_digest(changes))


def is_own_row(me: Labeller, row: int) -> bool:
    return row in me.held or row in me.answers or row in me.skipped


def visible_row(session: LabellingSession, visitor: Visitor, row: int | None) -> int:
    """`row`, if this person may see it."""
    row = check_row(row, len(session.reuse.data))
    if not (visitor.is_owner or is_own_row(session.labeller(visitor.name), row)):
        raise ForbiddenError(f"Row {row} is not one of yours. You can open the rows that you were asked.")
    return row


def question(session: LabellingSession, visitor: Visitor, past: int | None = None) -> Prompt:
    """The row most worth this person's answer, or a `past` one to change."""
    reuse, me = session.reuse, session.labeller(visitor.name)
    with session.turn(visitor):
        row = next(iter(me.ask(1)), None) if past is None else visible_row(session, visitor, past)
        moves = history(me)
    # A second opinion is worth nothing if the first one shows.
    judging = visitor.is_owner and past is not None and past not in me.held
    classes = reuse.classes
    keys = session.keys.of(classes) if len(classes) <= MOST_BUTTONS else {}
    keyed = [(keys.get(label_key(label)) or None, label) for label in classes]
    options, suggested = ([], False) if row is None else _options(reuse, row, keyed)
    return Prompt(
        shown=None if row is None else show(reuse.data, row, named=visitor.is_owner),
        label=None if row is None else (reuse.answers if judging else me.answers).get(row),
        others=[each for each in reuse.records(row) if each.by != me.name] if judging else [],
        classes=keyed,
        options=options,
        suggested=suggested,
        letters=letter_keys(classes),
        labels_used=reuse.labels_used,
        budget=reuse.budget,
        room=me.room,
        can_undo=moves.undo is not None,
        history=moves,
        revision=moves.revision,
    )


def grid(session: LabellingSession, visitor: Visitor, name: str | None = None) -> Grid:
    """Rows of the class with this `name`, or of one that has few answers."""
    reuse, me = session.reuse, session.labeller(visitor.name)
    with session.turn(visitor):
        group, moves = me.ask_group(GRID_ROWS, label=name or None), history(me)
    if group is None:
        return Grid(None, [], moves)
    shown = [show(reuse.data, row, PREVIEW_CHARACTERS, named=visitor.is_owner) for row in group.rows]
    return Grid(Option(group.label, descriptions(reuse)[group.label]), shown, moves)


def descriptions(reuse: ActiveReuse) -> dict[Label, str]:
    """Every class, in order, with what is said of it."""
    described = reuse.descriptions
    return {label: "; ".join(described.get(label, ())) for label in reuse.classes}


def matches(reuse: ActiveReuse, typed: str) -> list[Option]:
    """The classes that `typed` may stand for; all of them by name, if nothing is typed.

    Enter alone takes the first only if its name holds every typed word. A looser match must be chosen.
    """
    described, words = descriptions(reuse), name_key(typed).split()
    found = reuse.find_classes(typed, MOST_MATCHES) if words else sorted(described, key=_natural_order)
    sure = bool(words and found) and all(word in name_key(found[0]) for word in words)
    return [Option(each, described.get(each, ""), best=sure and each is found[0]) for each in found]


def _natural_order(label: Label) -> tuple[float, str]:
    return math.inf if isinstance(label, str) else label, name_key(label)


def _options(
    reuse: ActiveReuse, row: int, keyed: list[tuple[str | None, Label]]
) -> tuple[list[Option], bool]:
    """The classes to offer, and whether they give the model's opinion away."""
    described = descriptions(reuse)
    if len(keyed) <= MOST_BUTTONS:
        return [Option(label, described.get(label, ""), key) for key, label in keyed], False
    if reuse.is_blind(row):
        return matches(reuse, ""), False
    likeliest = [label for label, _ in reuse.likeliest(row, SUGGESTIONS)]
    pairs = zip_longest(likeliest, suggestion_keys(list(described))[: len(likeliest)])
    return [Option(label, described.get(label, ""), key) for label, key in pairs], True


def _short_digest(value: object) -> str:
    return digest(ascii(value).encode())[:16]

"""What a person is asked next: a row with the classes to choose from, or a grid of similar rows."""

import math
from dataclasses import dataclass
from itertools import zip_longest

from learnmart.adapt.active import ActiveReuse
from learnmart.data.schema import Label, name_key
from learnmart.labels.class_names import unaccented
from learnmart.labels.labeller import Labeller
from learnmart.labels.records import Answer
from learnmart.reports.rows import Excerpt
from learnmart.server.labelling.keys import class_keys, free_keys, spare_digits
from learnmart.server.labelling.session import LabellingSession, Visitor
from learnmart.storage import digest

MOST_BUTTONS, SUGGESTIONS, MOST_MATCHES, GRID_ROWS = 12, 5, 30, 12


@dataclass(frozen=True)
class Option:
    """A class on offer. Enter takes the `best` match of a search."""

    label: Label
    description: str
    key: str | None = None
    best: bool = False


@dataclass(frozen=True)
class History:
    """What a person's Undo and Redo would do. A request quotes `revision`, to show that its tab knew."""

    undo: str | None
    redo: str | None
    revision: str


@dataclass(frozen=True)
class Question:
    """`shown` is None when the budget is spent or no row is left. `room` is this person's part of it."""

    shown: Excerpt | None
    label: Label | None
    others: list[Answer]
    classes: list[Label]
    options: list[Option]
    suggested: bool
    """Whether the options give the model's opinion away."""
    free_keys: list[str]
    budget: int | None
    spent: bool
    room: int | None
    history: History

    @property
    def listed(self) -> bool:
        """Whether there are too many classes for a button each."""
        return len(self.classes) > MOST_BUTTONS

    @property
    def state(self) -> str:
        """Changes when a tab that shows this has to be redrawn, and not whenever somebody else answers."""
        seen = (self.shown and self.shown.row, self.label, self.classes, self.free_keys, self.room == 0)
        return _short_digest((seen, self.spent, self.budget, self.history))


def history(me: Labeller) -> History:
    changes = undo, redo = me.next_undo, me.next_redo
    return History(str(undo) if undo else None, str(redo) if redo else None, _short_digest(changes))


def question(session: LabellingSession, visitor: Visitor, row: int | None = None) -> Question:
    """The row most worth this person's answer, unless they have picked a `row`."""
    reuse, me = session.reuse, session.labeller(visitor.name)
    # A second opinion is worth nothing if the first one shows.
    judging = visitor.is_owner and row is not None and row not in me.held
    with session.turn(visitor):
        session.make_room(visitor)
        row = next(iter(me.ask(1)), None) if row is None else session.visible_row(visitor, row)
        changes = history(me)
    described, budget = descriptions(reuse), reuse.budget
    classes, free = list(described), free_keys(described)
    options, suggested = [], False
    if len(classes) <= MOST_BUTTONS:
        keys = class_keys(classes, free, session.settings).values()
        options = [
            Option(each, described[each], key or None) for each, key in zip(classes, keys, strict=True)
        ]
    elif row is None or session.task.independent or reuse.is_blind(row):
        options = matches(reuse, "")
    else:
        likeliest, suggested = [each for each, _ in reuse.likeliest(row, SUGGESTIONS)], True
        pairs = zip_longest(likeliest, spare_digits(classes, free)[: len(likeliest)])
        options = [Option(each, described.get(each, ""), key) for each, key in pairs]
    return Question(
        shown=None if row is None else session.show(visitor, row, whole=True),
        label=None if row is None else (reuse if judging else me).answers.get(row),
        others=[each for each in reuse.records(row) if each.by != me.name] if judging else [],
        classes=classes,
        options=options,
        suggested=suggested,
        free_keys=free,
        budget=budget,
        spent=budget is not None and reuse.labels_used >= budget,
        room=me.room,
        history=changes,
    )


def descriptions(reuse: ActiveReuse) -> dict[Label, str]:
    """Every class, in order, with what is said of it."""
    described = reuse.descriptions
    return {label: "; ".join(described.get(label, ())) for label in reuse.classes}


def matches(reuse: ActiveReuse, typed: str) -> list[Option]:
    """The classes that `typed` may stand for; all of them by name, if nothing is typed.

    Enter takes the first only if each typed word starts a word of its name. A looser match must be chosen.
    """
    described, words = descriptions(reuse), _as_words(typed).split()
    found = (
        reuse.find_classes(typed, MOST_MATCHES) if typed.strip() else sorted(described, key=_natural_order)
    )
    name = _as_words(found[0]) if found else ""
    sure = bool(words) and all(f" {word}" in f" {name}" for word in words)
    return [Option(each, described.get(each, ""), best=sure and each is found[0]) for each in found]


def _as_words(name: Label) -> str:
    return unaccented(name_key(name)).replace("-", " ")


def _natural_order(label: Label) -> tuple[float, str]:
    return math.inf if isinstance(label, str) else label, name_key(label)


def _short_digest(value: object) -> str:
    return digest(ascii(value).encode())[:16]

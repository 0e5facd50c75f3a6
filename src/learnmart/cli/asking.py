"""The labelling loops of `learnmart adapt`: at the terminal, or from a column that holds the answers."""

import secrets
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd

from learnmart.adapt.active import ActiveReuse
from learnmart.cli.common import note, print_table
from learnmart.cli.prompt import HELP, Prompt
from learnmart.data.dataset import list_names
from learnmart.data.labels import classes_of
from learnmart.data.schema import MAX_COLUMNS, label_key
from learnmart.errors import BudgetError, ConflictError, DataError, UsageError
from learnmart.labels.labeller import Labeller
from learnmart.labels.records import quoted
from learnmart.labels.review import who_said
from learnmart.progress import track
from learnmart.reports.rows import view

LONGEST_TEXT = 3_000
STATUS_EVERY = 10
NOTHING_TO_REVIEW = "There is nothing to review: no answers conflict, and the model doubts none."


def ask_oracle(reuse: ActiveReuse, truth: np.ndarray, name: str) -> None:
    """Answer from `truth`, skipping the rows that it leaves blank."""
    keys = set(map(label_key, reuse.classes))
    named = {label: reuse.current_class(label) for label in (classes_of(truth) if keys else ())}
    if unknown := [label for label, now in named.items() if now is not None and label_key(now) not in keys]:
        raise DataError(
            f"The oracle also holds {list_names(unknown)}. Add them to --classes, or leave it out."
        )
    removed = [label for label, now in named.items() if now is None]
    reuse.skip(*np.flatnonzero(pd.isna(truth) | pd.Series(truth).isin(removed)))
    with _seated(reuse, name) as person, suppress(BudgetError):
        for _ in track(range((reuse.budget or 0) - reuse.labels_used), "Labelling"):
            if not (rows := person.ask(1)):
                return
            label = truth[rows[0]]
            person.tell(
                {rows[0]: reuse.target.with_classes(label, reuse.current_class) if removed else label}
            )


def ask_terminal(reuse: ActiveReuse, name: str | None) -> None:
    """Ask until the budget is spent, the pool runs out, or the person stops."""
    with _seated(reuse, name) as person:
        if not person.ask(1):
            note(why_no_question(reuse, person))
            return
        note(f"{reuse.status(history=False).choice}\nType an answer, or {HELP}.")
        while rows := person.ask(1):
            note(f"\nQuestion {reuse.labels_used + 1} of {reuse.budget}: row {rows[0]}")
            note(_shown(reuse, rows[0]))
            prompt = Prompt(reuse)
            while True:
                command, argument = prompt.read()
                if command == "/quit":
                    return
                try:
                    _obey(reuse, person, prompt, rows[0], command, argument)
                    break
                except BudgetError as error:
                    note(error)
                    break
                except (ConflictError, DataError, UsageError) as error:
                    note(error)
        if reuse.held and reuse.labels_used < (reuse.budget or 0):
            note(why_no_question(reuse, person))


def review_terminal(reuse: ActiveReuse, name: str | None, count: int) -> None:
    """Show the review list, then take a verdict on each of its rows."""
    person, doubts, place = reuse.labeller(name), reuse.review(count), 0
    if not doubts:
        note(NOTHING_TO_REVIEW)
        return
    lines = [(each.row, each.reason, who_said(each.answers), each.suggestion) for each in doubts]
    print_table(["Row", "Why", "Answers", "The model says"], lines, aside=True)
    note("\nFor each, type the right answer, Enter to confirm it, or s to pass, u to undo, q to stop.")
    settled: list[int] = []
    while place < len(doubts):
        doubt = doubts[place]
        note(f"\nReview {place + 1} of {len(doubts)}: row {doubt.row}\n{_shown(reuse, doubt.row)}")
        note(f"Answered {who_said(doubt.answers)}. Enter confirms {quoted(doubt.label)}.")
        if doubt.disputed:
            note(f"They differ on {doubt.disputed}.")
        prompt = Prompt(reuse)
        command, argument = prompt.read()
        try:
            if command == "/quit":
                return
            if command == "/undo" and settled:
                note(f"Took back {person.undo(hold=False)}.")
                place = settled.pop()
            elif command == "answer":
                person.settle({doubt.row: prompt.label(argument) if argument else doubt.label})
                settled.append(place)
            elif command != "/skip":
                note("Type an answer, Enter, s or q; u undoes a verdict of this review.")
            place += command in ("answer", "/skip")
        except (DataError, UsageError) as error:
            note(error)


def rename_class(reuse: ActiveReuse, name: str, pair: str) -> str:
    """Carry out OLD=NEW, and say what happened. Doing it again does nothing."""
    old, _, new = (side.strip() for side in pair.partition("="))
    if not (old and new):
        raise UsageError(f"{pair!r} does not name a class and its new name. Write it as OLD=NEW.")
    keys = set(map(label_key, reuse.classes))
    now = reuse.current_class(old)
    if label_key(old) not in keys and label_key(now) == label_key(reuse.current_class(new)):
        return f"The class {old!r} is already {now!r}."
    if label_key(new) in keys - {label_key(old)}:
        reuse.labeller(name).merge_classes([old], new)
        return f"Merged the class {old!r} into {new!r}."
    reuse.labeller(name).rename_class(old, new)
    return f"Renamed the class {old!r} to {new!r}."


def why_no_question(reuse: ActiveReuse, person: Labeller) -> str:
    if reuse.budget is not None and reuse.labels_used >= reuse.budget:
        return f"The budget of {reuse.budget} labels is spent. Raise --budget to go on."
    if not reuse.held:
        return "Every distinct row is labelled or skipped: there is nothing left to ask."
    holders = ", ".join(f"{name} holds {count:,}" for name, count in reuse.held.items())
    what, more = ("budget", "Raise --budget, or put") if person.room == 0 else ("rows", "Put")
    return f"Others have the rest of the {what}: {holders}. {more} rows back with --release --labeller NAME."


@contextmanager
def _seated(reuse: ActiveReuse, name: str | None) -> Iterator[Labeller]:
    """A seat of this run's own, since two terminals of one person must get different rows too."""
    person = reuse.labeller(name, secrets.token_hex(4))
    try:
        yield person
    finally:
        person.release()


def _obey(
    reuse: ActiveReuse, person: Labeller, prompt: Prompt, row: int, command: str, argument: str
) -> None:
    """Carry out one reply."""
    if command == "answer":
        person.tell({row: prompt.label(argument)})
        if reuse.labels_used % STATUS_EVERY == 0:
            _show_status(reuse)
    elif command == "/skip":
        person.skip(row)
    elif command == "/undo":
        note(f"Took back {change}." if (change := person.undo()) else "There is nothing to undo.")
    elif command == "/redo":
        note(f"Restored {change}." if (change := person.redo()) else "There is nothing to redo.")
    elif command == "/fix":
        number, _, label = argument.partition(" ")
        if not (number.isdecimal() and len(number) < 12 and int(number) in reuse.answers):
            latest = ", ".join(f"{row} ({label})" for row, label in list(reuse.answers.items())[-10:])
            raise UsageError(f"Type /fix ROW LABEL for an answered row. The latest: {latest or 'none'}.")
        alone = all(each.by == person.name for each in reuse.records(int(number)))
        (person.tell if alone else person.settle)({int(number): prompt.label(label.strip())})
    elif command == "/add":
        person.add_class(argument)
    elif command == "/rename":
        note(rename_class(reuse, person.name, argument))
    elif command == "/remove":
        person.remove_class(argument)
    elif command == "/status":
        _show_status(reuse)
    else:
        raise UsageError(f"There is no {command}. Use {HELP}.")


def _show_status(reuse: ActiveReuse) -> None:
    status = reuse.status(history=False)
    note(f"Estimated {status.score}. {status.advice}" if status.score else status.advice)
    for teacher in status.teachers:
        note(f"{teacher} Its weight is {teacher.weight:.0%}.")


def _shown(reuse: ActiveReuse, row: int) -> str:
    shown = view(reuse.data, row, LONGEST_TEXT, MAX_COLUMNS)
    width = min(max((len(name) for name, _ in shown.cells), default=0), 30)
    cells = "\n".join(f"{name:<{width}}  {cell or ''}" for name, cell in shown.cells)
    return textwrap.indent(cells or shown.text, "  ")

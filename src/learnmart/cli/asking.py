"""The labelling loops of `learnmart adapt`: at the terminal, or from a column that holds the answers."""

import sys
import textwrap

import numpy as np
import pandas as pd

from learnmart.cli.common import note
from learnmart.data.dataset import list_names
from learnmart.data.labels import classes_of
from learnmart.data.schema import Label, label_key
from learnmart.errors import DataError, UsageError
from learnmart.progress import track
from learnmart.reuse.active import ActiveReuse
from learnmart.reuse.session.sheets import show_rows

LONGEST_TEXT = 3_000
STATUS_EVERY = 10
HELP = "/skip, /undo, /fix ROW LABEL, /add CLASS, /status, /quit (or s, u, q)"
SHORTCUTS = {"s": "/skip", "u": "/undo", "q": "/quit"}


def ask_oracle(reuse: ActiveReuse, truth: np.ndarray, budget: int) -> None:
    """Answer from `truth`, skipping the rows that it leaves blank."""
    keys = set(map(label_key, reuse.classes))
    if keys and (unknown := [label for label in classes_of(truth) if label_key(label) not in keys]):
        raise DataError(
            f"The oracle also holds {list_names(unknown)}. Add them to --classes, or leave it out."
        )
    reuse.skip(*np.flatnonzero(pd.isna(truth)))
    for _ in track(range(budget - reuse.labels_used), "Labelling"):
        if not (rows := reuse.ask(1)):
            return
        reuse.tell({rows[0]: truth[rows[0]]})


def ask_terminal(reuse: ActiveReuse, budget: int) -> None:
    """Ask until the budget is spent, the pool runs out, or the person stops."""
    if 0 < budget <= reuse.labels_used:
        note(f"The budget of {budget} labels is spent. Raise --budget to go on.")
    elif budget:
        note(f"{reuse.status().choice}\nType an answer, or {HELP}.")
    undone = None
    while reuse.labels_used < budget and (rows := reuse.ask(1) if undone is None else [undone]):
        note(f"\nQuestion {reuse.labels_used + 1} of {budget}: row {rows[0]}\n{_shown(reuse, rows[0])}")
        while True:
            note(_choices(reuse))
            print("> ", end="", file=sys.stderr, flush=True)
            command, argument = _parse(sys.stdin.readline(), reuse.classes)
            if command == "/quit":
                return
            try:
                undone = _obey(reuse, rows[0], command, argument)
                break
            except (DataError, UsageError) as error:
                note(error)


def _parse(line: str, classes: list[Label]) -> tuple[str, str]:
    """A command and its argument; a class's name is always an answer, whatever else it looks like."""
    reply = line.strip()
    if not line:
        return "/quit", ""
    if label_key(reply) in map(label_key, classes):
        return "answer", reply
    if reply.isdecimal() and _numbered(classes) and len(reply) < 5 and 1 <= int(reply) <= len(classes):
        return "answer", str(classes[int(reply) - 1])
    reply = SHORTCUTS.get(reply.lower(), reply)
    if reply.startswith("/"):
        command, _, argument = reply.partition(" ")
        return command.lower(), argument.strip()
    return "answer", reply


def _obey(reuse: ActiveReuse, row: int, command: str, argument: str) -> int | None:
    """Carry out one reply. Returns a row that must be asked next, if any."""
    if command == "answer":
        _tell(reuse, row, argument)
        if reuse.labels_used % STATUS_EVERY == 0:
            _show_status(reuse)
    elif command == "/skip":
        reuse.skip(row)
    elif command == "/undo":
        undone = reuse.undo()
        note("There is nothing to undo." if undone is None else f"Took back the last step, on row {undone}.")
        return None if undone in reuse.answers else undone
    elif command == "/fix":
        number, _, label = argument.partition(" ")
        if not (number.isdecimal() and len(number) < 12 and int(number) in reuse.answers):
            latest = ", ".join(f"{row} ({label})" for row, label in list(reuse.answers.items())[-10:])
            raise UsageError(f"Type /fix ROW LABEL for an answered row. The latest: {latest or 'none'}.")
        _tell(reuse, int(number), label.strip())
        return row
    elif command == "/add":
        reuse.add_class(argument)
        return row
    elif command == "/status":
        _show_status(reuse)
        return row
    else:
        raise UsageError(f"There is no {command}. Use {HELP}.")
    return None


def _tell(reuse: ActiveReuse, row: int, reply: str) -> None:
    classes = reuse.classes
    if not reply:
        raise UsageError(f"Type an answer, or {HELP}.")
    if len(classes) > 1 and label_key(reply) not in map(label_key, classes):
        raise UsageError(f"{reply!r} is not a class. To make it one, type /add {reply}")
    reuse.tell({row: reply})


def _show_status(reuse: ActiveReuse) -> None:
    status = reuse.status()
    note(f"Estimated {status.score}. {status.advice}" if status.score else status.advice)


def _shown(reuse: ActiveReuse, row: int) -> str:
    cells = show_rows(reuse.data, [row]).astype(object).iloc[0]
    texts = ["" if pd.isna(cell) is True else str(cell) for cell in cells]
    texts = [text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]} [...]" for text in texts]
    if reuse.data.kind == "table":
        width = min(max(map(len, cells.index)), 30)
        texts = [f"{name:<{width}}  {text}" for name, text in zip(cells.index, texts, strict=True)]
    return textwrap.indent("\n".join(texts), "  ")


def _numbered(classes: list[Label]) -> bool:
    # Numbers cannot stand for classes that are numbers themselves.
    return len(classes) > 1 and not any(label_key(label).isdecimal() for label in classes)


def _choices(reuse: ActiveReuse) -> str:
    classes = reuse.classes
    if reuse.task == "regression":
        return "Its value?"
    if _numbered(classes):
        return "  ".join(f"[{number}] {label}" for number, label in enumerate(classes, 1))
    return " | ".join(
        [*map(str, classes), *(["or a new class?" if classes else "Its class?"] * (len(classes) < 2))]
    )

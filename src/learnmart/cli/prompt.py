"""The terminal's prompt under a question: what it offers, and what a typed line means."""

import re
import shutil
import sys
import textwrap
from time import monotonic
from typing import Any

from learnmart.adapt.active import ActiveReuse
from learnmart.cli.common import note
from learnmart.data.schema import Label, label_key
from learnmart.data.tasks import task_named
from learnmart.errors import DataError, UsageError
from learnmart.labels.class_names import is_amount
from learnmart.labels.sharing import GLANCE_SECONDS

HELP = (
    "/skip, /undo, /redo, /fix ROW LABEL, /add CLASS, /rename OLD=NEW, /remove CLASS, /status, /quit "
    "(or s, u, q)"
)
SHORTCUTS = {"s": "/skip", "u": "/undo", "q": "/quit"}
WAITING_SECONDS = 0.03
"""A line that comes so soon was waiting before its question showed."""


class Prompt:
    """Shows the choices. A number means the class that it was shown for, even if a colleague changes them."""

    def __init__(self, reuse: ActiveReuse) -> None:
        self._reuse, self._task = reuse, task_named(reuse.task, reuse.classes)
        classes = self._task.classes
        self._numbered: dict[str, Label] = {}
        # Numbers cannot stand for classes that are numbers themselves.
        if len(classes) > 1 and not any(label_key(label).isdecimal() for label in classes):
            self._numbered = {str(number): label for number, label in enumerate(classes, 1)}
        note(self._choices())
        if self._task.independent:
            note("Give all that apply, with ; between them, or none.")
        self._shown_at = monotonic()

    def read(self) -> tuple[str, str]:
        """A command and its argument. What was entered before the row could be read is not for that row."""
        while True:
            print("> ", end="", file=sys.stderr, flush=True)
            command, argument = self._parse(sys.stdin.readline())
            soon = (
                GLANCE_SECONDS if command == "answer" and not argument else WAITING_SECONDS
            )  # a second Enter
            unseen = sys.stdin.isatty() and monotonic() - self._shown_at < soon
            if not (unseen and command in ("answer", "/skip")):
                return command, argument
            note("That came too soon for this row, so it was not recorded. Repeat it if it still fits.")

    def label(self, reply: str) -> Any:
        """What an answer stands for. Until two classes are known, a new name is a new class."""
        if not reply:
            raise UsageError(f"The answer is empty. Type an answer, or {HELP}.")
        said: Any = reply
        if set(numbers := re.split(r"[\s;|,]+", reply)) <= self._numbered.keys():
            said = [self._numbered[each] for each in numbers] if len(numbers) > 1 else self._numbered[reply]
        label = self._task.check(said)
        if len(self._task.classes) < 2 and not is_amount(reply):
            return label
        return self._task.with_classes(label, self._known)

    def _known(self, name: Label) -> Label:
        current = self._reuse.current_class(name)
        try:
            return self._reuse.match_class(name if current is None else current)
        except DataError as error:
            raise UsageError(f"{error} To add it, type /add {str(name)[:60]}") from error

    def _parse(self, line: str) -> tuple[str, str]:
        """A class's name is always an answer, whatever else it looks like."""
        if not line:
            return "/quit", ""
        reply = line.strip()
        command, _, argument = SHORTCUTS.get(reply.lower(), reply).partition(" ")
        if command.startswith("/") and label_key(reply) not in map(label_key, self._task.classes):
            return command.lower(), argument.strip()
        return "answer", reply

    def _choices(self) -> str:
        if not self._task.has_classes:
            return "Its value?"
        if not self._numbered:
            names = list(map(str, self._task.classes))
            if len(names) < 2:
                names.append("or a new class?" if names else "Its class?")
            return " | ".join(names)
        # Lines break only between classes.
        glue, width = "\N{NO-BREAK SPACE}", shutil.get_terminal_size().columns
        listed = "  ".join(f"[{key}] {label}".replace(" ", glue) for key, label in self._numbered.items())
        return textwrap.fill(listed, width, break_long_words=False, break_on_hyphens=False).replace(glue, " ")

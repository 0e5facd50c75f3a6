"""A session's answers, kept in a file that several processes may share."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import Field, NonNegativeInt, ValidationError

from learnmart.data.schema import Label, Record, Task
from learnmart.errors import ConflictError, FormatError, StorageError
from learnmart.storage import PathLike, write_whole

FORMAT = 1
LOCK_SECONDS = 30


class Reply(Record):
    """An answer, or a skip if it has no label. A later answer for the same row overrides it."""

    row: NonNegativeInt
    label: Label | None


class Log(Record):
    """Everything that the user has told a session, and about which data."""

    format: int = FORMAT
    fingerprint: str
    rows: int
    task: Task
    classes: tuple[Label, ...] = ()
    at_start: dict[NonNegativeInt, Label] = Field(default_factory=dict)
    steps: tuple[Reply, ...] = ()

    @property
    def answers(self) -> dict[int, Label]:
        """Each labelled row's latest label, in the order the rows were first labelled."""
        return self.at_start | {step.row: step.label for step in self.steps if step.label is not None}

    @property
    def labels_used(self) -> int:
        return len(self.answers) - len(self.at_start)

    @property
    def skipped(self) -> list[int]:
        answers = self.answers
        return list(dict.fromkeys(step.row for step in self.steps if step.row not in answers))


class Journal:
    """The current `Log`: in memory, or in a file that is replaced whole on every change."""

    def __init__(self, path: PathLike | None, fresh: Log) -> None:
        self._path = None if path is None else Path(os.path.realpath(path))  # so that links share one lock
        self._fresh = self._log = fresh
        self._content = b""
        self._threads = threading.RLock()

    def read(self) -> Log:
        """The log as it is now, with whatever other processes have added."""
        with self._threads:
            if self._path is not None:
                self._refresh(self._path)
            return self._log

    @contextmanager
    def editing(self) -> Iterator[Log]:
        """Hold off other writers, and give the log to base a `write` on."""
        with self._threads, ExitStack() as held:
            if self._path is not None:
                try:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    held.enter_context(
                        FileLock(self._path.parent / f".{self._path.name}.lock", timeout=LOCK_SECONDS)
                    )
                except OSError as error:
                    cause = error.strerror or "another process holds it"
                    raise StorageError(
                        f"Cannot lock {self._path}: {cause}. Try again, or keep the answers elsewhere."
                    ) from error
            yield self.read()

    def write(self, **changes: object) -> None:
        """Change the log. When this returns, the change is on disk."""
        log = self._log.model_copy(update=changes)
        if self._path is not None and log != self._log:
            content = log.model_dump_json().encode()
            write_whole(self._path, content)
            self._content = content
        self._log = log

    def _refresh(self, path: Path) -> None:
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return
        except OSError as error:
            raise StorageError(
                f"Cannot read {path}: {error.strerror}. Name a file for the answers."
            ) from error
        if content != self._content:
            log = parse_log(content, path)
            changed = (log.fingerprint, log.rows) != (self._fresh.fingerprint, self._fresh.rows)
            if changed and log.answers:
                raise ConflictError(
                    f"The data has changed since the {len(log.answers):,} answers in {path} were given "
                    f"({log.rows:,} rows then, {self._fresh.rows:,} now). "
                    "Restore the data, or move that file away to start afresh."
                )
            self._log, self._content = self._fresh if changed else log, content


def parse_log(content: bytes, path: Path) -> Log:
    damaged = FormatError(f"{path} is damaged or is not a file of answers. Move it away to start afresh.")
    try:
        newer = json.loads(content)["format"] > FORMAT
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise damaged from error
    if newer:
        raise FormatError(f"{path} was written by a newer learnmart. Upgrade with: pip install -U learnmart")
    try:
        log = Log.model_validate_json(content)
    except ValidationError as error:
        raise damaged from error
    if any(row >= log.rows for row in (*log.answers, *log.skipped)) or (
        log.task == "regression" and any(isinstance(label, str) for label in log.answers.values())
    ):
        raise damaged
    return log

"""A session's events, kept in a file that several processes may share.

The file is JSON with each change on a line of its own. A change overwrites only the closing brackets, so it
takes the same time however many came before, and a writer that is killed leaves at worst half a last line.
"""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from learnmart.data.dataset import Dataset
from learnmart.errors import ConflictError, FormatError, StorageError
from learnmart.labels.events import Event, FirstFormat, read_events, write_events
from learnmart.labels.keys import RowKeys
from learnmart.labels.log import Log
from learnmart.storage import PathLike, real_path, write_whole

FORMAT = 2
HEAD, FOOT = b'{"format":%d,"steps":[\n' % FORMAT, b"]}\n"
LOCK_SECONDS, LOCK_POLL = 30, 0.002
REMEMBERED_BYTES = 256
"""So much of the file's end is read again, to notice when another file has taken its place."""


class Journal:
    """The current `Log` of `data`: in memory, or in a file that only grows."""

    def __init__(self, path: PathLike | None, data: Dataset, keys: RowKeys) -> None:
        self.path = None if path is None else real_path(path)  # so that links share one lock
        self.data, self._log = data, Log(keys)
        self._end, self._last = 0, b""
        """Where the last whole line ends, or 0 if the file must be written anew, and the bytes before."""
        self._threads, self._writers = threading.RLock(), threading.Lock()

    def beside(self, path: PathLike | None) -> "Journal":
        """Another file's answers, read against the same rows."""
        return Journal(path, self.data, self._log.keys)

    def read(self) -> Log:
        """The log as it is now, with whatever other processes have added."""
        with self._threads:
            if self.path is not None:
                self._refresh(self.path)
            return self._log

    @contextmanager
    def editing(self) -> Iterator[Log]:
        """Hold off other writers, and give the log to base an `append` on."""
        with self._writers, locked(self.path):
            yield self.read()

    def append(self, events: Sequence[Event]) -> Log:
        """Add all these events or none, while `editing`. When this returns, they are on disk."""
        with self._threads:
            if events:
                log = self._log.after(events)
                if self.path is not None and self._end:
                    self._add_line(self.path, b"," + write_events(events) + b"\n")
                elif self.path is not None:
                    self._rewrite(self.path, log.events)
                self._log = log
            return self._log

    def set(self, **values: Any) -> Log:
        """Store those of these settings that differ, while `editing`."""
        return self.append(self._log.with_settings(**values).events[len(self._log.events) :])

    def replace(self, events: Sequence[Event]) -> Log:
        """Start again from these events, while `editing`."""
        with self._threads:
            log = Log(self._log.keys).after(events)
            if self.path is not None:
                self._rewrite(self.path, events)
            self._log = log
            return log

    def _rewrite(self, path: Path, events: Sequence[Event]) -> None:
        lines = HEAD + b" " + b"\n,".join(write_events([event]) for event in events) + b"\n"
        write_whole(path, lines + FOOT)
        self._end, self._last = len(lines), lines[-REMEMBERED_BYTES:]

    def _add_line(self, path: Path, line: bytes) -> None:
        try:
            _write_at(path, self._end, line + FOOT)
        except OSError as error:
            with suppress(OSError):
                _write_at(path, self._end, FOOT)
            raise StorageError(
                f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
            ) from error
        self._end, self._last = self._end + len(line), (self._last + line)[-REMEMBERED_BYTES:]

    def _refresh(self, path: Path) -> None:
        try:
            with path.open("rb") as stream:
                stream.seek(self._end - len(self._last) if self._end else 0)
                content = stream.read()
                if not (follows := bool(self._end) and content.startswith(self._last)):
                    stream.seek(0)
                    content = stream.read()
        except FileNotFoundError:
            self._end = 0
            return
        except OSError as error:
            raise StorageError(
                f"Cannot read {path}: {error.strerror}. Name a file for the answers."
            ) from error
        try:
            self._take_in(path, content, follows)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise FormatError(
                f"{path} is damaged or is not a file of answers. Move it away to start afresh."
            ) from error

    def _take_in(self, path: Path, content: bytes, follows: bool) -> None:
        start = len(self._last if follows else HEAD)
        if not (follows or content.startswith(HEAD + b" {")):
            self._log, self._end = Log(self._log.keys).after(self._whole(path, content)), 0
            return
        end = max(content.removesuffix(FOOT).rfind(b"\n") + 1, start)
        if end > start or not follows:
            events = read_events(content[start + 1 : end])
            self._log = (self._log if follows else Log(self._log.keys)).after(events)
            self._end = self._end + end - start if follows else end
            self._last = content[:end][-REMEMBERED_BYTES:]

    def _whole(self, path: Path, content: bytes) -> list[Event]:
        """The events of a file in the first format, or of one that an editor has laid out anew."""
        document = json.loads(content)
        if document["format"] > FORMAT:
            raise FormatError(
                f"{path} was written by a newer learnmart. Upgrade with: pip install -U learnmart"
            )
        if document["format"] == FORMAT:
            return read_events(json.dumps(list(document["steps"]))[1:-1].encode())
        old, data = FirstFormat.model_validate_json(content), self.data
        if 0 < old.rows <= len(data) and data.take(range(old.rows)).fingerprint() == old.fingerprint:
            return old.migrated(self._log.keys)
        if old.labelled:
            raise ConflictError(
                f"The data has changed since the {len(old.labelled):,} answers in {path} were given "
                f"({old.rows:,} rows then, {len(data):,} now), and an earlier learnmart tied them to "
                "positions. Run once with the data as it was, or move that file away to start afresh."
            )
        return []

    @property
    def outdated(self) -> bool:
        """Whether the file is missing, or not laid out for adding to."""
        return self.path is not None and not self._end


@contextmanager
def locked(path: Path | None) -> Iterator[None]:
    """Hold off other processes that would write the file, if there is one."""
    with ExitStack() as held:
        try:
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                lock = FileLock(path.parent / f".{path.name}.lock")
                held.enter_context(lock.acquire(LOCK_SECONDS, LOCK_POLL))
        except OSError as error:
            cause = error.strerror or "another process holds it"
            raise StorageError(f"Cannot lock {path}: {cause}. Try again, or keep it elsewhere.") from error
        yield


def stored_events(path: PathLike) -> list[Event]:
    """A file's events, before there are rows to read them against. A `Journal` reports any fault."""
    try:
        content = Path(path).read_bytes()
        if not content.startswith(HEAD + b" {"):
            return read_events(json.dumps(list(json.loads(content)["steps"]))[1:-1].encode())
        return read_events(content[len(HEAD) + 1 : content.removesuffix(FOOT).rfind(b"\n") + 1])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return []


def _write_at(path: Path, offset: int, content: bytes) -> None:
    with path.open("r+b") as stream:
        # Cutting first means that a kill can leave nothing behind half a line.
        stream.truncate(offset)
        stream.seek(offset)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def stored_settings(path: PathLike) -> dict[str, Any]:
    return {name: value for event in stored_events(path) for name, value in (event.values or {}).items()}

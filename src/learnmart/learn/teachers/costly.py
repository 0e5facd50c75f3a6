"""Teachers for which each row takes time or money. Each reply is kept on disk as soon as it comes."""

import json
import sqlite3
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.names import counted
from learnmart.errors import ModelError, StorageError
from learnmart.learn.teachers.base import Context, Teacher
from learnmart.progress import announce, track
from learnmart.storage import cache_folder, digest

MOST_GAPS = 20
"""So many gaps in a row show that further calls would be wasted."""


class Reply(NamedTuple):
    """`outputs` are None for a gap, and `text` then shows why. A refusal is free, so it is not kept."""

    outputs: list[float] | None
    text: str = ""
    tokens: int = 0
    refused: bool = False


class CostlyTeacher(Teacher):
    """A subclass implements `ask`. Its `identity` has all but the row that a reply depends on."""

    usual_cost = 300
    at_once = 1

    def __init__(self, name: str, context: Context, identity: object) -> None:
        super().__init__(name, context)
        self.cost, self._identity = context.calls or self.usual_cost, json.dumps(identity)
        self._left, self._calls, self._tokens = self.cost, 0, 0
        self._gaps: list[str] = []
        """The keys of the latest replies, as far back as they are gaps."""

    def prepare(self) -> None:
        """Get ready for the first call. A run that finds every reply on disk makes none."""

    def ask(self, row: Dataset) -> Reply:
        raise NotImplementedError

    def expect(self, count: int) -> None:
        self._left = count

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        rows = [self.data.take([position]) for position in positions]
        keys = [digest((self._identity + row.fingerprint()).encode()) for row in rows]
        kept = _recall(keys)
        missing = {key: row for key, row in zip(keys, rows, strict=True) if key not in kept}
        if missing and not self._calls:
            self.prepare()
            most = counted(self._left - len(kept), "row")
            announce(f"Asking {self.name} about at most {most}, with one call for each.", always=True)
        opinions = np.full((len(keys), len(self.classes) or 1), np.nan)
        with closing(self._replies(missing)) as fresh:
            for place, key in enumerate(track(keys, f"Asking {self.name}")):
                if key not in kept:
                    kept[key] = next(fresh)
                opinions[place] = self._outputs(key, kept[key])
        self._left -= len(keys)
        if missing:
            tokens = f" and {counted(self._tokens, 'token')}" if self._tokens else ""
            announce(f"{self.name}: {counted(self._calls, 'call')}{tokens} so far.", always=True)
        return opinions

    def _replies(self, missing: dict[str, Dataset]) -> Generator[Reply, None, None]:
        def ask_and_keep(key: str) -> Reply:
            if not (reply := self.ask(missing[key])).refused:
                _keep(key, reply)
            return reply

        # A call starts only once an earlier reply is read, so that a failure stops the spending. The first
        # goes alone, so that a wrong key or setting is met once.
        waiting = iter(missing)
        with ThreadPoolExecutor(self.at_once) as threads:
            calls = deque(threads.submit(ask_and_keep, key) for key in islice(waiting, 1))
            while calls:
                reply = calls.popleft().result()
                self._calls, self._tokens = self._calls + 1, self._tokens + reply.tokens
                yield reply
                for key in islice(waiting, self.at_once - len(calls)):
                    calls.append(threads.submit(ask_and_keep, key))

    def _outputs(self, key: str, reply: Reply) -> list[float] | float:
        self._gaps = [] if reply.outputs else [*self._gaps, key]
        if len(self._gaps) >= MOST_GAPS:
            _forget(self._gaps)  # or a run with the server put right would read them, and stop here too
            raise ModelError(
                f"{self.name} gave no usable answer for {MOST_GAPS} rows running. It last said "
                f"{reply.text!r}. Check the model, the classes and the instructions."
            )
        return reply.outputs or np.nan


def _recall(keys: list[str]) -> dict[str, Reply]:
    with _database() as database:
        query = "SELECT key, reply FROM replies WHERE key IN (SELECT value FROM json_each(?))"
        return {key: Reply(*json.loads(reply)) for key, reply in database.execute(query, [json.dumps(keys)])}


def _keep(key: str, reply: Reply) -> None:
    with _database() as database:
        database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, json.dumps(reply)])


def _forget(keys: list[str]) -> None:
    with _database() as database:
        database.executemany("DELETE FROM replies WHERE key = ?", [[key] for key in keys])


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """Unlike a vector, a reply is not free to make again, so a cache that fails stops the calls."""
    path = cache_folder() / "replies-1.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)")
            yield database
    except (OSError, sqlite3.Error) as error:
        raise StorageError(
            f"Cannot keep a teacher's replies in {path} ({error}). Move that file away if it is damaged, or "
            "set LEARNMART_CACHE to another folder."
        ) from error

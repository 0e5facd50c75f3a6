"""Encoded rows kept on disk, by the digest of the encoder and the row's content."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar

from learnmart.storage import cache_folder

MAX_VECTORS = 250_000

in_use = ContextVar("in_use", default=True)


@contextmanager
def unused() -> Iterator[None]:
    """Within this, the present thread's rows are neither looked up nor kept."""
    token = in_use.set(False)
    try:
        yield
    finally:
        in_use.reset(token)


def recall(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """The vectors that are held. A cache that is damaged, locked or read-only holds none."""
    with suppress(sqlite3.Error, OSError), _database() as database:
        marks = ",".join("?" * len(keys))
        return dict(database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", keys))
    return {}


def remember(vectors: Mapping[bytes, bytes]) -> None:
    """Add vectors, and drop the oldest beyond the limit."""
    with suppress(sqlite3.Error, OSError), _database() as database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())
        database.execute(
            "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [MAX_VECTORS]
        )


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / "vectors-1.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    # The vectors say much about the rows, so other accounts may not read them.
    path.touch(0o600)
    with closing(sqlite3.connect(path, timeout=1)) as database, database:
        # Whatever a power cut damages can be computed again.
        database.executescript("PRAGMA page_size = 16384; PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        yield database

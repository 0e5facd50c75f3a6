"""Encoded rows kept on disk, by the digest of the encoder and the row's content."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar

from learnmart.storage import cache_folder

MAX_VECTORS = 250_000
# The last two come of a damaged description of the table.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)

_in_use = ContextVar("in_use", default=True)


@contextmanager
def unused() -> Iterator[None]:
    """Within this, the present thread's rows are neither looked up nor kept."""
    token = _in_use.set(False)
    try:
        yield
    finally:
        _in_use.reset(token)


def recall(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """The vectors that are held whole. A cache that is locked or read-only holds none."""
    if not _in_use.get():
        return {}
    with suppress(OSError), _database() as database:
        marks = ",".join("?" * len(keys))
        found = database.execute(
            f"SELECT key, CAST(vector AS BLOB) FROM vectors WHERE key IN ({marks})", keys
        )
        return {key: kept[:-4] for key, kept in found if kept and kept == _with_checksum(key, kept[:-4])}
    return {}


def remember(vectors: Mapping[bytes, bytes]) -> None:
    """Add vectors, and drop the oldest beyond the limit."""
    if not _in_use.get():
        return
    with suppress(OSError), _database() as database:
        rows = ((key, _with_checksum(key, vector)) for key, vector in vectors.items())
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        database.execute(
            "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [MAX_VECTORS]
        )


def _with_checksum(key: bytes, vector: bytes) -> bytes:
    return vector + zlib.crc32(key + vector).to_bytes(4)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """A damaged file is deleted, so that the next use starts a new one."""
    path = cache_folder() / "vectors-1.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    # The vectors say much about the rows, so other accounts may not read them.
    path.touch(0o600)
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database, database:
            # Whatever a power cut damages can be computed again.
            database.executescript("PRAGMA page_size = 16384; PRAGMA synchronous = OFF")
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"
            )
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damaged bytes
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
            path.unlink(missing_ok=True)
        raise OSError(f"Cannot use {path}") from error

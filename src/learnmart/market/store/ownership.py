"""The list, kept beside the blobs, of the markets that use them.

Equal content has one name, so a blob that one catalog does not need may be another's. Only a market that is
alone on the list may delete any.
"""

import platform
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from learnmart.errors import ConflictError
from learnmart.market.store.blobs import DIGEST, Blobs, DeniedError, FolderBlobs
from learnmart.market.store.database import Database
from learnmart.market.store.tables import uses

_LIST = "markets.txt"
_UNKNOWN = "unknown: blobs were here before this list"
# Not its address, of which it may have several, nor anything that a dump would carry to a second database.
_POSTGRES_NAME = """
SELECT 'PostgreSQL ' || system_identifier || ' ' || current_database() || '.' || relnamespace::regnamespace
FROM pg_control_system(), pg_class WHERE oid = 'versions'::regclass
"""


def enrol(database: Database, blobs: Blobs) -> list[str]:
    """Put this market on the list, as it must be before it writes or frees a blob. Returns the others."""
    name, listed = _name(database, blobs), _read(blobs)
    if name not in listed:
        # Under the lock, no blob of this market's first writes can be taken for a stranger's.
        with database.locked() as connection:
            listed = _read(blobs) or _earlier_users(connection, blobs)
            blobs.write(_LIST, "".join(f"{each}\n" for each in sorted({*listed, name})).encode())
    return [each for each in listed if each != name]


def require_alone(database: Database, blobs: Blobs) -> None:
    if others := enrol(database, blobs):
        raise ConflictError(
            f"No blob was deleted, since another market may use them too ({'; '.join(others)}). If that one "
            f"is gone, or is this one before a move, take its line out of {_LIST} beside the blobs and run "
            "`learnmart verify --collect`. If not, `learnmart copy` one of them to a place of its own."
        )


def _name(database: Database, blobs: Blobs) -> str:
    if database.engine.dialect.name == "postgresql":
        with database.reading() as connection:
            return connection.exec_driver_sql(_POSTGRES_NAME).scalar_one()
    folder = Path(database.name).resolve()
    if isinstance(blobs, FolderBlobs) and blobs.folder.resolve().parent == folder:
        return "the folder above"  # wherever the two are moved
    return f"{str(folder)!r} on {platform.node()}"


def _read(blobs: Blobs) -> list[str]:
    stream = blobs.open(_LIST)
    if stream is None:
        return []
    with stream:
        lines = stream.read().decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _earlier_users(connection: sa.Connection, blobs: Blobs) -> list[str]:
    """Earlier releases kept no list, so only their blobs show that they were here."""
    used = set(connection.scalars(sa.select(uses.c.digest).distinct()))
    with suppress(DeniedError):  # a role need not be allowed to list them
        if any(DIGEST.fullmatch(name) and name not in used for name, _ in blobs.scan()):
            return [_UNKNOWN]
    return []

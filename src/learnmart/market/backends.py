"""Chooses a market's back end from its location."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from learnmart.errors import UsageError, require_extra
from learnmart.market.protocol import Backend
from learnmart.market.store.blobs import Blobs, FolderBlobs
from learnmart.storage import PathLike

if TYPE_CHECKING:
    from learnmart.market.store.stored import StoredMarket

CATALOG_FILE = "catalog.sqlite"

_QUICK_TO_LOAD = 500
# For each choice of index, the sizes of market up to which a search loads it into memory, and is exact.
_LIMITS = {"auto": (_QUICK_TO_LOAD, 20_000), "pgvector": (0, 0), "memory": (math.inf, math.inf)}


def open_backend(location: PathLike, token: str | None = None, blobs: PathLike | None = None) -> Backend:
    """The market in a folder, at an http(s):// address or in a postgresql:// database. Nothing is written."""
    if _scheme(location) in ("http", "https"):
        from learnmart.market.http.remote import RemoteMarket

        return RemoteMarket(str(location), token)
    return open_stored(location, blobs)


def open_stored(location: PathLike, blobs: PathLike | None = None) -> "StoredMarket":
    """The market in a folder or a database, for work that cannot be done through a server."""
    from learnmart.market.store.database import SqliteDatabase
    from learnmart.market.store.stored import StoredMarket

    scheme = _scheme(location)
    if scheme in ("postgresql", "postgres", "postgresql+psycopg"):
        return _open_postgres(str(location), blobs)
    if scheme in ("http", "https"):
        raise UsageError("This needs the market's own folder or postgresql:// address, not its server's.")
    if scheme:
        raise UsageError(
            f"A market is a folder, an http(s):// address or a postgresql:// one, not {scheme}://."
        )
    folder = Path(location).expanduser().absolute()
    if folder.is_file():
        raise UsageError(f"{folder} is a file, but a market is a folder. Name a folder, new or existing.")
    database = SqliteDatabase(folder / CATALOG_FILE)
    return StoredMarket(database, _open_blobs(blobs or folder / "blobs"), _QUICK_TO_LOAD, math.inf)


def _open_postgres(location: str, blobs: PathLike | None) -> "StoredMarket":
    for module in ("psycopg", "pgvector"):
        require_extra(module, "postgres", "A PostgreSQL market")
    import sqlalchemy as sa

    from learnmart.market.store.database import PostgresDatabase
    from learnmart.market.store.stored import StoredMarket

    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError("Write the database's address as postgresql://USER@HOST:PORT/DATABASE.") from None
    blobs = blobs or url.normalized_query.get("blobs", [None])[-1]
    if not blobs:
        raise UsageError(
            "A PostgreSQL market needs a place for its blobs. End its address with ?blobs=s3://BUCKET/PREFIX "
            "or ?blobs=FOLDER."
        )
    limits = _LIMITS.get(url.normalized_query.get("index", ["auto"])[-1])
    if limits is None:
        raise UsageError("The address's index must be auto, pgvector or memory.")
    database = PostgresDatabase(url.difference_update_query(["blobs", "index"]))
    return StoredMarket(database, _open_blobs(blobs), *limits)


def _open_blobs(location: PathLike) -> Blobs:
    scheme = _scheme(location)
    if scheme == "s3":
        from learnmart.market.store.s3 import S3Blobs

        return S3Blobs(str(location))
    if scheme:
        raise UsageError(f"Blobs go in a folder or at an s3:// address, not at {scheme}://.")
    return FolderBlobs(Path(location).expanduser().absolute())


def _scheme(location: PathLike) -> str:
    scheme, separator, _ = os.fspath(location).partition("://")
    return scheme.lower() if separator else ""

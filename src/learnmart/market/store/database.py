"""Transactions on a market's catalog, which is created and migrated when it is first needed."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from learnmart.errors import DataError, FormatError, LearnmartError, StorageError, UnavailableError
from learnmart.market.store import migrations, tables
from learnmart.storage import sync_folder

_LOCK_SECONDS = 60
_WRITE_LOCK = 0x6C6561726E6D  # any number that other users of the database are unlikely to pick
# A server that vanishes in the middle of a write must not hold the lock for ever.
_POSTGRES_PATIENCE = (
    f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '10min'"
)
# For work that waits on blobs for as long as they take. Probes of the socket then notice a vanished client.
_POSTGRES_LONG_WORK = (
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL tcp_keepalives_idle = 60; "
    "SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 6"
)
# SQL_ASCII stores the client's UTF-8 as it comes.
_WHOLE_ENCODINGS = ("UTF8", "SQL_ASCII")
_NEW_DATABASE = "CREATE DATABASE market ENCODING 'UTF8' TEMPLATE template0"
_POOL = {"pool_size": 8, "max_overflow": 32, "hide_parameters": True}


class CatalogError(FormatError):
    """A catalog that is damaged or too new. On a server, that is not the caller's fault."""

    http_status = UnavailableError.http_status


@dataclass(frozen=True)
class Change:
    """A write in progress. No other write runs until it ends."""

    connection: sa.Connection
    number: int

    def record(self, actor: str, action: str, subject: str) -> None:
        """Enter this write in the audit log, and keep it. A change that is not recorded is rolled back."""
        entry = {"id": self.number, "time": time.time(), "actor": actor, "action": action, "subject": subject}
        self.connection.execute(tables.audit.insert(), entry)
        self.connection.commit()


class Database:
    """What SQLite and PostgreSQL catalogs share."""

    def __init__(self, engine: sa.Engine, name: str) -> None:
        self.engine = engine
        self.name = name
        self._revision: str | None = None
        sa.event.listen(engine, "handle_error", self._own_error)

    def exists(self) -> bool:
        """Whether the catalog has been created. An older one is brought up to date."""
        if self._revision is None:
            with self._connected() as connection:
                found = self._stored_revision(connection)
            if found not in (None, migrations.REVISION):
                # On a full or read-only disk it is read as it is.
                with suppress(StorageError):
                    self._migrate()
            self._revision = self._revision or found
        return self._revision is not None

    def is_current(self) -> bool:
        return self.exists() and self._revision == migrations.REVISION

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A connection for queries. A market that does not exist reads as empty, and is not created."""
        if self.exists():
            with self._connected() as connection:
                yield connection
        else:
            with sa.create_engine("sqlite://", poolclass=sa.NullPool).connect() as connection:
                migrations.upgrade(connection, None)
                yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection whose queries all see the catalog at one moment."""
        with self.reading() as connection:
            if connection.dialect.name == "sqlite":
                connection.commit()
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def locked(self) -> Iterator[sa.Connection]:
        """Wait for the market's one write lock. That writes nothing, so it works on a full disk."""
        with self._connected() as connection:
            self._lock(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Change]:
        """Take the lock and the next change's number."""
        self.create()
        with self.locked() as connection:
            connection.execute(tables.state.update().values(changes=tables.state.c.changes + 1))
            yield Change(connection, connection.execute(sa.select(tables.state.c.changes)).scalar_one())

    def create(self) -> None:
        if not self.is_current():
            self._migrate()

    def close(self) -> None:
        self.engine.dispose()

    def allow_pauses(self, connection: sa.Connection) -> None:
        """Let this transaction wait on other work for any length of time."""

    def _require_suitable(self, connection: sa.Connection) -> None:
        """Refuse a place in which no new catalog should be made."""

    def _own_error(self, context: sa.engine.ExceptionContext) -> None:
        # With two markets open, an error may first pass through a block of the other one.
        vars(context.original_exception)["database"] = self

    def _lock(self, connection: sa.Connection) -> None:
        raise NotImplementedError

    def _explain(self, error: BaseException) -> LearnmartError:
        raise NotImplementedError

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise UnavailableError(f"The market {self.name} is too busy. Try again shortly.") from error
        except sa.exc.DBAPIError as error:
            raise getattr(error.orig, "database", self)._explain(error.orig or error) from error
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise self._explain(error) from error

    def _migrate(self) -> None:
        with self.locked() as connection:
            found = self._stored_revision(connection)
            if found is None:
                self._require_suitable(connection)
            migrations.upgrade(connection, found)
            connection.commit()
        self._revision = migrations.REVISION

    def _stored_revision(self, connection: sa.Connection) -> str | None:
        found = migrations.revision(connection)
        if found is not None and found not in migrations.KNOWN:
            raise CatalogError(
                f"The market {self.name} was written by a newer learnmart. Upgrade learnmart to open it."
            )
        return found


class SqliteDatabase(Database):
    """A catalog in one file.

    It keeps SQLite's rollback journal: unlike the write-ahead log, that can be read on a full or read-only
    disk, and leaves one file to copy.
    """

    def __init__(self, path: Path) -> None:
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": _LOCK_SECONDS}, **_POOL
        )
        sa.event.listen(engine, "connect", _configure_sqlite)
        super().__init__(engine, str(path.parent))
        self._path = path
        self._inode: int | None = None

    def exists(self) -> bool:
        try:
            inode = self._path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise self._explain(error) from error
        if inode != self._inode:
            # The file was deleted or restored, and open connections would go on using the old one.
            self._inode, self._revision = inode, None
            self.engine.dispose()
        return super().exists()

    def create(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(
                f"Cannot create the market {self.name}: {error.strerror}. Choose another folder."
            ) from error
        super().create()

    def _lock(self, connection: sa.Connection) -> None:
        # EXTRA also flushes the removal of the journal, which is the commit, and fails where it cannot.
        connection.exec_driver_sql(f"PRAGMA synchronous = {'EXTRA' if self._flushes_folder else 'FULL'}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @cached_property
    def _flushes_folder(self) -> bool:
        try:
            return sync_folder(self._path.parent)
        except OSError as error:
            raise self._explain(error) from error

    def _explain(self, error: BaseException) -> LearnmartError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return UnavailableError(f"The market {self.name} is busy with another write. Try again shortly.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return CatalogError(f"The catalog {self._path} is damaged ({error}). Restore it from a copy.")
        return StorageError(
            f"Cannot use the catalog {self._path}: {error}. Check the disk's free space and permissions."
        )


class PostgresDatabase(Database):
    """A catalog that several servers share.

    No lock, setting or prepared statement outlives its transaction, so a pooler may share the connections.
    """

    def __init__(self, url: sa.URL) -> None:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
            pool_pre_ping=True,
            connect_args={"client_encoding": "utf8", "prepare_threshold": None},
            **_POOL,
        )
        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True))

    def allow_pauses(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(_POSTGRES_LONG_WORK)

    def _require_suitable(self, connection: sa.Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in _WHOLE_ENCODINGS:
            raise CatalogError(
                f"The database {self.name} is in {encoding}, which cannot hold every name and keyword. "
                f"Use one made with: {_NEW_DATABASE}."
            )

    def _lock(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(_POSTGRES_PATIENCE)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))

    def _explain(self, error: BaseException) -> LearnmartError:
        cause = str(error).partition("\n")[0]
        state = getattr(error, "sqlstate", None)
        if state == "42P07":
            return CatalogError(
                f"The database {self.name} has another application's table ({cause}). Use another, or run "
                "CREATE SCHEMA learnmart and end the address with &options=-csearch_path=learnmart,public."
            )
        if state == "22P05":
            return DataError(
                f"The encoding of the database {self.name} lacks a character of this text. Change the text, "
                f"or `learnmart copy` the market to a database made with: {_NEW_DATABASE}."
            )
        if state == "42704" and "halfvec" in cause:
            return CatalogError(
                f"The database {self.name} needs pgvector 0.7 or later, in a schema on its search path. "
                "Install that, and run ALTER EXTENSION vector UPDATE."
            )
        if state == "42501":
            return UnavailableError(
                f"Cannot use the database {self.name}: {cause}. Grant the role all of the market's tables. "
                "After upgrading learnmart, first run `learnmart index` as their owner."
            )
        if state == "53100":
            return StorageError(f"The database {self.name} is out of space: {cause}. Free some and retry.")
        return UnavailableError(f"Cannot use the database {self.name}: {cause}. Check it, then try again.")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA secure_delete = ON")  # a purge must leave no trace

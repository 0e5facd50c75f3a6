"""Transactions on a market's catalog, which is created and migrated when it is first needed."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from learnmart.errors import FormatError, LearnmartError, StorageError, UnavailableError
from learnmart.market.store import tables

_LOCK_SECONDS = 60
_WRITE_LOCK = 0x6C6561726E6D  # any number that other users of the database are unlikely to pick
# A server that vanishes in the middle of a write must not hold the lock for ever.
_POSTGRES_PATIENCE = (
    f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '10min'"
)
_POOL = {"pool_size": 8, "max_overflow": 32, "hide_parameters": True}
# Alembic keeps the running migration in a global.
_MIGRATING = threading.Lock()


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
        self._current = False

    def exists(self) -> bool:
        """Whether the catalog has been created. An older one is brought up to date."""
        if not self._current:
            with self._connected() as connection:
                revision = _revision(connection)
            if revision is None:
                return False
            if revision != tables.REVISION:
                self._migrate()
            self._current = True
        return True

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A connection for queries. A market that does not exist reads as empty, and is not created."""
        if self.exists():
            with self._connected() as connection:
                yield connection
        else:
            with sa.create_engine("sqlite://", poolclass=sa.NullPool).connect() as connection:
                tables.metadata.create_all(connection, checkfirst=False)
                connection.execute(tables.state.insert(), {"changes": 0})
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
        self.create()
        with self._connected() as connection:
            self._lock(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Change]:
        """Take the lock and the next change's number."""
        with self.locked() as connection:
            connection.execute(tables.state.update().values(changes=tables.state.c.changes + 1))
            yield Change(connection, connection.execute(sa.select(tables.state.c.changes)).scalar_one())

    def create(self) -> None:
        if not self.exists():
            self._migrate()
            self._current = True

    def close(self) -> None:
        self.engine.dispose()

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
            raise self._explain(error.orig or error) from error
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise self._explain(error) from error

    def _migrate(self) -> None:
        from alembic import command, config, script

        settings = config.Config()
        settings.set_main_option("script_location", "learnmart.market.store:migrations")
        known = {step.revision for step in script.ScriptDirectory.from_config(settings).walk_revisions()}
        with _MIGRATING, self._connected() as connection:
            self._lock(connection)
            if _revision(connection) not in {None, *known}:
                raise CatalogError(
                    f"The market {self.name} was written by a newer learnmart. Upgrade learnmart to open it."
                )
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")
            connection.commit()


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
            self._inode, self._current = inode, False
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
        connection.exec_driver_sql("BEGIN IMMEDIATE")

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
    """A catalog that several servers share."""

    def __init__(self, url: sa.URL) -> None:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
            pool_pre_ping=True,
            **_POOL,
        )
        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True))

    def _lock(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(_POSTGRES_PATIENCE)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))

    def _explain(self, error: BaseException) -> LearnmartError:
        cause = str(error).partition("\n")[0]
        if getattr(error, "sqlstate", None) == "53100":
            return StorageError(f"The database {self.name} is out of space: {cause}. Free some and retry.")
        return UnavailableError(f"Cannot use the database {self.name}: {cause}. Check it, then try again.")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # EXTRA also flushes the removal of the journal, which is the commit. A purge must leave no trace.
    connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

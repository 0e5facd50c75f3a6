"""Transactions on a market's catalog, which is created and migrated when it is first needed."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from learnmart.errors import DataError, FormatError, LearnmartError, StorageError, UnavailableError
from learnmart.market.store import tables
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
_ALEMBIC_TABLE = "alembic_version"
_OWN_TABLE = "learnmart_version"
# The search index has migrations of its own, so that releases without it still open the catalog.
SEARCH_VERSION_TABLE, SEARCH_REVISION = "learnmart_search_version", "0001"
# SQL_ASCII stores the client's UTF-8 as it comes.
_WHOLE_ENCODINGS = ("UTF8", "SQL_ASCII")
_NEW_DATABASE = "CREATE DATABASE market ENCODING 'UTF8' TEMPLATE template0"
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
        sa.event.listen(engine, "handle_error", self._own_error)

    def exists(self) -> bool:
        """Whether the catalog has been created. An older one is brought up to date."""
        if not self._current:
            with self._connected() as connection:
                revision = _revision(connection, self._version_table(connection))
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

    def allow_pauses(self, connection: sa.Connection) -> None:
        """Let this transaction wait on other work for any length of time."""
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(_POSTGRES_LONG_WORK)

    def _version_table(self, connection: sa.Connection) -> str:
        return _ALEMBIC_TABLE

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

    def _migrate(self, search_table: str | None = None) -> None:
        """Bring the catalog up to date or, given its version table, the search index."""
        from alembic import command, config, script

        settings = config.Config()
        settings.set_main_option("script_location", "learnmart.market.store:migrations")
        if search_table:
            settings.set_main_option("path_separator", "newline")
            settings.set_main_option("version_locations", "learnmart.market.store:migrations/search")
        known = {step.revision for step in script.ScriptDirectory.from_config(settings).walk_revisions()}
        with _MIGRATING, self._connected() as connection:
            self._lock(connection)
            table = search_table or self._version_table(connection)
            if (revision := _revision(connection, table)) is None:
                self._require_suitable(connection)
            elif revision not in known:
                raise CatalogError(
                    f"The market {self.name} was written by a newer learnmart. Upgrade learnmart to open it."
                )
            settings.attributes.update(connection=connection, version_table=table)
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
    """A catalog that several servers share."""

    def __init__(self, url: sa.URL) -> None:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
            pool_pre_ping=True,
            connect_args={"client_encoding": "utf8"},
            **_POOL,
        )
        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True))
        self._tried_search = False

    def create(self) -> None:
        super().create()
        if not self._tried_search:
            self._tried_search = True
            # A role that may not add tables can still write, and the market is then searched without them.
            with suppress(LearnmartError):
                self.migrate_search()

    def migrate_search(self) -> None:
        """Add the tables of the search index, or bring them up to date."""
        with self._connected() as connection:
            revision = _revision(connection, SEARCH_VERSION_TABLE)
        if revision != SEARCH_REVISION:
            self._migrate(SEARCH_VERSION_TABLE)

    def limit_waits(self, connection: sa.Connection) -> None:
        """For a transaction that takes locks."""
        connection.exec_driver_sql(_POSTGRES_PATIENCE)

    @contextmanager
    def maintaining(self) -> Iterator[sa.Connection]:
        """A connection outside any transaction, for statements that take as long as they take."""
        with self._connected() as connection:
            try:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql("SET statement_timeout = 0; SET lock_timeout = 0")
                yield connection
            finally:
                connection.invalidate()  # its settings and locks end with it

    def _version_table(self, connection: sa.Connection) -> str:
        """Alembic's usual table may be another application's. Markets made by 0.1.0 use it, though."""
        has = sa.inspect(connection).has_table
        older = not has(_OWN_TABLE) and all(map(has, (_ALEMBIC_TABLE, "specifications", "uses", "axes")))
        return _ALEMBIC_TABLE if older else _OWN_TABLE

    def _require_suitable(self, connection: sa.Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in _WHOLE_ENCODINGS:
            raise CatalogError(
                f"The database {self.name} is in {encoding}, which cannot hold every name and keyword. "
                f"Use one made with: {_NEW_DATABASE}."
            )

    def _lock(self, connection: sa.Connection) -> None:
        self.limit_waits(connection)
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
        if state == "53100":
            return StorageError(f"The database {self.name} is out of space: {cause}. Free some and retry.")
        return UnavailableError(f"Cannot use the database {self.name}: {cause}. Check it, then try again.")


def _revision(connection: sa.Connection, table: str) -> str | None:
    if not sa.inspect(connection).has_table(table):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {table}").scalar()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA secure_delete = ON")  # a purge must leave no trace

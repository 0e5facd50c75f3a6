"""pgvector's HNSW indexes, one for each space in each table of points.

The queries never name an index. While one is missing or unfinished, PostgreSQL reads every point instead.
"""

import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from learnmart.market.protocol import Filters
from learnmart.market.store import keywords
from learnmart.market.store.tables import versions
from learnmart.market.store.vectors import driver
from learnmart.progress import announce

MAX_DIMENSIONS = 4_000

_MAX_BREADTH = 1_000
# Sparser than pgvector's default, and quicker to build: candidates are many, and are then ranked exactly.
_GRAPH = "m = 12, ef_construction = 40"
# Held by whoever builds an index.
_BUILD_LOCK = 0x6C6561726E69
# Fewer points are read as fast as an index finds them.
_WORTH_INDEXING = 1_000
# Anyone who may publish can name a new space, and must not get an index for each.
_MOST_EARLY = 16


@dataclass(frozen=True)
class Points:
    """A table with a `space` and a `point` in each row, and how its points are compared."""

    table: str
    columns: str
    operator: str
    operator_class: str

    def nearest(
        self,
        connection: sa.Connection,
        space: str,
        point: np.ndarray,
        count: int,
        filters: Filters | None = None,
    ) -> list[tuple[Any, ...]]:
        """The rows with the nearest points, nearest first. An index may give fewer than `count`."""
        kept, values = _kept(filters or Filters())
        sized = f"halfvec({len(point)})"
        # A prepared statement uses a partial index only if the space is in its text.
        statement = (
            f"SELECT {self.columns} FROM {self.table} WHERE space = '{space}' {kept} "
            f"ORDER BY point::{sized} {self.operator} %(point)s::{sized} LIMIT {count}"
        )
        return driver.fetch(connection, statement, point=driver.to_text(point), **values)

    def index_name(self, space: str) -> str:
        return f"{self.table}_in_{space}"

    def index_definition(self, space: str, dimensions: int) -> str:
        points = f"(point::halfvec({dimensions})) {self.operator_class}"
        graph = f"USING hnsw ({points}) WITH ({_GRAPH})"
        return f"{self.index_name(space)} ON {self.table} {graph} WHERE space = '{space}'"


MEANS = Points("search_means", "holder", "<->", "halfvec_l2_ops")
# A mix of classes is shorter than any of them, so only its direction says which they are.
LANDMARKS = Points("search_landmarks", "id, members", "<=>", "halfvec_cosine_ops")


def version(connection: sa.Connection) -> str:
    return str(
        connection.exec_driver_sql("SELECT extversion FROM pg_extension WHERE extname = 'vector'").scalar()
    )


def prepare(connection: sa.Connection, breadth: int, pgvector: str) -> None:
    """Set up a transaction that asks for up to `breadth` points at a time."""
    settings = ["work_mem = '32MB'", "jit = off", f"hnsw.ef_search = {min(breadth, _MAX_BREADTH)}"]
    if tuple(map(int, pgvector.split(".")[:2])) >= (0, 8):
        # Or a scan ends after that many points, however few of them a filter keeps.
        settings.append("hnsw.iterative_scan = relaxed_order")
    connection.exec_driver_sql("; ".join(f"SET LOCAL {each}" for each in settings))


def build_early(connection: sa.Connection, space: str, dimensions: int) -> None:
    """Index a space in this transaction, if the market is still so small that this takes no time."""
    if _is_valid(connection, MEANS.index_name(space)) is not None:
        return
    allowed = connection.exec_driver_sql(
        f"SELECT pg_has_role(relowner, 'USAGE') AND pg_try_advisory_xact_lock({_BUILD_LOCK}) "
        f"AND NOT EXISTS (SELECT FROM search_means OFFSET {_WORTH_INDEXING}) "
        f"AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid OFFSET {_MOST_EARLY}) "
        "FROM pg_class WHERE oid = 'search_means'::regclass"
    )
    for points in (MEANS, LANDMARKS) if allowed.scalar() else ():
        connection.exec_driver_sql(f"CREATE INDEX IF NOT EXISTS {points.index_definition(space, dimensions)}")


def build_missing(connection: sa.Connection, *, wait: bool) -> bool:
    """Build the indexes that large spaces lack, beside all reads and writes, unless another process is.

    Returns whether it had its turn. The connection must commit by itself, and be closed afterwards.
    """
    # A statement that waited for the lock would deadlock with the build, which waits for all statements.
    while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_BUILD_LOCK))):
        if not wait:
            return False
        time.sleep(1)
    # One core is all that a build may take from the searches.
    connection.exec_driver_sql("SET max_parallel_maintenance_workers = 0")
    for points in (MEANS, LANDMARKS):
        large = f"SELECT space FROM {points.table} GROUP BY space HAVING count(*) > {_WORTH_INDEXING}"
        width = f"SELECT vector_dims(point) FROM {points.table} WHERE space = %(space)s LIMIT 1"
        for (space,) in driver.fetch(connection, large):
            if not _is_valid(connection, points.index_name(space)):
                announce(f"Building {points.index_name(space)}.")
                # A build that was cut off leaves an index that no query uses.
                connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {points.index_name(space)}")
                for (dimensions,) in driver.fetch(connection, width, space=space):
                    definition = points.index_definition(space, dimensions)
                    connection.exec_driver_sql(f"CREATE INDEX CONCURRENTLY {definition}")
    return True


def _is_valid(connection: sa.Connection, index: str) -> bool | None:
    """None if there is no such index."""
    state = sa.text("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(:name)")
    return connection.execute(state, {"name": index}).scalar()


@lru_cache(maxsize=64)
def _kept(filters: Filters) -> tuple[str, dict[str, Any]]:
    """A condition on `holder`, and the values that it binds."""
    if not (wanted := keywords.conditions(filters)):
        return "", {}
    compiled = sa.select(versions.c.id).where(*wanted).compile(dialect=postgresql.psycopg.dialect())
    return f"AND holder IN ({compiled})", dict(compiled.params)

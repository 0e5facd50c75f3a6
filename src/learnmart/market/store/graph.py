"""pgvector's graph, which finds the candidates for a search of a large PostgreSQL market.

A user's mean may lie anywhere in the hull of an owner's class means, and a graph holds only points. So
`search_points` has points along the hull's edges.
"""

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
import psycopg
import sqlalchemy as sa
from pgvector import HalfVector
from pgvector.psycopg import register_vector

from learnmart.market.store.hulls import stored_name
from learnmart.search.segments import Segment

POINTS = sa.table("search_points", sa.column("holder"))

# Each has one HNSW graph for all the spaces that fit in it, so that a new space needs no new index.
_WIDTHS = (384, 512, 768, 1024, 2000, 4000)
_ALONG_EDGE = (1 / 8, 1 / 2, 7 / 8)
# Edges grow with the square of the classes, so only so many of an owner's commonest have any.
_MOST_JOINED = 12

_TABLES = """
CREATE EXTENSION IF NOT EXISTS vector;
CREATE TABLE search_points (holder bigint NOT NULL, space text NOT NULL, point halfvec NOT NULL);
CREATE INDEX search_points_by_holder ON search_points (holder);
ALTER TABLE search_hulls ALTER record SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)
"""
# Without statistics the planner would rather sort. Before pgvector 0.8, a scan ends after its first batch.
_SETTINGS = """
SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
SET LOCAL hnsw.ef_search = 500;
SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true),
       set_config('hnsw.max_scan_tuples', '100000', true)
FROM pg_extension WHERE extname = 'vector' AND extversion NOT LIKE '0.7.%'
"""


class Graph:
    """The points in one space, for the length of a transaction."""

    def __init__(self, connection: sa.Connection, space: str, dimensions: int) -> None:
        self._driver = cast(psycopg.Connection, connection.connection.driver_connection)
        if self._driver.adapters.types.get("halfvec") is None:
            register_vector(self._driver)
        self._name = stored_name(space, dimensions)
        self._width = next((width for width in _WIDTHS if dimensions <= width), _WIDTHS[-1])

    def has_holders(self, count: int) -> bool:
        query = "SELECT 1 FROM search_hulls WHERE space = %s OFFSET %s LIMIT 1"
        return bool(self._driver.execute(query, [self._name, count - 1]).fetchall())

    def nearest(self, mean: np.ndarray, counts: Iterable[int]) -> Iterator[list[int]]:
        """The holders of the points that are nearest in direction, in order, for each of rising `counts`."""
        query = (
            f"SELECT holder FROM search_points WHERE vector_dims(point) = {self._width} AND space = %s "
            f"ORDER BY point::halfvec({self._width}) <#> %s"
        )
        self._driver.execute(_SETTINGS)
        with self._driver.cursor("nearest") as cursor:
            cursor.execute(query, [self._name, HalfVector(self._in_graph(mean))])
            holders: list[int] = []
            for count in counts:
                holders += [holder for (holder,) in cursor.fetchmany(count - len(holders))]
                if len(holders) < count:
                    return
                yield holders

    def add(self, segment: Segment) -> None:
        owned = zip(segment.entries, segment.hulls.shares.T, segment.hulls.gram.T, strict=True)
        with self._driver.cursor().copy("COPY search_points FROM STDIN (FORMAT BINARY)") as stream:
            stream.set_types(["int8", "text", "halfvec"])
            for entry, shares, gram in owned:
                for point in self._in_graph(_points(entry.means, shares, gram)):
                    stream.write_row((entry.key, self._name, HalfVector(point)))

    def _in_graph(self, vectors: np.ndarray) -> np.ndarray:
        """Padded or cut to the graph's width, with signs of its own that keep other spaces far away."""
        kept = vectors[..., : self._width]
        flips = np.frombuffer(hashlib.shake_128(self._name.encode()).digest(kept.shape[-1]), np.int8) < 0
        padded = np.zeros((*kept.shape[:-1], self._width), np.float16)
        padded[..., : len(flips)] = np.where(flips, -kept, kept)
        return padded


def create(connection: sa.Connection) -> None:
    connection.exec_driver_sql(_TABLES)
    build_graphs(connection)


def drop_graphs(connection: sa.Connection) -> None:
    connection.exec_driver_sql(f"DROP INDEX {', '.join(f'search_points_{width}' for width in _WIDTHS)}")


def build_graphs(connection: sa.Connection) -> None:
    # A parallel build needs more shared memory than a container has by default.
    connection.exec_driver_sql(
        "SET LOCAL statement_timeout = 0; SET LOCAL max_parallel_maintenance_workers = 0"
    )
    for width in _WIDTHS:
        connection.exec_driver_sql(
            f"CREATE INDEX search_points_{width} ON search_points USING hnsw "
            f"((point::halfvec({width})) halfvec_ip_ops) WHERE vector_dims(point) = {width}"
        )


def _points(means: np.ndarray, shares: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Mixes of the means: the owner's own, each rare class alone, and a few of each two common classes."""
    commonest = np.eye(len(means))[np.argsort(-shares, kind="stable")]
    edges = itertools.combinations(commonest[:_MOST_JOINED], 2)
    mixes = [(1 - along) * first + along * second for first, second in edges for along in _ALONG_EDGE]
    if len(means) != 2:
        mixes += [shares, *commonest[_MOST_JOINED:]]
    weights = np.array(mixes)
    points = weights @ means
    # `gram` is without the privacy noise, which would make a small owner's points look further off.
    lengths = np.maximum(np.vecdot(weights @ gram, weights), np.vecdot(points, points) / 4)
    return points / np.sqrt(lengths + 1e-12)[:, None]

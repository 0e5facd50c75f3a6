"""PostgreSQL's search index of text and picture learnwares, which every write keeps whole.

A user's mean may lie anywhere in the hull of an owner's class means, and an index holds only points. So
`search_points` has points along the hull's edges, and `search_hulls` what gives the distance to all of it.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
import psycopg
import sqlalchemy as sa
from pgvector import HalfVector
from pgvector.psycopg import register_vector

from learnmart.market.store.entries import ENTRIES, apply
from learnmart.market.store.tables import LISTED, versions
from learnmart.progress import announce, track
from learnmart.search.index import SpecIndex
from learnmart.search.segments import Hulls, Segment
from learnmart.storage import digest

MAX_DIMENSIONS = 16_000  # pgvector's, for a column

# Each has one HNSW graph for all the spaces that fit in it, so that a new space needs no new index.
_WIDTHS = (384, 512, 768, 1024, 2000, 4000)
_ALONG_EDGE = (1 / 8, 1 / 2, 7 / 8)
# Edges grow with the square of the classes, so only so many of an owner's commonest have any.
_MOST_JOINED = 12
_BATCH = 1_000

_TABLES = """
CREATE EXTENSION IF NOT EXISTS vector;
CREATE TABLE search_points (holder bigint NOT NULL, space text NOT NULL, point halfvec NOT NULL);
CREATE INDEX search_points_by_holder ON search_points (holder);
CREATE TABLE search_hulls (
    holder bigint, space text, hull bytea NOT NULL, means halfvec[] NOT NULL, PRIMARY KEY (holder, space)
) WITH (toast_tuple_target = 8160);
CREATE INDEX search_hulls_by_space ON search_hulls (space, holder);
ALTER TABLE search_hulls ALTER hull SET STORAGE EXTERNAL, ALTER means SET STORAGE EXTERNAL
"""
_POINTS, _HULLS = (sa.table(name, sa.column("holder")) for name in ("search_points", "search_hulls"))
# Without statistics the planner would rather sort. Before pgvector 0.8, a scan ends after its first batch.
_SETTINGS = """
SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
SET LOCAL hnsw.ef_search = 500;
SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true),
       set_config('hnsw.max_scan_tuples', '100000', true)
FROM pg_extension WHERE extname = 'vector' AND extversion NOT LIKE '0.7.%'
"""
_ESTIMATED = """
SELECT holder, hull, ARRAY(SELECT inner_product(unnest(means), %s)) FROM search_hulls
WHERE space = %s AND holder = ANY((SELECT %b::bigint[])::bigint[])
"""


class Estimate(NamedTuple):
    distance: float
    key: int
    classes: int


class Space:
    """The index's learnwares in one space, for the length of a transaction."""

    def __init__(self, connection: sa.Connection, space: str, dimensions: int) -> None:
        self._driver = cast(psycopg.Connection, connection.connection.driver_connection)
        if self._driver.adapters.types.get("halfvec") is None:
            register_vector(self._driver)
        self._name = digest(f"{dimensions} {space}".encode())[:16]  # which holds no NUL
        self._width = next((width for width in _WIDTHS if dimensions <= width), _WIDTHS[-1])

    def holders(self, most: int | None = None) -> list[int]:
        query = "SELECT ARRAY(SELECT holder FROM search_hulls WHERE space = %s LIMIT %s)"
        ((keys,),) = self._driver.execute(query, [self._name, most], binary=True)
        return list(keys)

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

    def estimate(self, mean: np.ndarray, length: float, keys: Iterable[int]) -> list[Estimate]:
        """By the embedded index's fast pass, given the mean's squared length. Skips unknown keys."""
        values, by_classes = [HalfVector(mean), self._name, list(keys)], defaultdict(list)
        for row in self._driver.execute(_ESTIMATED, values, binary=True).fetchall():
            by_classes[len(row[2])].append(row)
        estimates: list[Estimate] = []
        for classes, rows in by_classes.items():
            holders, packed, products = zip(*rows, strict=True)
            records = np.frombuffer(b"".join(packed), _record(classes))
            hulls = Hulls(*(records[name].T for name in Hulls._fields))
            distances = hulls.estimate(np.array(products).T, np.array(length))
            estimates += map(Estimate, distances.tolist(), holders, itertools.repeat(classes))
        return estimates

    def add(self, segment: Segment) -> None:
        records = np.empty(len(segment.keys), _record(len(segment.hulls.shares)))
        for name, values in segment.hulls._asdict().items():
            records[name] = values.T
        hulls, points = [], []
        for entry, record in zip(segment.entries, records, strict=True):
            hulls.append((entry.key, self._name, record.tobytes(), list(map(HalfVector, entry.means))))
            own = self._in_graph(_points(entry.means, record["shares"], record["gram"]))
            points += [(entry.key, self._name, HalfVector(point)) for point in own]
        self._copy("search_hulls", ["int8", "text", "bytea", "halfvec[]"], hulls)
        self._copy("search_points", ["int8", "text", "halfvec"], points)

    def _copy(self, table: str, types: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        with self._driver.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as stream:
            stream.set_types(types)
            for row in rows:
                stream.write_row(row)

    def _in_graph(self, vectors: np.ndarray) -> np.ndarray:
        """Padded or cut to the graph's width, with signs of its own that keep other spaces far away."""
        kept = vectors[..., : self._width]
        flips = np.frombuffer(hashlib.shake_128(self._name.encode()).digest(kept.shape[-1]), np.int8) < 0
        padded = np.zeros((*kept.shape[:-1], self._width), np.float16)
        padded[..., : len(flips)] = np.where(flips, -kept, kept)
        return padded


def create(connection: sa.Connection) -> None:
    connection.exec_driver_sql(_TABLES)
    _build_graphs(connection)


def refresh(connection: sa.Connection, key: int | None = None) -> None:
    """Make the index hold one version, or each, if and only if it is listed. Needs the write lock."""
    chosen = sa.select(versions.c.id).where(versions.c.kind != "table")
    if key is not None:
        chosen = chosen.where(versions.c.id == key)
    if gone := connection.scalars(chosen.where(~LISTED, _is_held())).all():
        for table in (_POINTS, _HULLS):
            connection.execute(table.delete().where(table.c.holder == sa.any_(sa.literal(gone))))
    missing = connection.scalars(chosen.where(LISTED, ~_is_held())).all()
    # A graph is built many times faster than it is filled.
    afresh = len(missing) > _BATCH and not connection.scalar(sa.select(sa.exists(_HULLS.select())))
    if afresh:
        connection.exec_driver_sql(f"DROP INDEX {', '.join(f'search_points_{width}' for width in _WIDTHS)}")
    starts = range(0, len(missing), _BATCH)
    for start in track(starts, "Indexing") if key is None else starts:
        index = SpecIndex()
        apply(index, connection.execute(ENTRIES.where(versions.c.id.in_(missing[start : start + _BATCH]))))
        for segment in index.segments():
            space, dimensions = segment.entries[0].space
            if dimensions <= MAX_DIMENSIONS:
                Space(connection, space, dimensions).add(segment)
    if afresh:
        announce("Building the search index.")
        _build_graphs(connection)
        connection.exec_driver_sql("ANALYZE versions, specifications, uses, terms, search_hulls")


def _is_held() -> sa.Exists:
    return sa.exists().where(_HULLS.c.holder == versions.c.id)


def _build_graphs(connection: sa.Connection) -> None:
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


@cache
def _record(classes: int) -> np.dtype:
    """One entry of `Hulls`. This is stored: a change needs a migration that empties the index."""
    square = (classes, classes)
    shapes = {"gram": square, "slope": square, "intercept": (classes,), "shares": (classes,)}
    return np.dtype([(name, "<f4", shapes.get(name, ())) for name in Hulls._fields])

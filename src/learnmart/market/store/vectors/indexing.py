"""Brings the search index up to the catalog, whichever release wrote that.

The index records the last change that it holds. A search ranks any later versions itself, so the index may
lag, and no write waits for it to be built.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa

from learnmart.errors import LearnmartError
from learnmart.market.store.database import SEARCH_REVISION, SEARCH_VERSION_TABLE, PostgresDatabase
from learnmart.market.store.ranking import ENTRIES, apply
from learnmart.market.store.tables import versions
from learnmart.market.store.vectors import driver, hnsw, hulls, landmarks, postings
from learnmart.progress import track
from learnmart.search.index import SpecIndex
from learnmart.search.segments import Segment

_LOGGER = logging.getLogger("learnmart.index")
_BATCH, _WITH_A_WRITE = 1_000, 10
_POLL_SECONDS, _RETRY_SECONDS = 5, 60
# How many changes pass between two looks for a space that has grown enough to need an index.
_LOOK_EVERY = 1_000
_TABLES = ("search_progress", "search_means", "search_landmarks", "search_postings", "search_hulls")
_MEANS = {"holder": "int8", "space": "text", "point": "bytea"}
_PROGRESS = "SELECT changes FROM search_progress"


def is_usable(connection: sa.Connection, *, writing: bool = False) -> bool:
    """Whether the index is there, in the form that this release knows, and open to this role."""
    needs = [(SEARCH_VERSION_TABLE, "SELECT")]
    rights = ("SELECT", "INSERT", "UPDATE", "DELETE") if writing else ("SELECT",)
    needs += [(table, right) for table in _TABLES for right in rights]
    granted = " AND ".join(f"has_table_privilege(to_regclass('{name}'), '{right}')" for name, right in needs)
    if not connection.exec_driver_sql(f"SELECT {granted}").scalar():
        return False
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {SEARCH_VERSION_TABLE}").scalar()
    return revision == SEARCH_REVISION


def identity(connection: sa.Connection) -> int | None:
    """A number that changes if the index is made afresh."""
    return connection.exec_driver_sql("SELECT to_regclass('search_progress')::oid").scalar()


def unindexed(connection: sa.Connection, most: int) -> list[int]:
    """Up to `most` versions of text or pictures that have changed since the index last looked."""
    newer = _newer(connection.exec_driver_sql(_PROGRESS).scalar_one(), most)
    return list(connection.scalars(newer))


def follow(connection: sa.Connection, key: int) -> None:
    """Index a version in the transaction that changed it, unless another process is indexing."""
    if not is_usable(connection, writing=True):
        return
    if connection.scalar(sa.select(versions.c.status).where(versions.c.id == key)) == "purged":
        connection.exec_driver_sql(f"{_PROGRESS} FOR UPDATE")
        _remove(connection, [key])
    seen = connection.exec_driver_sql(f"{_PROGRESS} FOR UPDATE SKIP LOCKED").scalar()
    if seen is not None:
        handled, spaces = _advance(connection, seen, _WITH_A_WRITE)
        # An index is built many times faster than it is filled, so it waits for the end of a backlog.
        for space, dimensions in spaces.items() if handled < _WITH_A_WRITE else ():
            hnsw.build_early(connection, space, dimensions)


def update(database: PostgresDatabase, stop: threading.Event | None = None) -> bool:
    """Finish the index. It is safe beside any other work, and goes on from where it was cut off.

    Given a way to `stop`, it does not wait for another process's build. Returns whether it finished.
    """
    database.migrate_search()
    added = _catch_up(database, stop)
    if stop is not None and stop.is_set():
        return False
    with database.maintaining() as connection:
        if added >= _BATCH:
            # Postings are then read from their index alone.
            connection.exec_driver_sql(f"VACUUM (ANALYZE, SKIP_LOCKED) {', '.join(_TABLES)}")
        return hnsw.build_missing(connection, wait=stop is None)


@contextmanager
def in_background(database: PostgresDatabase) -> Iterator[None]:
    """Keep the index up to date during this block."""
    stop = threading.Event()
    # A build that is under way goes on in the database, so there is nothing to wait for at the end.
    threading.Thread(target=_keep_up, args=(database, stop), name="indexing", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _keep_up(database: PostgresDatabase, stop: threading.Event) -> None:
    pause, looked = 0, None
    while not stop.wait(pause):
        pause = _POLL_SECONDS
        try:
            with database.reading() as connection:
                last = connection.scalar(sa.select(sa.func.max(versions.c.changed)))
            if last is not None and (looked is None or abs(last - looked) >= _LOOK_EVERY):
                looked = last if update(database, stop) else None
            elif last is not None:
                _catch_up(database, stop)
        except LearnmartError as error:
            pause, looked = _RETRY_SECONDS, None
            if not stop.is_set():
                _LOGGER.warning("Searches may be slower, since the index was not updated. %s", error)


def _catch_up(database: PostgresDatabase, stop: threading.Event | None) -> int:
    with database.reading() as connection:
        seen = connection.exec_driver_sql(_PROGRESS).scalar_one()
        behind = connection.execute(sa.select(sa.func.count()).where(versions.c.changed > seen)).scalar_one()
    total = 0
    for _ in track(range(-(-behind // _BATCH)), "Indexing"):
        if stop is not None and stop.is_set():
            break
        with database.reading() as connection:
            database.limit_waits(connection)
            seen = connection.exec_driver_sql(f"{_PROGRESS} FOR UPDATE").scalar_one()
            total += _advance(connection, seen, _BATCH)[0]
            connection.commit()
    return total


def _newer(seen: int, most: int) -> sa.Select[int]:
    newer = sa.select(versions.c.id).where(versions.c.changed > seen, versions.c.kind != "table")
    return newer.order_by(versions.c.changed).limit(most)


def _advance(connection: sa.Connection, seen: int, most: int) -> tuple[int, dict[str, int]]:
    """Take in up to `most` changes. Returns how many, and the width of each space that gained a version."""
    # Changes commit in the order of their numbers, so none below this one can appear later.
    last = connection.scalar(sa.select(sa.func.max(versions.c.changed))) or seen
    newer = _newer(seen, most).where(versions.c.changed <= last)
    rows = connection.execute(ENTRIES.where(versions.c.id.in_(newer))).all()
    held = hulls.held(connection, [row.id for row in rows])
    _remove(connection, [row.id for row in rows if row.id in held and row.status != "listed"])
    # A version's means never change, so one that is held already needs nothing.
    index, by_space = SpecIndex(), defaultdict(list)
    apply(index, [row for row in rows if row.id not in held])
    for segment in index.segments():
        by_space[segment.entries[0].space].append(segment)
    spaces = {}
    for (space, dimensions), segments in by_space.items():
        if dimensions <= hnsw.MAX_DIMENSIONS:
            spaces[name := driver.space_name(space, dimensions)] = dimensions
            _add(connection, name, segments)
    reached = max(row.changed for row in rows) if len(rows) == most else last
    driver.run(connection, "UPDATE search_progress SET changes = %(reached)s", reached=reached)
    return len(rows), spaces


def _add(connection: sa.Connection, space: str, segments: Sequence[Segment]) -> None:
    packed = [hulls.pack(segment) for segment in segments]
    stacks = [np.stack([entry.means for entry in segment.entries]) for segment in segments]
    counts = np.concatenate([entry.counts for segment in segments for entry in segment.entries])
    means = np.concatenate([stack.reshape(-1, stack.shape[2]) for stack in stacks])
    ids, offsets, joined = landmarks.place(connection, space, means, counts)
    start = 0
    for records, stack in zip(packed, stacks, strict=True):
        part = slice(start, start := start + stack.shape[0] * stack.shape[1])
        own = ids[part].reshape(stack.shape[:2])
        hulls.add(connection, space, records, stack, own)
        postings.add(connection, records, own, offsets[part].reshape(stack.shape))
        overall = map(driver.to_binary, np.einsum("nc,ncd->nd", records["shares"], stack))
        rows = zip(records["key"].tolist(), [space] * len(records), overall, strict=True)
        driver.copy(connection, "search_means", _MEANS, rows)
    landmarks.settle(connection, joined)


def _remove(connection: sa.Connection, keys: Collection[int]) -> None:
    if not keys:
        return
    gone = "holder = ANY(%(keys)s::bigint[])"
    array = driver.to_array(keys)
    rows = driver.fetch(connection, f"DELETE FROM search_hulls WHERE {gone} RETURNING landmarks", keys=array)
    left = {landmark for (own,) in rows for landmark in own}
    driver.run(connection, f"DELETE FROM search_means WHERE {gone}", keys=array)
    posted = f"DELETE FROM search_postings WHERE landmark = ANY(%(left)s::int[]) AND {gone}"
    driver.run(connection, posted, left=driver.to_array(left), keys=array)
    landmarks.recentre(connection, left)

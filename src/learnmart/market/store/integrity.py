"""Checks a market's catalog against its blobs, and removes the blobs that nothing uses."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import sqlalchemy as sa

from learnmart.errors import StorageError
from learnmart.market.protocol import Report
from learnmart.market.store import catalog, ownership
from learnmart.market.store.blobs import DIGEST, Blobs, is_intact
from learnmart.market.store.database import Database
from learnmart.market.store.tables import specifications, uses, versions
from learnmart.progress import track
from learnmart.storage import digest

_BATCH = 500
# A younger partial file may belong to a write that is still going on.
_ABANDONED_AFTER_SECONDS = 600


def verify(database: Database, blobs: Blobs, *, collect: bool, actor: str) -> Report:
    if not database.exists():
        return Report(versions=0, blobs=0, problems=(), orphans=0, collected=0)
    with database.reading() as connection:
        problems = _catalog_problems(connection)
        count = connection.execute(
            sa.select(sa.func.count()).where(versions.c.status != "purged")
        ).scalar_one()
        used = set(connection.scalars(sa.select(uses.c.digest).distinct()))
    faults = dict(_specification_faults(database))
    for name in track(sorted(used - faults.keys()), "Verifying"):
        if not is_intact(blobs, name):
            faults[name] = "damaged" if blobs.has(name) else "missing"
    for name, fault in faults.items():
        if fault:
            problems += [f"{holder}: blob {name} is {fault}." for holder in _holders(database, name)]
    abandoned = time.time() - _ABANDONED_AFTER_SECONDS
    orphans = [
        name
        for name, written in blobs.scan()
        if name not in used and (DIGEST.fullmatch(name) or written < abandoned)
    ]
    collected = remove_unused(database, blobs, orphans) if collect else 0
    if collected:
        # Making room is the point, so it counts even if there is still too little for the log.
        with suppress(StorageError), database.writing() as change:
            change.record(actor, "collect", f"{collected} blobs")
    return Report(
        versions=count, blobs=len(used), problems=tuple(problems), orphans=len(orphans), collected=collected
    )


def remove_unused(database: Database, blobs: Blobs, names: Iterable[str]) -> int:
    """Delete those blobs that nothing uses, and return their number. Refuses if other markets are there too.

    This holds the write lock, under which a publish looks for its blobs once more before it commits. So a
    blob is never lost between being written and being listed.
    """
    removed, remaining = 0, iter(names)
    while batch := list(islice(remaining, _BATCH)):
        ownership.require_alone(database, blobs)
        with database.locked() as connection:
            unused = [name for name in batch if not catalog.is_used(connection, name)]
            for name in unused:
                blobs.delete(name)
        removed += len(unused)
    return removed


def _catalog_problems(connection: sa.Connection) -> list[str]:
    if connection.dialect.name != "sqlite":
        return []
    lines = connection.exec_driver_sql("PRAGMA quick_check(10)").scalars()
    return [f"The catalog is damaged: {' '.join(line.split())}." for line in lines if line != "ok"]


def _specification_faults(database: Database) -> Iterator[tuple[str, str | None]]:
    after = ""
    while True:
        query = sa.select(specifications).where(specifications.c.digest > after)
        with database.reading() as connection:
            rows = connection.execute(query.order_by(specifications.c.digest).limit(_BATCH)).all()
        if not rows:
            return
        yield from ((name, None if digest(content) == name else "damaged") for name, content in rows)
        after = rows[-1].digest


def _holders(database: Database, name: str) -> list[str]:
    # Asked afresh, so that a version purged during the check is not reported.
    holders = uses.outerjoin(versions, versions.c.id == uses.c.holder)
    query = sa.select(versions.c.name, versions.c.version).select_from(holders).where(uses.c.digest == name)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(uses.c.holder))
        return [
            f"{row.name}@{row.version}" if row.name else "The market's encoder or generator" for row in rows
        ]

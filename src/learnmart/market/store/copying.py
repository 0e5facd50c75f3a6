"""Copies a whole market between back ends."""

import sqlalchemy as sa

from learnmart.errors import ConflictError, FormatError, NotFoundError
from learnmart.market.store import indexing, integrity, keywords, ownership, tables
from learnmart.market.store.blobs import is_intact, read_intact
from learnmart.market.store.stored import StoredMarket
from learnmart.market.store.tables import audit, specifications, uses, versions
from learnmart.progress import track

_BATCH = 500
_BLOBS = sa.select(uses.c.digest).except_(sa.select(specifications.c.digest))


def copy_market(source: StoredMarket, target: StoredMarket) -> int:
    """Make `target` what `source` is at one moment, and return the number of versions.

    Blobs go first and the catalog follows in one transaction, so a copy that is cut off leaves the target
    as it was, and running it again skips the blobs that arrived.
    """
    if not source.database.exists():
        raise NotFoundError(f"There is no market at {source.database.name}. Check its location.")
    if source.database.name == target.database.name:
        raise ConflictError("The source and the target are the same market. Choose another target.")
    with source.database.reading() as old, target.database.reading() as new:
        _require_ancestor(old, new, target)
        early, superseded = old.scalars(_BLOBS).all(), new.scalars(_BLOBS).all()
    target.database.create()  # a database that will not do is refused before any blob is sent
    ownership.enrol(target.database, target.blobs)
    # Most blobs are copied before the snapshot, which keeps a SQLite source's writers waiting.
    copied = {name for name in track(early, "Copying blobs") if _copy_blob(source, target, name)}
    with target.database.writing() as change:
        new = change.connection
        target.database.allow_pauses(new)
        # A collection may have taken some for orphans just now; none can while we hold the lock.
        arrived = set(filter(target.blobs.has, track(copied, "Checking blobs")))
        with source.database.snapshot() as old:
            source.database.allow_pauses(old)
            _require_ancestor(old, new, target)
            for name in old.scalars(_BLOBS).all():
                if not (name in arrived or _copy_blob(source, target, name)):
                    raise FormatError(
                        f"The source's blob {name} is missing or damaged. Run `learnmart verify` on it, then "
                        "publish again or purge what that names."
                    )
            for table in track(tables.metadata.sorted_tables, "Copying the catalog"):
                new.execute(table.delete())
                every = old.execute(table.select().execution_options(yield_per=_BATCH))
                for rows in every.mappings().partitions():
                    new.execute(table.insert(), [dict(row) for row in rows])
        keywords.restem(new)
        indexing.refresh(new)
        count = new.execute(sa.select(sa.func.count()).where(versions.c.status != "purged")).scalar_one()
        freed = {*superseded, *copied} - set(new.scalars(_BLOBS))
        new.commit()
    # What was purged since the last copy must not live on in this one.
    integrity.remove_unused(target.database, target.blobs, freed)
    return count


def _require_ancestor(old: sa.Connection, new: sa.Connection, target: StoredMarket) -> None:
    """The target may be overwritten only if its last write is one of the source's."""
    last = new.execute(sa.select(audit).order_by(audit.c.id.desc()).limit(1)).first()
    if last is not None and last != old.execute(sa.select(audit).where(audit.c.id == last.id)).first():
        raise ConflictError(
            f"The market {target.database.name} has writes that the source lacks, and a copy would lose "
            "them. Copy to a new place."
        )


def _copy_blob(source: StoredMarket, target: StoredMarket, name: str) -> bool:
    if is_intact(target.blobs, name):
        return True
    content = read_intact(source.blobs, name)
    if content is not None:
        target.blobs.write(name, content)
    return content is not None

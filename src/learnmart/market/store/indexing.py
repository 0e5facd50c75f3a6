"""Keeps the stored search index in step with the versions: the hulls and, on PostgreSQL, the graph."""

import sqlalchemy as sa

from learnmart.market.store import hulls
from learnmart.market.store.entries import ENTRIES, apply
from learnmart.market.store.tables import LISTED, search_hulls, versions
from learnmart.progress import announce, track
from learnmart.search.index import SpecIndex

_BATCH = 1_000


def refresh(connection: sa.Connection, key: int | None = None) -> None:
    """Make the index hold one version, or each, as it now is, if it is listed. Needs the write lock."""
    has_graph = connection.dialect.name == "postgresql"
    if has_graph:
        from learnmart.market.store import graph

    chosen = sa.select(versions.c.id).where(versions.c.kind != "table")
    if key is not None:
        chosen = chosen.where(versions.c.id == key)
    is_held = sa.exists().where(search_hulls.c.holder == versions.c.id)
    outdated = chosen.where(is_held.where(search_hulls.c.changed != versions.c.changed))
    for table in (graph.POINTS, search_hulls) if has_graph else (search_hulls,):
        connection.execute(table.delete().where(table.c.holder.in_(outdated.correlate(None))))

    missing = connection.scalars(chosen.where(LISTED, ~is_held)).all()
    # A graph is built many times faster than it is filled.
    afresh = has_graph and len(missing) > _BATCH and not connection.scalar(sa.select(sa.exists(search_hulls)))
    if afresh:
        graph.drop_graphs(connection)
    starts = range(0, len(missing), _BATCH)
    for start in track(starts, "Indexing") if key is None else starts:
        rows = connection.execute(ENTRIES.where(versions.c.id.in_(missing[start : start + _BATCH]))).all()
        apply(index := SpecIndex(), rows)
        for segment in index.segments():
            hulls.add(connection, segment, {row.id: row.changed for row in rows})
            if has_graph:
                graph.Graph(connection, *segment.entries[0].space).add(segment)
    if afresh:
        announce("Building the search index.")
        graph.build_graphs(connection)
        connection.exec_driver_sql("ANALYZE versions, specifications, uses, terms, search_hulls")

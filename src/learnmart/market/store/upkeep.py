"""Keeps up what a database holds for searching. SQLite holds nothing of the kind, and needs no pgvector."""

from contextlib import AbstractContextManager, nullcontext

import sqlalchemy as sa

from learnmart.market.store.database import Database, PostgresDatabase


def refresh_shortlist(connection: sa.Connection, key: int | None = None) -> None:
    """In the transaction that changed one version, or all. After all, the index needs `update_index`."""
    if connection.dialect.name == "postgresql":
        from learnmart.market.store.vectors import axes, indexing

        axes.refresh(connection, key)
        if key is not None:
            indexing.follow(connection, key)


def update_index(database: Database) -> bool:
    """Finish the search index. False if this database keeps none."""
    if not (isinstance(database, PostgresDatabase) and database.exists()):
        return False
    from learnmart.market.store.vectors import indexing

    indexing.update(database)
    return True


def updating_index(database: Database) -> AbstractContextManager[None]:
    """Do that in the background during a block, and again as the market changes."""
    if not isinstance(database, PostgresDatabase):
        return nullcontext()
    from learnmart.market.store.vectors import indexing

    return indexing.in_background(database)

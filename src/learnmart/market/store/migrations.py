"""Creates a catalog's tables, or brings those of an earlier release up to date."""

import sqlalchemy as sa

from learnmart.market.store import indexing, keywords, tables

REVISION = "0004"
KNOWN = ("0001", "0002", "0003", REVISION)

# All that any revision derived from the other tables. An upgrade makes the present ones afresh.
_DERIVED = {
    "sqlite": "stems search_hulls",
    "postgresql": "stems search_hulls search_points axes search_progress search_means search_landmarks "
    "search_postings learnmart_search_version",
}
_STEMS = {
    "sqlite": "CREATE VIRTUAL TABLE stems USING fts5(words, tokenize = porter)",
    "postgresql": "CREATE TABLE stems (rowid bigint PRIMARY KEY, words text NOT NULL, "
    "stemmed tsvector GENERATED ALWAYS AS (to_tsvector('english', words)) STORED); "
    "CREATE INDEX stems_by_stem ON stems USING gin (stemmed)",
}


def version_table(connection: sa.Connection) -> str:
    # Another application in a PostgreSQL database may have a table of the usual name.
    return "learnmart_version" if connection.dialect.name == "postgresql" else "alembic_version"


def revision(connection: sa.Connection) -> str | None:
    """None if there is no catalog."""
    has, table = sa.inspect(connection).has_table, version_table(connection)
    if not has(table):
        table = "alembic_version"  # where 0.1.0 kept it in PostgreSQL too
        if not all(map(has, (table, "specifications", "uses", "axes"))):
            return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {table}").scalar()


def upgrade(connection: sa.Connection, found: str | None) -> None:
    """From the revision that was `found`, in the caller's transaction and under the write lock."""
    table = version_table(connection)
    if found is None:
        tables.metadata.create_all(connection, checkfirst=False)
        connection.execute(tables.state.insert(), {"changes": 0})
        connection.exec_driver_sql(f"CREATE TABLE {table} (version_num varchar(32) NOT NULL PRIMARY KEY)")
        connection.exec_driver_sql(f"INSERT INTO {table} VALUES ('{REVISION}')")
    elif not sa.inspect(connection).has_table(table):
        connection.exec_driver_sql(f"ALTER TABLE alembic_version RENAME TO {table}")
    if found != REVISION:
        _derive(connection, replacing=found is not None)
        connection.exec_driver_sql(f"UPDATE {table} SET version_num = '{REVISION}'")


def _derive(connection: sa.Connection, replacing: bool) -> None:
    dialect = connection.dialect.name
    for name in _DERIVED[dialect].split() if replacing else ():
        connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
    tables.search_hulls.create(connection)
    if dialect == "postgresql":
        from learnmart.market.store import graph

        graph.create(connection)
    indexing.refresh(connection)
    connection.exec_driver_sql(_STEMS[dialect])
    keywords.restem(connection)

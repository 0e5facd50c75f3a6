"""The search index of a PostgreSQL market. Its tables start empty, and the catalog's are not touched."""

from alembic import op

revision = "0001"
down_revision = None

SPACE = 'space text COLLATE "C" NOT NULL'


def upgrade() -> None:
    op.execute("CREATE TABLE search_progress (changes bigint PRIMARY KEY)")
    op.execute("INSERT INTO search_progress VALUES (0)")
    op.execute(
        f"CREATE TABLE search_means (holder bigint, {SPACE}, point halfvec NOT NULL, "
        "PRIMARY KEY (holder, space))"
    )
    op.execute("CREATE INDEX search_means_by_space ON search_means (space)")
    op.execute(
        f"CREATE TABLE search_landmarks (id integer PRIMARY KEY, {SPACE}, members integer NOT NULL, "
        "point halfvec NOT NULL)"
    )
    op.execute("CREATE INDEX search_landmarks_by_members ON search_landmarks (space, members)")
    op.execute(
        "CREATE TABLE search_postings (landmark integer, holder bigint, head bytea NOT NULL, "
        "others bytea NOT NULL, PRIMARY KEY (landmark, holder) INCLUDE (head, others))"
    )
    op.execute(
        f"CREATE TABLE search_hulls (holder bigint, {SPACE}, landmarks integer[] NOT NULL, "
        "record bytea NOT NULL, means halfvec[] NOT NULL, PRIMARY KEY (holder, space))"
    )
    # Vectors do not compress, and are read faster from the row than from beside it.
    op.execute("ALTER TABLE search_hulls ALTER record SET STORAGE EXTERNAL, ALTER means SET STORAGE EXTERNAL")
    for table in ("search_means", "search_landmarks", "search_hulls"):
        op.execute(f"ALTER TABLE {table} SET (toast_tuple_target = 8160)")

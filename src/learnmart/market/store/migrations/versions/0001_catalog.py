"""The first catalog."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.String().with_variant(sa.String(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    state = op.create_table(
        "state", sa.Column("changes", sa.BigInteger, primary_key=True, autoincrement=False)
    )
    op.bulk_insert(state, [{"changes": 0}])
    op.create_table(
        "versions",
        sa.Column("id", Serial, primary_key=True, autoincrement=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("newest", sa.Boolean, nullable=False),
        sa.Column("changed", sa.BigInteger, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("content", Key),
        sa.Column("specification", Key),
        sa.Column("listing", sa.Text),
        sa.Index("versions_by_name", "name", "version", unique=True),
        sa.Index("versions_by_change", "changed"),
        sa.Index("versions_by_status", "status", "kind"),
    )
    op.create_table(
        "specifications",
        sa.Column("digest", Key, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "uses",
        sa.Column("digest", Key, primary_key=True),
        sa.Column("holder", sa.BigInteger, primary_key=True),
        sa.Index("uses_by_holder", "holder"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "terms",
        sa.Column("term", Key, primary_key=True),
        sa.Column("holder", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "resources",
        sa.Column("id", Serial, primary_key=True, autoincrement=False),
        sa.Column("role", Key, nullable=False),
        sa.Column("slot", Key, nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("space", Key),
        sa.Column("calibration", sa.Text),
    )
    op.create_table(
        "tokens",
        sa.Column("id", Key, primary_key=True),
        sa.Column("secret_digest", Key, nullable=False),
        sa.Column("role", Key, nullable=False),
        sa.Column("owner", Key),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("created", sa.Float, nullable=False),
        sa.Column("expires", sa.Float),
        sa.Column("revoked", sa.Boolean, nullable=False),
        sa.Index("tokens_by_secret", "secret_digest", unique=True),
    )
    op.create_table(
        "audit",
        sa.Column("id", Serial, primary_key=True, autoincrement=False),
        sa.Column("time", sa.Float, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", Key, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
        op.execute(
            'CREATE TABLE axes (holder bigint NOT NULL, space text COLLATE "C" NOT NULL, '
            "low real NOT NULL, high real NOT NULL, axis halfvec NOT NULL)"
        )
        op.create_index("axes_by_holder", "axes", ["holder"])
        op.create_index("axes_by_space", "axes", ["space"])

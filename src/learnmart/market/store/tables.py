"""The catalog's tables as they are today. A change needs a step in `migrations`."""

import sqlalchemy as sa

# Compared byte by byte, so that order and prefixes mean the same in every database and locale.
Key = sa.String().with_variant(sa.String(collation="C"), "postgresql")
# SQLite keeps rows in key order only when the key is spelled INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

metadata = sa.MetaData()

# One row. Every write adds one to `changes` under the write lock, which numbers the commits in order.
state = sa.Table(
    "state", metadata, sa.Column("changes", sa.BigInteger, primary_key=True, autoincrement=False)
)

# `id` is the change that published the version, and `changed` the last one that touched it.
versions = sa.Table(
    "versions",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("name", Key, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("status", Key, nullable=False),  # listed, yanked or purged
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
LISTED = versions.c.status == "listed"

# Specifications are small and read by the thousand, so they live here and not in the blob store.
specifications = sa.Table(
    "specifications",
    metadata,
    sa.Column("digest", Key, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# Which version needs which blob or specification. Holder 0 is the market itself.
uses = sa.Table(
    "uses",
    metadata,
    sa.Column("digest", Key, primary_key=True),
    sa.Column("holder", sa.BigInteger, primary_key=True),
    sa.Index("uses_by_holder", "holder"),
    sqlite_with_rowid=False,
)

terms = sa.Table(
    "terms",
    metadata,
    sa.Column("term", Key, primary_key=True),
    sa.Column("holder", sa.BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# The database's own full-text index of those terms that are words. `migrations` creates it in each dialect.
stems = sa.Table("stems", sa.MetaData(), sa.Column("rowid", sa.BigInteger), sa.Column("words", sa.Text))

# See `hulls`. Like `stems`, it is derived from the other tables, and is never copied.
search_hulls = sa.Table(
    "search_hulls",
    sa.MetaData(),
    sa.Column("holder", sa.BigInteger, primary_key=True),
    sa.Column("space", Key, primary_key=True),
    sa.Column("changed", sa.BigInteger, nullable=False),
    sa.Column("classes", sa.Integer, nullable=False),
    sa.Column("record", sa.LargeBinary, nullable=False),
    sa.Index("search_hulls_by_space", "space", "holder"),
)

# Generators and the image encoder. The newest in each slot is in use; the others are kept.
resources = sa.Table(
    "resources",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("role", Key, nullable=False),
    sa.Column("slot", Key, nullable=False),
    sa.Column("digest", Key, nullable=False),
    sa.Column("space", Key),
    sa.Column("calibration", sa.Text),
)

tokens = sa.Table(
    "tokens",
    metadata,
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

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("time", sa.Float, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", Key, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
)

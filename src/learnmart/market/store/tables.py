"""The catalog's tables as they are today. `migrations/` holds how they came to be."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0001"

# Compared byte by byte, so that order and prefixes mean the same in every database and locale.
Key = String().with_variant(String(collation="C"), "postgresql")
# SQLite keeps rows in key order only when the key is spelled INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData()

# One row. Every write adds one to `changes` under the write lock, which numbers the commits in order.
state = Table("state", metadata, Column("changes", BigInteger, primary_key=True, autoincrement=False))

# `id` is the change that published the version, and `changed` the last one that touched it.
versions = Table(
    "versions",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("name", Key, nullable=False),
    Column("version", Integer, nullable=False),
    Column("status", Key, nullable=False),  # listed, yanked or purged
    Column("newest", Boolean, nullable=False),
    Column("changed", BigInteger, nullable=False),
    Column("kind", Key, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("content", Key),
    Column("specification", Key),
    Column("listing", Text),
    Index("versions_by_name", "name", "version", unique=True),
    Index("versions_by_change", "changed"),
    Index("versions_by_status", "status", "kind"),
)

# Specifications are small and read by the thousand, so they live here and not in the blob store.
specifications = Table(
    "specifications",
    metadata,
    Column("digest", Key, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Which version needs which blob or specification. Holder 0 is the market itself.
uses = Table(
    "uses",
    metadata,
    Column("digest", Key, primary_key=True),
    Column("holder", BigInteger, primary_key=True),
    Index("uses_by_holder", "holder"),
    sqlite_with_rowid=False,
)

terms = Table(
    "terms",
    metadata,
    Column("term", Key, primary_key=True),
    Column("holder", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Generators and the image encoder. The newest in each slot is in use; the others are kept.
resources = Table(
    "resources",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("role", Key, nullable=False),
    Column("slot", Key, nullable=False),
    Column("digest", Key, nullable=False),
    Column("space", Key),
    Column("calibration", Text),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Key, primary_key=True),
    Column("secret_digest", Key, nullable=False),
    Column("role", Key, nullable=False),
    Column("owner", Key),
    Column("note", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("expires", Float),
    Column("revoked", Boolean, nullable=False),
    Index("tokens_by_secret", "secret_digest", unique=True),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("time", Float, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Key, nullable=False),
    Column("subject", Text, nullable=False),
)

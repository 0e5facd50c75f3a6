"""A market in a database and a blob store."""

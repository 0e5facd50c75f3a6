"""A market behind a server."""

"""Runs the migrations in the transaction, and with the version table, that `Database` hands over."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
context.run_migrations()

"""Exports, single rows, hosting, Spark and explanations."""

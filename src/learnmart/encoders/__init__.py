"""Frozen encoders, which turn rows of any kind into vectors."""

"""Labelling month after month, and the review list."""

"""Proposes how a table that only almost matches becomes the one that a model takes."""

"""Specifications: how they are computed and compared."""

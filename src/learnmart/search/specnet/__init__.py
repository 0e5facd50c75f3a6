"""Trains a SpecNet generator, and calibrates it in trial searches."""

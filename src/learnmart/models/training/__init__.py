"""Trains a model for an owner who brings none."""

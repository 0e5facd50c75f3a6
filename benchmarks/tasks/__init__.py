"""Filling a market from models that exist, and finding them by their task."""

"""Ranks specifications, and says whether they fit."""

"""The reduced kernel mean embedding (RKME)."""

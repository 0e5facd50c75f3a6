"""Making found models one's own, with a few labels or with none."""

"""How well a model does on labelled rows, and the thresholds and margins that such rows can set."""

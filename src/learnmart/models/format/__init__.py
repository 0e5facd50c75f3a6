"""The `.lw` file: its manifest and its archive."""

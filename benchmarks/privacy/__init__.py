"""What specifications give away, and what privacy costs search."""

"""Ways to choose questions and learn from the answers."""

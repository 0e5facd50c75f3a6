"""Learning from teachers, beside what else one could do with their labels."""

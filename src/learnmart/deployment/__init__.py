"""Models in forms that run without learnmart."""

"""Time and memory of learnmart beside the `learnware` package."""

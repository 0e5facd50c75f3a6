"""Exchange table models with the `learnware` package, without running any of its Python."""

"""Turn the models people already have into Models, and prove that they still agree."""

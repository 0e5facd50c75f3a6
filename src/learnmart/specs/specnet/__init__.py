"""SpecNet: a learned specification, and how it is trained and run."""

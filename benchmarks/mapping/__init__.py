"""Tables that only almost match a model, and drift."""

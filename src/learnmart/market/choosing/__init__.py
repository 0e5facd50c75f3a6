"""Choosing models: a varied search on the market's side, and a shortlist on the user's."""

"""Sections 4.1 and 4.2 of the SpecNet paper, with skewed class shares and small users added."""

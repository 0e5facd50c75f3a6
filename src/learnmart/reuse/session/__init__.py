"""The answers of a labelling session, and what they say of its progress."""

"""The labelling page, served to one person on their own machine."""

from learnmart.server.labelling.running import serve_labelling

__all__ = ["serve_labelling"]

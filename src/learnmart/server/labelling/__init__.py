"""The labelling page, served to the person who runs it and to those whom they invite."""

from learnmart.server.labelling.running import serve_labelling

__all__ = ["serve_labelling"]

"""A market's pages for people. Each has a JSON twin at `?format=json`."""

from learnmart.server.pages.routes import add_pages

__all__ = ["add_pages"]

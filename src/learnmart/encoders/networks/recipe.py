"""How a graph departs from its repository. Light to import."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """The default changes nothing."""

    int8: bool = False
    """Whether the layers multiply whole numbers of eight bits, which is faster and a little less exact."""
    window: int | None = None
    """The most tokens that are read at once."""
    prompt: str | None = None
    """What opens every text. If it is stated, tokens are averaged and the repository's settings go unread."""


AS_PUBLISHED = Recipe()

"""What a search returns."""

from collections.abc import Callable
from functools import cached_property

from learnmart.market.protocol import Hit, Member, SearchResult
from learnmart.reports.showing import Shown
from learnmart.specs.specification import Specification


class Hits(Shown, list[Hit]):
    """A search's hits, best first.

    `query` is the specification that was searched with, `left_out` names close models that need columns the
    data lacks, and `market_size` counts all the market's learnwares. `nearest` are the hits by data alone.
    """

    def __init__(
        self, query: Specification, search: Callable[..., SearchResult], partial: bool = False
    ) -> None:
        result = search(query, mixture=False, partial=partial)
        super().__init__(result.hits)
        self.query = query
        self.nearest = result.hits
        self.changes = result.changes
        self.left_out = result.left_out
        self.market_size = result.market_size
        self._search = search

    @cached_property
    def mixture(self) -> tuple[Member, ...]:
        """At most five weighted learnwares that together cover the data. It takes a second search."""
        return self._search(self.query, mixture=True).mixture if self else ()

    @cached_property
    def near(self) -> tuple[Hit, ...]:
        """The hits of a partial search that need a mapping. It takes a second search."""
        if self.query.kind != "table":
            return ()
        hits = self._search(self.query, mixture=False, partial=True).hits
        return tuple(hit for hit in hits if hit.proposal)

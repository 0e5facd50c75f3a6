"""The search behind a shortlist."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from learnmart.data.dataset import Dataset
from learnmart.market.choosing.by_labels import Labelled
from learnmart.market.choosing.meanings import NameEncoder
from learnmart.market.hits import Hits
from learnmart.market.protocol import Backend, Filters, Hit
from learnmart.specs.specification import Specification


class RepeatedSearch:
    """A search that can go deeper. The data is specified once, so a repeat discloses no more of it."""

    def __init__(
        self,
        market: Backend,
        search: Callable[..., Hits],
        location: str,
        data: Dataset,
        options: dict[str, Any],
        name_encoder: NameEncoder,
    ) -> None:
        self.data, self.name_encoder = data, name_encoder
        self._market, self._search = market, search
        self._options = {name: value for name, value in options.items() if value is not None}
        named = {name: getattr(value, "space", value) for name, value in sorted(self._options.items())}
        for name in ("exact", "for_classes", "labels"):  # which make it no other search
            named.pop(name, None)
        if "labels" in self._options:
            self._options["labels"] = Labelled(data, self._options["labels"])
        place = location if "://" in location else Path(location).expanduser().resolve()
        self.description = f"{place} {named}"
        self.market_is_empty: bool | None = None
        """None until it has searched."""
        self._specification: Specification | None = None

    def offer(self, **task: Any) -> None:
        """Search with these `for_classes` and `labels`, unless it has its own."""
        self._options = {name: value for name, value in task.items() if value is not None} | self._options

    def hits(self, k: int, first: int, classes: Sequence[str] = ()) -> Sequence[Hit]:
        """Those of a varied search, among the models that know `classes`.

        Names can mislead, so a third of the `first` ones are the nearest by their data alone.
        """
        if self.data.kind != "table" and self.data.kind not in self._market.resources().spaces:
            # There is nothing to find, so the data is neither described nor sent.
            self.market_is_empty = not self._market.listings(Filters(), limit=1).listings
            return []
        options = {"partial": True, **self._options, "varied": True}
        if classes:
            own = options.get("classes", ())
            options["classes"] = [*([own] if isinstance(own, str) else own), *classes]
        if self._specification is not None:
            options |= {"encoder": None, "epsilon": None}
        hits = self._search(self._specification or self.data, k, **options)
        self._specification, self.market_is_empty = hits.query, not hits.market_size
        ordered = [*hits[: first - first // 3], *hits.nearest[: first // 3], *hits]
        return list({hit.ref: hit for hit in ordered}.values())

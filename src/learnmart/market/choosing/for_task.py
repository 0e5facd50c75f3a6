"""Rank for the user's classes as well as their data. No request to the market depends on those classes."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

import numpy as np

from learnmart.data.schema import Kind, Label, Schema, label_key
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import default_encoder, preferred_encoder
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.mapping.models import free_text_column
from learnmart.market.choosing.by_labels import MOST_COMPARED, Labelled, rank_by_labels
from learnmart.market.choosing.meanings import Described, Meanings, NameEncoder, described_classes, spellings
from learnmart.market.encoders import MarketEncoders
from learnmart.market.hits import Hits
from learnmart.market.protocol import MAX_PAGE, Backend, Filters, Hit, Listing, every_listing
from learnmart.specs.specification import Specification

TASK_DEPTH = 50
"""A search for a task has the market compare the data of so many hits. The others come from its list."""
LEAST_MEANING = 0.3
"""Unrelated names reach this by luck, so less counts as none."""
DATA_WEIGHT, HALF_WAY = 0.3, 10
"""How much meaning the nearest data is worth, and the place among the hits at which half of that is left."""
_NAMED_LINKS = 3


class TaskSearch:
    """Reorders a market's hits, and adds models of the task from its list, which is kept between searches."""

    def __init__(self, encoders: MarketEncoders) -> None:
        self._market, self._encoders = encoders.backend, encoders
        self._directory: tuple[object, Directory] | None = None

    def depth(self, k: int) -> int:
        """How many hits to ask the market for."""
        return max(k, TASK_DEPTH)

    def rank(
        self, hits: Hits, filters: Filters, for_classes: Iterable[Label] | None, labelled: Labelled | None
    ) -> list[Hit]:
        """By the user's classes, which are the labels' unless they are given, and then by the labels."""
        classes = described_classes(labelled.classes if labelled and for_classes is None else for_classes)
        labelled = labelled if labelled and labelled.is_informative else None
        found, encoder = list(hits), partial(self.name_encoder, hits.query.inputs)
        # Keywords have already chosen among the listings, by another rule than a list's.
        if (classes or labelled) and len(found) >= TASK_DEPTH and not filters.keywords:
            count = MOST_COMPARED if labelled else len(found)
            found += self._listed(hits, filters, encoder).beyond(found, hits.query.inputs, classes, count)
        if classes:
            found = rank_for_classes(found, classes, encoder)
        if labelled:
            found = rank_by_labels(found, labelled, self._market, self._encoders.held())
        return found

    def name_encoder(self, inputs: Schema) -> Encoder | None:
        """What compares class names. A table's columns narrow a search enough to spare that download."""
        if (inputs.columns and not free_text_column(inputs)) or preferred_encoder("text") == "words":
            return None
        encoder = default_encoder("english", self._encoders.held())
        return None if encoder.space == TEXT_SPACE else encoder

    def _listed(self, hits: Hits, filters: Filters, encoder: NameEncoder) -> "Directory":
        kinds = [kind for kind in _kinds(hits.query) if filters.kind in (None, kind)]
        asked = [filters.model_copy(update={"kind": kind}) for kind in kinds]
        state = asked, hits.changes, hits.market_size
        if self._directory is None or self._directory[0] != state:
            listings = [listing for each in asked for listing in every_listing(self._market, each)]
            self._directory = state, Directory(listings, encoder)
        return self._directory[1]


class Directory:
    """A market's listings, the best score first, with their classes ready to be matched."""

    def __init__(self, listings: Sequence[Listing], encoder: NameEncoder = None) -> None:
        self._listings = sorted(listings, key=lambda each: -each.score.value if each.score else 0)
        self._meanings = Meanings([each.classes for each in self._listings], encoder)

    def beyond(self, nearest: Sequence[Hit], inputs: Schema, classes: Described, count: int) -> list[Hit]:
        """The `count` that best match `classes`, of those that can run and are not among the `nearest`."""
        shares = self._meanings.shares(classes) if classes else np.zeros(len(self._listings))
        seen, distance = {hit.name for hit in nearest}, max((hit.distance for hit in nearest), default=0)
        ordered = (self._listings[place] for place in np.argsort(-shares, kind="stable"))
        usable = (each for each in ordered if each.name not in seen and not each.inputs.missing_from(inputs))
        reason = f"Its data is not among the {len(nearest)} nearest to yours."
        return [
            Hit(**vars(each), distance=distance, fits=False, reason=reason) for each in islice(usable, count)
        ]


def rank_for_classes(hits: Sequence[Hit], classes: Described, encoder: NameEncoder = None) -> list[Hit]:
    """`hits`, which come nearest first, with their `meaning`, and in order of that and of their data."""
    meanings = Meanings([hit.classes for hit in hits], encoder)
    shares = meanings.shares(classes)
    shares[shares < LEAST_MEANING] = 0
    nearness = HALF_WAY / (HALF_WAY + np.arange(len(hits)))
    order = np.lexsort((-shares - DATA_WEIGHT * nearness, [hit.chance for hit in hits]))
    links = meanings.links(classes)
    return [_explained(hits[at], float(shares[at]), links[at], len(classes)) for at in order]


def rank_on_server(
    market: Backend, query: Specification, hits: Sequence[Hit], filters: Filters, names: Sequence[str]
) -> list[Hit]:
    """For a page's visitor, who has told the market their classes. A server runs no encoder."""
    classes, found = described_classes(names), list(hits)
    if (words := " ".join(spellings(names)).strip()) and not filters.keywords:
        named = filters.model_copy(update={"keywords": words})
        listings, kinds = market.listings(named, limit=MAX_PAGE).listings, _kinds(query)
        directory = Directory([each for each in listings if each.kind in kinds])
        found += directory.beyond(hits, query.inputs, classes, len(hits))
    return rank_for_classes(found, classes)


def _kinds(query: Specification) -> list[Kind]:
    return [query.kind, "text"] if query.text else [query.kind]


def _explained(hit: Hit, meaning: float, links: dict[Label, Label], wanted: int) -> Hit:
    if not meaning:
        return hit.model_copy(update={"meaning": 0.0})
    said = f"It has {len(set(links.values()))} of your {wanted} classes"
    renamed = [f"{old!r} for {new!r}" for old, new in links.items() if label_key(old) != label_key(new)]
    if not links:
        said = "Its classes are related to yours"
    elif renamed:
        said += f", with {', '.join(renamed[:_NAMED_LINKS])}"
    return hit.model_copy(update={"meaning": round(meaning, 3), "reason": f"{said}. {hit.reason}"})

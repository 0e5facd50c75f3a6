"""Keeps an in-memory index of specifications in step with the catalog."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from learnmart.data.schema import Kind
from learnmart.market.protocol import Filters, Hit, LeftOut, Listing, Member, SearchRequest, SearchResult
from learnmart.market.store import catalog, resources
from learnmart.market.store.database import Database
from learnmart.market.store.entries import ENTRIES, apply
from learnmart.market.store.filters import for_search
from learnmart.market.store.tables import audit, versions
from learnmart.search.index import Match, Ranking, SpecIndex
from learnmart.search.near import NearMatch
from learnmart.specs.specnet.fusion import Calibration

_BATCH = 500
_FILTERS_REMEMBERED = 32
_LISTINGS_REMEMBERED = 2_000
_INFERRED = "Its specification is inferred from the model, so whether your data fits is not known."
_UNFILTERED = Filters()
_LAST_CHANGE = sa.select(audit.c.id, audit.c.time).order_by(audit.c.id.desc()).limit(1)


@dataclass
class CatalogSnapshot:
    """What holds for every search until the market next changes."""

    changes: int = 0
    time: float | None = None
    size: int = 0
    calibrations: dict[str, Calibration] = field(default_factory=dict)
    # Each kind's index, and the last change in it. One snapshot hands them on to the next.
    indexes: dict[str, tuple[SpecIndex, int]] = field(default_factory=dict)
    allowed: dict[tuple[Filters, Kind], np.ndarray] = field(default_factory=dict)
    listings: dict[int, Listing] = field(default_factory=dict)
    hulls: dict[tuple[str, int], list[np.ndarray]] = field(default_factory=dict)
    spaces: dict[Kind, tuple[str, ...]] | None = None

    def remember(self, listings: dict[int, Listing]) -> None:
        if len(self.listings) >= _LISTINGS_REMEMBERED:
            self.listings.clear()
        self.listings.update(listings)


class Ranker:
    """Exact search. A kind's index is loaded when it is first asked for, and then only updated."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._snapshot = CatalogSnapshot()
        self._updating = threading.Lock()

    def search(self, request: SearchRequest) -> SearchResult:
        """Every version counts, whether or not the request is `varied`."""
        result, text = self._search(request), request.query.as_text()
        if text is None or request.method not in ("auto", "summary"):
            return result
        # A table's and its free text's distances have no common scale, so their hits take turns.
        found = self._search(request._replace(query=text, mixture=False))
        turns = [*enumerate(result.hits), *enumerate(found.hits)]
        turns.sort(key=lambda each: (not each[1].fits, each[0]))
        return result.model_copy(update={"hits": tuple(hit for _, hit in turns[: request.k])})

    def _search(self, request: SearchRequest) -> SearchResult:
        snapshot = self._now()
        ranking = self._rank(snapshot, request)
        mixture = ranking.mixture if request.mixture else []
        near = []
        if request.partial and request.query.kind == "table":
            allowed = self._allowed(snapshot, request)
            near = self._index(snapshot, "table").near(request.query, request.k, allowed=allowed)
        keys = {key for each in (ranking.matches, near, ranking.left_out, mixture) for key, *_ in each}
        found = self._listings(snapshot, keys)
        hits = _hits(found, ranking.matches, near)[: request.k]
        shown = {hit.ref for hit in hits}
        members = {found[key].ref: share for key, share in mixture if key in found}
        return SearchResult(
            hits=tuple(hits),
            left_out=tuple(
                LeftOut(ref=found[key].ref, missing_columns=tuple(missing))
                for key, missing in ranking.left_out
                if key in found and found[key].ref not in shown
            ),
            mixture=tuple(
                Member(ref=ref, weight=share / sum(members.values())) for ref, share in members.items()
            ),
            market_size=snapshot.size,
            changes=snapshot.changes,
        )

    def spaces(self) -> dict[Kind, tuple[str, ...]]:
        """The spaces that a query of each kind needs."""
        snapshot = self._now()
        if snapshot.spaces is None:
            with self._database.reading() as connection:
                snapshot.spaces = resources.spaces(connection)
        return snapshot.spaces

    def _rank(self, snapshot: CatalogSnapshot, request: SearchRequest) -> Ranking:
        query, k, method = request.query, request.k, request.method
        index, allowed = self._index(snapshot, query.kind), self._allowed(snapshot, request)
        return index.search(query, k, allowed=allowed, method=method, calibrations=snapshot.calibrations)

    def _now(self) -> CatalogSnapshot:
        last = self._snapshot
        with self._database.reading() as connection:
            changes, time = connection.execute(_LAST_CHANGE).first() or (0, None)
            if (changes, time) == (last.changes, last.time):
                return last
            # After a restore, the change that the indexes last saw is not in the log, and they start afresh.
            logged = connection.scalar(sa.select(audit.c.time).where(audit.c.id == last.changes))
            indexes = last.indexes if logged == last.time else {}
            size, calibrations = catalog.size(connection), resources.calibrations(connection)
        self._snapshot = now = CatalogSnapshot(changes, time, size, calibrations, indexes)
        return now

    def _listings(self, snapshot: CatalogSnapshot, keys: set[int]) -> dict[int, Listing]:
        found = {key: listing for key in keys if (listing := snapshot.listings.get(key))}
        if len(found) < len(keys):
            with self._database.reading() as connection:
                found |= catalog.listed(connection, keys - found.keys())
            snapshot.remember(found)
        return found

    def _allowed(self, snapshot: CatalogSnapshot, request: SearchRequest) -> np.ndarray | None:
        if request.filters == _UNFILTERED:
            return None
        asked = request.filters, request.query.kind
        allowed = snapshot.allowed.get(asked)
        if allowed is None:
            with self._database.reading() as connection:
                allowed = np.array(for_search(connection, *asked), np.int64)
            if len(snapshot.allowed) >= _FILTERS_REMEMBERED:
                snapshot.allowed.clear()
            snapshot.allowed[asked] = allowed
        return allowed

    def _index(self, snapshot: CatalogSnapshot, kind: str) -> SpecIndex:
        with self._updating:
            index, seen = snapshot.indexes.get(kind) or (SpecIndex(), 0)
            while seen < snapshot.changes:
                # In batches, so that a long load neither holds SQLite's read lock nor all rows at once.
                newer = ENTRIES.where(versions.c.changed > seen, versions.c.kind == kind)
                with self._database.reading() as connection:
                    rows = connection.execute(newer.order_by(versions.c.changed).limit(_BATCH)).all()
                apply(index, rows)
                seen = rows[-1].changed if len(rows) == _BATCH else snapshot.changes
            snapshot.indexes[kind] = index, seen
        return index


def _hits(listings: dict[int, Listing], matches: list[Match], near: list[NearMatch]) -> list[Hit]:
    """Those that fit as they are stay first, and need no mapping."""
    hits: dict[int, Hit] = {}
    for key, distance, fits, reason in matches:
        if listing := listings.get(key):
            if listing.inferred:
                fits, reason = False, _INFERRED
            hits[key] = Hit(**vars(listing), distance=distance, fits=fits, reason=reason)
    for key, distance, proposal, runs in near:
        listing = listings.get(key)
        # Made-up values are no reason to convert a column that a model can read as it is.
        if listing and not (key in hits and hits[key].fits) and not (listing.inferred and runs):
            mapped: dict[str, Any] = {"reason": proposal.outline, "partial": not runs, "proposal": proposal}
            hits[key] = Hit(**vars(listing), distance=distance, fits=False, **mapped)
    if not any(hit.proposal for hit in hits.values()):
        return list(hits.values())
    # A mapping to made-up values is the least sure of all.
    return sorted(hits.values(), key=lambda hit: (not hit.fits, hit.inferred and hit.partial, hit.distance))

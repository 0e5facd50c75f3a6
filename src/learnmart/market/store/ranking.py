"""Keeps an in-memory index of specifications in step with the catalog."""

import threading
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json, to_json

from learnmart.data.schema import Kind, Schema
from learnmart.errors import FormatError, LearnmartWarning
from learnmart.market.protocol import Filters, Hit, LeftOut, Listing, Member, Method, SearchResult
from learnmart.market.store import catalog, keywords, resources
from learnmart.market.store.database import Database
from learnmart.market.store.tables import audit, specifications, versions
from learnmart.search.index import Match, Ranking, SpecIndex
from learnmart.search.near import NearMatch
from learnmart.specs.specification import Specification
from learnmart.specs.specnet.fusion import Calibration

_BATCH = 500
_FILTERS_REMEMBERED = 32
_LISTINGS_REMEMBERED = 2_000
_LAST_CHANGE = sa.select(audit.c.id, audit.c.time).order_by(audit.c.id.desc()).limit(1)

ENTRIES = sa.select(
    versions.c.id, versions.c.changed, versions.c.status, versions.c.listing, specifications.c.content
).outerjoin(specifications, specifications.c.digest == versions.c.specification)


class SearchRequest(NamedTuple):
    query: Specification
    k: int
    method: Method
    filters: Filters
    mixture: bool


@dataclass
class Moment:
    """What holds for every search until the market next changes."""

    changes: int = 0
    time: float | None = None
    size: int = 0
    calibrations: dict[str, Calibration] = field(default_factory=dict)
    # Each kind's index, and the last change in it. One moment hands them on to the next.
    indexes: dict[str, tuple[SpecIndex, int]] = field(default_factory=dict)
    # Likewise the keys that each filter keeps: what a filter looks at never changes in a version.
    allowed: dict[Filters, tuple[np.ndarray, int]] = field(default_factory=dict)
    # And, while versions are only added, how many are in each space.
    counted: tuple[resources.SpaceCounts, int] = field(default_factory=lambda: (Counter(), 0))
    listings: dict[int, Listing] = field(default_factory=dict)
    spaces: dict[Kind, tuple[str, ...]] | None = None

    def remember(self, listings: dict[int, Listing]) -> None:
        if len(self.listings) >= _LISTINGS_REMEMBERED:
            self.listings.clear()
        self.listings.update(listings)


class Ranker:
    """Exact search. A kind's index is loaded when it is first asked for, and then only updated."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._moment = Moment()
        self._updating = threading.Lock()

    def search(self, request: SearchRequest, *, partial: bool = False) -> SearchResult:
        moment = self._now()
        ranking = self._rank(moment, request)
        mixture = ranking.mixture if request.mixture else []
        near = []
        if partial and request.query.kind == "table":
            allowed = self._allowed(moment, request.filters)
            near = self._index(moment, "table").near(request.query, request.k, allowed=allowed)
        hits = _with_near(ranking.matches, near)[: request.k]
        found = self._listings(moment, {key for key, _ in (*hits, *ranking.left_out, *mixture)})
        return SearchResult(
            hits=tuple(Hit(**vars(found[key]), **verdict) for key, verdict in hits if key in found),
            left_out=tuple(
                LeftOut(ref=found[key].ref, missing_columns=tuple(missing))
                for key, missing in ranking.left_out
                if key in found and key not in dict(hits)
            ),
            mixture=tuple(
                Member(ref=found[key].ref, weight=weight) for key, weight in mixture if key in found
            ),
            market_size=moment.size,
        )

    def spaces(self) -> dict[Kind, tuple[str, ...]]:
        """The spaces that a query of each kind needs."""
        moment = self._now()
        if moment.spaces is None:
            with self._database.reading() as connection:
                counts, seen = moment.counted
                counts = counts + resources.count_spaces(connection, seen, moment.changes)
                moment.counted, moment.spaces = (counts, moment.changes), resources.spaces(connection, counts)
        return moment.spaces

    def _rank(self, moment: Moment, request: SearchRequest) -> Ranking:
        query, k, method, filters, _ = request
        index, allowed = self._index(moment, query.kind), self._allowed(moment, filters)
        return index.search(query, k, allowed=allowed, method=method, calibrations=moment.calibrations)

    def _now(self) -> Moment:
        last = self._moment
        with self._database.reading() as connection:
            changes, time = connection.execute(_LAST_CHANGE).first() or (0, None)
            if (changes, time) == (last.changes, last.time):
                return last
            # After a restore, the change that the indexes last saw is not in the log, and they start afresh.
            continues = (
                connection.scalar(sa.select(audit.c.time).where(audit.c.id == last.changes)) == last.time
            )
            added = catalog.added(connection, last.changes, changes) if continues and last.changes else None
            size = catalog.size(connection, changes) if added is None else last.size + added
            calibrations = resources.calibrations(connection)
        kept = last if continues else Moment()
        now = Moment(changes, time, size, calibrations, kept.indexes, kept.allowed)
        if added is not None:
            now.counted = last.counted
        self._moment = now
        return now

    def _listings(self, moment: Moment, keys: set[int]) -> dict[int, Listing]:
        found = {key: listing for key in keys if (listing := moment.listings.get(key))}
        if len(found) < len(keys):
            with self._database.reading() as connection:
                found |= catalog.listed(connection, keys - found.keys())
            moment.remember(found)
        return found

    def _allowed(self, moment: Moment, filters: Filters) -> np.ndarray | None:
        allowed, seen = moment.allowed.get(filters) or (np.zeros(0, np.int64), -1)
        if seen < moment.changes:
            if not (wanted := keywords.conditions(filters)):
                return None
            newer = sa.select(versions.c.id).where(
                *wanted, versions.c.id > seen, versions.c.id <= moment.changes
            )
            with self._database.reading() as connection:
                allowed = np.append(allowed, np.fromiter(connection.scalars(newer).all(), np.int64))
            if len(moment.allowed) >= _FILTERS_REMEMBERED and filters not in moment.allowed:
                moment.allowed.clear()
            moment.allowed[filters] = allowed, moment.changes
        return allowed

    def _index(self, moment: Moment, kind: str) -> SpecIndex:
        with self._updating:
            index, seen = moment.indexes.get(kind) or (SpecIndex(), 0)
            while seen < moment.changes:
                # In batches, so that a long load neither holds SQLite's read lock nor all rows at once.
                newer = ENTRIES.where(versions.c.changed > seen, versions.c.kind == kind)
                with self._database.reading() as connection:
                    rows = connection.execute(newer.order_by(versions.c.changed).limit(_BATCH)).all()
                apply(index, rows)
                seen = rows[-1].changed if len(rows) == _BATCH else moment.changes
            moment.indexes[kind] = index, seen
        return index


def _with_near(matches: list[Match], near: list[NearMatch]) -> list[tuple[int, dict[str, Any]]]:
    """Each hit's key and verdict. Those that fit as they are stay first, and need no mapping."""
    hits: dict[int, dict[str, Any]] = {
        each.key: {"distance": each.distance, "fits": each.fits, "reason": each.reason} for each in matches
    }
    fitting = {each.key for each in matches if each.fits}
    for key, distance, proposal, runs in near:
        if key not in fitting:
            verdict = {"distance": distance, "fits": False, "reason": proposal.outline}
            hits[key] = verdict | {"partial": not runs, "proposal": proposal}
    ranked = list(hits.items())
    return sorted(ranked, key=lambda hit: (hit[0] not in fitting, hit[1]["distance"])) if near else ranked


def apply(index: SpecIndex, rows: Iterable[sa.Row]) -> None:
    """Bring an index up to date with rows of `ENTRIES`."""
    for row in rows:
        if row.status != "listed":
            index.remove(row.id)
            continue
        # Validating every whole listing would take as long as all the rest of a load.
        listing = from_json(row.listing)
        try:
            specification = Specification.from_bytes(row.content or b"")
        except FormatError:
            message = (
                f"Search skips {listing['ref']}, whose specification is damaged. Run `learnmart verify`."
            )
            warnings.warn(message, LearnmartWarning, stacklevel=1)
            continue
        score = listing["score"] and listing["score"]["value"]
        index.add(
            row.id,
            specification,
            needs=_schema(to_json(listing["inputs"])),
            score=score,
            rows=listing["rows"],
        )


@lru_cache(maxsize=64)
def _schema(text: bytes) -> Schema:
    return Schema.model_validate_json(text)

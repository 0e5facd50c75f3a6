"""Keeps an in-memory index of specifications in step with the catalog."""

import threading
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from learnmart.errors import FormatError, LearnmartWarning
from learnmart.market import catalog, resources, terms
from learnmart.market.database import Database
from learnmart.market.records import Filters, Hit, LeftOut, Listing, Member, Method, SearchResult
from learnmart.market.tables import specifications, state, versions
from learnmart.specs.fusion import Calibration
from learnmart.specs.index import Ranking, SpecIndex
from learnmart.specs.specification import Specification

_BATCH = 500
_FILTERS_REMEMBERED = 32
_STATE = sa.select(state.c.identity, state.c.changes)

ENTRIES = sa.select(
    versions.c.id, versions.c.changed, versions.c.status, versions.c.listing, specifications.c.content
).outerjoin(specifications, specifications.c.digest == versions.c.specification)


class Question(NamedTuple):
    query: Specification
    k: int
    method: Method
    filters: Filters
    mixture: bool


@dataclass
class Moment:
    """What holds for every search until the market next changes."""

    identity: str
    changes: int
    size: int
    calibrations: dict[str, Calibration]
    allowed: dict[Filters, np.ndarray] = field(default_factory=dict)


class Ranker:
    """Exact search. A kind's index is loaded when it is first asked for, and then only updated."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._moment = Moment("", -1, 0, {})
        self._indexes: dict[tuple[str, str], tuple[SpecIndex, int]] = {}
        self._updating = threading.Lock()

    def search(self, question: Question) -> SearchResult:
        moment = self._now()
        ranking = self._rank(moment, question)
        mixture = ranking.mixture if question.mixture else []
        keys = {match.key for match in ranking.matches} | {key for key, _ in (*ranking.left_out, *mixture)}
        with self._database.reading() as connection:
            found = catalog.listed(connection, [int(key) for key in keys])
        return SearchResult(
            hits=tuple(
                Hit(**vars(found[match.key]), distance=match.distance, fits=match.fits, reason=match.reason)
                for match in ranking.matches
                if match.key in found
            ),
            left_out=tuple(
                LeftOut(ref=found[key].ref, missing_columns=tuple(missing))
                for key, missing in ranking.left_out
                if key in found
            ),
            mixture=tuple(
                Member(ref=found[key].ref, weight=weight) for key, weight in mixture if key in found
            ),
            market_size=moment.size,
        )

    def _rank(self, moment: Moment, question: Question) -> Ranking:
        query, k, method, filters, _ = question
        index, allowed = self._index(moment, query.kind), self._allowed(moment, filters)
        return index.search(query, k, allowed=allowed, method=method, calibrations=moment.calibrations)

    def _now(self) -> Moment:
        moment = self._moment
        with self._database.reading() as connection:
            identity, changes = connection.execute(_STATE).one()
            if (identity, changes) != (moment.identity, moment.changes):
                size = connection.execute(sa.select(sa.func.count()).where(catalog.LISTED)).scalar_one()
                moment = self._moment = Moment(identity, changes, size, resources.calibrations(connection))
        return moment

    def _allowed(self, moment: Moment, filters: Filters) -> np.ndarray | None:
        allowed = moment.allowed.get(filters)
        if allowed is None and (wanted := terms.conditions(filters)):
            with self._database.reading() as connection:
                allowed = np.fromiter(connection.scalars(sa.select(versions.c.id).where(*wanted)), np.int64)
            if len(moment.allowed) >= _FILTERS_REMEMBERED:
                moment.allowed.clear()
            moment.allowed[filters] = allowed
        return allowed

    def _index(self, moment: Moment, kind: str) -> SpecIndex:
        with self._updating:
            index, seen = self._indexes.get((moment.identity, kind)) or (SpecIndex(), 0)
            while seen < moment.changes:
                # In batches, so that a long load neither holds SQLite's read lock nor all rows at once.
                newer = ENTRIES.where(versions.c.changed > seen, versions.c.kind == kind)
                with self._database.reading() as connection:
                    rows = connection.execute(newer.order_by(versions.c.changed).limit(_BATCH)).all()
                apply(index, rows)
                seen = rows[-1].changed if len(rows) == _BATCH else moment.changes
            self._indexes[moment.identity, kind] = index, seen
        return index


def apply(index: SpecIndex, rows: Iterable[sa.Row]) -> None:
    """Bring an index up to date with rows of `ENTRIES`."""
    for row in rows:
        if row.status != "listed":
            index.remove(row.id)
            continue
        listing = Listing.model_validate_json(row.listing)
        try:
            specification = Specification.from_bytes(row.content or b"")
        except FormatError:
            message = f"Search skips {listing.ref}, whose specification is damaged. Run `learnmart verify`."
            warnings.warn(message, LearnmartWarning, stacklevel=1)
            continue
        score = listing.score.value if listing.score else None
        index.add(row.id, specification, needs=listing.inputs, score=score, rows=listing.rows)

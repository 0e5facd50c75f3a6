"""Search on PostgreSQL: pgvector finds candidates, and the exact index ranks the best of them.

A query is compared with the hull of a learnware's class means, so candidates come in two ways: by their
overall mean, and by the landmarks of their class means, for those whose class shares differ from the user's.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from learnmart.market.protocol import Listing
from learnmart.market.store.database import Database
from learnmart.market.store.ranking import ENTRIES, Moment, Ranker, SearchRequest, apply
from learnmart.market.store.vectors import axes, driver, hnsw, hulls, indexing, landmarks, postings
from learnmart.search.index import Ranking, SpecIndex, shortlist_length
from learnmart.search.mixture_selection import MAX_MEMBERS
from learnmart.specs.specification import Specification

# Candidates beyond the hits that were asked for. A box is loose, and knows nothing of scores or noise.
_BY_MEAN, _BY_LANDMARK, _BY_BOX = 50, 480, 1_500
# The postings that a search reads: at least this many, this share of the market, and more under a filter.
_POSTINGS, _POSTINGS_SHARE, _MOST_POSTINGS = 6_000, 0.08, 100_000
# A filter that keeps so few gives the candidates itself. So small a share is quicker to scan.
_FEW, _SMALL_SHARE = 5_000, 0.02
# An index that lacks more versions than this is not used.
_MOST_UNINDEXED = 200
_CHOSEN = f"{ENTRIES} WHERE versions.id = ANY((SELECT %(keys)s::bigint[])::bigint[])"


class _State(NamedTuple):
    """Of the index at one moment. `unindexed` is None while it cannot be used."""

    moment: Moment
    identity: int | None
    unindexed: frozenset[int] | None
    pgvector: str
    known: landmarks.Remembered


class ShortlistRanker(Ranker):
    """Holds no text or image summaries in memory once the market has over `threshold` learnwares.

    Tables, SpecNet alone and RKME always use the process's own index.
    """

    def __init__(self, database: Database, threshold: float) -> None:
        super().__init__(database)
        self._threshold = threshold
        self._state: _State | None = None

    def _rank(self, moment: Moment, request: SearchRequest) -> Ranking:
        query, k, method = request.query, request.k, request.method
        means = {space: summary.mean for space, summary in axes.boxed(query).items()}
        if not means or moment.size <= self._threshold or method not in ("auto", "summary"):
            return super()._rank(moment, request)
        allowed, index = self._allowed(moment, request.filters), SpecIndex()
        fetched: dict[int, sa.Row] = {}

        def rank_with_nearest(points: dict[str, np.ndarray]) -> Ranking:
            with self._database.reading() as connection:
                state = self._state_at(moment, connection)
                finder = _Finder(connection, state, request, allowed)
                keys = {key for space, point in points.items() for key in finder.nearest(space, point)}
                rows = driver.fetch(connection, _CHOSEN, keys=driver.to_array(keys - fetched.keys()))
            apply(index, rows)
            fetched.update((row.id, row) for row in rows)
            ranking = index.search(query, k, method=method, calibrations=moment.calibrations)
            hits = [fetched[match.key] for match in ranking.matches if match.key not in moment.listings]
            moment.remember({row.id: Listing.model_validate_json(row.listing) for row in hits})
            return ranking

        ranking = rank_with_nearest(means)
        if not request.mixture or len(index) >= moment.size or not ranking.matches or ranking.matches[0].fits:
            return ranking
        # No one learnware will do, so a mixture also needs those near what its members leave unexplained.
        members = {ranking.matches[0].key}
        for _ in range(MAX_MEMBERS - 1):
            team = [axes.boxed(Specification.from_bytes(fetched[key].content)) for key in sorted(members)]
            shared = [space for space in team[0] if space in means and all(space in each for each in team)]
            if not shared:
                break
            covered = np.vstack([each[shared[0]].means for each in team])
            ranking = rank_with_nearest({shared[0]: _unexplained(means[shared[0]], covered)})
            earlier, members = members, {key for key, _ in ranking.mixture}
            if members <= earlier:
                break
        return ranking

    def _state_at(self, moment: Moment, connection: sa.Connection) -> _State:
        state, identity = self._state, indexing.identity(connection)
        # Though the market does not change, the index may catch up, or be dropped and made again.
        is_current = state and state.moment is moment and state.identity == identity
        if state is None or not is_current or state.unindexed != frozenset():
            unindexed = None
            if indexing.is_usable(connection):
                keys = indexing.unindexed(connection, _MOST_UNINDEXED + 1)
                unindexed = frozenset(keys) if len(keys) <= _MOST_UNINDEXED else None
            self._state = state = _State(
                moment, identity, unindexed, hnsw.version(connection), landmarks.Remembered()
            )
        return state


class _Finder:
    """Finds, for one search, the few versions that are worth comparing exactly."""

    def __init__(
        self, connection: sa.Connection, state: _State, request: SearchRequest, allowed: np.ndarray | None
    ) -> None:
        self._connection, self._state, self._request, self._allowed = connection, state, request, allowed
        self._filters, self._fused = request.filters, request.method == "auto" and bool(request.query.specnet)
        hnsw.prepare(connection, max(request.k + _BY_MEAN, postings.ANCHORS), state.pgvector)

    def nearest(self, space: str, point: np.ndarray) -> Collection[int]:
        unindexed, request = self._state.unindexed, self._request
        if unindexed is None or len(point) > hnsw.MAX_DIMENSIONS:
            return self._by_box(space, point)
        # The index may still hold those that were yanked, and they must take nobody's place.
        ranked = hulls.ranked(self._connection, space, point, set(self._candidates(space, point)) - unindexed)
        length = shortlist_length([classes for _, classes in ranked], request.k, fused=self._fused)
        late = np.fromiter(unindexed, np.int64)
        late = late if self._allowed is None else late[np.isin(late, self._allowed)]
        return [*(key for key, _ in ranked[:length]), *late.tolist()]

    def _candidates(self, space: str, point: np.ndarray) -> list[int]:
        connection, allowed, k = self._connection, self._allowed, self._request.k
        size, share = self._state.moment.size, 1.0
        if allowed is not None:
            if len(allowed) <= _FEW:
                return allowed.tolist()
            share = min(len(allowed) / size, 1)
            if share < _SMALL_SHARE:
                return self._by_box(space, point)
        by_mean = hnsw.MEANS.nearest(connection, space, point, k + _BY_MEAN, self._filters)
        if len(by_mean) < k + _BY_MEAN:
            # The space is small, or the scan gave up: under a filter, or among many equal points.
            return self._by_box(space, point)
        budget = int(min(max(_POSTINGS, _POSTINGS_SHARE * size) / share, _MOST_POSTINGS))
        count = 2 * k + _BY_LANDMARK
        by_landmark = postings.nearest(connection, space, point, count, budget, allowed, self._state.known)
        return [*(row[0] for row in by_mean), *by_landmark]

    def _by_box(self, space: str, point: np.ndarray) -> list[int]:
        return axes.nearest(self._connection, space, point, 2 * self._request.k + _BY_BOX, self._filters)


def _unexplained(point: np.ndarray, means: np.ndarray) -> np.ndarray:
    directions = axes.box(means)[0]
    rest = point - (directions @ point) @ directions
    return rest * np.linalg.norm(point) / max(np.linalg.norm(rest), 1e-6)

"""Search on PostgreSQL: pgvector finds candidates, and the embedded index ranks the best of them."""

import numpy as np
import sqlalchemy as sa

from learnmart.market.protocol import Listing
from learnmart.market.store.database import Database
from learnmart.market.store.entries import ENTRIES, apply
from learnmart.market.store.ranking import CatalogSnapshot, Ranker, SearchRequest
from learnmart.market.store.tables import versions
from learnmart.market.store.vectors import MAX_DIMENSIONS, Estimate, Space
from learnmart.search.entries import Query
from learnmart.search.index import Ranking, SpecIndex, shortlist_length
from learnmart.search.mixture_selection import MAX_MEMBERS
from learnmart.search.noise import forgiven_share
from learnmart.specs.specification import Specification

# How many of the graph's points have been read, each time that a search sees whether it has enough.
_POINTS = (500, 1_000, 2_000, 4_000, 8_000, 16_000)
_ENOUGH_CANDIDATES = 1_200
# So few learnwares, in a space or past a filter, are all estimated sooner than the graph finds the nearest.
_FEW_IN_SPACE, _FEW_ALLOWED = 500, 4_000
_SPARE = 5
_CHOSEN = ENTRIES.where(versions.c.id == sa.any_(sa.bindparam("keys", type_=sa.ARRAY(sa.BigInteger))))


class ShortlistRanker(Ranker):
    """Holds no text or image summaries in memory once the market has over `threshold` learnwares.

    Tables, SpecNet alone and RKME always use the embedded index.
    """

    def __init__(self, database: Database, threshold: float) -> None:
        super().__init__(database)
        self._threshold = threshold

    def _rank(self, snapshot: CatalogSnapshot, request: SearchRequest) -> Ranking:
        query, k, method = request.query, request.k, request.method
        means = {summary.space: summary.mean for summary in query.summaries}
        # A table is compared over each model's own columns, so no one vector stands for its query.
        is_indexed = query.kind != "table" and 0 < max(map(len, means.values()), default=0) <= MAX_DIMENSIONS
        if not is_indexed or snapshot.size <= self._threshold or method not in ("auto", "summary"):
            return super()._rank(snapshot, request)
        allowed, index = self._allowed(snapshot, request), SpecIndex()
        # What the user's own privacy noise adds to every squared distance in a space.
        users = map(Query, query.by_space())
        forgiven = {user.space[0]: user.privacy * forgiven_share(user.space[1]) for user in users}
        fetched: dict[int, sa.Row] = {}

        def rank_with_nearest(points: dict[str, np.ndarray]) -> Ranking:
            keys: set[int] = set()
            with self._database.reading() as connection:
                for space, point in points.items():
                    own, squared = Space(connection, space, len(point)), point @ point - forgiven[space]
                    found = _candidates(own, point, squared, k, allowed)
                    classes = [each.classes for each in found]
                    length = shortlist_length(classes, k, fused=method == "auto" and bool(query.specnet))
                    keys.update(each.key for each in found[:length])
                rows = connection.execute(_CHOSEN, {"keys": list(keys - fetched.keys())}).all()
            apply(index, rows)
            fetched.update((row.id, row) for row in rows)
            ranking = index.search(query, k, method=method, calibrations=snapshot.calibrations)
            hits = [fetched[match.key] for match in ranking.matches if match.key not in snapshot.listings]
            snapshot.remember({row.id: Listing.model_validate_json(row.listing) for row in hits})
            return ranking

        ranking = rank_with_nearest(means)
        needs_more = request.mixture and ranking.matches and not ranking.matches[0].fits
        if not needs_more or len(index) >= snapshot.size:
            return ranking
        # No one learnware will do, so a mixture also needs those near what its members leave unexplained.
        members = {ranking.matches[0].key}
        for _ in range(MAX_MEMBERS - 1):
            team = [Specification.from_bytes(fetched[key].content) for key in sorted(members)]
            ranking = rank_with_nearest(_unexplained(means, team))
            earlier, members = members, {key for key, _ in ranking.mixture}
            if members <= earlier:
                break
        return ranking


def _candidates(
    space: Space, mean: np.ndarray, length: float, k: int, allowed: np.ndarray | None
) -> list[Estimate]:
    """Nearest first. It reads on in the graph until the best are all from the first half of what it read."""
    found: list[Estimate] = []
    seen: set[int] = set()

    def add(keys: list[int]) -> list[Estimate]:
        new = np.array(list(set(keys) - seen), np.int64)
        seen.update(keys)
        if allowed is not None:
            new = new[np.isin(new, allowed)]
        found.extend(space.estimate(mean, length, new.tolist()))
        found.sort()
        return found

    if allowed is not None and len(allowed) <= _FEW_ALLOWED:
        return add(allowed.tolist())
    if len(space.holders(_FEW_IN_SPACE)) == _FEW_IN_SPACE:
        for holders in space.nearest(mean, _POINTS):
            best = {each.key for each in add(holders)[: k + _SPARE]}
            is_settled = len(best) == k + _SPARE and best.issubset(holders[: len(holders) // 2])
            if is_settled or len(found) >= _ENOUGH_CANDIDATES + 2 * k:
                return found
    return add(space.holders())


def _unexplained(means: dict[str, np.ndarray], team: list[Specification]) -> dict[str, np.ndarray]:
    """The part of the user's mean that the team's classes lack, at full length, in a space that all share."""
    owned = [{summary.space: summary for summary in member.summaries} for member in team]
    for space in owned[0]:
        if space in means and all(space in each for each in owned):
            covered = np.vstack([each[space].means for each in owned]).T
            rest = means[space] - covered @ np.linalg.lstsq(covered, means[space])[0]
            return {space: rest * np.linalg.norm(means[space]) / max(np.linalg.norm(rest), 1e-6)}
    return {}

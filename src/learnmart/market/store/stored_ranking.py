"""Search without loading the index: the stored one finds candidates, and the best are ranked exactly."""

from typing import NamedTuple, get_args

import numpy as np
import sqlalchemy as sa

from learnmart.data.schema import Kind
from learnmart.market.protocol import Listing, SearchRequest
from learnmart.market.store import hulls
from learnmart.market.store.database import Database
from learnmart.market.store.entries import ENTRIES, apply
from learnmart.market.store.ranking import CatalogSnapshot, Ranker
from learnmart.market.store.tables import versions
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


class _Asked(NamedTuple):
    """A point in one space. `forgiven` is what the user's privacy noise adds to every squared distance."""

    space: str
    mean: np.ndarray
    forgiven: float
    allowed: np.ndarray | None

    def estimate(self, held: list[np.ndarray]) -> np.ndarray:
        return hulls.estimate(held, self.mean, self.mean @ self.mean - self.forgiven)

    def in_order(self, estimates: np.ndarray) -> np.ndarray:
        """Those that are allowed, nearest first."""
        if self.allowed is not None:
            estimates = estimates[np.isin(estimates["key"], self.allowed)]
        return estimates[np.lexsort((estimates["key"], estimates["distance"]))]


class StoredRanker(Ranker):
    """Loads the summaries of text and pictures only if there are few, or if it is told to.

    Otherwise it scans their stored hulls or, past `exact_up_to` learnwares, asks pgvector. Tables, SpecNet
    alone and RKME always use the embedded index.
    """

    def __init__(self, database: Database, loaded_up_to: float, exact_up_to: float) -> None:
        super().__init__(database)
        self._loaded_up_to, self._exact_up_to = loaded_up_to, exact_up_to

    def load(self) -> None:
        """Load the indexes now. A server does, since they then follow each write at little cost."""
        snapshot = self._now()
        for kind in get_args(Kind) if snapshot.size <= self._exact_up_to else ["table"]:
            self._index(snapshot, kind).segments()

    def _rank(self, snapshot: CatalogSnapshot, request: SearchRequest) -> Ranking:
        query = request.query
        is_loaded = query.kind in snapshot.indexes and snapshot.size <= self._exact_up_to
        is_cheap = is_loaded or snapshot.size <= self._loaded_up_to
        # A table is compared over each model's own columns, so no one vector stands for its query.
        is_stored = query.kind != "table" and query.summary and request.method in ("auto", "summary")
        if is_stored and not is_cheap and self._database.is_current():
            return self._rank_stored(snapshot, request)
        return super()._rank(snapshot, request)

    def _rank_stored(self, snapshot: CatalogSnapshot, request: SearchRequest) -> Ranking:
        query, k, method = request.query, request.k, request.method
        means = {summary.space: summary.mean for summary in query.summaries}
        allowed, index = self._allowed(snapshot, request), SpecIndex()
        users = map(Query, query.by_space())
        forgiven = {user.space[0]: user.privacy * forgiven_share(user.space[1]) for user in users}
        fetched: dict[int, sa.Row] = {}

        def rank_with_nearest(points: dict[str, np.ndarray]) -> Ranking:
            keys: set[int] = set()
            with self._database.reading() as connection:
                for space, point in points.items():
                    asked = _Asked(space, point, forgiven[space], allowed)
                    found = self._candidates(connection, snapshot, asked, k)
                    fused = method == "auto" and bool(query.specnet)
                    length = shortlist_length(found["classes"].tolist(), k, fused=fused)
                    keys.update(found["key"][:length].tolist())
                rows = connection.execute(ENTRIES.where(versions.c.id.in_(keys - fetched.keys()))).all()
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
        self, connection: sa.Connection, snapshot: CatalogSnapshot, asked: _Asked, k: int
    ) -> np.ndarray:
        """Estimates of the nearest learnwares, in order."""
        space = asked.space, len(asked.mean)
        if snapshot.size > self._exact_up_to:
            return asked.in_order(_from_graph(connection, asked, k))
        # A query may name any space, so only those that hold something are kept.
        if held := snapshot.hulls.get(space) or hulls.read(connection, *space):
            snapshot.hulls[space] = held
        return asked.in_order(asked.estimate(held))


def _from_graph(connection: sa.Connection, asked: _Asked, k: int) -> np.ndarray:
    """It reads on until the best are all from the first half of what it has read."""
    from learnmart.market.store.graph import Graph

    space, allowed = (asked.space, len(asked.mean)), asked.allowed
    if allowed is not None and len(allowed) <= _FEW_ALLOWED:
        return asked.estimate(hulls.read(connection, *space, allowed.tolist()))
    graph, found = Graph(connection, *space), np.empty(0, hulls.ESTIMATE)
    for holders in graph.nearest(asked.mean, _POINTS) if graph.has_holders(_FEW_IN_SPACE) else ():
        new = np.setdiff1d(holders, found["key"])
        if allowed is not None:
            new = new[np.isin(new, allowed)]
        found = np.concatenate([found, asked.estimate(hulls.read(connection, *space, new.tolist()))])
        best = set(asked.in_order(found)["key"][: k + _SPARE].tolist())
        is_settled = len(best) == k + _SPARE and best.issubset(holders[: len(holders) // 2])
        if is_settled or len(found) >= _ENOUGH_CANDIDATES + 2 * k:
            return found
    return asked.estimate(hulls.read(connection, *space, None if allowed is None else allowed.tolist()))


def _unexplained(means: dict[str, np.ndarray], team: list[Specification]) -> dict[str, np.ndarray]:
    """The part of the user's mean that the team's classes lack, at full length, in a space that all share."""
    owned = [{summary.space: summary for summary in member.summaries} for member in team]
    for space in owned[0]:
        if space in means and all(space in each for each in owned):
            covered = np.vstack([each[space].means for each in owned]).T
            rest = means[space] - covered @ np.linalg.lstsq(covered, means[space])[0]
            return {space: rest * np.linalg.norm(means[space]) / max(np.linalg.norm(rest), 1e-6)}
    return {}

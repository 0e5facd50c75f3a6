"""Search on PostgreSQL: pgvector shortlists, and the exact index ranks the shortlist.

A query is compared with the hull of a learnware's class means, which no index of single vectors can do.
So the database holds the box around each hull, one row per axis, and sums the distance to it. That is the
hull's distance for two classes and a close lower bound for more.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import sqlalchemy as sa
from pgvector import HalfVector
from pgvector.sqlalchemy import HALFVEC

from learnmart.market.protocol import Filters
from learnmart.market.store import catalog, keywords
from learnmart.market.store.database import Database
from learnmart.market.store.ranking import ENTRIES, Moment, Ranker, SearchRequest, apply
from learnmart.market.store.tables import versions
from learnmart.search.index import Ranking, SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from learnmart.storage import digest

MAX_DIMENSIONS = 16_000

# The box knows nothing of scores or sampling noise, which also count in the exact ranking.
_SPARE = 380
_BATCH = 1_000

# Derived from the catalog, and only in PostgreSQL.
axes = sa.table("axes", *map(sa.column, ["holder", "space", "low", "high", "axis"]))


class ShortlistRanker(Ranker):
    """Holds no text or image summaries in memory once the market has over `threshold` learnwares.

    Tables, SpecNet alone and RKME always use the in-memory index.
    """

    def __init__(self, database: Database, threshold: float) -> None:
        super().__init__(database)
        self._threshold = threshold

    def _rank(self, moment: Moment, request: SearchRequest) -> Ranking:
        query, k, method, filters, mixture = request
        if not _boxed(query) or moment.size <= self._threshold or method not in ("auto", "summary"):
            return super()._rank(moment, request)
        index, count = SpecIndex(), 2 * k + _SPARE
        fetched: dict[int, bytes] = {}

        def rank_with_nearest(points: Mapping[str, np.ndarray]) -> Ranking:
            for space, point in points.items():
                with self._database.reading() as connection:
                    rows = _nearest(connection, space, point, count, filters)
                apply(index, rows)
                fetched.update((row.id, row.content) for row in rows)
            return index.search(query, k, method=method, calibrations=moment.calibrations)

        means = {space: summary.mean for space, summary in _boxed(query).items()}
        ranking = rank_with_nearest(means)
        if mixture and len(index) >= count and ranking.matches and not ranking.matches[0].fits:
            # No one learnware will do, so a mixture also needs those near what the best leaves unexplained.
            best = _boxed(Specification.from_bytes(fetched[ranking.matches[0].key]))
            space = next(space for space in best if space in means)
            ranking = rank_with_nearest({space: _unexplained(means[space], best[space])})
        return ranking


def refresh_axes(connection: sa.Connection, key: int | None = None) -> None:
    """Rewrite the axes of one version, or of all, to match the catalog."""
    connection.execute(axes.delete() if key is None else axes.delete().where(axes.c.holder == key))
    if key is None:
        connection.exec_driver_sql("ANALYZE versions, specifications, uses, terms")
    listed = ENTRIES.where(catalog.LISTED, versions.c.kind != "table").order_by(versions.c.id).limit(_BATCH)
    listed, after = listed if key is None else listed.where(versions.c.id == key), 0
    while rows := connection.execute(listed.where(versions.c.id > after)).all():
        # COPY takes vectors in binary; as text, a large market would take minutes to format.
        cursor = connection.connection.cursor()
        with cursor.copy("COPY axes (holder, space, low, high, axis) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "text", "float4", "float4", "bytea"])
            for row in rows:
                for axis in _axes(Specification.from_bytes(row.content)):
                    copy.write_row((row.id, *axis))
        after = rows[-1].id
    if key is None:
        connection.exec_driver_sql("ANALYZE axes")


def box(means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Orthonormal axes that span `means`, and the means' lowest and highest coordinates along each."""
    # The differences come first, so that the box is flat along the last axis.
    directions = np.linalg.qr(np.vstack([means[1:] - means[0], means[:1]]).T).Q.T
    coordinates = means @ directions.T
    return directions, coordinates.min(axis=0), coordinates.max(axis=0)


def _axes(specification: Specification) -> Iterator[tuple[str, float, float, bytes]]:
    for space, summary in _boxed(specification).items():
        for direction, low, high in zip(*box(summary.means), strict=True):
            yield space, float(low), float(high), HalfVector(direction).to_binary()


def _nearest(
    connection: sa.Connection, space: str, point: np.ndarray, count: int, filters: Filters
) -> Sequence[sa.Row]:
    probe = sa.select(sa.cast(point, HALFVEC())).scalar_subquery()
    along = sa.select(
        axes.c.holder, axes.c.low, axes.c.high, sa.func.inner_product(axes.c.axis, probe).label("at")
    )
    along = along.where(axes.c.space == space)
    if wanted := keywords.conditions(filters):
        along = along.where(axes.c.holder.in_(sa.select(versions.c.id).where(*wanted)))
    # The offset keeps the planner from repeating the product wherever it is named.
    each = along.offset(0).subquery().c
    inside = sa.func.least(sa.func.greatest(each.at, each.low), each.high)
    # The squared distance to the box is the point's squared length less this.
    explained = sa.func.sum(inside * (each.at + each.at - inside))
    nearest = (
        sa.select(each.holder).group_by(each.holder).order_by(explained.desc(), each.holder).limit(count)
    )
    connection.exec_driver_sql("SET LOCAL work_mem = '32MB'; SET LOCAL jit = off")
    return connection.execute(ENTRIES.where(versions.c.id.in_(nearest))).all()


def _unexplained(point: np.ndarray, best: Summary) -> np.ndarray:
    directions = box(best.means)[0]
    rest = point - (directions @ point) @ directions
    return rest * np.linalg.norm(point) / max(np.linalg.norm(rest), 1e-6)


def _boxed(specification: Specification) -> dict[str, Summary]:
    """The summaries that have axes, by the name of their space in that table."""
    # A table is compared over each model's own columns, so no one vector stands for its query.
    return {
        digest(f"{summary.dimensions} {summary.space}".encode())[:16]: summary
        for summary in specification.summaries
        if specification.kind != "table" and summary.dimensions <= MAX_DIMENSIONS
    }

"""Search on PostgreSQL: pgvector shortlists, and the exact index ranks the shortlist.

A query is compared with the hull of a learnware's class means, which no index of single vectors can do.
So the database holds the box around each hull, one row per axis, and sums the distance to it. That is the
hull's distance for two classes and a close lower bound for more.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import sqlalchemy as sa
from pgvector import HalfVector
from pgvector.sqlalchemy import HALFVEC

from learnmart.market.protocol import Filters
from learnmart.market.store import catalog, keywords
from learnmart.market.store.database import Database
from learnmart.market.store.ranking import ENTRIES, Moment, Question, Ranker, apply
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

    def _rank(self, moment: Moment, question: Question) -> Ranking:
        query, k, method, filters, mixture = question
        summary = _boxed_summary(query)
        if summary is None or moment.size <= self._threshold or method not in ("auto", "summary"):
            return super()._rank(moment, question)
        index, count = SpecIndex(), 2 * k + _SPARE

        def rank_with_nearest(point: np.ndarray) -> tuple[Ranking, Sequence[sa.Row]]:
            with self._database.reading() as connection:
                rows = _nearest(connection, _space(query), point, count, filters)
            apply(index, rows)
            return index.search(query, k, method=method, calibrations=moment.calibrations), rows

        ranking, rows = rank_with_nearest(summary.mean)
        if mixture and len(index) == count and not ranking.matches[0].fits:
            # No one learnware will do, so a mixture also needs those near what the best leaves unexplained.
            best = next(row for row in rows if row.id == ranking.matches[0].key)
            ranking, _ = rank_with_nearest(_unexplained(summary.mean, Specification.from_bytes(best.content)))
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
    if summary := _boxed_summary(specification):
        for direction, low, high in zip(*box(summary.means), strict=True):
            yield _space(specification), float(low), float(high), HalfVector(direction).to_binary()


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


def _unexplained(point: np.ndarray, best: Specification) -> np.ndarray:
    assert best.summary is not None
    directions = box(best.summary.means)[0]
    rest = point - (directions @ point) @ directions
    return rest * np.linalg.norm(point) / max(np.linalg.norm(rest), 1e-6)


def _boxed_summary(specification: Specification) -> Summary | None:
    # A table is compared over each model's own columns, so no one vector stands for its query.
    summary = None if specification.kind == "table" else specification.summary
    return summary if summary and summary.dimensions <= MAX_DIMENSIONS else None


def _space(specification: Specification) -> str:
    assert specification.summary is not None
    return digest(f"{specification.summary.dimensions} {specification.summary.space}".encode())[:16]

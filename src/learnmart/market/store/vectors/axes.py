"""A scan of every learnware by the box around its class means, which needs no index.

The table holds one row per axis, and the database sums the distance to the box. That is the hull's distance
for two classes and a lower bound for more. Every release keeps it up to date in the transaction of a write.
"""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa
from pgvector.sqlalchemy import HALFVEC

from learnmart.market.protocol import Filters
from learnmart.market.store import catalog, keywords
from learnmart.market.store.ranking import ENTRIES
from learnmart.market.store.tables import versions
from learnmart.market.store.vectors import driver
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary

MAX_DIMENSIONS = 16_000

_BATCH = 1_000
_COLUMNS = {"holder": "int8", "space": "text", "low": "float4", "high": "float4", "axis": "bytea"}
_AXES = sa.table("axes", *map(sa.column, _COLUMNS))


def refresh(connection: sa.Connection, key: int | None = None) -> None:
    """Rewrite the axes of one version, or of all, to match the catalog."""
    connection.execute(_AXES.delete() if key is None else _AXES.delete().where(_AXES.c.holder == key))
    if key is None:
        connection.exec_driver_sql("ANALYZE versions, specifications, uses, terms")
    listed = ENTRIES.where(catalog.LISTED, versions.c.kind != "table").order_by(versions.c.id).limit(_BATCH)
    listed, after = listed if key is None else listed.where(versions.c.id == key), 0
    while rows := connection.execute(listed.where(versions.c.id > after)).all():
        own = ((row.id, *axis) for row in rows for axis in _axes(Specification.from_bytes(row.content)))
        driver.copy(connection, "axes", _COLUMNS, own)
        after = rows[-1].id
    if key is None:
        connection.exec_driver_sql("ANALYZE axes")


def nearest(
    connection: sa.Connection, space: str, point: np.ndarray, count: int, filters: Filters
) -> list[int]:
    """The versions with the nearest boxes, nearest first."""
    probe = sa.select(sa.cast(sa.literal(driver.to_text(point)), HALFVEC())).scalar_subquery()
    along = sa.select(
        _AXES.c.holder, _AXES.c.low, _AXES.c.high, sa.func.inner_product(_AXES.c.axis, probe).label("at")
    )
    along = along.where(_AXES.c.space == space)
    if wanted := keywords.conditions(filters):
        along = along.where(_AXES.c.holder.in_(sa.select(versions.c.id).where(*wanted)))
    # The offset keeps the planner from repeating the product wherever it is named.
    each = along.offset(0).subquery().c
    inside = sa.func.least(sa.func.greatest(each.at, each.low), each.high)
    # The squared distance to the box is the point's squared length less this.
    explained = sa.func.sum(inside * (each.at + each.at - inside))
    first = sa.select(each.holder).group_by(each.holder).order_by(explained.desc(), each.holder).limit(count)
    return list(connection.scalars(first).all())


def box(means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Orthonormal axes that span `means`, and the means' lowest and highest coordinates along each."""
    # The differences come first, so that the box is flat along the last axis.
    directions = np.linalg.qr(np.vstack([means[1:] - means[0], means[:1]]).T).Q.T
    coordinates = means @ directions.T
    return directions, coordinates.min(axis=0), coordinates.max(axis=0)


def boxed(specification: Specification) -> dict[str, Summary]:
    """The summaries that have axes, by the name of their space in the tables."""
    # A table is compared over each model's own columns, so no one vector stands for its query.
    return {
        driver.space_name(summary.space, summary.dimensions): summary
        for summary in specification.summaries
        if specification.kind != "table" and summary.dimensions <= MAX_DIMENSIONS
    }


def _axes(specification: Specification) -> Iterator[tuple[str, float, float, bytes]]:
    for space, summary in boxed(specification).items():
        for direction, low, high in zip(*box(summary.means), strict=True):
            yield space, float(low), float(high), driver.to_binary(direction)

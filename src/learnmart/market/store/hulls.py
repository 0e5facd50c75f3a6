"""The fast pass of a search, as the catalog stores it for learnwares of text and pictures.

Reading it takes a twentieth of the time that loading the specifications does. Every write keeps it whole.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from learnmart.market.store.tables import search_hulls
from learnmart.search.segments import Hulls, Segment
from learnmart.storage import digest

ESTIMATE = np.dtype([("distance", "<f4"), ("key", "<i8"), ("classes", "<i4")])
# Means are stored as whole numbers, which NumPy reads many times faster than half-precision ones.
_STEPS = np.iinfo(np.int16).max


def stored_name(space: str, dimensions: int) -> str:
    """Short, and without the NUL that PostgreSQL's text cannot hold."""
    return digest(f"{dimensions} {space}".encode())[:16]


def add(connection: sa.Connection, segment: Segment, changed: dict[int, int]) -> None:
    """Store a segment's entries, each with the number of its last change."""
    means = np.stack([entry.means for entry in segment.entries])
    _, classes, dimensions = means.shape
    records = np.empty(len(means), _record(classes, dimensions))
    for name, values in segment.hulls._asdict().items():
        records[name] = values.T
    records["key"] = segment.keys
    records["step"] = np.maximum(np.abs(means).max(axis=(1, 2)), 1e-9) / _STEPS
    records["means"] = np.rint(means / records["step"][:, None, None])
    shared = {"space": stored_name(*segment.entries[0].space), "classes": classes}
    rows = [
        shared | {"holder": key, "changed": changed[key], "record": record.tobytes()}
        for key, record in zip(segment.keys.tolist(), records, strict=True)
    ]
    connection.execute(search_hulls.insert(), rows)


def read(
    connection: sa.Connection, space: str, dimensions: int, keys: Sequence[int] | None = None
) -> list[np.ndarray]:
    """A space's records, in an array for each number of classes. Only PostgreSQL is asked for `keys`."""
    driver: Any = connection.connection.driver_connection
    query, name = "SELECT classes, record FROM search_hulls WHERE space = ", stored_name(space, dimensions)
    if connection.dialect.name == "sqlite":
        rows = driver.execute(f"{query} ?", [name])
    elif keys is None:
        rows = driver.execute(f"{query} %s", [name], binary=True)
    else:
        # The subquery hides the keys from the planner, which would take longer over them than the reading.
        chosen = "holder = ANY((SELECT %b::bigint[])::bigint[])"
        rows = driver.execute(f"{query} %s AND {chosen}", [name, list(keys)], binary=True)
    by_classes = defaultdict(list)
    for classes, record in rows.fetchall():
        by_classes[classes].append(record)
    return [np.frombuffer(b"".join(own), _record(classes, dimensions)) for classes, own in by_classes.items()]


def estimate(held: Sequence[np.ndarray], mean: np.ndarray, length: float) -> np.ndarray:
    """An `ESTIMATE` for each record that is `held`, given a query's mean and its squared length."""
    found = [np.empty(0, ESTIMATE)]
    for records in held:
        products = np.einsum("ncd,d->cn", records["means"], mean, dtype=np.float32) * records["step"]
        hulls = Hulls(*(records[name].T for name in Hulls._fields))
        own = np.empty(len(records), ESTIMATE)
        own["distance"] = hulls.estimate(products, np.array(length))
        own["key"], own["classes"] = records["key"], len(products)
        found.append(own)
    return np.concatenate(found)


@cache
def _record(classes: int, dimensions: int) -> np.dtype:
    """One entry of `Hulls`, and its means. It is stored, so a change needs a new revision of the catalog."""
    square = (classes, classes)
    shapes = {"gram": square, "slope": square, "intercept": (classes,), "shares": (classes,)}
    hull = [(name, "<f4", shapes.get(name, ())) for name in Hulls._fields]
    return np.dtype([("key", "<i8"), ("step", "<f4"), *hull, ("means", "<i2", (classes, dimensions))])

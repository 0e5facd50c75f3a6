"""The in-memory index's fast pass over some candidates, whose means stay in the database."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

import numpy as np
import sqlalchemy as sa

from learnmart.market.store.vectors import driver
from learnmart.search.segments import Hulls, Segment

_COLUMNS = {"holder": "int8", "space": "text", "landmarks": "int4[]", "record": "bytea", "means": "bytea"}
# The inner query spares the planner a look at each key.
_OF_KEYS = "FROM search_hulls WHERE holder = ANY((SELECT %(keys)s::bigint[])::bigint[])"
_PRODUCTS = "array_send(ARRAY(SELECT inner_product(unnest(means), %(point)s::halfvec)))"
_RECORDS = f"SELECT cardinality(landmarks), record, {_PRODUCTS} {_OF_KEYS} AND space = %(space)s"


def pack(segment: Segment) -> np.ndarray:
    """A record for each entry of a segment of text or pictures."""
    records = np.empty(len(segment.keys), _record(len(segment.hulls.shares)))
    records["key"] = segment.keys
    for name, values in segment.hulls._asdict().items():
        records[name] = values.T
    return records


def add(
    connection: sa.Connection, space: str, records: np.ndarray, means: np.ndarray, ids: np.ndarray
) -> None:
    """Store records, each with its class means and their landmarks."""
    arrays = driver.to_binary_arrays(connection, means)
    each = zip(records, ids.tolist(), arrays, strict=True)
    rows = ((int(record["key"]), space, own, record.tobytes(), array) for record, own, array in each)
    driver.copy(connection, "search_hulls", _COLUMNS, rows)


def held(connection: sa.Connection, keys: Collection[int]) -> set[int]:
    """Those keys that have a record."""
    rows = driver.fetch(connection, f"SELECT holder {_OF_KEYS}", keys=driver.to_array(keys))
    return {key for (key,) in rows}


def ranked(
    connection: sa.Connection, space: str, point: np.ndarray, keys: Collection[int]
) -> list[tuple[int, int]]:
    """Those keys that have a record, each with its number of classes, by their estimated distance."""
    by_classes = defaultdict(list)
    asked = {"keys": driver.to_array(keys), "space": space, "point": driver.to_text(point)}
    for classes, *row in driver.fetch(connection, _RECORDS, **asked):
        by_classes[classes].append(row)
    found: list[tuple[float, int, int]] = []
    for classes, rows in by_classes.items():
        contents, products = map(b"".join, zip(*rows, strict=True))
        records = np.frombuffer(contents, _record(classes))
        hulls = Hulls(*(records[name].T for name in Hulls._fields))
        distances = hulls.estimate(driver.from_binary_arrays(products, classes).T, point @ point)
        found += zip(distances.tolist(), records["key"].tolist(), [classes] * len(records), strict=True)
    return [(key, classes) for _, key, classes in sorted(found)]


@lru_cache(maxsize=128)
def _record(classes: int) -> np.dtype:
    """This is stored: a change needs a migration that empties the index."""
    return np.dtype(
        [
            ("key", "<i8"),
            *((name, "<f4", (classes, classes)) for name in ("gram", "slope")),
            *((name, "<f4", (classes,)) for name in ("intercept", "shares")),
            *((name, "<f4") for name in ("plain_length", "noise", "handicap")),
        ]
    )

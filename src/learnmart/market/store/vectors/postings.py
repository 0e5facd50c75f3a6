"""Who has a class at each landmark, with just enough about them to guess their distance from a query.

A posting names the landmarks of the learnware's other classes, and keeps one bit for each coordinate of its
mean's offset from this one.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from learnmart.market.store.vectors import driver, hnsw, landmarks
from learnmart.search.comparison import break_ties

ANCHORS = 64
# Two landmarks are read whole, up to this many postings: the best owner may be anywhere in them.
_MOST = 300_000
_COLUMNS = {"landmark": "int4", "holder": "int8", "head": "bytea", "others": "bytea"}
_READ = (
    "SELECT string_agg(head, '') AS heads, string_agg(others, '') AS others "
    "FROM (SELECT head, others FROM unnest(%(anchors)s::int[]) AS anchor, "
    "LATERAL (SELECT head, others FROM search_postings WHERE landmark = anchor OFFSET 0) AS own "
    "LIMIT %(most)s) AS first"
)


class _Postings(NamedTuple):
    heads: np.ndarray
    others: np.ndarray  # the landmarks of all their classes, end to end


def add(connection: sa.Connection, records: np.ndarray, ids: np.ndarray, offsets: np.ndarray) -> None:
    """Post hulls' records, given the landmark of each of their class means and its offset from that."""
    heads = np.empty(ids.shape, _head(offsets.shape[2]))
    heads["key"], heads["handicap"] = records["key"][:, None], records["handicap"][:, None]
    heads["landmark"], heads["classes"] = ids, ids.shape[1]
    heads["offset"], heads["signs"] = np.vecdot(offsets, offsets), _signs(offsets)
    rows = (
        (landmark, key, own[at].tobytes(), others.tobytes())
        for key, own, others in zip(records["key"].tolist(), heads, ids.astype("<i4"), strict=True)
        for landmark, at in {landmark: at for at, landmark in enumerate(others.tolist())}.items()
    )
    driver.copy(connection, "search_postings", _COLUMNS, rows)


def nearest(
    connection: sa.Connection,
    space: str,
    point: np.ndarray,
    count: int,
    budget: int,
    allowed: np.ndarray | None,
    known: landmarks.Remembered,
) -> list[int]:
    """The likeliest `count` versions, out of about `budget` postings of the landmarks nearest to `point`."""
    anchors = hnsw.LANDMARKS.nearest(connection, space, point, ANCHORS)
    ids, settled = [row[0] for row in anchors], np.cumsum([row[1] >= landmarks.SETTLED for row in anchors])
    whole = int(np.searchsorted(settled, 2)) + 1
    heads, others = _read(connection, ids[:whole], _MOST)
    if ids[whole:] and (room := budget - len(heads) // _head(len(point)).itemsize) > 0:
        more = _read(connection, ids[whole:], room)
        heads, others = heads + more[0], others + more[1]
    if not heads:
        return []
    found = _Postings(np.frombuffer(heads, _head(len(point))), np.frombuffer(others, "<i4"))
    keys, distances = found.heads["key"], _distances(connection, found, point, known)
    if allowed is not None:
        kept = np.isin(keys, allowed)
        keys, distances = keys[kept], distances[kept]
    # A learnware is posted at each of its landmarks, so the first few may repeat.
    first = np.argpartition(distances, min(3 * count, len(keys) - 1))[: 3 * count] if len(keys) else keys
    return list(dict.fromkeys(keys[first[np.argsort(distances[first])]].tolist()))[:count]


def _read(connection: sa.Connection, anchors: Sequence[int], most: int) -> tuple[bytes, bytes]:
    ((heads, others),) = driver.fetch(connection, _READ, anchors=driver.to_array(anchors), most=most)
    return heads or b"", others or b""


def _distances(
    connection: sa.Connection, found: _Postings, point: np.ndarray, known: landmarks.Remembered
) -> np.ndarray:
    """From the posting's own landmark, less what moving towards its other classes would gain."""
    heads = found.heads
    used = np.zeros(found.others.max() + 1, bool)
    used[found.others] = True
    points, places = known.read(connection, np.flatnonzero(used).tolist(), len(point)), np.cumsum(used) - 1
    # The postings of one landmark come together.
    is_first = np.diff(heads["landmark"], prepend=-1) != 0
    anchors, anchor = points[places[heads["landmark"][is_first]]], np.cumsum(is_first) - 1

    ahead = point - anchors
    lengths = np.maximum(landmarks.squared_distances(anchors, points), 1e-6)
    along = ahead @ points.T - np.vecdot(ahead, anchors)[:, None]
    steps = np.clip(along / lengths, 0, 1)
    gains = steps * (2 * along - steps * lengths)

    sizes = heads["classes"].astype(np.intp)
    starts, pairs = np.cumsum(sizes) - sizes, np.repeat(anchor * len(points), sizes) + places[found.others]
    own = gains.take(pairs)
    # Several classes gain more than the best of them, and less than all added up.
    gain = (2 * np.maximum.reduceat(own, starts) + np.sqrt(np.add.reduceat(own * own, starts))) / 3
    weight = 1 - np.maximum.reduceat(steps.take(pairs), starts)

    # What the best second class leaves over says which way an owner's offset should point.
    best = gains.argmax(axis=1)
    rest = ahead - steps[np.arange(len(best)), best][:, None] * (points[best] - anchors)
    differing = np.einsum("nw->n", np.bitwise_count(heads["signs"] ^ _signs(rest)[anchor]), dtype=np.int32)
    cosines = np.pi / 2 * (1 - differing.astype(np.float32) / (32 * _words(len(point))))
    towards = cosines * np.sqrt(heads["offset"] * np.vecdot(rest, rest)[anchor])
    distances = np.vecdot(ahead, ahead)[anchor] - gain + weight * (weight * heads["offset"] - 2 * towards)
    return break_ties(distances, heads["handicap"])


def _signs(vectors: np.ndarray) -> np.ndarray:
    """After a fixed rotation, so that each says as much as any other: flips, then Hartley's transform."""
    width = 64 * _words(vectors.shape[-1])
    flips = np.frombuffer(hashlib.shake_128(b"learnmart").digest(vectors.shape[-1]), np.int8) < 0
    spectrum = np.fft.fft(np.where(flips, -vectors, vectors), width)
    return np.packbits(spectrum.real > spectrum.imag, axis=-1).view("<u8")


def _words(dimensions: int) -> int:
    return -(-dimensions // 64)


@lru_cache(maxsize=64)
def _head(dimensions: int) -> np.dtype:
    """This is stored: a change needs a migration that empties the index."""
    fields = [("key", "<i8"), ("landmark", "<i4"), ("classes", "<i4"), ("handicap", "<f4"), ("offset", "<f4")]
    return np.dtype([*fields, ("signs", "<u8", (_words(dimensions),))])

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
_USEFUL = 100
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


class _Guess(NamedTuple):
    distances: np.ndarray  # squared
    weights: np.ndarray  # the share that stays with the anchor
    ends: np.ndarray  # the points that first steps lead to
    end: np.ndarray  # each posting's, among those


def add(connection: sa.Connection, records: np.ndarray, ids: np.ndarray, offsets: np.ndarray) -> None:
    """Post hulls' records, given the landmark of each of their class means and its offset from that."""
    heads = np.empty(ids.shape, _head(offsets.shape[2]))
    heads["key"], heads["handicap"] = records["key"][:, None], records["handicap"][:, None]
    heads["landmark"], heads["classes"] = ids, ids.shape[1]
    heads["offset"], heads["signs"] = np.vecdot(offsets, offsets), _signs(_rotated(offsets))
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
    kept = np.isfinite(distances) if allowed is None else np.isfinite(distances) & np.isin(keys, allowed)
    keys, distances = keys[kept], distances[kept]
    return (keys if len(keys) <= count else keys[np.argpartition(distances, count)[:count]]).tolist()


def _read(connection: sa.Connection, anchors: Sequence[int], most: int) -> tuple[bytes, bytes]:
    ((heads, others),) = driver.fetch(connection, _READ, anchors=driver.to_array(anchors), most=most)
    return heads or b"", others or b""


def _distances(
    connection: sa.Connection, found: _Postings, point: np.ndarray, known: landmarks.Remembered
) -> np.ndarray:
    """Guessed at the nearest landmark of each learnware, and infinite at its others."""
    heads = found.heads
    used = np.zeros(found.others.max() + 1, bool)
    used[found.others] = True
    points, places = known.read(connection, np.flatnonzero(used).tolist(), len(point)), np.cumsum(used) - 1
    # The postings of one landmark come together, and the nearest first.
    is_first = np.diff(heads["landmark"], prepend=-1) != 0
    anchors, anchor = places[heads["landmark"][is_first]], np.cumsum(is_first) - 1
    sizes, others = heads["classes"].astype(np.intp), places[found.others]
    order = np.full(len(points), len(anchors))
    order[anchors] = np.arange(len(anchors))
    is_nearest = np.minimum.reduceat(order[others], np.cumsum(sizes) - sizes) == anchor

    # A class at a landmark that leads nowhere near the query counts as one more at the posting's own.
    points -= point
    gains = _steps(points, points[anchors])[1]
    promise = (gains / np.maximum(gains.max(axis=1, keepdims=True), 1e-9)).max(axis=0)
    useful = np.union1d(anchors, np.argsort(-promise)[:_USEFUL])
    places = np.full(len(points), -1)
    places[useful] = np.arange(len(useful))
    anchors, others = places[anchors], places[others]
    others = np.where(others < 0, np.repeat(anchors[anchor], sizes), others)
    # The rotation is linear, so whatever lies between two landmarks comes out rotated too.
    guess = _between_landmarks(_rotated(points[useful]), anchors, anchor, others, sizes)
    differing = np.bitwise_count(heads["signs"] ^ _signs(-guess.ends)[guess.end])
    cosines = np.pi / 2 * (1 - np.einsum("nw->n", differing, dtype=np.float32) / (32 * _words(len(point))))
    towards = cosines * np.sqrt(heads["offset"] * np.vecdot(guess.ends, guess.ends)[guess.end])
    distances = guess.distances + guess.weights * (guess.weights * heads["offset"] - 2 * towards)
    return np.where(is_nearest, break_ties(distances, heads["handicap"]), np.inf)


def _between_landmarks(
    points: np.ndarray, anchors: np.ndarray, anchor: np.ndarray, others: np.ndarray, sizes: np.ndarray
) -> _Guess:
    """How near each posting's landmarks can mix to zero, by steps from its anchor to the others."""
    steps, gains = _steps(points, points[anchors])
    # The first step is to whichever of the posting's landmarks gains most. Many postings take the same.
    starts, ranked = np.cumsum(sizes) - sizes, np.argsort(gains, axis=1)
    pairs = np.repeat(anchor * len(points), sizes) + others
    first = ranked[anchor, np.maximum.reduceat(np.argsort(ranked, axis=1).take(pairs), starts)]
    is_taken = np.zeros(gains.size, bool)
    is_taken[anchor * len(points) + first] = True
    taken, end = np.flatnonzero(is_taken), (np.cumsum(is_taken) - 1)[anchor * len(points) + first]
    origins, step = points[anchors[taken // len(points)]], steps.take(taken)[:, None]
    ends = origins + step * (points[taken % len(points)] - origins)

    # The later ones start from there, and overlap with each other.
    own = _steps(points, ends)[1].take(np.repeat(end * len(points), sizes) + others)
    distances = np.vecdot(ends, ends)[end] - np.sqrt(np.add.reduceat(own * own, starts))
    return _Guess(distances, 1 - step[end, 0], ends, end)


def _steps(points: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each origin, how far towards each point to go to come nearest to zero, and what that gains."""
    squares = np.vecdot(origins, origins)[:, None]
    along = squares - origins @ points.T
    lengths = np.maximum(2 * along + np.vecdot(points, points) - squares, 1e-6)
    steps = np.clip(along / lengths, 0, 1)
    return steps, steps * (2 * along - steps * lengths)


def _rotated(vectors: np.ndarray) -> np.ndarray:
    """By fixed flips and Hartley's transform, so that each sign says as much as any other."""
    flips = np.frombuffer(hashlib.shake_128(b"learnmart").digest(vectors.shape[-1]), np.int8) < 0
    spectrum = np.fft.fft(np.where(flips, -vectors, vectors), 64 * _words(vectors.shape[-1]), norm="ortho")
    return spectrum.real - spectrum.imag


def _signs(vectors: np.ndarray) -> np.ndarray:
    return np.packbits(vectors > 0, axis=-1).view("<u8")


def _words(dimensions: int) -> int:
    return -(-dimensions // 64)


@lru_cache(maxsize=64)
def _head(dimensions: int) -> np.dtype:
    """This is stored: a change needs a migration that empties the index."""
    fields = [("key", "<i8"), ("landmark", "<i4"), ("classes", "<i4"), ("handicap", "<f4"), ("offset", "<f4")]
    return np.dtype([*fields, ("signs", "<u8", (_words(dimensions),))])

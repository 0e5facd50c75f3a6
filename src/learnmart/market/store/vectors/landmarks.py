"""Class means, with those that are alike held once.

A thousand owners of one class have a thousand means that differ by little more than chance. They would fill
every answer of an index, and hide the owners who have the user's other classes too. So a mean joins a
landmark that is as near as a small sample of the class would be, or else becomes one.
"""

from collections.abc import Collection

import numpy as np
import sqlalchemy as sa

from learnmart.market.store.vectors import driver, hnsw

# A landmark is the average of its first members, and then stays where it is.
SETTLED = 32
# A mean's reach, as a share of its rows' variance: that of a sample of 20, plus twice its own noise.
_REACH = 0.05
_LOOKED_UP, _MOST_COMPARED, _AT_ONCE = 100, 20_000, 500
_MOST_REMEMBERED = 2_000
_COLUMNS = {"id": "int4", "space": "text", "members": "int4", "point": "bytea"}
_KNOWN = "SELECT id, halfvec_send(point) FROM search_landmarks WHERE "
_MOVE = "UPDATE search_landmarks SET members = %(members)s, point = %(point)s::halfvec WHERE id = %(id)s"
_MEMBERS = (
    "SELECT means[array_position(landmarks, %(id)s::int)]::real[] FROM search_hulls "
    "WHERE %(id)s::int = ANY(landmarks) AND holder = ANY(ARRAY("
    f"SELECT holder FROM search_postings WHERE landmark = %(id)s::int ORDER BY holder LIMIT {SETTLED}))"
)


class Remembered:
    """The points of the landmarks that were last used, for as long as the index does not change."""

    def __init__(self) -> None:
        self._points: dict[int, np.ndarray] = {}

    def read(self, connection: sa.Connection, ids: list[int], dimensions: int) -> np.ndarray:
        """A row for each. That of a landmark that was removed just now is the origin."""
        known = self._points
        if missing := [each for each in ids if each not in known]:
            found = dict(zip(*_read(connection, missing, dimensions), strict=True))
            known = known | dict.fromkeys(missing, np.zeros(dimensions, np.float32)) | found
            self._points = known if len(known) <= _MOST_REMEMBERED else {}
        return np.array([known[each] for each in ids])


def place(
    connection: sa.Connection, space: str, means: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, set[int]]:
    """Each mean's landmark and its offset from it, and the earlier landmarks that gained members."""
    earlier, points = _likely(connection, space, means)
    reach = np.maximum(1 - np.vecdot(means, means), 0.01) * (_REACH + 2 / counts)
    places, new = np.full(len(means), -1), list[np.ndarray]()
    # The best sampled go first, since they make the best landmarks.
    for part in np.array_split(np.argsort(reach, kind="stable"), len(means) // _AT_ONCE + 1):
        if compared := [*points, *new][:_MOST_COMPARED]:
            apart = squared_distances(means[part], np.array(compared))
            places[part] = np.where(apart.min(axis=1) <= reach[part], apart.argmin(axis=1), -1)
        left = part[places[part] < 0]
        for first, apart in zip(left, squared_distances(means[left], means[left]), strict=True):
            if places[first] < 0:
                members = left[(places[left] < 0) & ((apart <= reach[left]) | (left == first))]
                places[members] = len(points) + len(new)
                new.append(means[members[:SETTLED]].mean(axis=0))
    ((last,),) = driver.fetch(connection, "SELECT coalesce(max(id), 0) FROM search_landmarks")
    added = list(range(last + 1, last + 1 + len(new)))
    sizes = np.minimum(np.bincount(places)[len(points) :], SETTLED).tolist()
    rows = zip(added, [space] * len(new), sizes, map(driver.to_binary, new), strict=True)
    driver.copy(connection, "search_landmarks", _COLUMNS, rows)
    ids = np.array(earlier + added)[places]
    return ids, means - np.array([*points, *new])[places], set(earlier) & set(ids.tolist())


def settle(connection: sa.Connection, ids: Collection[int]) -> None:
    """Move those of these landmarks that have few members, now that they have more."""
    young = f"SELECT id FROM search_landmarks WHERE id = ANY(%(ids)s::int[]) AND members < {SETTLED}"
    recentre(connection, [each for (each,) in driver.fetch(connection, young, ids=driver.to_array(ids))])


def recentre(connection: sa.Connection, ids: Collection[int]) -> None:
    """Compute landmarks afresh from their members, so that they keep nothing of one who has left."""
    for landmark in ids:
        means = [mean for (mean,) in driver.fetch(connection, _MEMBERS, id=landmark)]
        if means:
            driver.run(
                connection,
                _MOVE,
                id=landmark,
                members=len(means),
                point=driver.to_text(np.array(means, np.float32).mean(axis=0)),
            )
        else:
            driver.run(connection, "DELETE FROM search_landmarks WHERE id = %(id)s", id=landmark)


def _read(connection: sa.Connection, ids: Collection[int], dimensions: int) -> tuple[list[int], np.ndarray]:
    """Those of these landmarks that exist, and their points."""
    rows = driver.fetch(connection, _KNOWN + "id = ANY(%(ids)s::int[])", ids=driver.to_array(ids))
    return [row[0] for row in rows], driver.from_binary([row[1] for row in rows], dimensions)


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T


def _likely(connection: sa.Connection, space: str, means: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The landmarks that the means may join. To miss one costs only a second landmark in the same place."""
    if len(means) <= _LOOKED_UP:
        ids = {row[0] for mean in means for row in hnsw.LANDMARKS.nearest(connection, space, mean, 3)}
        return _read(connection, ids, means.shape[1])
    commonest = f"space = %(space)s ORDER BY members DESC LIMIT {_MOST_COMPARED}"
    rows = driver.fetch(connection, _KNOWN + commonest, space=space)
    return [row[0] for row in rows], driver.from_binary([row[1] for row in rows], means.shape[1])

"""Rankings by one optional part of a specification alone: a SpecNet vector or an RKME. Light to import."""

from collections.abc import Sequence

import numpy as np

from learnmart.search.entries import Entry, Query, cut_rkme
from learnmart.specs.rkme.embedding import Rkme, comparable, squared_mmd
from learnmart.specs.specnet.fusion import specnet_distances


def by_specnet(entries: Sequence[Entry], space: str, vector: np.ndarray) -> np.ndarray:
    """Each entry's Euclidean distance from `vector`, or NaN if it has none in that space."""
    held = np.reshape([entry.vector(space, vector) for entry in entries], (-1, len(vector)))
    return specnet_distances(vector, held)


def by_rkme(entries: Sequence[Entry], rkme: Rkme, query: Query | None) -> np.ndarray:
    """Each entry's squared MMD from `rkme`, or NaN. With a `query`, tables meet over the model's columns."""
    distances = np.full(len(entries), np.nan)
    for place, entry in enumerate(entries):
        ours, theirs = rkme, entry.rkme
        if theirs and query and entry.layout.compared and theirs.space == rkme.space:
            view = query.view(entry.layout)
            ours, theirs = cut_rkme(rkme, view.places), cut_rkme(theirs, view.shared)
        if theirs and comparable(ours, theirs):
            distances[place] = squared_mmd(ours, theirs)
    return distances


def nearest(entries: Sequence[Entry], distances: np.ndarray, k: int) -> list[tuple[Entry, float]]:
    """The `k` learnwares with the least distances, each once."""
    found: dict[int, tuple[Entry, float]] = {}
    for at in np.lexsort((np.array([entry.key for entry in entries]), distances)):
        if len(found) == k or np.isnan(distances[at]):
            break
        found.setdefault(entries[at].key, (entries[at], float(distances[at])))
    return list(found.values())

"""An even sample of a stream of rows, in memory that does not grow with the stream."""

from collections.abc import Iterable

import numpy as np

from learnmart.data.dataset import Dataset

Labelled = tuple[Dataset, np.ndarray | None]


def even_sample(pieces: Iterable[Labelled], size: int) -> list[Labelled]:
    """At most `size` rows: those with the least random draws, however the stream is ordered or cut."""
    random = np.random.default_rng(0)
    kept: list[tuple[np.ndarray, Dataset, np.ndarray | None]] = []
    for rows, labels in pieces:
        kept.append((random.random(len(rows)), rows, labels))
        everyone = np.concatenate([draws for draws, _, _ in kept])
        if len(everyone) > size:
            limit = np.partition(everyone, size)[size]
            kept = [
                (draws[low], rows.take(low), None if labels is None else labels[low])
                for draws, rows, labels in kept
                if len(low := np.flatnonzero(draws < limit))
            ]
    return [(rows, labels) for _, rows, labels in kept]

"""Where the index keeps its entries: in segments that change only by being replaced. Light to import."""

from collections.abc import Sequence

import numpy as np

from learnmart.search.entries import Entry, Query
from learnmart.search.segments import SEGMENT_CELLS, SEGMENT_ENTRIES, Segment, entries_at


class SegmentList:
    """The entries of one space that have equally many classes. The caller holds a lock around changes."""

    def __init__(self) -> None:
        self._segments: list[Segment] = []
        self._waiting: dict[int, Entry] = {}
        self._waiting_cells = 0

    def add(self, entry: Entry) -> None:
        self._waiting[entry.key] = entry
        self._waiting_cells += entry.means.size
        if len(self._waiting) >= SEGMENT_ENTRIES or self._waiting_cells >= SEGMENT_CELLS:
            self.segments()

    def get(self, key: int) -> Entry:
        if key in self._waiting:
            return self._waiting[key]
        segment, at = self._find(key)
        return segment.entries[at]

    def remove(self, key: int) -> None:
        if self._waiting.pop(key, None) is not None:
            return
        segment, _ = self._find(key)
        segment.alive = segment.alive & (segment.keys != key)
        if 2 * segment.alive.sum() < len(segment.alive):
            self._segments.remove(segment)
            self._waiting.update((entry.key, entry) for entry in segment.living())

    def segments(self) -> list[Segment]:
        """Every entry, in segments. Small segments merge as they double, so an entry is rarely copied."""
        if self._waiting:
            entries, cells = list(self._waiting.values()), self._waiting_cells
            while self._segments and _should_merge(self._segments[-1], len(entries), cells):
                cells += self._segments[-1].cells
                entries = self._segments.pop().living() + entries
            self._segments.append(Segment(entries))
            self._waiting, self._waiting_cells = {}, 0
        return self._segments

    def _find(self, key: int) -> tuple[Segment, int]:
        likely = (segment for segment in self._segments if key in segment.key_range)
        return next(
            (segment, at)
            for segment in likely
            for at in np.flatnonzero(segment.alive & (segment.keys == key)).tolist()
        )


class Scan:
    """Every entry's estimated distance from a query."""

    def __init__(self, segments: Sequence[Segment], query: Query, allowed: np.ndarray | None) -> None:
        self.segments = segments
        present = np.concatenate([segment.alive for segment in segments])
        if allowed is not None:
            present &= np.isin(np.concatenate([segment.keys for segment in segments]), allowed)
        distances, runs = zip(*(segment.estimate(query) for segment in segments), strict=True)
        self._distances = np.concatenate(distances)
        present &= self._distances < np.inf
        can_run = np.concatenate(runs)
        self._present = {True: present & can_run, False: present & ~can_run}

    def nearest(self, count: int, *, runnable: bool = True) -> list[Entry]:
        """The nearest entries that can run, or that cannot, nearest first."""
        present = self._present[runnable]
        if not present.any():
            return []
        if count < len(present):
            limit = np.partition(np.where(present, self._distances, np.inf), count)[count]
            present = present & (self._distances <= limit)
        places = np.flatnonzero(present)
        return entries_at(self.segments, places[np.argsort(self._distances[places], kind="stable")[:count]])


def _should_merge(last: Segment, entries: int, cells: int) -> bool:
    fits = len(last.keys) + entries <= SEGMENT_ENTRIES and last.cells + cells <= SEGMENT_CELLS
    return fits and len(last.keys) <= max(2 * entries, 256)

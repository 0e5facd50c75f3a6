"""Where the index keeps its entries: in pages that change only by being replaced. Light to import."""

from collections.abc import Sequence

import numpy as np

from learnmart.search.entries import Entry, Query
from learnmart.search.segments import PAGE_CELLS, PAGE_ENTRIES, Page


class Shelf:
    """The entries of one space that have equally many classes. The caller holds a lock around changes."""

    def __init__(self) -> None:
        self._pages: list[Page] = []
        self._waiting: dict[int, Entry] = {}
        self._waiting_cells = 0

    def add(self, entry: Entry) -> None:
        self._waiting[entry.key] = entry
        self._waiting_cells += entry.means.size
        if len(self._waiting) >= PAGE_ENTRIES or self._waiting_cells >= PAGE_CELLS:
            self.pages()

    def remove(self, key: int) -> None:
        if self._waiting.pop(key, None) is not None:
            return
        page = next(page for page in self._pages if (page.alive & (page.keys == key)).any())
        page.alive = page.alive & (page.keys != key)
        if 2 * page.alive.sum() < len(page.alive):
            self._pages.remove(page)
            self._waiting.update((entry.key, entry) for entry in _living(page))

    def pages(self) -> list[Page]:
        """Every entry, in pages. Small pages merge as they double, so an entry is rarely copied."""
        if self._waiting:
            entries, cells = list(self._waiting.values()), self._waiting_cells
            while self._pages and _should_merge(self._pages[-1], len(entries), cells):
                cells += self._pages[-1].cells
                entries = _living(self._pages.pop()) + entries
            self._pages.append(Page(entries))
            self._waiting, self._waiting_cells = {}, 0
        return self._pages


class Scan:
    """Every entry's estimated distance from a query."""

    def __init__(self, pages: Sequence[Page], query: Query, allowed: np.ndarray | None) -> None:
        self._pages = pages
        self._starts = np.cumsum([0, *(len(page.keys) for page in pages)])
        present = np.concatenate([page.alive for page in pages])
        if allowed is not None:
            present &= np.isin(np.concatenate([page.keys for page in pages]), allowed)
        distances, runs = zip(*(page.estimate(query) for page in pages), strict=True)
        self._distances = np.concatenate(distances)
        present &= self._distances < np.inf
        can_run = np.concatenate(runs)
        self._present = {True: present & can_run, False: present & ~can_run}

    def nearest(self, count: int | None, *, runnable: bool = True) -> list[Entry]:
        """The nearest entries that can run, or that cannot, nearest first; all of them if `count` is None."""
        present = self._present[runnable]
        if not present.any():
            return []
        if count is not None and count < len(present):
            limit = np.partition(np.where(present, self._distances, np.inf), count)[count]
            present = present & (self._distances <= limit)
        places = np.flatnonzero(present)
        places = places[np.argsort(self._distances[places], kind="stable")[:count]]
        pages = np.searchsorted(self._starts, places, side="right") - 1
        offsets = places - self._starts[pages]
        return [
            self._pages[page].entries[at] for page, at in zip(pages.tolist(), offsets.tolist(), strict=True)
        ]


def _living(page: Page) -> list[Entry]:
    return [entry for entry, alive in zip(page.entries, page.alive, strict=True) if alive]


def _should_merge(last: Page, entries: int, cells: int) -> bool:
    fits = len(last.keys) + entries <= PAGE_ENTRIES and last.cells + cells <= PAGE_CELLS
    return fits and len(last.keys) <= max(2 * entries, 256)

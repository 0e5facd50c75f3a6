"""A pool whose sample grows as the answers come, so that the first question waits for little encoding."""

import math
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from learnmart.adapt.feature_sources import Reader
from learnmart.data.dataset import Dataset
from learnmart.errors import LearnmartError
from learnmart.labels.pictures import with_blanks
from learnmart.learn.pool import SAMPLE_ROWS, Pool, Rows, count, stacked, take
from learnmart.learn.settings import SETTINGS
from learnmart.progress import track

FIRST_SECONDS, ANSWER_SECONDS, LAST_SECONDS = 4.0, 3.0, 60.0
"""Of encoding on one core: before the first question, while a person answers one, and in all."""
FEWEST_FIRST, FEWEST_LAST = 24, 1_000
WHOLE_POOL = 2_000
"""A pool of up to this many distinct rows ends up encoded whole, since each row adds to the clusters."""
GROWTH = 4


class GrowingPool:
    """Rows with equal `digests` are one. Reading a row takes about `seconds`.

    The size of the sample follows from the number of answers and never from the clock, so a run repeats
    exactly. A thread reads ahead meanwhile, so a person seldom waits for the next size.
    """

    def __init__(
        self, data: Dataset, digests: np.ndarray, readers: Mapping[str, Reader], seconds: float, seed: int
    ) -> None:
        _, firsts, groups = np.unique(digests, return_index=True, return_inverse=True)
        self._data, self._readers, self._seconds = data, readers, max(seconds, 1e-6)
        self._empty = lambda rows: Pool(firsts[groups], SETTINGS[data.kind], seed, rows)
        order = self._empty(1).order
        last = min(max(int(LAST_SECONDS / self._seconds), FEWEST_LAST), SAMPLE_ROWS)
        self._sample = order if len(order) <= WHOLE_POOL else order[:last]
        self._first_size = max(int(FIRST_SECONDS / self._seconds), FEWEST_FIRST)
        # The first question waits for whole chunks, and each must have work for many cores.
        self._chunk_rows = math.ceil(self._first_size / 2)
        self._chunks: list[Rows] = []
        self._pool: Pool | None = None
        self._ahead: tuple[threading.Thread, threading.Event] | None = None

    def after(self, answers: int | None) -> Pool:
        """The pool for so many answers, or with None the last one. It never shrinks."""
        size = self._size(answers)
        if self._pool is None or size > len(self._pool.sampled):
            if self._ahead:
                self._ahead[1].set()
                self._ahead[0].join()
            for _ in track(range(len(self._chunks), math.ceil(size / self._chunk_rows)), "Encoding"):
                self._read_chunk()
            self._pool = self._empty(size).with_features(self._read, self._sort)
            if size < len(self._sample):
                stop = threading.Event()
                self._ahead = threading.Thread(target=_read_ahead, args=(weakref.ref(self), stop)), stop
                self._ahead[0].start()
        return self._pool

    def _size(self, answers: int | None) -> int:
        size = self._first_size
        affordable = np.inf if answers is None else (FIRST_SECONDS + ANSWER_SECONDS * answers) / self._seconds
        while size * GROWTH <= min(affordable, len(self._sample)):
            size *= GROWTH
        return len(self._sample) if len(self._sample) <= max(affordable, 2 * size) else size

    def _read_chunk(self) -> bool:
        """Whether there was one left to read."""
        positions = self._sample[len(self._chunks) * self._chunk_rows :][: self._chunk_rows]
        if len(positions):
            self._chunks.append(self._transformed(positions))
        return bool(len(positions))

    def _read(self, positions: np.ndarray) -> Rows:
        chunks = list(self._chunks)
        if not np.array_equal(positions, self._sample[: min(len(positions), sum(map(count, chunks)))]):
            return self._transformed(positions)
        return take(stacked(chunks), slice(len(positions)))

    def _transformed(self, positions: np.ndarray) -> Rows:
        rows = with_blanks(self._data.take(positions))
        return {name: reader.features.transform(rows) for name, reader in self._readers.items()}

    def _sort(self, name: str, rows: Any) -> str:
        return "vectors" if self._readers[name].encoder else "words" if sparse.issparse(rows) else "columns"


def _read_ahead(held: "weakref.ref[GrowingPool]", stop: threading.Event) -> None:
    """It ends with the program or the session. A failure is left for the session to meet, and to report."""
    with suppress(LearnmartError, OSError):
        while threading.main_thread().is_alive() and not stop.is_set():
            if not ((pool := held()) and pool._read_chunk()):
                return
            del pool

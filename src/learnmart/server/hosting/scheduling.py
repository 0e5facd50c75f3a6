"""Shares the threads among requests: a large one is cut into slices, and small ones are gathered."""

import asyncio
import math
import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from anyio import to_thread

from learnmart.errors import ModelError
from learnmart.server.hosting.hosted import HostedModel

SLICE_SECONDS = 0.04
"""How much longer than its model's quickest call a slice may take."""
MOST_GATHERED = 32
YIELD_SECONDS = 1.0
"""How long the later slices of a request let new requests go first."""


class _Slice(NamedTuple):
    model: HostedModel
    rows: list[Any]
    cost: int
    due: float
    results: asyncio.Future[np.ndarray]


class _Pace:
    """Learns from one model's calls the `room` of a slice: what its rows may cost together."""

    def __init__(self) -> None:
        self.room, self._quickest = 0.0, math.inf

    def record(self, cost: int, seconds: float) -> None:
        self._quickest = min(self._quickest, seconds)
        allowed = self._quickest + SLICE_SECONDS
        fitting = cost * allowed / seconds
        # A small batch is mostly overhead, so it is no sign that a full one is too slow.
        self.room = fitting if seconds > allowed else max(self.room, fitting)


class Scheduler:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._waiting: list[_Slice] = []
        self._workers: set[asyncio.Task[None]] = set()
        self._paces: dict[HostedModel, _Pace] = defaultdict(_Pace)

    async def results(self, model: HostedModel, rows: list[Any]) -> np.ndarray:
        """The model's results for these rows. Once this is cancelled, no further slice of them starts."""
        spent, pieces, start = np.cumsum([0, *map(model.cost, rows)]), [], 0
        while start < len(rows):
            fitting = int(np.searchsorted(spent, spent[start] + self._paces[model].room, "right")) - 1
            stop = max(fitting, start + 1)
            due = time.monotonic() + (YIELD_SECONDS if start else 0)
            results = asyncio.get_running_loop().create_future()
            self._submit(_Slice(model, rows[start:stop], spent[stop] - spent[start], due, results))
            try:
                pieces.append(await results)
            except ModelError as error:  # its message may give a position within the slice
                raise ModelError(f"In rows {start:,} to {stop - 1:,}: {error}") from error
            start = stop
        return np.concatenate(pieces)

    def _submit(self, piece: _Slice) -> None:
        self._waiting.append(piece)
        self._workers = {worker for worker in self._workers if not worker.done()}
        if len(self._workers) < self._threads:
            self._workers.add(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        while batch := self._next_batch():
            await self._run(batch)

    def _next_batch(self) -> list[_Slice]:
        """The slice that is due first, and the others of its model that a new request would wait for too."""
        waiting = sorted((each for each in self._waiting if not each.results.done()), key=lambda s: s.due)
        batch, self._waiting, now = waiting[:1], [], time.monotonic()
        for each in waiting[1:]:
            if each.model is batch[0].model and each.due <= now and len(batch) < MOST_GATHERED:
                batch.append(each)
            else:
                self._waiting.append(each)
        return batch

    async def _run(self, batch: list[_Slice]) -> None:
        model, started = batch[0].model, time.perf_counter()
        try:
            results = await to_thread.run_sync(model.results, [row for each in batch for row in each.rows])
        except Exception as error:
            if len(batch) > 1:  # one client's bad row must not fail another's request
                for each in batch:
                    await self._run([each])
            elif not batch[0].results.done():
                batch[0].results.set_exception(error)
            return
        self._paces[model].record(sum(each.cost for each in batch), time.perf_counter() - started)
        for each in batch:
            own, results = results[: len(each.rows)], results[len(each.rows) :]
            if not each.results.done():
                each.results.set_result(own)

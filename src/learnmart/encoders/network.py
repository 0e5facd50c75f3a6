"""Encoders that are a network: a definition and the parts that it names, and so safe to take from anyone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from learnmart.encoders import cache
from learnmart.encoders.base import Encoder
from learnmart.encoders.spaces import BUILT_IN_NETWORKS
from learnmart.encoders.tolerance import Tolerance
from learnmart.errors import ModelError
from learnmart.graphs.parts import Part
from learnmart.storage import digest

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset
    from learnmart.graphs.runtime import Session

Fetch = Callable[[str], bytes]
# Their tensors share one limit on memory.
MOST_BATCHES_AT_ONCE = 16


class NetworkEncoder(Encoder):
    """Its space is the digest of its definition. `fetch` gives a part by digest, when it is first needed."""

    costly = True
    own_tolerance: Tolerance | None = None
    seconds: float | None = None
    """What a token or a picture takes on one core, where that was measured."""

    def __init__(
        self, definition: Any, fetch: Fetch, name: str | None = None, tolerance: Tolerance | None = None
    ) -> None:
        self._definition, self._fetch = definition, fetch
        self.own_tolerance = tolerance or self.own_tolerance
        self.kind, self.dimensions = definition.kind, definition.dimensions
        self.space = digest(self.to_bytes())
        self.name = name or self.space[:12]

    def to_bytes(self) -> bytes:
        """The definition, as JSON."""
        return self._definition.model_dump_json().encode()

    @property
    def definition(self) -> Any:
        return self._definition

    @property
    def tolerance(self) -> Tolerance:
        return self.own_tolerance or super().tolerance

    @property
    def parts(self) -> Mapping[str, bytes]:
        return {name: part.content for name, part in self._parts.items()}

    def check(self) -> None:
        """Refuse parts that are unsafe to run, or that do not suit the definition."""
        raise NotImplementedError

    def encode_batch(self, rows: Dataset) -> np.ndarray:
        """Rows that the cache folder holds are not computed again, and equal rows are computed once."""
        if not self.costly:
            return self._compute(rows)
        return self._cached(self._contents(rows), lambda new: self._compute(rows.take(new)))

    def _cached(self, contents: Iterable[bytes], compute: Callable[[list[int]], np.ndarray]) -> np.ndarray:
        """A vector for each of the contents. `compute` gets the positions of those that are not held."""
        keys = [digest((self.space + digest(content)).encode()).encode() for content in contents]
        held = cache.recall(keys)
        if new := {key: row for row, key in enumerate(keys) if key not in held}:
            computed = compute(list(new.values()))
            found = {key: vector.tobytes() for key, vector in zip(new, computed, strict=True)}
            cache.remember(found)
            held |= found
        return np.stack([np.frombuffer(held[key], np.float32) for key in keys])

    def _check_graph(self, inputs: int, wanted: str) -> None:
        graph = self._parts[self._definition.graph]
        if self.space in BUILT_IN_NETWORKS:  # their digests vouch for them, and a check takes a second
            return
        from learnmart.graphs.checks import check_graph

        if graph.read(check_graph) != inputs:
            raise ModelError(f"The encoder's graph does not take {wanted}. Use another encoder.")

    def _contents(self, rows: Any) -> Iterable[bytes]:
        """For each row, bytes that settle its vector."""
        raise NotImplementedError

    def _compute(self, rows: Any) -> np.ndarray:
        raise NotImplementedError

    def _run(self, batches: Iterable[Sequence[np.ndarray]]) -> np.ndarray:
        """The graph's outputs for these batches of inputs, each prepared while earlier ones run."""
        session, at_once = self._session()
        results: list[Future[np.ndarray]] = []
        with ThreadPoolExecutor(at_once) as runner:
            for inputs in batches:
                if len(results) > at_once:
                    results[-at_once - 1].result()
                results.append(runner.submit(session.run, inputs, self.dimensions))
        return np.concatenate([result.result() for result in results], dtype=np.float32)

    def _session(self) -> tuple[Session, int]:
        """The loaded graph, and how many batches to run on it at once."""
        from learnmart.graphs.runtime import session_of, thread_count

        self.check()
        # Threads that share a batch wait for each other, so most take one each. The rest speed up a lone row.
        at_once = min(thread_count() - thread_count() // 4, MOST_BATCHES_AT_ONCE)
        return session_of(self._parts[self._definition.graph], at_once), at_once

    @cached_property
    def _parts(self) -> Mapping[str, Part]:
        return {name: Part.verified(name, self._fetch(name)) for name in self._definition.digests()}

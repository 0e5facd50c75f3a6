"""Decides when a few rows skip the steps for the model's one prepared graph. Light to import."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from learnmart.errors import ModelError
from learnmart.models.format.manifest import Manifest
from learnmart.models.program import Program

if TYPE_CHECKING:
    from learnmart.models.translation.single_rows import SingleRows

# Only what is answered at once, as one request is. Any batch gets the steps' own rounding, whatever its form.
MAX_ROWS = 8
# The graph holds the weights a second time.
MAX_BYTES = 2**26
# The graph runs in the caller's thread, where only its nodes' ends can stop it, so it has to be a quick one.
MAX_SECONDS = 1.0
_OPS = frozenset("numbers dates lookup scale join select linear probabilities graph".split())  # noqa: SIM905


class Shortcut:
    """Gives what the steps would, or None for rows that are theirs to answer or to refuse."""

    def __init__(self, manifest: Manifest, program: Program) -> None:
        self._manifest, self._program, self._classifies = manifest, program, bool(manifest.classes)
        self._possible = manifest.size <= MAX_BYTES and all(step.op in _OPS for step in manifest.steps)
        self._graph: SingleRows | None = None

    @property
    def ready(self) -> bool:
        return self._graph is not None

    def answer(self, X: Any) -> np.ndarray | None:
        if self._graph is None or (few := _few_rows(X)) is None or (results := self._graph.run(*few)) is None:
            return None
        # NumPy takes longer to start on a handful of numbers than Python takes to go through them.
        for row in results.tolist():
            if not (min(row) >= 0 and abs(sum(row) - 1) < 1e-4 if self._classifies else abs(row[0]) < np.inf):
                return None
        return results

    def first_answer(self, X: Any, by_steps: Callable[[Any], np.ndarray]) -> np.ndarray:
        """The steps' answer. If it is for a few rows, prepare the graph, and keep it if it says the same."""
        started = time.process_time()
        expected = by_steps(X)
        if (
            self.ready
            or not self._possible
            or _few_rows(X) is None
            or time.process_time() - started > MAX_SECONDS
        ):
            return expected
        from learnmart.models.translation.single_rows import SingleRows

        try:
            self._graph = SingleRows(self._program, self._manifest.inputs, self._classifies)
        except ModelError:  # a stored graph that cannot stand beside others
            self._possible = False
        if (found := self.answer(X)) is not None and not np.allclose(found, expected, 1e-4, 1e-5):
            self._graph, self._possible, found = None, False, None
        return expected if found is None else found


def _few_rows(X: Any) -> tuple[tuple[Any, ...], Sequence[Sequence[Any]]] | None:
    """The column names and the cells of a few records, or of a small DataFrame."""
    if type(X) is list and X and type(X[0]) is dict and len(X) <= MAX_ROWS:
        names = tuple(X[0])
        if len(X) == 1 or all(type(record) is dict and tuple(record) == names for record in X):
            return names, [[*record.values()] for record in X]
    elif isinstance(X, pd.DataFrame) and 0 < len(X) <= MAX_ROWS:
        return tuple(X.columns.tolist()), X.to_numpy(object).tolist()
    return None

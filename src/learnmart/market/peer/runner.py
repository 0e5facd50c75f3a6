"""Runs a table model exported from learnmart, on a 2-d array of numbers.

This file is copied into each exported zip, so it must not import learnmart. `model.onnx` takes one input for
each column, and `codes.json` lists, for each, the categories that its numbers stand for, or null.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

ROWS_AT_ONCE = 4096


class Runner:
    """The model whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        # onnxruntime reports usage unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnxruntime import InferenceSession

        self._codes = json.loads((folder / "codes.json").read_text("utf-8"))
        self._session = InferenceSession(str(folder / "model.onnx"), providers=["CPUExecutionProvider"])
        self._batch, self.outputs = self._session.get_outputs()[0].shape
        self.width = len(self._codes)

    def predict(self, X: Any) -> np.ndarray:
        """One row for each row of `X`: a probability per class, or the predicted value."""
        rows = np.asarray(X, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.width or not len(rows):
            raise ValueError(f"Expected rows of {self.width} numbers, not an array of shape {rows.shape}.")
        # A graph made for one batch size gets exactly that many rows, so the last batch is padded.
        size = self._batch if isinstance(self._batch, int) else min(len(rows), ROWS_AT_ONCE)
        batches = np.resize(rows, (-(-len(rows) // size), size, self.width))
        return np.concatenate([self._run(batch) for batch in batches])[: len(rows)]

    def _run(self, rows: np.ndarray) -> np.ndarray:
        feed = {}
        for place, wanted in enumerate(self._session.get_inputs()):
            cells = rows[:, place]
            if self._codes[place] is not None:
                names = dict(enumerate(self._codes[place]))
                cells = np.array(["" if np.isnan(c) else names.get(c, f"other {c}") for c in cells], object)
            feed[wanted.name] = cells[:, None].copy()
        return self._session.run(None, feed)[0]

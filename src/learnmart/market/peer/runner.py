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
        # The one matrix among the outputs holds the probabilities or the value.
        self._output = next(each for each in self._session.get_outputs() if len(each.shape) == 2)
        self.outputs = self._output.shape[1]
        self.width = len(self._codes)

    def predict(self, X: Any) -> np.ndarray:
        """One row for each row of `X`: a probability per class, or the predicted value."""
        rows = np.asarray(X, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.width or not len(rows):
            raise ValueError(f"Expected rows of {self.width} numbers, not an array of shape {rows.shape}.")
        starts = range(0, len(rows), ROWS_AT_ONCE)
        return np.concatenate([self._run(rows[start : start + ROWS_AT_ONCE]) for start in starts])

    def _run(self, rows: np.ndarray) -> np.ndarray:
        feed = {}
        for place, wanted in enumerate(self._session.get_inputs()):
            cells = rows[:, place]
            if self._codes[place] is not None:
                names = dict(enumerate(self._codes[place]))
                cells = np.array(["" if np.isnan(c) else names.get(c, f"other {c}") for c in cells], object)
            feed[wanted.name] = cells[:, None].copy()
        return self._session.run([self._output.name], feed)[0]

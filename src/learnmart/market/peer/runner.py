"""Runs a table model exported from learnmart, on a 2-d array of numbers.

This file is copied into each exported zip, so it must not import learnmart. `plan.json` lists the steps, and
each step's arrays are in `arrays.npz` under its number. The last step gives probabilities or a value.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, special

ROWS_AT_ONCE = 4096


class Runner:
    """The model whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        plan = json.loads((folder / "plan.json").read_text("utf-8"))
        self.width, self._steps = plan["width"], plan["steps"]
        self.outputs = self._steps[-1]["size"]
        with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
            for name, array in arrays.items():
                number, _, field = name.partition(".")
                self._steps[int(number)][field] = array
        for step in self._steps:
            if step["op"] == "graph":
                step["session"] = _session(step.pop("graph").tobytes())

    def predict(self, X: Any) -> np.ndarray:
        """One row for each row of `X`: a probability per class, or the predicted value."""
        rows = np.asarray(X, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.width or not len(rows):
            raise ValueError(f"Expected rows of {self.width} numbers, not an array of shape {rows.shape}.")
        return np.concatenate(
            [self._run(rows[at : at + ROWS_AT_ONCE]) for at in range(0, len(rows), ROWS_AT_ONCE)]
        )

    def _run(self, rows: np.ndarray) -> np.ndarray:
        results: list[np.ndarray] = []
        for step in self._steps:
            inputs = [results[earlier] for earlier in step["inputs"]] or [rows[:, step["places"]]]
            results.append(OPERATIONS[step["op"]](step, *inputs))
        return results[-1]


def _numbers(step: dict, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), step["fill"], values)


def _lookup(step: dict, values: np.ndarray) -> np.ndarray:
    table = sparse.csr_array(
        (step["values"], step["indices"], step["offsets"]), shape=(len(step["offsets"]) - 1, step["size"])
    )
    chosen = []
    for cells, column in zip(values.T, step["columns"]):  # noqa: B905 (the package also runs on Python 3.9)
        known = dict(column["rows"])
        chosen.append(
            [column["gap"] if np.isnan(cell) else known.get(cell, column["other"]) for cell in cells]
        )
    return sum((table[rows] for rows in chosen[1:]), table[chosen[0]]).toarray()


def _scale(step: dict, values: np.ndarray) -> np.ndarray:
    scores = np.nan_to_num(np.clip((values - step["centre"]) * step["gain"], -step["limit"], step["limit"]))
    return np.hstack([scores, np.isnan(values[:, step["flagged"]])]).astype(np.float32)


def _probabilities(step: dict, scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64)
    if step["link"] == "softmax" and scores.shape[1] > 1:
        return special.softmax(scores, axis=1)
    shares = scores if step["link"] == "share" else special.expit(scores)
    return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares / shares.sum(axis=1)[:, None]


def _graph(step: dict, *inputs: np.ndarray) -> np.ndarray:
    session, count = step["session"], len(inputs[0])
    fixed = session.get_inputs()[0].shape[0]
    size = fixed if isinstance(fixed, int) and fixed > 0 else count
    results = []
    for start in range(0, count, size):
        # A graph made for one batch size gets exactly that many rows, repeating the last.
        batch, feed = np.minimum(np.arange(start, start + size), count - 1), {}
        for values, wanted in zip(inputs, session.get_inputs()):  # noqa: B905
            shape = [side if isinstance(side, int) else -1 for side in wanted.shape[1:]]
            kind = wanted.type[len("tensor(") : -1]
            feed[wanted.name] = (
                values[batch].reshape(size, *shape).astype("float32" if kind == "float" else kind)
            )
        results.append(session.run([session.get_outputs()[0].name], feed)[0].reshape(size, -1))
    return np.concatenate(results)[:count]


def _session(graph: bytes) -> Any:
    # onnxruntime reports usage unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])


OPERATIONS: dict[str, Any] = {
    "numbers": _numbers,
    "lookup": _lookup,
    "scale": _scale,
    "join": lambda step, *blocks: np.hstack(blocks),
    "select": lambda step, values: values[:, step["places"]] * step["gains"],
    "linear": lambda step, values: values @ step["weights"] + step["bias"],
    "probabilities": _probabilities,
    "graph": _graph,
}

"""Runs a model that learnmart exported, on a pandas DataFrame. It is MLflow's loader for such a model.

An MLflow folder holds a copy of this file and of those that it imports from learnmart, so keep them few.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import as_numbers, as_seconds, as_strings
from learnmart.data.pictures import open_picture

# Texts are padded to the longest of their batch, and a batch of pictures has one size.
ROWS_AT_ONCE = {"text": 32, "image": 1}
TABLE_ROWS_AT_ONCE = 4096


class ExportedModel:
    """`read` gives the bytes of an export's files by name: `model.onnx`, and any tokenizers."""

    def __init__(self, read: Callable[[str], bytes], options: Any = None) -> None:
        # onnxruntime reports usage unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnxruntime import InferenceSession

        self._session = InferenceSession(read("model.onnx"), options, providers=["CPUExecutionProvider"])
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._columns, self._tokens, self._classes = (
            json.loads(metadata[key]) for key in ("columns", "tokens", "classes")
        )
        files = {feed["tokenizer"] for feed in self._tokens}
        self._tokenizers = {name: _tokenizer(read(name)) for name in files}

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """A column for each output, and in place of `probabilities` one for each class."""
        from mlflow.exceptions import MlflowException

        try:
            outputs = self.outputs(rows)
        except Exception as error:  # MLflow's server tells its client the cause only of its own errors
            raise MlflowException.invalid_parameter_value(str(error)) from error
        columns: dict[str, np.ndarray] = {}
        for name, values in outputs.items():
            if name.rstrip("_") == "probabilities":
                columns |= {
                    f"probability_{label}": each for label, each in zip(self._classes, values.T, strict=True)
                }
            elif name.rstrip("_") == "label" and values.ndim == 2:
                names = np.array(self._classes, str)
                columns["label"] = np.array(["; ".join(names[flags]) or "(none)" for flags in values], object)
            else:
                columns[name.rstrip("_")] = values.ravel()
        return pd.DataFrame(columns, index=rows.index)

    def outputs(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """The graph's outputs, by name."""
        # MLflow takes a column of any type as optional, and hands on no rows if all are missing.
        if missing := [name for name in self._columns if name not in rows]:
            raise ValueError(f"The data lacks {', '.join(map(repr, missing))}. Add or rename columns.")
        size = min(ROWS_AT_ONCE.get(kind, TABLE_ROWS_AT_ONCE) for kind in self._columns.values())
        # Each batch is drawn from all the rows: the graph judges its codes, and the rows may be sorted.
        count = -(-len(rows) // size)
        batches = [np.arange(first, len(rows), count) for first in range(count)]
        results = zip(*(self._session.run(None, self._feed(rows.iloc[at])) for at in batches), strict=True)
        order = np.argsort(np.concatenate(batches or [np.arange(0)]))
        outputs = zip(self._session.get_outputs(), results, strict=False)
        return {output.name: np.concatenate(pieces)[order] for output, pieces in outputs}

    def _feed(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        feed = {name: _READERS[kind](rows[name]) for name, kind in self._columns.items()}
        for each in self._tokens:
            texts = feed[each["column"]].ravel() if each["column"] is not None else [""] * len(rows)
            found = self._tokenizers[each["tokenizer"]].encode_batch([t[: each["characters"]] for t in texts])
            feed[each["ids"]] = np.array([text.ids for text in found], np.int64)
            feed[each["mask"]] = np.array([text.attention_mask for text in found], np.int64)
        return {each.name: feed[each.name] for each in self._session.get_inputs()}


def _load_pyfunc(folder: str | Path) -> ExportedModel:
    return ExportedModel(lambda name: Path(folder, name).read_bytes())


def _tokenizer(content: bytes) -> Any:
    from tokenizers import Tokenizer

    loaded: Any = Tokenizer.from_str(content.decode())
    # Encoding moved to a compiled object in tokenizers 1.0.
    return loaded.compile() if hasattr(loaded, "compile") else loaded


def _strings(cells: pd.Series) -> np.ndarray:
    return as_strings(cells).to_numpy(object, na_value="")[:, None]


def _pixels(cells: pd.Series) -> np.ndarray:
    # Always bytes, so that a client's string is never taken for a path on this machine.
    return np.asarray(open_picture(memoryview(cells.iloc[0]).tobytes(), "one of the pictures"))[None]


_READERS: dict[str, Callable[[pd.Series], np.ndarray]] = {
    "number": lambda cells: as_numbers(cells)[:, None],
    "date": lambda cells: as_seconds(cells)[:, None],
    "category": _strings,
    "text": _strings,
    "image": _pixels,
}

"""Runs a model that learnmart exported, on a pandas DataFrame. It is MLflow's loader for such a model.

This file is copied beside the graph, so it must not import learnmart.
"""

import io
import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Texts are padded to the longest of their batch, and a batch of pictures has one size.
ROWS_AT_ONCE = {"text": 32, "image": 1}
TABLE_ROWS_AT_ONCE = 4096


class ExportedModel:
    """The graph in the file `path`, with any tokenizers that lie beside it."""

    def __init__(self, path: str | os.PathLike[str], options: Any = None) -> None:
        # onnxruntime reports usage unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnxruntime import InferenceSession

        self._session = InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._columns, self._tokens, self._classes = (
            json.loads(metadata[key]) for key in ("columns", "tokens", "classes")
        )
        files = {feed["tokenizer"] for feed in self._tokens}
        self._tokenizers = {name: _tokenizer(Path(path).with_name(name)) for name in files}

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """A column for each output, and in place of `probabilities` one for each class."""
        columns: dict[str, np.ndarray] = {}
        for name, values in self.outputs(rows).items():
            if name.rstrip("_") == "probabilities":
                columns |= {
                    f"probability_{label}": each for label, each in zip(self._classes, values.T, strict=True)
                }
            else:
                columns[name.rstrip("_")] = values.ravel()
        return pd.DataFrame(columns, index=rows.index)

    def outputs(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """The graph's outputs, by name."""
        size = min(ROWS_AT_ONCE.get(kind, TABLE_ROWS_AT_ONCE) for kind in self._columns.values())
        batches = (rows.iloc[start : start + size] for start in range(0, len(rows), size))
        results = zip(*(self._session.run(None, self._feed(batch)) for batch in batches), strict=True)
        names = [each.name for each in self._session.get_outputs()]
        return dict(zip(names, map(np.concatenate, results), strict=False))

    def _feed(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        feed = {name: _READERS[kind](rows[name]) for name, kind in self._columns.items()}
        for each in self._tokens:
            texts = feed[each["column"]].ravel() if each["column"] is not None else [""] * len(rows)
            found = self._tokenizers[each["tokenizer"]].encode_batch([t[: each["characters"]] for t in texts])
            feed[each["ids"]] = np.array([text.ids for text in found], np.int64)
            feed[each["mask"]] = np.array([text.attention_mask for text in found], np.int64)
        return {each.name: feed[each.name] for each in self._session.get_inputs()}


def _load_pyfunc(path: str) -> ExportedModel:
    return ExportedModel(Path(path, "model.onnx"))


def _tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    loaded: Any = Tokenizer.from_file(str(path))
    # Encoding moved to a compiled object in tokenizers 1.0.
    return loaded.compile() if hasattr(loaded, "compile") else loaded


def _numbers(cells: pd.Series) -> np.ndarray:
    try:
        return pd.to_numeric(cells).to_numpy(np.float64, na_value=np.nan)[:, None]
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {cells.name!r} must hold numbers or gaps: {error}") from error


def _seconds(cells: pd.Series) -> np.ndarray:
    moments = pd.to_datetime(cells, format="ISO8601", utc=True)
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(np.float64)[:, None]


def _strings(cells: pd.Series) -> np.ndarray:
    return np.array([_spelled(cell) for cell in cells.tolist()], object)[:, None]


def _spelled(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return text.encode(errors="replace").decode()


def _pixels(cells: pd.Series) -> np.ndarray:
    """One picture's file as pixels: upright, in RGB, with any transparency laid on white."""
    from PIL import Image, ImageOps

    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(cells.iloc[0]))).convert("RGBA")
    return np.asarray(
        Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    )[None]


_READERS = {"number": _numbers, "date": _seconds, "category": _strings, "text": _strings, "image": _pixels}

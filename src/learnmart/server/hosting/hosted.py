"""One model as the server sees it: from tensors or records to rows, and from rows to named outputs."""

import base64
import binascii
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Texts
from learnmart.data.names import list_names
from learnmart.data.schema import MAX_NAME_LENGTH, name_key
from learnmart.deployment.outputs import Outputs
from learnmart.encoders import cache
from learnmart.errors import DataError, ModelError
from learnmart.models.checks import synthetic_row
from learnmart.models.model import Model
from learnmart.progress import showing_progress
from learnmart.server.hosting.tensors import Cells, describe, too_many_rows
from learnmart.validation import one_line

Records = list[dict[str, Any]]
Rows = Records | Dataset
# JSON has whole numbers of any size, and infinity has no prediction.
_LARGEST = 1e300


class HostedModel:
    """Its inputs and outputs have the names and types of its export."""

    def __init__(self, name: str, model: Model, coverage: float | None = None) -> None:
        inputs = model.manifest.inputs
        self.name, self._model, self._kind = name, model, inputs.kind
        self._types: dict[str, str] = {column.name: column.type for column in inputs.columns} or {
            inputs.kind: inputs.kind
        }
        self._keys = {name_key(name): name for name in self._types}
        self._outputs = Outputs(model.manifest, None if model.manifest.classes else coverage)
        self._classes = [str(label) for label in model.manifest.classes]
        self.metadata = {
            "name": name,
            "versions": ["1"],
            "platform": "learnmart",
            "inputs": [_described(name, kind) for name, kind in self._types.items()],
            "outputs": [
                describe(key, each.dtype, each.shape[1:])
                for key, each in self.named(self._outputs.example()).items()
            ],
            "parameters": {"classes": self._classes},
        }
        # Loading and preparing are done now, so that the first request waits for neither.
        row: Any = synthetic_row(inputs)
        with suppress(ModelError, DataError):  # a model may well refuse a made-up category
            self.answer(row.frame.to_dict("records") if inputs.columns else row)

    def from_tensors(self, tensors: Mapping[str, tuple[list[int], Cells]]) -> Rows:
        given = self._by_column(tensors, "The request lacks the input")
        if self._kind == "image":
            shape, cells = given["image"]
            if len(shape) == 4:
                return Images(_pixels(shape, cells))
        columns, rows = {}, next(iter(given.values()))[0][0]
        for name, (shape, cells) in given.items():
            if shape not in ([rows], [rows, 1]):
                raise DataError(f"Input {name!r} has the shape {shape}, where [{rows}, 1] is needed.")
            columns[name] = cells if type(cells) is list else np.asarray(cells).tolist()
        return self._rows(
            [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        )

    def from_json(self, body: Any, most_rows: int) -> Rows:
        """A record, a list of them, or such a list under `records`. A text or a picture needs no record."""
        wrapped = type(body) is dict and type(body.get("records")) is list
        records = body["records"] if wrapped else body if type(body) is list else [body]
        if len(records) > most_rows:
            raise too_many_rows(most_rows)
        if self._kind != "table":
            records = [{self._kind: each} if type(each) is str else each for each in records]
        if not records or not all(type(record) is dict for record in records):
            raise DataError(f"Send a list of records, each an object with {list_names(list(self._types))}.")
        return self._rows(
            [self._by_column(each, f"Record {at} lacks the column") for at, each in enumerate(records)]
        )

    def answer_at_once(self, rows: Rows) -> dict[str, np.ndarray] | None:
        """The outputs, if they take less time to compute than to hand to a thread."""
        results = self._model.shortcut.answer(rows)
        return None if results is None else self._outputs.of(results)

    def answer(self, rows: Rows) -> dict[str, np.ndarray]:
        with cache.unused(), showing_progress(False):
            try:
                return self._outputs.of(self._model.outputs(rows))
            except ModelError as error:
                raise self._blamed(rows) or error from error

    def named(self, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {self._outputs.name(output): values for output, values in outputs.items()}

    def as_records(self, outputs: Mapping[str, np.ndarray]) -> Records:
        columns = {
            name: [dict(zip(self._classes, row, strict=True)) for row in values.tolist()]
            if name == "probabilities"
            else values.ravel().tolist()
            for name, values in outputs.items()
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _by_column(self, given: Mapping[str, Any], lacking: str) -> dict[str, Any]:
        """The values under the model's own names, in its order. Others are ignored."""
        if not self._types.keys() <= given.keys():
            given = {
                self._keys.get(name_key(name[:MAX_NAME_LENGTH]), name): value for name, value in given.items()
            }
        if missing := [name for name in self._types if name not in given]:
            raise DataError(f"{lacking} {list_names(missing)}. Give null for a gap.")
        return {name: given[name] for name in self._types}

    def _rows(self, records: Records) -> Rows:
        if self._kind == "image":
            return Images([_picture_file(record["image"]) for record in records])
        for record in records:
            for name, kind in self._types.items():
                record[name] = _cell(name, kind, record[name])
        return records if self._kind == "table" else Texts(record["text"] for record in records)

    def _blamed(self, rows: Rows) -> DataError | None:
        """Name the columns with gaps, which are what a model that gives no answer usually lacks."""
        gaps = [
            name for name in self._types if type(rows) is list and any(pd.isna(row[name]) for row in rows)
        ]
        return (
            DataError(f"The model gives no answer with gaps in {list_names(gaps)}. Fill them in.")
            if gaps
            else None
        )


def _described(name: str, kind: str) -> dict[str, Any]:
    if kind == "image":
        return describe(name, np.uint8, (-1, -1, 3))
    return describe(name, np.float64 if kind in ("number", "date") else object, (1,))


def _cell(name: str, kind: str, cell: Any) -> Any:
    try:
        cell = cell.decode() if type(cell) is bytes else cell
        if type(cell) in (list, dict):
            raise ValueError("it is not one value")
        if type(cell) in (int, float) and abs(cell) > _LARGEST:
            raise ValueError("it is too large")
        if kind == "date" and type(cell) in (int, float):
            return pd.Timestamp(cell, unit="s").isoformat() if cell == cell else None
    except (ValueError, OverflowError) as error:
        raise DataError(f"Column {name!r} holds a value that cannot be read ({one_line(error)}).") from error
    return None if cell == "" and kind != "text" else cell


def _pixels(shape: Sequence[int], cells: Cells) -> np.ndarray:
    values = np.asarray(cells)
    if shape[3] != 3 or values.dtype.kind not in "iu" or not 0 <= values.min() <= values.max() <= 255:
        raise DataError("Input 'image' needs whole numbers from 0 to 255, of shape [rows, height, width, 3].")
    return values.astype(np.uint8).reshape(shape)


def _picture_file(cell: Any) -> bytes:
    """Always bytes, so that a client's string is never taken for a path on this machine."""
    try:
        return cell if type(cell) is bytes else base64.b64decode(cell, validate=True)
    except (binascii.Error, ValueError, TypeError) as error:
        raise DataError(
            "Column 'image' needs a picture's file, which in JSON is written in base64."
        ) from error

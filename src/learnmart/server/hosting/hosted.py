"""One model as the server sees it: from tensors or records to rows, and from rows to named outputs."""

import base64
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Texts
from learnmart.data.names import list_names
from learnmart.data.schema import MAX_NAME_LENGTH, Kind, name_key
from learnmart.encoders import cache
from learnmart.errors import DataError, ModelError
from learnmart.models.checks import synthetic_row
from learnmart.models.model import Model
from learnmart.models.outputs import Outputs
from learnmart.progress import showing_progress
from learnmart.server.hosting.tensors import Tensor, describe, require_few_rows
from learnmart.validation import one_line

Records = list[dict[str, Any]]
# JSON has whole numbers of any size, and infinity has no prediction.
_LARGEST = 1e300
# A network reads only so much of a text, and even an empty one takes time.
_COSTLY_CHARACTERS, _ROW_COST = 2_000, 30
_DATA: dict[Kind, Callable[[Records], Records | Dataset]] = {
    "table": lambda records: records,
    "text": lambda records: Texts(record["text"] for record in records),
    "image": lambda records: Images([record["image"] for record in records]),
}
_TENSORS: dict[str, tuple[type, tuple[int, ...]]] = {
    "number": (np.float64, (1,)),
    "date": (np.float64, (1,)),
    "category": (object, (1,)),
    "text": (object, (1,)),
    "image": (np.uint8, (-1, -1, 3)),
}


class HostedModel:
    """Its inputs and outputs have the names and types of its export."""

    def __init__(self, name: str, model: Model, coverage: float | None = None) -> None:
        inputs = model.manifest.inputs
        self.name, self._model, self._kind = name, model, inputs.kind
        self._types = model.manifest.input_types
        self._keys = {name_key(name): name for name in self._types}
        self._outputs = Outputs(model.manifest, None if model.manifest.target.has_classes else coverage)
        self._classes = [str(label) for label in self._outputs.classes]
        example = self.as_tensors(self._outputs.example)
        self.metadata = {
            "name": name,
            "versions": ["1"],
            "platform": "learnmart",
            "inputs": [describe(name, *_TENSORS[kind]) for name, kind in self._types.items()],
            "outputs": [describe(key, each.dtype, each.shape[1:]) for key, each in example.items()],
            "parameters": {"classes": self._classes},
        }
        # Loading and preparing are done now, so that the first request waits for neither.
        row: Any = synthetic_row(inputs)
        # A model may well refuse a made-up category.
        with suppress(ModelError, DataError), cache.unused(), showing_progress(False):
            model.outputs(row.frame.to_dict("records") if inputs.columns else row)

    def from_tensors(self, tensors: Sequence[Tensor]) -> Records:
        named = {each.name: each for each in tensors}
        if len(named) < len(tensors):
            raise DataError("Two inputs have one name. Give each once.")
        given = list(self._by_column(named, "The request").values())
        if self._kind == "image" and len(given[0].shape) == 4:
            return [{"image": picture} for picture in _pixels(given[0])]
        rows = given[0].shape[0]
        for each in given:
            if each.shape not in ([rows], [rows, 1]):
                raise DataError(
                    f"Input {each.name!r} has the shape {each.shape}, where [{rows}, 1] is needed."
                )
        columns = map(_cells, given, self._types.values())
        return self._rows([dict(zip(self._types, row, strict=True)) for row in zip(*columns, strict=True)])

    def from_json(self, body: Any, most_rows: int) -> Records:
        """A record, a list of them, or such a list under `records`. A text or a picture needs no record."""
        wrapped = type(body) is dict and type(body.get("records")) is list
        records = body["records"] if wrapped else body if type(body) is list else [body]
        require_few_rows(len(records), most_rows)
        if self._kind != "table":
            records = [{self._kind: each} if type(each) is str else each for each in records]
        if not records or not all(type(record) is dict for record in records):
            raise DataError(f"Send a list of records, each an object with {list_names(list(self._types))}.")
        return self._rows([self._by_column(each, f"Record {at}") for at, each in enumerate(records)])

    def cost(self, record: Mapping[str, Any]) -> int:
        """A number that grows about as the time for this row does."""
        if self._kind == "image":
            return memoryview(record["image"]).nbytes
        lengths = (len(cell) for cell in record.values() if type(cell) is str)
        return _ROW_COST + sum(min(length, _COSTLY_CHARACTERS) for length in lengths)

    def results_at_once(self, records: Records) -> np.ndarray | None:
        """The results, if they take less time to compute than to hand to a thread."""
        return self._model.shortcut.answer(records)

    def results(self, records: Records) -> np.ndarray:
        """A row's results do not depend on the others, which may be another client's."""
        with cache.unused(), showing_progress(False):
            return self._model.outputs(_DATA[self._kind](records))

    def as_tensors(self, results: np.ndarray) -> dict[str, np.ndarray]:
        return {self._outputs.name(output): values for output, values in self._outputs.of(results).items()}

    def as_records(self, results: np.ndarray) -> Records:
        columns = {
            name: [dict(zip(self._classes, row, strict=True)) for row in values.tolist()]
            if name == "probabilities"
            else self._outputs.cells(name, values).tolist()
            for name, values in self._outputs.of(results).items()
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _by_column(self, given: Mapping[str, Any], sender: str) -> dict[str, Any]:
        """The values under the model's own names, in its order. Others are ignored."""
        if not self._types.keys() <= given.keys():
            given = {self._keys.get(name_key(key[:MAX_NAME_LENGTH]), key): given[key] for key in given}
        if missing := [name for name in self._types if name not in given]:
            raise DataError(f"{sender} lacks the column {list_names(missing)}. Give null for a gap.")
        return {name: given[name] for name in self._types}

    def _rows(self, records: Records) -> Records:
        for record in records:
            for name, kind in self._types.items():
                record[name] = _cell(name, kind, record[name])
        self._model.require_known_codes(records)
        return records


def _cells(tensor: Tensor, kind: str) -> list[Any]:
    """A number in a tensor of dates is seconds since 1970, as it is in an export."""
    cells = tensor.data if type(tensor.data) is list else tensor.data.tolist()
    if kind != "date" or tensor.datatype == "BYTES":
        return cells
    try:
        return [None if pd.isna(cell) else pd.Timestamp(cell, unit="s").isoformat() for cell in cells]
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"Input {tensor.name!r} needs seconds since 1970 ({one_line(error)}).") from error


def _cell(name: str, kind: str, cell: Any) -> Any:
    if kind == "image":
        return _picture_file(cell)
    try:
        cell = cell.decode() if type(cell) is bytes else cell
        if type(cell) in (list, dict):
            raise ValueError("it is not one value")
        if type(cell) in (int, float) and abs(cell) > _LARGEST:
            raise ValueError("it is too large")
    except ValueError as error:
        raise DataError(f"Column {name!r} holds a value that cannot be read ({one_line(error)}).") from error
    return cell


def _pixels(tensor: Tensor) -> np.ndarray:
    values, shape = np.asarray(tensor.data), tensor.shape
    if shape[3] != 3 or values.dtype.kind not in "iu" or not 0 <= values.min() <= values.max() <= 255:
        raise DataError("Input 'image' needs whole numbers from 0 to 255, of shape [rows, height, width, 3].")
    return values.astype(np.uint8).reshape(shape)


def _picture_file(cell: Any) -> bytes:
    """Always bytes, so that a client's string is never taken for a path on this machine."""
    try:
        return cell if type(cell) is bytes else base64.b64decode(cell, validate=True)
    except (ValueError, TypeError) as error:
        raise DataError("Column 'image' needs a picture's file, written in base64 in JSON.") from error

"""The protocol's tensors: as JSON, or as bytes after the JSON, which is what Triton's client sends."""

import codecs
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError
from pydantic_core import from_json, to_json

from learnmart.errors import DataError, LimitError, UsageError
from learnmart.validation import one_line

JSON_LENGTH = "Inference-Header-Content-Length"
DATATYPES = {"BOOL": np.dtype(bool), "BYTES": np.dtype(object)}
DATATYPES |= {f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)}
DATATYPES |= {f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)}
DATATYPES |= {f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)}
_NAMES = {dtype: name for name, dtype in DATATYPES.items()}
_IN_JSON: dict[str, list[type]] = {"b": [bool], "i": [int], "u": [int], "f": [int, float], "O": [str]}
_ALLOWED = {name: {*_IN_JSON[dtype.kind], type(None)} for name, dtype in DATATYPES.items()}


class _Parameters(BaseModel, strict=True, extra="forbid"):
    """Any other could change what the data means."""

    content_type: Literal["np", "pd", "str"] | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    binary_data_size: NonNegativeInt | None = None


@dataclass
class Tensor:
    """Once read, its `data` are its cells as one flat list or array."""

    name: str
    shape: Annotated[list[PositiveInt], Field(min_length=1, max_length=4)]
    datatype: Literal[tuple(DATATYPES)]  # type: ignore[valid-type]
    data: Any = None
    parameters: _Parameters | None = None


class _Output(BaseModel):
    name: str
    parameters: _Parameters | None = None


class InferenceRequest(BaseModel):
    id: str | None = None
    inputs: list[Tensor]
    outputs: list[_Output] | None = None
    parameters: _Parameters | None = None


def parse_json(body: bytes) -> Any:
    try:
        body = body.removeprefix(codecs.BOM_UTF8)  # as in a file from Windows
        return from_json(body, cache_strings=False)  # its cache would keep the rows' text
    except ValueError as error:
        raise UsageError(f"The body is not JSON ({error}). Send JSON, in UTF-8.") from error


def read_request(body: bytes, json_length: str, most_rows: int) -> InferenceRequest:
    if not (json_length.isdecimal() and len(json_length) < 12):
        raise UsageError(f"{JSON_LENGTH} is not a length. Give the bytes of the JSON.")
    message, rest = parse_json(body[: int(json_length)]), memoryview(body)[int(json_length) :]
    try:
        request = InferenceRequest.model_validate(message)
    except ValidationError as error:
        match error.errors()[0]["loc"]:
            case ("inputs", place, _, *_):
                name = str(message["inputs"][place].get("name"))
                raise _bad(name, f"is wrong ({one_line(error)})") from error
        raise UsageError(f"The request does not follow the protocol ({one_line(error)}).") from error
    for tensor in request.inputs:
        require_few_rows(tensor.shape[0], most_rows)
        if tensor.parameters is None or (size := tensor.parameters.binary_data_size) is None:
            tensor.data = _from_json(tensor)
        else:
            tensor.data, rest = _from_bytes(tensor, rest[:size]), rest[size:]
        if len(tensor.data) != math.prod(tensor.shape):
            raise _bad(tensor.name, f"does not hold the {math.prod(tensor.shape):,} values of its shape")
    return request


def write_response(request: InferenceRequest, model: str, outputs: Mapping[str, np.ndarray]) -> list[bytes]:
    """The JSON of the outputs that were asked for, and then those that were asked for as bytes."""
    wanted = {each.name: each.parameters for each in request.outputs or ()} or dict.fromkeys(outputs)
    if not wanted.keys() <= outputs.keys():
        raise UsageError(f"`outputs` may list only {', '.join(outputs)}.")
    described, pieces = [], []
    for name, parameters in wanted.items():
        values, binary = outputs[name], parameters and parameters.binary_data
        tensor = {"name": name, "datatype": _NAMES[values.dtype], "shape": values.shape}
        if binary or (binary is None and request.parameters and request.parameters.binary_data_output):
            pieces.append(_to_bytes(values))
            described.append(tensor | {"parameters": {"binary_data_size": len(pieces[-1])}})
        else:
            described.append(tensor | {"data": values.ravel().tolist()})
    echoed = {} if request.id is None else {"id": request.id}
    return [to_json({"model_name": model, "model_version": "1", **echoed, "outputs": described}), *pieces]


def describe(name: str, dtype: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """A tensor's metadata, given the shape of one row."""
    return {"name": name, "datatype": _NAMES[np.dtype(dtype)], "shape": [-1, *shape]}


def require_few_rows(rows: int, most: int) -> None:
    if rows > most:
        raise LimitError(f"The request has over {most:,} rows. Send fewer at a time, or raise --max-rows.")


def _bad(name: str, fault: str) -> DataError:
    return DataError(f"Input {name[:100]!r} {fault}.")


def _from_json(tensor: Tensor) -> list[Any]:
    data = tensor.data
    while type(data) is list and set(map(type, data)) == {list}:
        data = [value for each in data for value in each]
    if type(data) is not list or not _ALLOWED[tensor.datatype].issuperset(map(type, data)):
        raise _bad(tensor.name, f"needs its data as a list of {tensor.datatype}")
    return data


def _from_bytes(tensor: Tensor, content: memoryview) -> Any:
    """The whole cells that there are. Too few show against the shape."""
    if (dtype := DATATYPES[tensor.datatype]).kind != "O":
        return np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    cells: list[bytes] = []
    while len(cells) <= tensor.shape[0]:
        end = 4 + int.from_bytes(content[:4], "little")
        if end > len(content):
            break
        cells.append(bytes(content[4:end]))
        content = content[end:]
    return cells


def _to_bytes(values: np.ndarray) -> bytes:
    if values.dtype != object:
        return values.tobytes()
    return b"".join(len(each).to_bytes(4, "little") + each for each in map(str.encode, values.ravel()))

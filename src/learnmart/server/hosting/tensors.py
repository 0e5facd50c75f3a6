"""The protocol's tensors: as JSON, or as bytes after the JSON, which is what Triton's client sends."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from learnmart.errors import DataError, LimitError, UsageError

JSON_LENGTH = "Inference-Header-Content-Length"
DATATYPES = {
    "BOOL": np.dtype(bool),
    "BYTES": np.dtype(object),
    **{
        f"{name}{8 * size}": np.dtype(f"<{kind}{size}")
        for name, kind in (("INT", "i"), ("UINT", "u"))
        for size in (1, 2, 4, 8)
    },
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_NAMES = {dtype: name for name, dtype in DATATYPES.items()}
_ALLOWED: dict[str, set[type]] = {
    "b": {bool},
    "i": {int, type(None)},
    "u": {int, type(None)},
    "f": {int, float, type(None)},
    "O": {str, type(None)},
}

Cells = list[Any] | np.ndarray


def parse_json(body: bytes) -> Any:
    try:
        return from_json(body, cache_strings=False)  # its cache would keep the rows' text
    except ValueError as error:
        raise UsageError(f"The body is not JSON ({error}). Send JSON, in UTF-8.") from error


def read_request(
    body: bytes, json_length: str | None, most_rows: int
) -> tuple[dict[str, Any], dict[str, tuple[list[int], Cells]]]:
    """The request's JSON, and each input's shape and cells by name."""
    if json_length is not None and not (
        json_length.isascii() and json_length.isdecimal() and len(json_length) < 12
    ):
        raise UsageError(f"{JSON_LENGTH} is not a length. Give the bytes of the JSON.")
    end = len(body) if json_length is None else int(json_length)
    request, rest = parse_json(body[:end]), memoryview(body)[end:]
    inputs = request.get("inputs") if isinstance(request, dict) else None
    if not isinstance(inputs, list) or not all(
        type(each) is dict and type(each.get("name")) is str for each in inputs
    ):
        raise UsageError("The request needs `inputs`: a list of objects with name, shape, datatype and data.")
    tensors: dict[str, tuple[list[int], Cells]] = {}
    for tensor in inputs:
        name, shape, datatype = tensor["name"], tensor.get("shape"), tensor.get("datatype")
        if name in tensors:
            raise _bad(name, "is given twice")
        if (
            type(shape) is not list
            or not 0 < len(shape) <= 4
            or not all(type(n) is int and n > 0 for n in shape)
        ):
            raise _bad(name, "needs a shape of one to four positive whole numbers")
        if shape[0] > most_rows:
            raise too_many_rows(most_rows)
        if type(datatype) is not str or datatype not in DATATYPES:
            raise _bad(name, f"needs a datatype among {', '.join(DATATYPES)}")
        if (size := parameters_of(tensor).get("binary_data_size")) is None:
            cells: Cells = _from_json(name, tensor.get("data"), datatype)
        elif type(size) is int and 0 <= size <= len(rest):
            cells, rest = _from_bytes(name, rest[:size], DATATYPES[datatype], math.prod(shape)), rest[size:]
        else:
            raise _bad(name, "has a binary_data_size that the body does not hold")
        if len(cells) != math.prod(shape):
            raise _bad(name, f"does not hold the {math.prod(shape):,} values of its shape")
        tensors[name] = shape, cells
    return request, tensors


def write_response(
    request: dict[str, Any], model: str, outputs: Mapping[str, np.ndarray]
) -> tuple[bytes, bytes]:
    """The JSON of the outputs that were asked for, and the bytes of those that were asked for as bytes."""
    wanted = request.get("outputs") or [{"name": name} for name in outputs]
    names = (
        [each.get("name") if type(each) is dict else None for each in wanted]
        if type(wanted) is list
        else [None]
    )
    if not all(type(name) is str and name in outputs for name in names) or len(set(names)) < len(names):
        raise UsageError(f"`outputs` may list only {', '.join(outputs)}, once each.")
    described, pieces, binary = [], [], parameters_of(request).get("binary_data_output")
    for each in wanted:
        values = outputs[each["name"]]
        tensor = {"name": each["name"], "datatype": _NAMES[values.dtype], "shape": values.shape}
        if parameters_of(each).get("binary_data", binary):
            pieces.append(b"".join(_framed(values)) if values.dtype == object else values.tobytes())
            described.append(tensor | {"parameters": {"binary_data_size": len(pieces[-1])}})
        else:
            described.append(tensor | {"data": values.ravel().tolist()})
    echoed = {"id": request["id"]} if type(request.get("id")) is str else {}
    return to_json({"model_name": model, "model_version": "1", **echoed, "outputs": described}), b"".join(
        pieces
    )


def describe(name: str, dtype: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """A tensor's metadata, given the shape of one row."""
    return {"name": name, "datatype": _NAMES[np.dtype(dtype)], "shape": [-1, *shape]}


def parameters_of(message: dict[str, Any]) -> dict[str, Any]:
    return found if type(found := message.get("parameters")) is dict else {}


def too_many_rows(most: int) -> LimitError:
    return LimitError(f"The request has over {most:,} rows. Send fewer at a time, or raise --max-rows.")


def _bad(name: str, fault: str) -> DataError:
    return DataError(f"Input {name[:100]!r} {fault}.")


def _from_json(name: str, data: Any, datatype: str) -> list[Any]:
    if type(data) is not list:
        raise _bad(name, "needs its data as a list")
    while data and all(type(each) is list for each in data):
        data = [value for each in data for value in each]
    if not set(map(type, data)) <= _ALLOWED[DATATYPES[datatype].kind]:
        raise _bad(name, f"holds a value that is not {datatype}")
    return data


def _from_bytes(name: str, content: memoryview, dtype: np.dtype, count: int) -> Cells:
    if dtype.kind != "O":
        if len(content) % dtype.itemsize:
            raise _bad(name, "is cut short")
        return np.frombuffer(content, dtype)
    cells: list[bytes] = []
    while content and len(cells) <= min(count, 2**20):
        end = 4 + int.from_bytes(content[:4], "little")
        if end > len(content):
            raise _bad(name, "is cut short")
        cells.append(bytes(content[4:end]))
        content = content[end:]
    return cells


def _framed(strings: np.ndarray) -> Iterator[bytes]:
    for content in map(str.encode, strings.ravel().tolist()):
        yield len(content).to_bytes(4, "little") + content

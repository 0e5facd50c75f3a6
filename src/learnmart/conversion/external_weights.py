"""Weights that an exporter left in files beside a graph, taken into it on the owner's machine."""

from pathlib import Path, PureWindowsPath
from typing import NoReturn

import onnx

from learnmart.errors import LimitError, ModelError, NotFoundError
from learnmart.graphs.checks import external_tensors
from learnmart.models.format.manifest import MAX_MODEL_BYTES


def take_in_weights(model: onnx.ModelProto, path: Path) -> None:
    """Fill the tensors of the graph that was read from `path`. Nothing is read if they are too large."""
    spans = [(tensor, *_span(tensor, path)) for tensor in external_tensors(model)]
    if path.stat().st_size + sum(length for *_, length in spans) > MAX_MODEL_BYTES:
        raise LimitError(
            f"{path} and its weights are over the limit of 1 GiB for a model. Use a smaller one."
        )
    for tensor, file, start, length in spans:
        with file.open("rb") as stream:
            stream.seek(start)
            tensor.raw_data = stream.read(length)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _span(tensor: onnx.TensorProto, path: Path) -> tuple[Path, int, int]:
    """The file, the start and the length of the tensor's bytes."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    file = _weights_file(entries.get("location", "").removeprefix("./"), path)
    size = file.stat().st_size
    try:
        start = int(entries.get("offset", 0))
        length = int(entries.get("length", size - start))
    except ValueError:
        start = length = -1
    if not 0 <= start <= start + length <= size:
        raise ModelError(f"{file} does not hold the weights that {path.name} expects. Copy both again.")
    return file, start, length


def _weights_file(name: str, path: Path) -> Path:
    """What is read gets published, and the graph may be a stranger's: so only a visible file beside it."""
    if not name.isprintable() or name[:1] in ("", ".") or PureWindowsPath(name).name != name:
        _refuse(name, path)
    file = path.with_name(name)
    if not file.is_file():
        raise NotFoundError(f"{path} keeps its weights in {name}, which is missing. Put that file beside it.")
    # In Hugging Face's cache, the graph and its weights are links into one other folder.
    if file.resolve().parent not in (path.parent.resolve(), path.resolve().parent):
        _refuse(name, path)
    return file


def _refuse(name: str, path: Path) -> NoReturn:
    raise ModelError(
        f"{path} takes weights from {name[:80]!r}, which is hidden or not in its own folder. "
        "Export it as one file, or with its weights beside it."
    )

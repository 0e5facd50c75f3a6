"""The generator file: a header and float32 matrices in one safetensors file, checked before any use."""

import json
from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import Field
from safetensors import SafetensorError

from learnmart.data.schema import Record, Schema
from learnmart.errors import FormatError, LimitError
from learnmart.specs.specnet.fusion import Calibration

Network = Literal["features", "conv"]
Tensors = dict[str, np.ndarray]

FORMAT = 1
MAX_BYTES = 64 * 2**20
MAX_HEADER_BYTES = 2 * 2**20
MAX_CLASSES = 1000
MAX_WIDTH, MAX_CHANNELS = 512, 128
# With this bound and these few layers, no activation can overflow float32.
MAX_MAGNITUDE = 1e4

CONVOLUTIONS = ("conv0", "conv1", "conv2")
DENSE_LAYERS = ("h0", "h1", "t0", "t1")
PICTURE_SIDE = 32
LAST_SIDE = PICTURE_SIDE >> len(CONVOLUTIONS)


class Header(Record):
    """Everything about a generator but its numbers."""

    format: Literal[1] = 1
    network: Network
    inputs: Schema
    encoder_space: str = Field(min_length=1, max_length=200)
    set_size: int = Field(ge=10, le=100)
    calibration: Calibration = Calibration()


def pack(header: Header, tensors: Tensors) -> bytes:
    arrays = {name: np.ascontiguousarray(values, np.float32) for name, values in tensors.items()}
    return safetensors.numpy.save(arrays, metadata={"generator": header.model_dump_json()})


def unpack(content: bytes) -> tuple[Header, Tensors]:
    if len(content) > MAX_BYTES:
        raise LimitError(
            f"A generator may take {MAX_BYTES >> 20} MiB and this one takes {len(content) >> 20}. "
            "Train it on fewer columns or classes."
        )
    try:
        header = _read_header(content)
        tensors = safetensors.numpy.load(content)
        _check(header, tensors)
    except (SafetensorError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise FormatError(
            "This is not a SpecNet generator, or it is damaged. Fetch or train it again."
        ) from error
    return header, tensors


def _read_header(content: bytes) -> Header:
    length = int.from_bytes(content[:8], "little")
    if length > MAX_HEADER_BYTES:
        raise ValueError("the header is too long")
    fields = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["generator"])
    if fields["format"] > FORMAT:
        raise FormatError(
            "This generator was made by a newer learnmart. Upgrade with: pip install -U learnmart"
        )
    return Header.model_validate(fields)


def _check(header: Header, tensors: Tensors) -> None:
    convolutional = header.network == "conv"
    if convolutional and header.inputs.kind != "image":
        raise ValueError("convolutions need images")
    classes, features = tensors["class_means"].shape
    if not (2 <= classes <= MAX_CLASSES and features):
        raise ValueError("the class means are out of range")

    shapes: dict[str, tuple[int, ...]] = {"class_means": (classes, features)}
    width = 3 if convolutional else features
    for layer in (*CONVOLUTIONS, *DENSE_LAYERS) if convolutional else DENSE_LAYERS:
        inputs = 9 * width if layer in CONVOLUTIONS else width
        (width,) = tensors[f"{layer}.bias"].shape
        if not 1 <= width <= (MAX_CHANNELS if layer in CONVOLUTIONS else MAX_WIDTH):
            raise ValueError(f"{layer} is too wide")
        shapes |= {f"{layer}.weight": (inputs, width), f"{layer}.bias": (width,)}
        if layer == CONVOLUTIONS[-1]:
            width *= LAST_SIDE**2
    if shapes != {name: values.shape for name, values in tensors.items()}:
        raise ValueError("the layers do not fit together")
    for name, values in tensors.items():
        if values.dtype != np.float32 or not np.abs(values).max() <= MAX_MAGNITUDE:
            raise ValueError(f"{name} holds other than small float32 numbers")

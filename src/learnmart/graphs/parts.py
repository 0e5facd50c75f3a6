"""The bytes that models are made of, held once however many models share them."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Hashable
from typing import Annotated, Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from pydantic import Field, TypeAdapter

from learnmart.errors import FormatError
from learnmart.storage import digest

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
T = TypeVar("T")

_held: WeakValueDictionary[str, Part] = WeakValueDictionary()


class Part:
    """Verified bytes, with whatever has been made of them: tensors, a vocabulary, a session."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._readings: dict[Hashable, Any] = {}
        self._reading = threading.RLock()

    @staticmethod
    def held(name: str) -> Part | None:
        """The part with this digest, if anything in this process still uses it."""
        return _held.get(name)

    @staticmethod
    def verified(name: str, content: bytes) -> Part:
        held = _held.get(name)
        if held is not None and held.content == content:
            return held
        if digest(content) != name:
            raise FormatError(f"Part {name[:12]} of the model does not match its digest. Fetch it again.")
        return _held.setdefault(name, Part(content))

    def read(self, reader: Callable[..., T], *options: Hashable) -> T:
        """`reader(content, *options)`, computed once even if several threads ask at the same time."""
        with self._reading:
            if (reader, options) not in self._readings:
                self._readings[reader, options] = reader(self.content, *options)
            return self._readings[reader, options]

    def __reduce__(self) -> tuple[Any, ...]:
        # Neither a lock nor a session can be copied, and a copy in this process should share them anyway.
        return Part.verified, (digest(self.content), self.content)


def pack(**tensors: np.ndarray | list[Any]) -> bytes:
    """Arrays, and lists of strings as bytes of JSON, in the safetensors format."""
    from safetensors.numpy import save

    return save(
        {
            name: np.frombuffer(json.dumps(value, separators=(",", ":")).encode(), np.uint8)
            if isinstance(value, list)
            else np.ascontiguousarray(value)
            for name, value in tensors.items()
        }
    )


def unpack(content: bytes) -> dict[str, np.ndarray]:
    from safetensors.numpy import load

    return load(content)


def strings(tensor: np.ndarray) -> list[str]:
    """The list that `pack` stored in this tensor."""

    return TypeAdapter(list[str]).validate_json(tensor.tobytes())

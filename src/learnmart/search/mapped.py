"""Keeps the bulk of a large index in files, which the system pages in and out. Light to import.

The files have no name, so they go with the process however it ends, and nothing can find them stale.
"""

import dataclasses
import mmap
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from learnmart.search.entries import Entry
from learnmart.storage import cache_folder

# Before Python 3.13, each mapping keeps its file open.
_OPTIONS: dict[str, Any] = (
    {"trackfd": False} if sys.version_info >= (3, 13) and sys.platform != "win32" else {}
)


def mapped(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Read-only copies of float32 arrays in one file, or the arrays themselves if no file can be had."""
    if not any(array.size for array in arrays):
        return list(arrays)
    try:
        # The folder for temporary files is often memory itself.
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as stream:
            for array in arrays:
                stream.write(np.ascontiguousarray(array, np.float32).data)
            stream.flush()
            whole = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ, **_OPTIONS)
    except OSError:
        return list(arrays)
    parts = np.split(
        np.frombuffer(whole, np.float32), np.cumsum([array.size for array in arrays[:-1]], dtype=int)
    )
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]


class PackedEntries:
    """Entries with equally many classes, kept field by field. Each is made when it is asked for.

    `stacks` hold their means in order, by class, entry and dimension.
    """

    def __init__(self, entries: Sequence[Entry], stacks: Sequence[np.ndarray]) -> None:
        vectors = [vector for entry in entries for vector in (entry.specnet or {}).values()]
        *self.stacks, self._vectors = mapped([*stacks, np.concatenate([np.zeros(0, np.float32), *vectors])])
        self._starts = np.cumsum([0, *(stack.shape[1] for stack in stacks)])
        self._counts = np.array([entry.counts for entry in entries])
        shapes = [tuple((space, len(own)) for space, own in (each.specnet or {}).items()) for each in entries]
        self._shapes = _packed(shapes)
        self._offsets = np.cumsum([0, *(sum(size for _, size in shape) for shape in shapes)])
        self._others = {
            field.name: _packed([getattr(entry, field.name) for entry in entries])
            for field in dataclasses.fields(Entry)
            if field.name not in ("means", "counts", "specnet")
        }
        # Entries are equal only to themselves, so one that is in use must not be made twice.
        self._in_use: WeakValueDictionary[int, Entry] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._counts)

    def __iter__(self) -> Iterator[Entry]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, at: int) -> Entry:
        return self._in_use.get(at) or self._in_use.setdefault(at, self._make(at))

    def _make(self, at: int) -> Entry:
        stack = int(self._starts.searchsorted(at, side="right")) - 1
        specnet, start = {}, self._offsets[at]
        for space, size in self._shapes(at):
            specnet[space], start = self._vectors[start : start + size], start + size
        return Entry(
            means=self.stacks[stack][:, at - self._starts[stack]],
            counts=tuple(self._counts[at].tolist()),
            specnet=specnet or None,
            **{name: value_at(at) for name, value_at in self._others.items()},
        )


def _packed(values: list[Any]) -> Callable[[int], Any]:
    """A way to look up values that keeps numbers in an array, and equal tuples and texts once."""
    if {type(value) for value in values} in ({int}, {float}):
        return np.array(values).item
    seen: dict[object, object] = {}

    def shared(value: object) -> object:
        if not isinstance(value, str | tuple):
            return value
        if value not in seen:
            kept = tuple(map(shared, value)) if type(value) is tuple else value
            seen[kept] = kept
        return seen[value]

    packed = list(map(shared, values))
    seen.clear()  # or it would stay until the collector finds `shared`, which refers to itself
    return packed.__getitem__

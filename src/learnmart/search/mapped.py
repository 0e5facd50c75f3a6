"""Keeps the bulk of a large index in files, which the system pages in and out. Light to import.

The files have no name, so they go with the process however it ends, and nothing can find them stale.
"""

import tempfile
from collections.abc import Sequence

import numpy as np

from learnmart.storage import cache_folder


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
            whole = np.asarray(np.memmap(stream, np.float32, "r"))
    except OSError:
        return list(arrays)
    parts = np.split(whole, np.cumsum([array.size for array in arrays[:-1]], dtype=int))
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]

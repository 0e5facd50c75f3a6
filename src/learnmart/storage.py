"""Where files go, how they are named, and how they are written whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from learnmart.errors import StorageError

PathLike = str | os.PathLike[str]


def digest(content: bytes) -> str:
    """The SHA-256 of `content` in hexadecimal, which names every blob, part and space."""
    return hashlib.sha256(content).hexdigest()


def cache_folder() -> Path:
    """The folder for anything that can be fetched or computed again."""
    return Path(os.environ.get("LEARNMART_CACHE") or platformdirs.user_cache_path("learnmart"))


def default_market() -> str:
    """The market used when none is named."""
    return os.environ.get("LEARNMART_MARKET") or str(platformdirs.user_data_path("learnmart") / "market")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(target.parent)
    except OSError as error:
        raise StorageError(
            f"Cannot write {target}: {error.strerror or error}. Free some space or choose another place."
        ) from error


def write_whole(path: PathLike, content: bytes) -> None:
    """Write `content` to `path`, leaving the old file as it was on any failure."""
    with replacing(path) as stream:
        stream.write(content)


def _sync_folder(folder: Path) -> None:
    # A rename survives a power cut only once its folder is flushed; Windows cannot open folders.
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

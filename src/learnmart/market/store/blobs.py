"""Stores of content named by its SHA-256."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol

from learnmart.errors import StorageError, UnavailableError
from learnmart.storage import digest, write_whole

DIGEST = re.compile(r"[0-9a-f]{64}")


class DeniedError(UnavailableError):
    """The role lacks a permission."""


class Blobs(Protocol):
    """Where a market keeps manifests, model parts, encoders and generators."""

    def open(self, name: str) -> IO[bytes] | None:
        """A stream of what is stored under that name, unchecked."""

    def write(self, name: str, content: bytes) -> None:
        """Store the whole of `content` durably, or nothing."""

    def has(self, name: str) -> bool: ...

    def delete(self, name: str) -> None: ...

    def scan(self) -> Iterator[tuple[str, float]]:
        """The name and time of writing of every blob, and of anything that a cut-off write left."""


def read_intact(blobs: Blobs, name: str) -> bytes | None:
    """A blob's content, unless it is missing or does not match its name."""
    stream = blobs.open(name)
    if stream is None:
        return None
    with stream:
        content = stream.read()
    return content if digest(content) == name else None


def is_intact(blobs: Blobs, name: str) -> bool:
    """Whether a blob is there and matches its name, without holding it in memory."""
    stream = blobs.open(name)
    if stream is None:
        return False
    with stream:
        return stream_digest(stream) == name


def stream_digest(stream: IO[bytes]) -> str:
    return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


class FolderBlobs:
    """Blobs as files, spread over subfolders by the first two digits of their names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self, name: str) -> IO[bytes] | None:
        with self._explaining(), suppress(FileNotFoundError, NotADirectoryError):
            return self._path(name).open("rb")
        return None

    def write(self, name: str, content: bytes) -> None:
        write_whole(self._path(name), content)

    def has(self, name: str) -> bool:
        with self._explaining():
            return self._path(name).exists()

    def delete(self, name: str) -> None:
        with self._explaining():
            self._path(name).unlink(missing_ok=True)

    def scan(self) -> Iterator[tuple[str, float]]:
        for path in self.folder.glob("[0-9a-f][0-9a-f]/*"):
            with suppress(FileNotFoundError):
                if DIGEST.fullmatch(path.name):
                    yield path.name, path.stat().st_mtime
                elif path.suffix == ".partial":
                    yield f"{path.parent.name}/{path.name}", path.stat().st_mtime

    def _path(self, name: str) -> Path:
        return self.folder / name[:2] / name if DIGEST.fullmatch(name) else self.folder / name

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot use {error.filename}: {error.strerror}. Check the disk and its permissions."
            ) from error

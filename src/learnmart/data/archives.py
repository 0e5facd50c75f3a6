"""Compressed files and the members of zip archives, which have paths such as `data.zip/train.csv`."""

import bz2
import contextlib
import errno
import functools
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from learnmart.errors import DataError, LimitError

MAX_EXPANSION = 200
"""Tables shrink 5 to 30 times. What shrank far more could take memory out of all proportion to its size."""
FREE_BYTES = 50_000_000
"""Up to this size, any expansion is harmless."""

UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCRYPTED = 0x1


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _DECOMPRESSORS


def format_suffix(path: Path) -> str:
    """The ending that names the format: `.csv` for `rows.CSV.gz`."""
    return Path(path.stem if is_compressed(path) else path).suffix.lower()


def archive_of(path: Path) -> Path | None:
    """The zip archive that the path is, or leads into."""
    if ".zip" not in str(path).lower():
        return None
    return next(
        (each for each in (path, *path.parents) if each.suffix.lower() == ".zip" and each.is_file()), None
    )


def members(path: Path) -> list[str]:
    """The files under a path into an archive, named from there."""
    archive, inner = _split(path)
    prefix = f"{inner}/" if inner else ""
    return [name.removeprefix(prefix) for name in _opened(archive)[1] if name.startswith(prefix)]


def is_file(path: Path) -> bool:
    """Whether there is a plain file here, on disk or in an archive."""
    try:
        if archive_of(path) is None:
            return path.is_file()
        archive, inner = _split(path)
        return inner in _opened(archive)[1]
    except (OSError, ValueError):  # a name that is too long, or holds a NUL
        return False


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The content of a file, decompressed."""
    with _open_stored(path) as stream:
        if not is_compressed(path):
            yield stream
            return
        with _DECOMPRESSORS[path.suffix.lower()](stream) as content:
            yield content


def check_expansion(path: Path) -> None:
    """Refuse a compressed file that expands without bound, before any of it is parsed."""
    if not is_compressed(path):
        return
    size, packed = 0, (archive_of(path) or path).stat().st_size
    with open_bytes(path) as stream:
        while piece := stream.read(1_000_000):
            check_size(path, size := size + len(piece), packed)


def check_size(path: Path, size: int, packed: int) -> None:
    if size > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise LimitError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size, and over {FREE_BYTES // 10**6} MB. "
            "If you trust it, unpack it first, or save it as plain CSV."
        )


def _split(path: Path) -> tuple[Path, str]:
    archive = archive_of(path) or path
    return archive, "/".join(path.relative_to(archive).parts)


def _open_stored(path: Path) -> IO[bytes]:
    if archive_of(path) is None:
        return path.open("rb")
    archive, inner = _split(path)
    opened, files = _opened(archive)
    if inner not in files:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    # For its other methods, zipfile decompresses without a bound, whatever size is declared.
    if files[inner].flag_bits & _ENCRYPTED or files[inner].compress_type > zipfile.ZIP_DEFLATED:
        raise DataError(f"{archive} has a password or an unusual compression. Unpack it first.")
    return opened.open(files[inner])


def _opened(archive: Path) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    status = archive.stat()
    return _index(archive, status.st_size, (status.st_ino, status.st_mtime_ns, os.getpid()))


# Pictures are opened one at a time, and the list of members is too long to read for each.
@functools.lru_cache(maxsize=2)
def _index(archive: Path, size: int, _version: object) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    try:
        opened = zipfile.ZipFile(archive)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise DataError(f"{archive} is not a whole zip archive. Fetch or save it again.") from error
    check_size(archive, sum(member.file_size for member in opened.infolist()), size)
    named = ((Path(member.filename.replace("\\", "/").lstrip("/")), member) for member in opened.infolist())
    return opened, {
        path.as_posix(): member for path, member in named if not member.filename.endswith(("/", "\\"))
    }

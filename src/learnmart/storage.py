"""Where files go, how they are named, and how they are written whole or not at all."""

import errno
import hashlib
import io
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from learnmart.errors import StorageError

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]

_PARTIAL = re.compile(r"\.[0-9a-f]{16}\.partial")
# How network drives, and folders that may be written but not listed, refuse a flush.
_CANNOT_FLUSH = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EBADF, errno.EACCES)


def digest(content: bytes) -> str:
    """The SHA-256 of `content` in hexadecimal, which names every blob, part and space."""
    return hashlib.sha256(content).hexdigest()


def cache_folder() -> Path:
    """The folder for anything that can be fetched or computed again."""
    return Path(os.environ.get("LEARNMART_CACHE") or platformdirs.user_cache_path("learnmart"))


def default_market() -> str:
    """The market used when none is named."""
    return os.environ.get("LEARNMART_MARKET") or str(platformdirs.user_data_path("learnmart") / "market")


def real_path(path: PathLike) -> Path:
    """Where a file will be written, past any links."""
    if Path(path).parts[:1] == ("~",):
        raise StorageError(
            f"{path} would be in a folder named ~, since only a shell reads that as your home. "
            f"Write {Path(path).expanduser()}."
        )
    return Path(os.path.realpath(path))


def is_stream(path: PathLike) -> bool:
    """Whether `path` leads to something to write into and not to replace: a pipe, a device or our output."""
    try:
        found = Path(path).stat()
    except OSError:
        return False
    return not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)) or bool(_own_output(Path(path)))


@contextmanager
def replacing(path: PathLike, *, seekable: bool = False, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk.

    A symbolic link stays and its target is replaced, with the mode and owner that it had. A pipe or a
    device is written into as the bytes come or, for a writer that needs a `seekable` file, at the end.
    A `private` file holds rows: a new one is for its owner alone, and an old one at most for its group too.
    """
    target = Path(path)
    if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises if the name is too long)
        raise StorageError(f"Cannot write {path}, which is a folder. Name a file, in it or elsewhere.")
    opening = _streaming(target, seekable) if is_stream(target) else _swapping(target, private)
    with _reported(target), opening as stream:
        yield stream


def write_whole(path: PathLike, content: bytes, *, private: bool = False) -> None:
    """Write `content` to `path`, leaving the old file as it was on any failure."""
    with replacing(path, private=private) as stream:
        stream.write(content)


def write_folder(path: PathLike, files: Mapping[str, bytes]) -> None:
    """Put a folder of these files in the place of `path`, leaving the old one as it was on any failure."""
    target = real_path(path)
    with _reported(path), ExitStack() as held:
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target.parent)
        staging = _staging(_new_partial(target.parent, 0o600, held))
        held.callback(shutil.rmtree, staging, ignore_errors=True)
        for name, content in files.items():
            with _swapping(staging / "new" / name, private=False) as stream:
                stream.write(content)
        if target.exists():
            shutil.copymode(target, staging / "new")
            target.rename(staging / "old")
        (staging / "new").rename(target)


@contextmanager
def _reported(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
        ) from error


class _Forwards(io.FileIO):
    """Some devices accept a seek and ignore it, which would mislead a writer of zips."""

    def seekable(self) -> bool:
        return False


@contextmanager
def _streaming(target: Path, seekable: bool) -> Iterator[BinaryIO]:
    # Opening /dev/stdout anew would empty a file that the shell is appending to.
    own = _own_output(target)
    with io.BufferedWriter(_Forwards(os.dup(own) if own else target, "wb")) as stream:
        if not seekable:
            yield stream
            return
        with tempfile.TemporaryFile() as whole:
            yield whole
            whole.seek(0)
            shutil.copyfileobj(whole, stream)


def _own_output(path: Path) -> int | None:
    """The descriptor of standard output or error, if `path` is a link to it."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if path.is_symlink() and os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _swapping(link: Path, private: bool) -> Iterator[BinaryIO]:
    target = real_path(link)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        old = target.stat()
    except FileNotFoundError:
        old = None
    _sweep(target.parent)
    with ExitStack() as held:
        partial = _new_partial(target.parent, 0o666 if old is None and not private else 0o600, held)
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            if old is not None:
                _pass_on_access(old, partial, private)
            os.fsync(stream.fileno())
        partial.replace(target)
    sync_folder(target.parent)


def _new_partial(folder: Path, mode: int, held: ExitStack) -> Path:
    """An empty file that no sweep will take while `held` is open, and that goes when it closes."""
    while True:
        partial = folder / f".{secrets.token_hex(8)}.partial"
        partial.touch(mode, exist_ok=False)
        held.callback(partial.unlink, missing_ok=True)
        with suppress(OSError):  # a file system without locks is never swept
            held.enter_context(_locked(partial, wait=True))
        if partial.exists():  # else another process swept it before it was locked
            return partial


def _sweep(folder: Path) -> None:
    """Delete what killed writers left here. A living writer holds a lock, which ends with its process."""
    with suppress(OSError):
        for name in filter(_PARTIAL.fullmatch, os.listdir(folder)):  # noqa: PTH208 (a Path for every name is slow)
            with suppress(OSError), _locked(folder / name, wait=False):
                shutil.rmtree(_staging(folder / name), ignore_errors=True)
                (folder / name).unlink()


def _staging(partial: Path) -> Path:
    """The folder that a partial file's lock also covers, since not every file system can lock folders."""
    return partial.with_suffix(".folder")


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":  # which itself refuses to delete an open file
        yield
        return
    with path.open("r+b", buffering=0) as stream:
        fcntl.flock(stream, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def _pass_on_access(old: os.stat_result, new: Path, private: bool) -> None:
    if sys.platform != "win32":
        # Only root may give a file away, but any member of a group may keep that.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(PermissionError):  # file systems without modes refuse
        new.chmod(stat.S_IMODE(old.st_mode) & (~stat.S_IRWXO if private else ~0))


def sync_folder(folder: Path) -> bool:
    """Flush a folder, so that a rename in it survives a power cut. False where that cannot be done."""
    if os.name != "posix":  # Windows cannot open folders
        return False
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_FLUSH:
            raise
        return False
    return True

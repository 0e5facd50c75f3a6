"""What a client keeps of a server's answers. Failing to keep something is never an error."""

from contextlib import suppress
from pathlib import Path

from learnmart.errors import StorageError
from learnmart.market.store.blobs import FolderBlobs, read_intact
from learnmart.storage import cache_folder, digest, write_whole


class Cache:
    """Blobs by digest, shared by all markets, and one market's last answer to each question."""

    def __init__(self, address: str) -> None:
        self._blobs = FolderBlobs(cache_folder() / "blobs")
        self._folder = cache_folder() / "markets" / digest(address.encode())[:16]

    def blob(self, name: str) -> bytes | None:
        with suppress(StorageError):
            return read_intact(self._blobs, name)
        return None

    def keep_blob(self, name: str, content: bytes) -> None:
        with suppress(StorageError):
            self._blobs.write(name, content)

    def answer(self, question: str) -> bytes | None:
        with suppress(OSError):
            seal, _, content = self._path(question).read_bytes().partition(b"\n")
            if seal == _seal(question, content):
                return content
        return None

    def keep_answer(self, question: str, content: bytes) -> None:
        if self.answer(question) != content:
            with suppress(StorageError):
                write_whole(self._path(question), b"\n".join([_seal(question, content), content]))

    def forget(self, question: str) -> None:
        with suppress(OSError):
            self._path(question).unlink()

    def _path(self, question: str) -> Path:
        name = digest(question.encode())
        # Searches seldom repeat, so they share 256 files and do not pile up.
        return self._folder / (f"search-{name[:2]}" if question.startswith("search ") else name[:32])


def _seal(question: str, content: bytes) -> bytes:
    return digest(question.encode() + content).encode()

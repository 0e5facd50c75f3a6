"""What the page keeps beside the answers, so that a restart changes nobody's link or keys."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field

from learnmart.errors import FormatError
from learnmart.labels.journal import locked
from learnmart.storage import PathLike, write_whole
from learnmart.validation import read_record

_LARGEST_FILE = 2**22


class Settings(BaseModel):
    """`links` holds the SHA-256 of each person's secret, and `keys` each class's key by its `label_key`."""

    format: int = Field(default=1, le=1)
    port: int = Field(default=0, ge=0, le=65535)
    links: dict[str, str] = Field(default_factory=dict)
    keys: dict[str, str] = Field(default_factory=dict)


class SettingsFile:
    """Read on every use, so that another process can revoke a link. In memory, if the answers are."""

    def __init__(self, state: PathLike | None) -> None:
        self.path = None
        if state is not None:  # pets.page.json for pets.answers.json
            self.path = Path(f"{str(state).removesuffix('.json').removesuffix('.answers')}.page.json")
        self._unsaved = Settings()
        self._threads = threading.RLock()

    def read(self) -> Settings:
        if self.path is None:
            return self._unsaved
        try:
            return read_record(Settings, self.path.read_bytes(), str(self.path), _LARGEST_FILE)
        except FileNotFoundError:
            return Settings()
        except (OSError, FormatError) as error:
            raise FormatError(
                f"Cannot read the labelling page's links in {self.path}. "
                "Remove that file and invite people again: it holds no answers."
            ) from error

    @contextmanager
    def editing(self) -> Iterator[Settings]:
        """Hold off other writers, and store the settings as they are left."""
        with self._threads, locked(self.path):
            yield (settings := self.read())
            if self.path is not None:
                write_whole(self.path, settings.model_dump_json(indent=2).encode(), private=True)

"""A Hugging Face repository, on the Hub or in a folder. Only data is read: never code or a pickle."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from learnmart.data.schema import Record
from learnmart.errors import (
    LimitError,
    ModelError,
    NotFoundError,
    StorageError,
    UnavailableError,
    UsageError,
)
from learnmart.progress import transfer
from learnmart.storage import PathLike, write_whole
from learnmart.validation import one_line

SCHEME = "hf://"
WEIGHTS = "model.safetensors"
EXPORTS = ("model.onnx", "onnx/model.onnx")
# Protobuf holds no more, so larger weights could not become one graph.
MAX_WEIGHTS_BYTES = 2**31
MAX_TEXT_BYTES = 64 * 2**20
MAX_LICENSE_LENGTH = 200
# The client's own timeouts and retries suit downloads; finding that there is no network must be quick.
CONNECT_SECONDS = 4
ANSWER_SECONDS = 10

_NAME = re.compile(r"(?P<name>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\w[\w./-]*))?", re.ASCII)
_COMMIT = re.compile("[0-9a-f]{40}")


class Contents(Record):
    """What one revision of a repository holds."""

    commit: str | None = None
    files: frozenset[str]
    license: str | None = None


class Repository:
    """`ORG/NAME`, `hf://ORG/NAME@REVISION` or a folder. Nothing is fetched until it is needed.

    A revision that is a full commit hash needs no network once its files have been downloaded.
    """

    def __init__(self, name_or_folder: PathLike, revision: str | None = None) -> None:
        self.name, self.revision = str(name_or_folder), revision
        on_disk = not self.name.startswith(SCHEME) and Path(self.name).is_dir()
        self.folder = Path(self.name) if on_disk else None
        if self.folder is None:
            named = _NAME.fullmatch(self.name.removeprefix(SCHEME))
            if not named or re.search(r"\.\.|--", self.name):
                raise UsageError(
                    f"{self.name!r} is neither a folder nor a Hugging Face model. "
                    "Give hf://ORG/NAME or hf://ORG/NAME@REVISION, or check the path."
                )
            self.name, self.revision = named["name"], revision or named["revision"]

    def __str__(self) -> str:
        return self.name

    @property
    def commit(self) -> str | None:
        """The commit that the revision stands for. A folder has none."""
        return self._listing.commit

    @property
    def license(self) -> str | None:
        """The licence that the model card names."""
        return self._listing.license

    def has(self, file: str) -> bool:
        return file in self._listing.files if self.folder is None else (self.folder / file).is_file()

    def missing_bytes(self) -> int:
        """The size of the weights and the tokenizer that are still to be downloaded."""
        return sum(
            self._size(file)
            for file in (WEIGHTS, "tokenizer.json")
            if self.has(file) and not self._held(file)
        )

    def path(self, file: str) -> Path:
        """Where the file is on disk, once downloaded."""
        if not self.has(file):
            raise ModelError(f"{self} has no {file}. Use a model that was saved by transformers.")
        held, limit = self._held(file), MAX_WEIGHTS_BYTES if file in (WEIGHTS, *EXPORTS) else MAX_TEXT_BYTES
        size = held.stat().st_size if held else self._size(file)
        if size > limit:
            raise LimitError(f"{file} of {self} is over {limit // 2**20:,} MiB. Use a smaller model.")
        return held or self._download(file, size)

    def read(self, file: str) -> bytes:
        return self.path(file).read_bytes()

    def json(self, file: str, kind: type = dict) -> Any:
        """The file's content, which is empty if there is no such file."""
        with suppress(ValueError, RecursionError):
            if isinstance(content := json.loads(self.read(file)) if self.has(file) else kind(), kind):
                return content
        raise ModelError(f"{file} of {self} is damaged. Download or save it again.")

    @cached_property
    def _listing(self) -> Contents:
        if self.folder is not None:
            return Contents(files=frozenset(), license=_card_license(self.folder))
        if _COMMIT.fullmatch(self.revision or "") and (kept := self._kept_listing()):
            return kept
        try:
            return self._listing_on_hub
        except UnavailableError:
            if kept := self._kept_listing() or self._downloaded_listing():
                return kept
            raise

    @cached_property
    def _listing_on_hub(self) -> Contents:
        from httpx2 import Timeout
        from huggingface_hub import HfApi

        with self._asking_the_hub():
            timeout = Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
            info = HfApi().model_info(self.name, revision=self.revision, timeout=timeout)
            files = frozenset(each.rfilename for each in info.siblings or ())
            listing = Contents(commit=info.sha, files=files, license=_license(info.card_data))
        with suppress(StorageError):  # a cache that cannot be written only costs a request next time
            for revision in {self.revision, listing.commit}:
                write_whole(self._listing_path(revision), listing.model_dump_json().encode())
        return listing

    def _listing_path(self, revision: str | None) -> Path:
        from huggingface_hub.constants import HF_ASSETS_CACHE

        # Beside the downloads, so that a copy of HF_HOME serves a machine with no network.
        name = f"{self.name}@{revision or 'main'}.json".replace("/", "--")
        return Path(HF_ASSETS_CACHE, "learnmart", name)

    def _kept_listing(self) -> Contents | None:
        with suppress(OSError, ValueError):
            return Contents.model_validate_json(self._listing_path(self.revision).read_bytes())
        return None

    def _downloaded_listing(self) -> Contents | None:
        """The files that another program downloaded."""
        from huggingface_hub import try_to_load_from_cache

        weights = try_to_load_from_cache(self.name, WEIGHTS, revision=self.revision)
        if not isinstance(weights, str):
            return None
        folder = Path(weights).parent
        files = frozenset(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
        return Contents(commit=folder.name, files=files, license=_card_license(folder))

    def _held(self, file: str) -> Path | None:
        if self.folder is not None:
            return self.folder / file
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.name, file, revision=self.commit)
        return Path(found) if isinstance(found, str) else None

    def _size(self, file: str) -> int:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        _ = self._listing_on_hub  # fails soon if there is no network
        with self._asking_the_hub():
            return get_hf_file_metadata(hf_hub_url(self.name, file, revision=self.commit)).size or 0

    def _download(self, file: str, size: int) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import tqdm

        with transfer(f"Downloading {file}", size) as advance, self._asking_the_hub():

            class Relay(tqdm):
                def __init__(self, **options: Any) -> None:
                    super().__init__(**options | {"disable": True})

                def update(self, n: float = 1) -> None:
                    advance(n)

            return Path(hf_hub_download(self.name, file, revision=self.commit, tqdm_class=Relay))

    @contextmanager
    def _asking_the_hub(self) -> Iterator[None]:
        from httpx2 import HTTPError
        from huggingface_hub import get_session
        from huggingface_hub.errors import HfHubHTTPError

        from learnmart.connecting import REQUEST_ERRORS, explaining_settings, settings_advice

        with explaining_settings():
            get_session()
        try:
            yield
        except (HTTPError, *REQUEST_ERRORS, OSError, ValueError) as error:
            if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
                name = self.name + (f"@{self.revision}" if self.revision else "")
                raise NotFoundError(
                    f"Hugging Face does not give the model {name} (HTTP {error.response.status_code}). "
                    "Check the name; a private or gated model needs a token in HF_TOKEN."
                ) from error
            raise UnavailableError(
                f"Cannot download {self} from Hugging Face ({one_line(error)}). "
                f"Check the connection, or give a folder that holds the model.{settings_advice(error)}"
            ) from error


def _card_license(folder: Path) -> str | None:
    from huggingface_hub import metadata_load
    from yaml import YAMLError

    with suppress(OSError, ValueError, YAMLError):
        return _license(metadata_load(folder / "README.md"))
    return None


def _license(card: Any) -> str | None:
    named = card and card.get("license")
    if named == "other":
        named = card.get("license_name") or named
    names = named if isinstance(named, list) else [named] if named else []
    return ", ".join(map(str, names))[:MAX_LICENSE_LENGTH] or None

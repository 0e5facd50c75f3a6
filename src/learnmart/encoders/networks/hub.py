"""A Hugging Face repository, on the Hub or in a folder. Only data is read: never code or a pickle."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from learnmart.errors import LimitError, ModelError, NotFoundError, UnavailableError, UsageError
from learnmart.progress import draws_bars
from learnmart.storage import PathLike
from learnmart.validation import one_line

SCHEME = "hf://"
WEIGHTS = "model.safetensors"
EXPORTS = ("model.onnx", "onnx/model.onnx")
# Protobuf holds no more, so larger weights could not become one graph.
MAX_WEIGHTS_BYTES = 2**31
MAX_TEXT_BYTES = 64 * 2**20
MAX_LICENSE_LENGTH = 200
# `snapshot_download` has no timeout, and finding that there is no network must be quick.
ANSWER_SECONDS = 8

_NAME = re.compile(r"(?P<name>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\w[\w./-]*))?", re.ASCII)


class Repository:
    """`ORG/NAME`, `hf://ORG/NAME@REVISION` or a folder. Nothing is fetched until it is needed.

    A revision that is a full commit hash needs no network once its files have been downloaded.
    """

    def __init__(self, name_or_folder: PathLike) -> None:
        self.name, self.revision = str(name_or_folder), None
        on_disk = not self.name.startswith(SCHEME) and Path(self.name).is_dir()
        self.folder = Path(self.name) if on_disk else None
        if self.folder is None:
            named = _NAME.fullmatch(self.name.removeprefix(SCHEME))
            if not named or re.search(r"\.\.|--", self.name):
                raise UsageError(
                    f"{self.name!r} is neither a folder nor a Hugging Face model. "
                    "Give hf://ORG/NAME or hf://ORG/NAME@REVISION, or check the path."
                )
            self.name, self.revision = named["name"], named["revision"]

    def __str__(self) -> str:
        return self.name

    @property
    def commit(self) -> str:
        """The commit that a revision on the Hub stands for."""
        return self._snapshot.name

    @property
    def license(self) -> str | None:
        """The licence that the model card names."""
        from huggingface_hub import metadata_load
        from yaml import YAMLError

        card: dict[str, Any] = {}
        with suppress(OSError, ValueError, YAMLError):
            card = (self.has("README.md") and metadata_load(self.path("README.md"))) or {}
        named = card.get("license_name", "other") if card.get("license") == "other" else card.get("license")
        names = named if isinstance(named, list) else [named or ""]
        return ", ".join(map(str, names))[:MAX_LICENSE_LENGTH] or None

    def has(self, file: str) -> bool:
        return (self._snapshot / file).is_file() or file in self._sizes(self.commit)

    def missing_bytes(self) -> int:
        """The size of the weights and the tokenizer that are still to be downloaded."""
        missing = (file for file in (WEIGHTS, "tokenizer.json") if not (self._snapshot / file).is_file())
        return sum(self._sizes(self.commit).get(file, 0) for file in missing)

    def path(self, file: str) -> Path:
        """Where the file is on disk, once downloaded."""
        if not self.has(file):
            raise ModelError(f"{self} has no {file}. Use a model that was saved by transformers.")
        if not (path := self._snapshot / file).is_file():
            self._download(file, self.commit)
        self._require_small(file, path.stat().st_size)
        return path

    def read(self, file: str) -> bytes:
        return self.path(file).read_bytes()

    def json(self, file: str, kind: type = dict) -> Any:
        """The file's content, which is empty if there is no such file."""
        if not self.has(file) and not self._knows_of(file):
            raise UnavailableError(
                f"Hugging Face's cache holds only part of {self}, and cannot tell if it has a {file}. "
                "Connect to the Hub once, or give a folder that holds the model."
            )
        with suppress(ValueError, RecursionError):
            if isinstance(content := json.loads(self.read(file)) if self.has(file) else kind(), kind):
                return content
        raise ModelError(f"{file} of {self} is damaged. Download or save it again.")

    @cached_property
    def _snapshot(self) -> Path:
        """The folder that holds the files, or as many of them as have been downloaded."""
        if self.folder is not None:
            return self.folder
        held = None
        with suppress(OSError, ValueError):
            held = self._fetch([], self.revision, local_files_only=True)
        if held and held.name == self.revision and self._sizes(held.name):
            return held
        try:
            return self._download("config.json", self.revision)
        except UnavailableError:
            if held:
                return held
            raise

    def _knows_of(self, file: str) -> bool:
        """Other programs cache only the files that they read, and note those that they did not find."""
        from huggingface_hub import try_to_load_from_cache

        if self.folder is not None or self._sizes(self.commit):
            return True
        return try_to_load_from_cache(self.name, file, revision=self.commit) is not None

    def _sizes(self, commit: str) -> dict[str, int]:
        """Every file of the commit, if the client has ever listed them."""
        from huggingface_hub import errors, get_cached_repo_tree

        with suppress(errors.CachedRepoTreeNotFoundError):
            if self.folder is None:
                return {file.path: file.size for file in get_cached_repo_tree(self.name, revision=commit)}
        return {}

    def _require_small(self, file: str, size: int) -> None:
        if size > (limit := MAX_WEIGHTS_BYTES if file in (WEIGHTS, *EXPORTS) else MAX_TEXT_BYTES):
            raise LimitError(f"{file} of {self} is over {limit // 2**20:,} MiB. Use a smaller model.")

    def _download(self, file: str, revision: str | None) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url, utils

        with self._asking_the_hub():
            url = hf_hub_url(self.name, file, revision=revision)
            self._require_small(file, get_hf_file_metadata(url, timeout=ANSWER_SECONDS).size or 0)
            has_bar = draws_bars() and file in (WEIGHTS, *EXPORTS)
            with nullcontext() if has_bar else utils.disable_progress_bars():
                return self._fetch([glob.escape(file)], revision)

    def _fetch(self, patterns: list[str], revision: str | None, **options: Any) -> Path:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(self.name, revision=revision, allow_patterns=patterns, **options))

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

"""Receives the files of an upload, and has them checked before the market sees them."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from learnmart.errors import FormatError, LimitError, NotFoundError, UsageError
from learnmart.market.store.blobs import stream_digest
from learnmart.market.store.stored import StoredMarket
from learnmart.server.inspection import Subject, inspect
from learnmart.server.limits import MEGABYTE, Limits
from learnmart.storage import digest

T = TypeVar("T")


class Upload:
    """The files of one request."""

    def __init__(self, form: FormData, folder: Path, market: StoredMarket, limits: Limits) -> None:
        self._form = form
        self._folder = folder
        self._market = market
        self._limits = limits

    def file(self, field: str, limit: int | None = None) -> bytes:
        """The content of one of the small files."""
        limit = limit or self._limits.body_bytes
        value = self._form.get(field)
        if not isinstance(value, UploadFile):
            raise UsageError(f"The upload has no file called {field!r}. /openapi.json describes the form.")
        if (value.size or 0) > limit:
            raise LimitError(f"The {field} is over the limit of {limit / MEGABYTE:g} MB. Send a smaller one.")
        return value.file.read()

    def checked_parts(
        self, subject: Subject, content: bytes, names: Collection[str] = ()
    ) -> Mapping[str, bytes]:
        """The parts that `content` names, once a child process has accepted the whole."""
        sent = {
            stream_digest(value.file): value.file
            for value in self._form.getlist("parts")
            if isinstance(value, UploadFile)
        }
        total = 0
        for name in names:
            with (self._folder / name).open("wb") as target:
                if name in sent:
                    sent[name].seek(0)
                    shutil.copyfileobj(sent[name], target)
                else:
                    target.write(self._already_held(name))
                total += target.tell()
            if total > self._limits.upload_bytes:
                limit = self._limits.upload_bytes / MEGABYTE
                raise LimitError(
                    f"The {subject} is over this server's limit of {limit:g} MB. Send a smaller one."
                )
        (self._folder / digest(content)).write_bytes(content)
        inspect(subject, self._folder, digest(content), self._limits)
        return {name: (self._folder / name).read_bytes() for name in names}

    def _already_held(self, name: str) -> bytes:
        try:
            return self._market.blob(name)
        except NotFoundError:
            raise FormatError(
                f"The part {name} is missing or does not match its digest. Send it again."
            ) from None


async def receive(request: Request, market: StoredMarket, handle: Callable[[Upload], T]) -> T:
    """Read a form to disk, then call `handle` in a thread. Only a few uploads are handled at once."""

    def in_folder(form: FormData) -> T:
        with tempfile.TemporaryDirectory(prefix="learnmart-") as folder:
            return handle(Upload(form, Path(folder), market, request.app.state.limits))

    async with request.form(max_fields=10) as form, request.app.state.checks:
        return await run_in_threadpool(in_folder, form)

"""How much memory and time requests may hold."""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from learnmart.errors import LimitError, UnavailableError, UsageError
from learnmart.graphs.runtime import release_memory
from learnmart.server.limits import MEGABYTE, too_large, within_limit

LEAST_BUDGET_BYTES = 128 * MEGABYTE
# What a request and a row are charged beside their bytes, which also bounds how many can wait.
REQUEST_BYTES, ROW_BYTES = 2**17, 2**10
STALL_SECONDS, BODY_SECONDS = 10, 60
_GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS


class SlowBodyError(LimitError):
    http_status = 408


class Budget:
    """The bytes that all unanswered requests may hold together."""

    def __init__(self, max_body_bytes: int, max_rows: int) -> None:
        self._max_body_bytes = max_body_bytes
        self._free = max(LEAST_BUDGET_BYTES, 4 * (max_body_bytes + max_rows * ROW_BYTES))
        self._held: dict[Request, int] = {}

    def has_room(self, size: int = REQUEST_BYTES) -> bool:
        # A request leaves as much free as it takes, so large ones cannot crowd out small ones.
        return 2 * size <= self._free

    def charge(self, request: Request, body_bytes: int, rows: int = 0) -> None:
        """Set what a request holds, or refuse it."""
        self.release(request)
        if not self.has_room(size := REQUEST_BYTES + body_bytes + rows * ROW_BYTES):
            raise UnavailableError("The server is busy. Try again shortly, or send less at a time.")
        self._held[request] = size
        self._free -= size

    def release(self, request: Request) -> None:
        self._free += self._held.pop(request, 0)

    async def body(self, request: Request) -> bytes:
        """The request's body, charged as it comes."""
        limit, body, chunks = self._max_body_bytes, bytearray(), _chunks(request, self._max_body_bytes)
        try:
            async for chunk in chunks:
                body += chunk
                self.charge(request, len(body))
        except UnavailableError:
            body.clear()
            async for _ in chunks:  # most clients read no answer until they have sent everything
                pass
            raise
        if request.headers.get("content-encoding") not in ("gzip", "deflate"):
            return bytes(body)
        try:
            whole = zlib.decompressobj(_GZIP_OR_DEFLATE).decompress(body, limit + 1)
        except zlib.error as error:
            raise UsageError("The body is not compressed as its Content-Encoding says.") from error
        if len(whole) > limit:
            raise too_large(limit)
        self.charge(request, len(whole))
        return whole


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    stream = Request(request.scope, within_limit(request.scope, request.receive, limit)).stream()
    deadline = time.monotonic() + BODY_SECONDS
    while True:
        try:
            async with asyncio.timeout(min(STALL_SECONDS, deadline - time.monotonic())):
                chunk = await anext(stream)
        except TimeoutError:
            raise SlowBodyError(
                f"The body paused for {STALL_SECONDS} s or took over {BODY_SECONDS} s. Send less at a time."
            ) from None
        if not chunk:
            return
        yield chunk


@asynccontextmanager
async def returning_memory(_: object) -> AsyncIterator[None]:
    """While the app runs, give back the memory that large pictures took."""

    async def trim() -> None:
        while True:
            await asyncio.sleep(2)
            await asyncio.to_thread(release_memory)

    task = asyncio.create_task(trim())
    yield
    task.cancel()

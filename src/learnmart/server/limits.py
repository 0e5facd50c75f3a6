"""What a server accepts, and the middleware that refuses the rest."""

import math
import time
from collections import OrderedDict
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from learnmart.errors import LimitError, RateLimitError
from learnmart.server.problems import problem_response

MEGABYTE = 2**20
BURST_SECONDS = 10

_CLIENTS_REMEMBERED = 100_000


@dataclass(frozen=True)
class Limits:
    """Each is set well above real use."""

    upload_bytes: int = 1024 * MEGABYTE
    body_bytes: int = 32 * MEGABYTE
    requests_per_second: float = 200
    check_seconds: float = 60
    check_memory_bytes: int = 4096 * MEGABYTE


class Limiting:
    """Refuses a client's requests past its rate, and bodies past their size, without reading them."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits
        self._paid_until: OrderedDict[str, float] = OrderedDict()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if wait := self._wait(scope["client"][0] if scope.get("client") else ""):
            rate = f"{self._limits.requests_per_second:g} requests a second"
            refusal = problem_response(
                RateLimitError(f"This server takes {rate} from one address. Slow down.")
            )
            refusal.headers["Retry-After"] = str(math.ceil(wait))
            return await refusal(scope, receive, send)

        sends_files = Headers(scope=scope).get("content-type", "").startswith("multipart/form-data")
        limit = (
            self._limits.upload_bytes if scope["method"] == "PUT" and sends_files else self._limits.body_bytes
        )
        try:
            receive = within_limit(scope, receive, limit)
        except LimitError as error:
            return await problem_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _wait(self, client: str) -> float:
        """Charge a request to `client` and return 0, or return the seconds until it can afford one."""
        now = time.monotonic()
        paid_until = max(self._paid_until.get(client, now), now)
        if paid_until - now >= BURST_SECONDS:
            return paid_until - now - BURST_SECONDS + 0.001
        self._paid_until[client] = paid_until + 1 / self._limits.requests_per_second
        self._paid_until.move_to_end(client)
        if len(self._paid_until) > _CLIENTS_REMEMBERED:
            self._paid_until.popitem(last=False)
        return 0


def within_limit(scope: Scope, receive: Receive, limit: int) -> Receive:
    """`receive` for a body of at most `limit` bytes. One that declares more is refused at once."""
    if int(Headers(scope=scope).get("content-length", 0)) > limit:
        raise too_large(limit)
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large(limit)
        return message

    return receive_within_limit


def too_large(limit: int) -> LimitError:
    return LimitError(
        f"The request is over this server's limit of {limit / MEGABYTE:g} MB. "
        "Send something smaller, or ask its operator to raise the limit."
    )

"""Requests to one server: its token, its retries, and its errors as ours."""

import os
import random
import time
from collections.abc import Sequence
from typing import Any

import httpx2
from pydantic import ValidationError

from learnmart import __version__
from learnmart.connecting import REQUEST_ERRORS, explaining_settings, settings_advice
from learnmart.errors import LearnmartError, LimitError, UnavailableError, UsageError
from learnmart.market.problem import Problem

MAX_ANSWER_BYTES = 2**31

# Seconds before each retry. A server that answers "later" is waited for longer than one that is not there.
PAUSES_WHEN_BUSY = (0.25, 0.5, 1, 2, 4, 8)
PAUSES_WHEN_UNREACHABLE = (0.25, 0.5, 1)

_BUSY = {429, 502, 503, 504}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Connection:
    """The token goes to this one origin: redirects are not followed, and no proxy sees plain HTTP."""

    def __init__(self, address: str, token: str | None) -> None:
        url = _checked_url(address)
        self.address = str(url).rstrip("/")
        headers = {"User-Agent": f"learnmart/{__version__}"}
        if token := (token or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise UsageError("The token holds characters that no token has. Copy it again.")
            allowed = (*_LOOPBACK, *os.environ.get("LEARNMART_ALLOW_HTTP", "").lower().split(","))
            if url.scheme == "http" and url.host not in allowed:
                raise UsageError(
                    f"The token would travel to {url.host} unencrypted. Use an https:// address or, if you "
                    f"trust that network, set LEARNMART_ALLOW_HTTP={url.host}."
                )
            headers["Authorization"] = f"Bearer {token}"
        with explaining_settings():
            self._client = httpx2.Client(
                base_url=f"{self.address}/api/v1", headers=headers, trust_env=url.scheme == "https"
            )

    def request(
        self, method: str, path: str, *, retry: bool = True, seconds: float | None = 120, **content: Any
    ) -> bytes:
        """The body of a successful answer. Pass `retry=False` if doing it twice could do harm."""
        timeout, retries = httpx2.Timeout(seconds, connect=5), 0
        while True:
            answer, pauses = self._attempt(method, path, timeout, content)
            if isinstance(answer, bytes):
                return answer
            if not retry or retries >= len(pauses):
                raise answer
            time.sleep(pauses[retries] * random.uniform(1, 1.25))
            retries += 1

    def close(self) -> None:
        self._client.close()

    def _attempt(self, *request: Any) -> tuple[bytes | LearnmartError, Sequence[float]]:
        """The body or the error, and the pauses that such an error deserves."""
        try:
            response, body = self._send(*request)
        except REQUEST_ERRORS as cause:
            advice = settings_advice(cause) if self._client.trust_env else ""
            error = UnavailableError(
                f"Cannot reach the market at {self.address}: {str(cause).rstrip('.') or 'it timed out'}. "
                f"Check the address and that its server is running.{advice}"
            )
            return error, () if isinstance(cause, httpx2.ReadTimeout) else PAUSES_WHEN_UNREACHABLE
        if response.status_code not in _BUSY:
            return body if response.is_success else self._error(response, body), ()
        asked = response.headers.get("Retry-After", "")
        least = min(float(asked), PAUSES_WHEN_BUSY[-1]) if asked.isdecimal() else 0
        return self._error(response, body), [max(pause, least) for pause in PAUSES_WHEN_BUSY]

    def _send(
        self, method: str, path: str, timeout: httpx2.Timeout, content: dict[str, Any]
    ) -> tuple[httpx2.Response, bytes]:
        pieces, size = [], 0
        try:
            with self._client.stream(method, path, timeout=timeout, **content) as response:
                for piece in response.iter_bytes():
                    pieces.append(piece)
                    size += len(piece)
                    if size > MAX_ANSWER_BYTES:
                        raise LimitError(
                            f"{self.address} sent more than any market would. Check the address."
                        )
        except (httpx2.InvalidURL, UnicodeEncodeError) as error:
            raise UsageError(
                "The keywords or filters are too long, or not valid text. Change them."
            ) from error
        return response, b"".join(pieces)

    def _error(self, response: httpx2.Response, body: bytes) -> LearnmartError:
        status = f"{response.status_code} {response.reason_phrase}".strip()
        if response.has_redirect_location:
            return UsageError(
                f"{self.address} redirects to {response.headers['Location']}, and learnmart follows no "
                "redirects. If you trust that address, name it as the market."
            )
        try:
            problem = Problem.model_validate_json(body, extra="ignore")
        except ValidationError:
            if response.status_code == LimitError.http_status:
                return LimitError(f"A proxy before {self.address} answered {status}. Ask to raise its limit.")
            if response.is_server_error or response.status_code in _BUSY:
                return UnavailableError(f"The market at {self.address} answered {status}. Try again later.")
            return UsageError(
                f"{self.address} answered {status}, and not as a market does. Check the address."
            )
        unavailable = response.status_code == UnavailableError.http_status
        return UnavailableError(problem.detail) if unavailable else problem.as_error()


def _checked_url(address: str) -> httpx2.URL:
    advice = "Write a market's address as https://HOST[:PORT][/PATH], and give its token separately."
    try:
        url = httpx2.URL(address)
    except httpx2.InvalidURL:
        raise UsageError(advice) from None
    if not url.host or url.userinfo or url.query or url.fragment or (url.port or 0) > 65535:
        raise UsageError(advice)
    return url

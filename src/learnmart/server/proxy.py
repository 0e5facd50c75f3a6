"""Serving behind a proxy, at another address than the one that the server listens on."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from learnmart.errors import UsageError


class PublicAddress:
    """Makes each request look as its sender wrote it, whether or not the proxy keeps the path's prefix."""

    def __init__(self, app: ASGIApp, url: str) -> None:
        self._app, self._address = app, urlsplit(url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            prefix, path = self._address.path, scope["path"]
            if path == prefix:
                path += "/"
            elif not path.startswith(f"{prefix}/"):
                path = prefix + path
            scope = {**scope, "scheme": self._address.scheme, "root_path": prefix, "path": path}
            MutableHeaders(scope=scope)["host"] = self._address.netloc
        await self._app(scope, receive, send)


def checked_url(url: str) -> str:
    """The address without a final slash, if it is one that links can start with."""
    wrong = UsageError("Write the public address as https://HOST[:PORT][/PATH], in plain ASCII.")
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise wrong from error
    plain = url.isascii() and url.isprintable() and not set(url) & set(" ?#@%\\")
    if not (plain and parts.scheme in ("http", "https") and parts.hostname):
        raise wrong
    return url.rstrip("/")

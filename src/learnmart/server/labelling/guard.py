"""Keeps every other site in the browser away from the user's rows."""

import re
from secrets import compare_digest

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from learnmart.errors import ForbiddenError
from learnmart.server.frontend.safety import HEADERS, require_same_origin

# Any port, so that the page works through `ssh -L`.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")


class Guard:
    """Lets through only requests that name loopback as their host and start their path with the secret.

    The secret is not in a cookie, because browsers send cookies to every port of a host.
    """

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._app, self._secret = app, secret.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                self._check(Request(scope))
            except ForbiddenError as error:
                app = PlainTextResponse(str(error), error.http_status, HEADERS)
        await app(scope, receive, send)

    def _check(self, request: Request) -> None:
        # A site that points its own name at 127.0.0.1 (DNS rebinding) still sends that name.
        host = request.headers.get("host", "")
        offered = request.scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if not (_LOOPBACK.fullmatch(host) and compare_digest(offered, self._secret)):
            raise ForbiddenError(
                "This is not the labelling page's address, which changes on every start. "
                "Open the whole address that learnmart printed in the terminal."
            )
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            raise ForbiddenError("The labelling page answers no other site.")
        # The address may be opened from a link, such as in a notebook's terminal.
        if (request.method, request.headers.get("sec-fetch-dest")) != ("GET", "document"):
            require_same_origin(request)

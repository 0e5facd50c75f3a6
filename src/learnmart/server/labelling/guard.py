"""Works out who is asking from the secret in the address, and keeps every other site away from the rows."""

import re
from secrets import compare_digest

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from learnmart.errors import ForbiddenError, LearnmartError
from learnmart.server.frontend.safety import HEADERS, require_same_origin
from learnmart.server.labelling.session import LabellingSession, Visitor
from learnmart.server.proxy import PublicAddress

# Any port, so that the page works through `ssh -L`.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_REFUSAL = (
    "This is not an address of the labelling page. If you were sent a link, it is incomplete or revoked: "
    "ask for a new one. If you run the page, your address changes on every start and works only on that "
    "machine: open the one that learnmart printed in the terminal."
)


class Guard:
    """Lets through only requests whose path starts with the owner's `secret` or that of a person's link.

    The secret is not in a cookie, because browsers send cookies to every port of a host.
    """

    def __init__(self, app: ASGIApp, session: LabellingSession, secret: str) -> None:
        self._app, self._session, self._secret = app, session, secret.encode()
        url = session.links.public_url
        self._by_link: ASGIApp = PublicAddress(self._admit, url) if url else self._admit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        # A site that points its own name at 127.0.0.1 (DNS rebinding) still sends that name.
        elif _names_loopback(scope) and compare_digest(_offered(scope).encode(), self._secret):
            await self._admit(scope, receive, send, self._session.owner)
        else:
            await self._by_link(scope, receive, send)

    async def _admit(
        self, scope: Scope, receive: Receive, send: Send, visitor: Visitor | None = None
    ) -> None:
        app = self._app
        try:
            visitor = visitor or await run_in_threadpool(self._holder, scope)
            request = Request(scope)
            # The address may be opened from a link, such as in a notebook's terminal or a chat.
            if (request.method, request.headers.get("sec-fetch-dest")) != ("GET", "document"):
                require_same_origin(request)
            root = f"{scope.get('root_path', '')}/{_offered(scope)}"
            scope = {**scope, "state": {"visitor": visitor, "root": root}}
        except LearnmartError as error:
            # Anybody may get this far, so no other error's words are passed on.
            message = str(error) if isinstance(error, ForbiddenError) else _REFUSAL
            app = PlainTextResponse(message, ForbiddenError.http_status, HEADERS)
        await app(scope, receive, send)

    def _holder(self, scope: Scope) -> Visitor:
        links = self._session.links
        name = links.holder(_offered(scope)) if links.shared or _names_loopback(scope) else None
        if name is None:
            raise ForbiddenError(_REFUSAL)
        return Visitor(name, is_owner=False)


def _offered(scope: Scope) -> str:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path.removeprefix("/").partition("/")[0]


def _names_loopback(scope: Scope) -> bool:
    return bool(_LOOPBACK.fullmatch(Request(scope).headers.get("host", "")))

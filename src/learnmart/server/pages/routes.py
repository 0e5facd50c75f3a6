"""The pages' addresses, and the checks that every request passes first."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from learnmart.errors import AuthenticationError, LearnmartError, UsageError
from learnmart.server.frontend.rendering import Static
from learnmart.server.frontend.safety import require_same_origin
from learnmart.server.pages import accounts, finding, learnware
from learnmart.server.pages.context import SIGNED_IN, SITE, Context
from learnmart.server.pages.forms import read_form

View = Callable[[Context], Response]

_ONE = "/learnwares/{owner}/{name}"
_PAGES: list[tuple[str, str, View]] = [
    ("GET", "/", finding.browse),
    ("GET", "/search", finding.search_form),
    ("POST", "/search", finding.search),
    ("GET", "/map", finding.market_map),
    ("GET", _ONE, learnware.show),
    ("POST", f"{_ONE}/yank", learnware.yank),
    ("POST", f"{_ONE}/restore", learnware.restore),
]
_OPEN_TO_ALL: list[tuple[str, str, View]] = [
    ("GET", "/sign-in", accounts.sign_in_form),
    ("POST", "/sign-in", accounts.sign_in),
    ("POST", "/sign-out", accounts.sign_out),
]


def add_pages(app: FastAPI) -> None:
    """Add the pages to a market's app, whose `state` has `backend` and `private`."""
    for root in ("", SIGNED_IN):
        for pages, closed in ((_PAGES, app.state.private), (_OPEN_TO_ALL, False)):
            for method, path, view in pages:
                endpoint = _endpoint(view, closed=closed)
                app.add_api_route(root + path, endpoint, methods=[method], include_in_schema=False)
        app.mount(f"{root}/static", Static(SITE))
    as_json: Any = app.exception_handlers[HTTPException]

    async def no_such_page(request: Request, error: Any) -> Response:
        if "text/html" not in request.headers.get("accept", ""):
            return await as_json(request, error)
        problem = UsageError("There is no page at this address. Check it, or browse the market.")
        response = Context(request).failure("failure.html", problem, status=error.status_code)
        response.headers.update(error.headers or {})
        return response

    app.add_exception_handler(404, no_such_page)
    app.add_exception_handler(405, no_such_page)


def _endpoint(view: View, *, closed: bool) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        context = Context(request)
        response = await answer(context)
        if context.token is not None:
            # Back must not show it once the visitor has signed out or the token is revoked.
            response.headers["Cache-Control"] = "no-store"
        return response

    async def answer(context: Context) -> Response:
        request = context.request
        try:
            await run_in_threadpool(accounts.recognise, context)
            if closed and context.token is None:
                raise AuthenticationError("This market is closed. Sign in with a token to read it.")
            if request.method == "POST":
                require_same_origin(request)
                context.fields, context.file = await read_form(request)
            return await run_in_threadpool(view, context)
        except AuthenticationError as error:
            return accounts.ask_to_sign_in(context, error)
        except LearnmartError as error:
            return context.failure("failure.html", error)

    return endpoint

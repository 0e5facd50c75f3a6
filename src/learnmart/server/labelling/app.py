"""The labelling page's routes. Each page's forms post to its own address, and get that page back."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from learnmart.data.dataset import Images
from learnmart.errors import (
    DataError,
    ForbiddenError,
    FormatError,
    LearnmartError,
    NotFoundError,
    StorageError,
)
from learnmart.labels.class_names import MAX_CLASSES
from learnmart.reports.pictures import PREVIEW_PIXELS, QUESTION_PIXELS, picture_file
from learnmart.server.frontend.rendering import Site, Static, wants_json
from learnmart.server.frontend.safety import HEADERS
from learnmart.server.labelling import pages
from learnmart.server.labelling.guard import Guard
from learnmart.server.labelling.pages import PAGES, Contents
from learnmart.server.labelling.requests import LabelRequest
from learnmart.server.labelling.session import LabellingSession
from learnmart.server.limits import MEGABYTE, Limiting, Limits

_SITE = Site(
    __package__, {**HEADERS, "Cache-Control": "no-store", "Cross-Origin-Opener-Policy": "same-origin"}
)
_LIMITS = Limits(upload_bytes=MEGABYTE, body_bytes=MEGABYTE, requests_per_second=1_000)


def create_app(session: LabellingSession, secret: str) -> Starlette:
    """The labelling page, under `/SECRET/` for its owner and under each link's secret for the others."""
    routes = [
        *(
            Route(f"/{name}", partial(_receive, *page), methods=["GET", "POST"])
            for name, page in PAGES.items()
        ),
        Route("/pictures/{row:int}", _picture),
        Mount("/static", Static(_SITE)),
    ]
    app = Starlette(
        routes=[Mount("/{secret}", routes=routes)],
        middleware=[Middleware(Limiting, _LIMITS), Middleware(Guard, session, secret)],
        exception_handlers={LearnmartError: _failure, HTTPException: _failure},
    )
    app.state.session = session
    return app


async def _receive(template: str, contents: Contents, request: Request) -> Response:
    if contents in (pages.review, pages.people) and not request.state.visitor.is_owner:
        raise ForbiddenError("This page is for the person who runs the labelling.")
    posted = None
    if request.method == "POST":
        async with request.form(max_files=0, max_fields=10 + MAX_CLASSES) as form:
            posted = LabelRequest.from_form(form.multi_items())
    return await run_in_threadpool(_page, template, contents, request, posted)


def _page(template: str, contents: Contents, request: Request, posted: LabelRequest | None) -> Response:
    session, visitor = request.app.state.session, request.state.visitor
    values, status = pages.visit(session, visitor, contents, request.query_params, posted)
    response = _respond(request, template, values, status)
    if posted is not None:
        response.background = BackgroundTask(session.labeller(visitor.name).prepare)
    return response


def _picture(request: Request) -> Response:
    session = request.app.state.session
    side = PREVIEW_PIXELS if "small" in request.query_params else QUESTION_PIXELS
    if not isinstance(session.reuse.data, Images):
        raise NotFoundError("These rows are not pictures.")
    row = session.visible_row(request.state.visitor, request.path_params["row"])
    try:
        content, media_type = picture_file(session.reuse.data, row, side)
    except DataError as error:  # its words would tell a guest where the file is
        raise DataError(f"The picture in row {row} cannot be read. Skip it, or restore its file.") from error
    return Response(content, headers=_SITE.headers, media_type=media_type)


def _failure(request: Request, error: Any) -> Response:
    if isinstance(error, HTTPException):
        notice, status = f"{error.detail}. Check the address.", error.status_code
    elif isinstance(error, StorageError | FormatError) and not request.state.visitor.is_owner:
        notice, status = "The page cannot use its files. Tell the person who runs it.", error.http_status
    else:
        notice, status = str(error), error.http_status
    return _respond(request, "failure.html", {"notice": notice}, status)


def _respond(request: Request, template: str, values: Mapping[str, Any], status: int = 200) -> Response:
    if wants_json(request):
        return _SITE.json(values, status)
    who = {"session": request.app.state.session, "visitor": request.state.visitor}
    where = {"root": request.state.root, "query": request.query_params}
    return _SITE.html(template, {**values, **who, **where, "estimate_plot": pages.estimate_plot}, status)

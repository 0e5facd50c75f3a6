"""The labelling page's routes."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from learnmart.data.dataset import Images
from learnmart.data.schema import Record
from learnmart.errors import ConflictError, DataError, ForbiddenError, LearnmartError, NotFoundError
from learnmart.server.frontend.rendering import Static, Templates, wants_json
from learnmart.server.labelling import listings, prompts
from learnmart.server.labelling.chart import chart
from learnmart.server.labelling.guard import Guard
from learnmart.server.labelling.moves import MORE_LABELS, Move, Mover, Outcome
from learnmart.server.labelling.rows import picture
from learnmart.server.labelling.session import LabellingSession, Visitor
from learnmart.server.limits import MEGABYTE, Limiting, Limits
from learnmart.validation import checked

_PACKAGE = "learnmart.server.labelling"
_PICTURE_SIDE, _THUMBNAIL_SIDE = 640, 160
_LIMITS = Limits(upload_bytes=MEGABYTE, body_bytes=MEGABYTE, requests_per_second=1_000)
_MOST_FIELDS = 10 + prompts.GRID_ROWS

templates = Templates(_PACKAGE, {"Cache-Control": "no-store", "Cross-Origin-Opener-Policy": "same-origin"})
templates.environment.globals.update(chart=chart, more_labels=MORE_LABELS)

Contents = Callable[[Request], Mapping[str, Any]]


class Asked(Record):
    """A page's query: a past `row` to correct, which answers to list, a class's `name`, or what is `typed`.

    A question that another page led to names it in `back`, with its filters and a row `near` this one.
    """

    row: int | None = None
    label: str | None = None
    by: str | None = None
    page: int = 1
    back: Literal["answers", "review", "grid"] | None = None
    near: int | None = None
    name: str | None = None
    typed: str = ""
    format: str | None = None


def create_app(session: LabellingSession, secret: str) -> Starlette:
    """The labelling page, under `/SECRET/` for its owner and under each link's secret for the others."""
    routes = [
        Route("/", _showing("label.html", _home)),
        Route("/", _moving("reply.html", _question), methods=["POST"]),
        Route("/question", _showing("question.html", _question)),
        Route("/progress", _showing("progress.html", _progress)),
        Route("/matches", _showing("matches.html", _matches)),
        Route("/answers", _showing("answers.html", _answers)),
        Route("/grid", _showing("grid.html", _grid)),
        Route("/grid", _moving("grid.html", _grid), methods=["POST"]),
        *_page("classes", listings.classes),
        *_page("review", listings.review, owners=True),
        *_page("people", listings.people, owners=True),
        Route("/pictures/{row:int}", _picture),
        Mount("/static", Static(_PACKAGE)),
    ]
    app = Starlette(
        routes=[Mount("/{secret}", routes=routes)],
        middleware=[Middleware(Limiting, _LIMITS), Middleware(Guard, session, secret)],
        exception_handlers={LearnmartError: _failure, HTTPException: _failure},
    )
    app.state.session = session
    return app


def _page(
    name: str, listing: Callable[[LabellingSession, Visitor], Mapping[str, Any]], *, owners: bool = False
) -> list[Route]:
    """A page whose forms post to itself."""

    def contents(request: Request) -> Mapping[str, Any]:
        if owners and not _visitor(request).is_owner:
            raise ForbiddenError("This page is for the person who runs the labelling.")
        return listing(_session(request), _visitor(request))

    return [
        Route(f"/{name}", _showing(f"{name}.html", contents)),
        Route(f"/{name}", _moving(f"{name}.html", contents), methods=["POST"]),
    ]


def _showing(template: str, contents: Contents) -> Callable[[Request], Response]:
    return lambda request: _respond(request, template, contents(request))


def _moving(template: str, contents: Contents) -> Callable[[Request], Awaitable[Response]]:
    def make(request: Request, move: Move) -> Response:
        """Reply without the estimate: it takes longer, so the page asks for it afterwards."""
        asked, status = _asked(request), 200
        try:
            outcome = Mover(_session(request), _visitor(request), move).make()
        except ConflictError as error:
            outcome, status = Outcome(str(error)), error.http_status
        if status == 200 and not wants_json(request) and (onward := _onward(request, asked, move)):
            return _respond(request, "onward.html", {"notice": outcome.notice, "onward": onward})
        response = _respond(request, template, {**contents(request), **vars(outcome)}, status)
        response.background = BackgroundTask(_session(request).labeller(_visitor(request).name).prepare)
        return response

    async def receive(request: Request) -> Response:
        async with request.form(max_files=0, max_fields=_MOST_FIELDS) as form:
            fields = {name: value for name, value in form.items() if value != ""}
            move = checked(Move, **{**fields, "rows": form.getlist("rows")})
        return await run_in_threadpool(make, request, move)

    return receive


def _onward(request: Request, asked: Asked, move: Move) -> str | None:
    """The page that a move leads to, if it leaves its own."""
    root, me = request.state.root, _session(request).labeller(_visitor(request).name)
    from_grid = move.action in ("answer", "skip") and asked.back == "grid"
    if (move.action == "confirm" or from_grid) and (unticked := me.held):
        return f"{root}/?row={unticked[0]}&back=grid"
    if from_grid:
        return f"{root}/grid"
    if move.action == "answer" and asked.row is not None:
        return _way_back(request, asked.row if asked.near is None else asked.near)
    return None


def _way_back(request: Request, row: int | None) -> str:
    """The place in the list that a past row was opened from."""
    filters = [
        (name, value) for name, value in request.query_params.items() if name in ("label", "by", "page")
    ]
    query = f"?{urlencode(filters)}" if filters else ""
    return f"{request.state.root}/{_asked(request).back or 'answers'}{query}#row-{row}"


def _home(request: Request) -> dict[str, Any]:
    """The estimate can take seconds, so a browser gets the question first and asks for that afterwards."""
    progress = listings.progress(_session(request), _visitor(request), estimate=wants_json(request))
    return {**_question(request), **progress}


def _question(request: Request) -> dict[str, Any]:
    asked = _asked(request)
    question = prompts.question(_session(request), _visitor(request), asked.row)
    listed = asked.row is not None and asked.back != "grid"
    return {"question": question, "back": _way_back(request, asked.row) if listed else None}


def _grid(request: Request) -> dict[str, Any]:
    return {"grid": prompts.grid(_session(request), _visitor(request), _asked(request).name)}


def _progress(request: Request) -> dict[str, Any]:
    return listings.progress(_session(request), _visitor(request))


def _matches(request: Request) -> dict[str, Any]:
    return {"options": prompts.matches(_session(request).reuse, _asked(request).typed)}


def _answers(request: Request) -> dict[str, Any]:
    asked = _asked(request)
    return listings.answers(_session(request), _visitor(request), asked.label, asked.by, asked.page)


def _picture(request: Request) -> Response:
    session, visitor = _session(request), _visitor(request)
    if not isinstance(session.reuse.data, Images):
        raise NotFoundError("These rows are not pictures.")
    row = prompts.visible_row(session, visitor, request.path_params["row"])
    side = _THUMBNAIL_SIDE if "small" in request.query_params else _PICTURE_SIDE
    try:
        content, media_type = picture(session.reuse.data, row, side)
    except DataError as error:
        if visitor.is_owner:
            raise
        raise DataError(f"The picture in row {row} cannot be read. Skip it.") from error
    return Response(content, headers=templates.headers, media_type=media_type)


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message, status = f"{error.detail}. Check the address.", error.status_code
    else:
        assert isinstance(error, LearnmartError)
        message, status = str(error), error.http_status
    return _respond(request, "failure.html", {"notice": message}, status)


def _respond(request: Request, template: str, values: Mapping[str, Any], status: int = 200) -> Response:
    if wants_json(request):
        return templates.json(values, status)
    around = {"root": request.state.root, "session": _session(request), "visitor": _visitor(request)}
    return templates.html(template, {**values, **around, "query": request.query_params}, status)


def _session(request: Request) -> LabellingSession:
    return request.app.state.session


def _visitor(request: Request) -> Visitor:
    return request.state.visitor


def _asked(request: Request) -> Asked:
    return checked(Asked, **request.query_params)

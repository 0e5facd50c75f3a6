"""The labelling page's routes."""

from collections.abc import Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from learnmart.data.dataset import Images
from learnmart.data.schema import Record, label_key
from learnmart.errors import ConflictError, LearnmartError, NotFoundError
from learnmart.reuse.session.answers import check_row
from learnmart.server.frontend.rendering import Static, Templates, wants_json
from learnmart.server.labelling.chart import chart
from learnmart.server.labelling.guard import Guard
from learnmart.server.labelling.rows import picture, show
from learnmart.server.labelling.session import MORE_LABELS, LabellingSession, Move
from learnmart.validation import checked

ANSWERS_PER_PAGE = 48

_PACKAGE = "learnmart.server.labelling"
_PICTURE_SIDE, _THUMBNAIL_SIDE = 640, 160
_PREVIEW_CHARACTERS = 300

templates = Templates(_PACKAGE, {"Cache-Control": "no-store", "Cross-Origin-Opener-Policy": "same-origin"})
templates.environment.globals.update(chart=chart, more_labels=MORE_LABELS)


class Asked(Record):
    """A page's query: a past `row` to correct, or which answers to list."""

    row: int | None = None
    label: str | None = None
    page: int = 1
    format: str | None = None


def create_app(session: LabellingSession, secret: str) -> Starlette:
    """The labelling page, under `/SECRET/`."""
    routes = [
        Route("/", _home),
        Route("/", _move, methods=["POST"]),
        Route("/question", _question),
        Route("/progress", _progress),
        Route("/answers", _answers),
        Route("/pictures/{row:int}", _picture),
        Mount("/static", Static(_PACKAGE)),
    ]
    app = Starlette(
        routes=[Mount(f"/{secret}", routes=routes)],
        middleware=[Middleware(Guard, secret)],
        exception_handlers={LearnmartError: _failure, HTTPException: _failure},
    )
    app.state.session, app.state.root = session, f"/{secret}"
    return app


def _home(request: Request) -> Response:
    session = _session(request)
    question = session.question(_asked(request).row)
    return _respond(request, "label.html", {"question": question, **_standing(session)})


def _question(request: Request) -> Response:
    return _respond(request, "question.html", {"question": _session(request).question(_asked(request).row)})


def _progress(request: Request) -> Response:
    return _respond(request, "progress.html", _standing(_session(request)))


async def _move(request: Request) -> Response:
    async with request.form(max_files=0, max_fields=10) as form:
        move = checked(Move, **form)
    return await run_in_threadpool(_make, request, move)


def _make(request: Request, move: Move) -> Response:
    """Reply with the next question alone: the estimate takes longer, so the page asks for it afterwards."""
    session, status = _session(request), 200
    try:
        notice = session.make(move)
    except ConflictError as error:
        notice, status = str(error), error.http_status
    question = session.question(_asked(request).row)
    return _respond(request, "reply.html", {"question": question, "notice": notice}, status)


def _answers(request: Request) -> Response:
    reuse, asked = _session(request).reuse, _asked(request)
    answers = reuse.answers
    listed = [*reversed(answers.items()), *((row, None) for row in reversed(reuse.skipped))]
    groups: dict[str, list] = {}
    for row, label in listed:
        if label is None or reuse.task == "classification":
            groups.setdefault("" if label is None else label_key(label), []).append((row, label))
    order = sorted(groups, key=lambda key: (not key, key))  # the skipped rows last
    chosen = listed if asked.label is None else groups.get(label_key(asked.label), [])
    pages = max(1, -(-len(chosen) // ANSWERS_PER_PAGE))
    page = min(max(asked.page, 1), pages)
    values = {
        "answers": [
            {"shown": show(reuse.data, row, _PREVIEW_CHARACTERS), "label": label}
            for row, label in chosen[(page - 1) * ANSWERS_PER_PAGE : page * ANSWERS_PER_PAGE]
        ],
        "counts": [{"label": groups[key][0][1], "rows": len(groups[key])} for key in order],
        "total": len(listed),
        "page": page,
        "pages": pages,
    }
    return _respond(request, "answers.html", values)


def _picture(request: Request) -> Response:
    data = _session(request).reuse.data
    if not isinstance(data, Images):
        raise NotFoundError("These rows are not pictures.")
    side = _THUMBNAIL_SIDE if "small" in request.query_params else _PICTURE_SIDE
    content, media_type = picture(data, check_row(request.path_params["row"], len(data)), side)
    return Response(content, headers=templates.headers, media_type=media_type)


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message, status = f"{error.detail}. Check the address.", error.status_code
    else:
        assert isinstance(error, LearnmartError)
        message, status = str(error), error.http_status
    return _respond(request, "failure.html", {"notice": message}, status)


def _standing(session: LabellingSession) -> dict[str, Any]:
    return {"status": session.reuse.status(), "budget": session.budget, "saved": session.saved}


def _respond(request: Request, template: str, values: Mapping[str, Any], status: int = 200) -> Response:
    if wants_json(request):
        return templates.json(values, status)
    around = {"root": request.app.state.root, "session": _session(request), "query": request.query_params}
    return templates.html(template, {**values, **around, "failed": status != 200}, status)


def _session(request: Request) -> LabellingSession:
    return request.app.state.session


def _asked(request: Request) -> Asked:
    return checked(Asked, **request.query_params)

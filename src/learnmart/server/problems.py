"""Turns every failure into one JSON shape, with the status that its error class names."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from learnmart import errors
from learnmart.market.problem import Problem
from learnmart.server.monitoring import log


def problem_response(error: errors.LearnmartError, status: int | None = None) -> JSONResponse:
    status = status or error.http_status
    # An error may quote what was sent, and that need not be valid Unicode.
    detail = " ".join(str(error).split()).encode(errors="replace").decode()
    if status >= 500:
        # The cause names the server's folders and hosts, which are for its operator alone.
        log("failure", error=type(error).__name__, detail=detail)
        state = (
            "cannot store this" if status == errors.StorageError.http_status else "cannot do this just now"
        )
        detail = f"The server {state}; its log has the cause. Try again later, or tell its operator."
    headers = {"WWW-Authenticate": "Bearer"} if status == errors.AuthenticationError.http_status else None
    known = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return JSONResponse(Problem(error=known.__name__, detail=detail).model_dump(), status, headers)


def add_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(errors.LearnmartError)
    async def expected(_: Request, error: errors.LearnmartError) -> JSONResponse:
        return problem_response(error)

    @app.exception_handler(ValidationError)
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:100] or "JSON"
        return problem_response(errors.UsageError(f"Bad {place}: {first['msg'][:200]}."), 422)

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        response = problem_response(errors.UsageError(error.detail), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, error: ClientDisconnect) -> JSONResponse:
        return problem_response(errors.UsageError("The request was cut off."))

    @app.exception_handler(OSError)
    async def unwritable(_: Request, error: OSError) -> JSONResponse:
        return problem_response(errors.StorageError(str(error)))

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> JSONResponse:
        return problem_response(errors.LearnmartError(type(error).__name__), 500)

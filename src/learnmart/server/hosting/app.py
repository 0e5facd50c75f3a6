"""The routes of `learnmart host`."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from anyio import CapacityLimiter, to_thread
from prometheus_client import CONTENT_TYPE_LATEST, Counter, generate_latest
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from learnmart import __version__
from learnmart.data.names import list_names
from learnmart.errors import LearnmartError, NotFoundError
from learnmart.graphs.runtime import thread_count
from learnmart.models.model import Model
from learnmart.server.hosting.admission import Budget, returning_memory
from learnmart.server.hosting.hosted import HostedModel
from learnmart.server.hosting.scheduling import Scheduler
from learnmart.server.hosting.tensors import JSON_LENGTH, parse_json, read_request, write_response
from learnmart.server.limits import MEGABYTE
from learnmart.server.monitoring import Metrics, Monitoring, log
from learnmart.threads import usable_cores

MAX_BODY_BYTES = 16 * MEGABYTE
MAX_ROWS = 10_000
# More is read or written in a thread, so that it holds up no other request.
_SMALL_BODY_BYTES, _FEW_ROWS = 2**14, 100
_FAILURE_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]
Writer = Callable[[np.ndarray], Response]


def create_app(
    models: Mapping[str, Model],
    *,
    token: str | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
    max_rows: int = MAX_ROWS,
    coverage: float | None = None,
) -> Starlette:
    """The ASGI app of these models, by name. With a `token`, only the checks of health are open."""
    hosted = {name: HostedModel(name, model, coverage) for name, model in models.items()}
    host = _Host(hosted, max_body_bytes, max_rows)
    about = {"name": "learnmart", "version": __version__, "extensions": ["binary_tensor_data"]}
    guarded = [("GET", "/v2", _saying(about)), ("GET", "/v2/models", _saying({"models": list(models)}))]
    guarded.append(("GET", "/metrics", host.report))
    for path in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        guarded += [("POST", f"{path}/infer", host.infer), ("POST", f"{path}/predict", host.predict)]
        guarded += [("GET", f"{path}/ready", host.model_ready), ("GET", path, host.model_metadata)]
    routes = [
        Route(path, _answering(serve, path, token), methods=[method]) for method, path, serve in guarded
    ]
    routes += [Route("/v2/health/live", _saying({"live": True})), Route("/v2/health/ready", host.ready)]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Monitoring, metrics=host.metrics)],
        exception_handlers={HTTPException: _no_route},
        lifespan=returning_memory,
    )


class _Host:
    def __init__(self, models: Mapping[str, HostedModel], max_body_bytes: int, max_rows: int) -> None:
        self._models, self._max_rows, self._budget = models, max_rows, Budget(max_body_bytes, max_rows)
        self._threads, self._scheduler = CapacityLimiter(usable_cores()), Scheduler(thread_count())
        self.metrics = Metrics()
        rows = Counter("learnmart_rows", "Rows predicted.", ["model"], registry=self.metrics.registry)
        self._rows = {name: rows.labels(name) for name in models}

    async def infer(self, request: Request) -> Response:
        def read(model: HostedModel, body: bytes) -> tuple[list[Any], Writer]:
            message = read_request(body, request.headers.get(JSON_LENGTH, str(len(body))), self._max_rows)

            def write(results: np.ndarray) -> Response:
                head, *rest = write_response(message, model.name, model.as_tensors(results))
                if not rest:
                    return Response(head, media_type="application/json")
                headers = {JSON_LENGTH: str(len(head))}
                return Response(b"".join([head, *rest]), 200, headers, "application/octet-stream")

            return model.from_tensors(message.inputs), write

        return await self._serve(request, read)

    async def predict(self, request: Request) -> Response:
        def read(model: HostedModel, body: bytes) -> tuple[list[Any], Writer]:
            rows = model.from_json(parse_json(body), self._max_rows)
            return rows, lambda results: _json({"predictions": model.as_records(results)})

        return await self._serve(request, read)

    async def ready(self, _: Request) -> Response:
        ready = self._budget.has_room()
        return _json({"ready": ready}, 200 if ready else 503)

    async def model_metadata(self, request: Request) -> Response:
        return _json(self._model(request).metadata)

    async def model_ready(self, request: Request) -> Response:
        return _json({"name": self._model(request).name, "ready": True})

    async def report(self, _: Request) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def _model(self, request: Request) -> HostedModel:
        name = request.path_params["name"]
        if name not in self._models or request.path_params.get("version", "1") != "1":
            raise NotFoundError(
                f"No such model. This server has version 1 of {list_names(list(self._models))}."
            )
        return self._models[name]

    async def _serve(
        self, request: Request, read: Callable[[HostedModel, bytes], tuple[list[Any], Writer]]
    ) -> Response:
        """`read` gives a body's rows, and what makes the response from their results."""
        model = self._model(request)
        try:
            body = await self._budget.body(request)
            rows, write = await self._call(read, model, body, brief=len(body) <= _SMALL_BODY_BYTES)
            if (results := model.results_at_once(rows)) is None:
                self._budget.charge(request, len(body), len(rows))
                results = await _while_connected(request, self._scheduler.results(model, rows))
            self._rows[model.name].inc(len(rows))
            return await self._call(write, results, brief=len(rows) <= _FEW_ROWS)
        finally:
            self._budget.release(request)

    async def _call(self, work: Callable[..., T], *arguments: Any, brief: bool) -> T:
        if brief:
            return work(*arguments)
        return await to_thread.run_sync(work, *arguments, limiter=self._threads)


async def _while_connected(request: Request, work: Awaitable[T]) -> T:
    # Once the body has been read, the only message left is that the client has gone.
    working, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        gone.cancel()


def _answering(endpoint: Endpoint, path: str, token: str | None) -> Endpoint:
    """The endpoint behind the token, with each failure in the protocol's form."""

    async def answer(request: Request) -> Response:
        if token is not None and not _bears(request, token):
            return _failure("This server needs its token, as `Authorization: Bearer TOKEN`.", 401)
        try:
            return await endpoint(request)
        except LearnmartError as error:
            # The protocol has one status for all bad input.
            return _failure(str(error), 400 if error.http_status == 422 else error.http_status)
        except ClientDisconnect:
            return _failure("The request was cut off.", 400)
        except Exception as error:
            # Its message or traceback could quote a row.
            log("failure", error=type(error).__name__, route=path)
            return _failure(f"The server failed ({type(error).__name__}). Tell its operator.", 500)

    return answer


def _bears(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), token.encode())


def _saying(content: Any) -> Endpoint:
    async def say(_: Request) -> Response:
        return _json(content)

    return say


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def _failure(message: str, status: int, headers: Mapping[str, str] | None = None) -> Response:
    return _json({"error": message}, status, headers or _FAILURE_HEADERS.get(status))


async def _no_route(_: Request, error: Any) -> Response:
    return _failure(f"{error.detail}. GET /v2/models lists the models.", error.status_code, error.headers)

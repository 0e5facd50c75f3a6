"""The routes of `learnmart host`."""

import secrets
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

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
from learnmart.errors import LearnmartError, NotFoundError, UsageError
from learnmart.models.model import Model
from learnmart.server.hosting.hosted import HostedModel, Rows
from learnmart.server.hosting.tensors import (
    JSON_LENGTH,
    InferenceRequest,
    parse_json,
    read_request,
    write_response,
)
from learnmart.server.limits import MEGABYTE, too_large, within_limit
from learnmart.server.monitoring import Metrics, Monitoring, log
from learnmart.threads import usable_cores

MAX_BODY_BYTES = 16 * MEGABYTE
MAX_ROWS = 10_000
# A larger body is read in a thread, so that it holds up no other request.
_SMALL_BODY_BYTES = 2**14
_GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS

Endpoint = Callable[[Request], Awaitable[Response]]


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
    routes += [Route(f"/v2/health/{state}", _saying({state: True})) for state in ("live", "ready")]
    middleware = [Middleware(Monitoring, metrics=host.metrics)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: _no_route})


class _Host:
    def __init__(self, models: Mapping[str, HostedModel], max_body_bytes: int, max_rows: int) -> None:
        self._models, self._max_body_bytes, self._max_rows = models, max_body_bytes, max_rows
        self._threads = CapacityLimiter(usable_cores())
        self.metrics = Metrics()
        rows = Counter("learnmart_rows", "Rows predicted.", ["model"], registry=self.metrics.registry)
        self._rows = {name: rows.labels(name) for name in models}

    async def infer(self, request: Request) -> Response:
        model, body = self._model(request), await self._body(request)

        def read() -> tuple[InferenceRequest, Rows]:
            message = read_request(body, request.headers.get(JSON_LENGTH, str(len(body))), self._max_rows)
            return message, model.from_tensors(message.inputs)

        message, rows = await self._reading(body, read)
        head, *rest = write_response(message, model.name, model.named(await self._answer(model, rows)))
        if not rest:
            return Response(head, media_type="application/json")
        return Response(
            b"".join([head, *rest]), 200, {JSON_LENGTH: str(len(head))}, "application/octet-stream"
        )

    async def predict(self, request: Request) -> Response:
        model, body = self._model(request), await self._body(request)
        rows = await self._reading(body, lambda: model.from_json(parse_json(body), self._max_rows))
        return _json({"predictions": model.as_records(await self._answer(model, rows))})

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

    async def _body(self, request: Request) -> bytes:
        limit = self._max_body_bytes
        body = await Request(request.scope, within_limit(request.scope, request.receive, limit)).body()
        if request.headers.get("content-encoding") in ("gzip", "deflate"):
            try:
                body = zlib.decompressobj(_GZIP_OR_DEFLATE).decompress(body, limit + 1)
            except zlib.error as error:
                raise UsageError("The body is not compressed as its Content-Encoding says.") from error
        if len(body) > limit:
            raise too_large(limit)
        return body

    async def _reading(self, body: bytes, read: Callable[[], Any]) -> Any:
        if len(body) <= _SMALL_BODY_BYTES:
            return read()
        return await to_thread.run_sync(read, limiter=self._threads)

    async def _answer(self, model: HostedModel, rows: Rows) -> dict[str, np.ndarray]:
        if (outputs := model.answer_at_once(rows)) is None:
            outputs = await to_thread.run_sync(model.answer, rows, limiter=self._threads)
        self._rows[model.name].inc(len(rows))
        return outputs


def _answering(endpoint: Endpoint, path: str, token: str | None) -> Endpoint:
    """The endpoint behind the token, with each failure in the protocol's form."""

    async def answer(request: Request) -> Response:
        if token is not None:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(
                given.encode("latin-1"), token.encode()
            ):
                message = "This server needs its token, as `Authorization: Bearer TOKEN`."
                return _failure(message, 401, {"WWW-Authenticate": "Bearer"})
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


def _saying(content: Any) -> Endpoint:
    async def say(_: Request) -> Response:
        return _json(content)

    return say


def _json(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json")


def _failure(message: str, status: int, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json({"error": message}), status, headers, "application/json")


async def _no_route(_: Request, error: Any) -> Response:
    return _failure(f"{error.detail}. GET /v2/models lists the models.", error.status_code, error.headers)

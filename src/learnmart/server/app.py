"""Puts a market's API, pages, limits and monitoring together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import Semaphore
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from learnmart import __version__
from learnmart.market.store.stored import StoredMarket
from learnmart.server.api import administration, learnwares, resources, status
from learnmart.server.api.description import PROBLEMS, describe_bodies
from learnmart.server.limits import Limiting, Limits
from learnmart.server.monitoring import Metrics, Monitoring
from learnmart.server.pages import add_pages
from learnmart.server.problems import add_problem_handlers
from learnmart.server.proxy import PublicAddress, checked_url
from learnmart.threads import usable_cores


def create_app(
    backend: StoredMarket,
    *,
    private: bool = False,
    limits: Limits | None = None,
    public_url: str | None = None,
) -> FastAPI:
    """The ASGI app of a market. Writing always needs a token; if `private`, so does reading.

    `public_url` is the address at which a proxy offers it.
    """
    app = FastAPI(
        title="learnmart",
        summary="A market of trained models. It receives specifications and packages, never rows.",
        version=__version__,
        lifespan=_running,
        # The interactive pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.backend = backend
    app.state.private = private
    app.state.limits = limits or Limits()
    app.state.metrics = Metrics()
    app.state.checks = Semaphore(min(4, usable_cores()))
    for module in (learnwares, resources, administration, status):
        app.include_router(module.router, responses=PROBLEMS)
    describe_bodies(app)
    add_problem_handlers(app)
    app.add_middleware(Limiting, limits=app.state.limits)
    app.add_middleware(Monitoring, metrics=app.state.metrics)
    if public_url:
        app.add_middleware(PublicAddress, url=checked_url(public_url))
    add_pages(app)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    # Searches that compete for OpenBLAS's own threads run many times slower.
    with threadpool_limits(1, user_api="blas"):
        yield

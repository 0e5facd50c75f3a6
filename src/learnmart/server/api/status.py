"""Routes for load balancers and Prometheus."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from learnmart.server.api.access import Reading

router = APIRouter(tags=["status"])


@router.get("/health")
def health(request: Request) -> dict[str, str]:
    """Succeeds while the catalog and the blob store both answer. It needs no token."""
    request.app.state.backend.check_health()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, _: Reading) -> Response:
    """Request counts and times, and this process's memory and CPU, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)

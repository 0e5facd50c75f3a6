"""The operator's routes: tokens, the audit log and verification."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from learnmart.market.protocol import MAX_PAGE, AuditEntry, NewToken, Report, Token, TokenRequest
from learnmart.server.api.access import Operating
from learnmart.server.api.description import PREFIX, json_body

router = APIRouter(prefix=PREFIX, tags=["administration"])


@router.get("/tokens")
def list_tokens(market: Operating) -> list[Token]:
    """Every token, without its secret."""
    return market.list_tokens()


@router.post("/tokens", status_code=201, openapi_extra=json_body(TokenRequest))
async def create_token(request: Request, market: Operating) -> NewToken:
    """Make a token. This is the only time that its secret is shown."""
    return await run_in_threadpool(
        market.create_token, TokenRequest.model_validate_json(await request.body())
    )


@router.delete("/tokens/{token_id}")
def revoke_token(market: Operating, token_id: str) -> Token:
    """Make a token useless, at once and on every server."""
    return market.revoke_token(token_id)


@router.get("/audit")
def read_audit_log(
    market: Operating,
    before: Annotated[
        int | None, Query(ge=0, le=2**53, description="The last `id` of the page before.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> list[AuditEntry]:
    """The market's writes, newest first."""
    return market.audit(before=before, limit=limit)


@router.post("/verify")
def verify(market: Operating, collect: bool = False) -> Report:
    """Check every version against its blobs; `collect` also deletes the blobs that nothing uses."""
    return market.verify(collect=collect)

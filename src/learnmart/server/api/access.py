"""Who is calling, and whether they may. Routes get the market only through these dependencies."""

from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from learnmart.errors import AuthenticationError, ForbiddenError
from learnmart.market.protocol import NAME_PATTERN, VERSION_PATTERN, Reference, Token
from learnmart.market.store.stored import StoredMarket

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="From `learnmart token create`.")

Owner = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", examples=["acme"])]


async def _reference(
    owner: Owner,
    name: Annotated[
        str,
        Path(
            pattern=f"^{NAME_PATTERN}(@{VERSION_PATTERN})?$",
            description="NAME@VERSION, or NAME alone for the newest version.",
            examples=["reviews@1"],
        ),
    ],
) -> Reference:
    return Reference.parse(f"{owner}/{name}")


Named = Annotated[Reference, Depends(_reference)]


async def _optional_caller(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Token | None:
    if credentials is None:
        return None
    token = await run_in_threadpool(request.app.state.backend.authenticate, credentials.credentials)
    request.state.actor = token.actor
    return token


async def _caller(token: Annotated[Token | None, Depends(_optional_caller)]) -> Token:
    if token is None:
        raise AuthenticationError(
            "This needs a token from the market's operator. Give it as --token or LEARNMART_TOKEN."
        )
    return token


Caller = Annotated[Token, Depends(_caller)]


async def _for_reading(
    request: Request, token: Annotated[Token | None, Depends(_optional_caller)]
) -> StoredMarket:
    if request.app.state.private:
        await _caller(token)
    return request.app.state.backend


async def _for_writing(request: Request, token: Caller) -> StoredMarket:
    if token.role == "reader":
        raise ForbiddenError("That token may only read. Ask the market's operator for an owner's token.")
    return request.app.state.backend.acting_as(token.actor)


Reading = Annotated[StoredMarket, Depends(_for_reading)]
Writing = Annotated[StoredMarket, Depends(_for_writing)]


async def _for_owner(market: Writing, token: Caller, reference: Named) -> StoredMarket:
    if not token.may_write(reference.owner):
        raise ForbiddenError(
            f"That token writes only under {token.owner}/. Use such a name, or a token for {reference.owner}."
        )
    return market


async def _for_operator(request: Request, token: Caller) -> StoredMarket:
    if token.role != "operator":
        raise ForbiddenError("Only the market's operator may do this. Ask them, or use an operator's token.")
    return request.app.state.backend.acting_as(token.actor)


Owning = Annotated[StoredMarket, Depends(_for_owner)]
Operating = Annotated[StoredMarket, Depends(_for_operator)]

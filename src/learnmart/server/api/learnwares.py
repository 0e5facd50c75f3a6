"""Routes that find, publish and withdraw learnwares."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, Field

from learnmart.market.protocol import (
    MAX_HITS,
    MAX_PAGE,
    Card,
    Filters,
    Listing,
    Method,
    Page,
    SearchResult,
    Submission,
)
from learnmart.models.format.manifest import Manifest
from learnmart.server.api.access import Named, Operating, Owning, Reading
from learnmart.server.api.description import PREFIX, files_body, json_body
from learnmart.server.api.uploads import Upload, receive
from learnmart.specs.specification import Specification

router = APIRouter(prefix=PREFIX, tags=["learnwares"])

ONE = "/learnwares/{owner}/{name}"


class _Conditions(Filters):
    model_config = ConfigDict(defer_build=False)

    @property
    def filters(self) -> Filters:
        return Filters(**{name: getattr(self, name) for name in Filters.model_fields})


class _Paging(_Conditions):
    after: str | None = Field(default=None, description="The `next` of the page before.")
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)


class _Searching(_Conditions):
    k: int = Field(default=10, ge=1, le=MAX_HITS)
    method: Method = "auto"
    mixture: bool = Field(default=True, description="Whether to work out a mixture, which takes longer.")
    partial: bool = Field(
        default=False, description="Whether to add table models whose columns only almost match."
    )
    varied: bool = Field(
        default=False,
        description="Whether to give each name and each model once, and those no better than chance last.",
    )


@router.get("/learnwares")
def list_learnwares(market: Reading, asked: Annotated[_Paging, Query()]) -> Page:
    """The newest version of each name that passes the filters: by name or, with keywords, best first."""
    return market.listings(asked.filters, after=asked.after, limit=asked.limit)


@router.post("/search", openapi_extra=json_body(Specification))
async def search(request: Request, market: Reading, asked: Annotated[_Searching, Query()]) -> SearchResult:
    """The learnwares nearest to a specification, which is neither stored nor logged."""
    query = await _specification(request)
    options = asked.model_dump(include={"k", "method", "mixture", "partial", "varied"})
    return await run_in_threadpool(market.search, query, filters=asked.filters, **options)


@router.get(ONE)
def show_learnware(market: Reading, reference: Named) -> Listing:
    """One version, even if it is yanked; for a bare name, the newest that is not."""
    return market.listing(reference)


@router.get(f"{ONE}/versions")
def list_versions(market: Reading, reference: Named) -> list[Listing]:
    """Every version of a name, newest first."""
    return market.versions(reference.name)


@router.put(
    ONE,
    openapi_extra=files_body(
        card="JSON with any of `description`, `license` and `tags`.",
        manifest="The model's manifest.",
        specification="The specification of the model's training data.",
        parts="Each part that the manifest names, unless the market already has it.",
    ),
)
async def publish(request: Request, market: Owning, reference: Named) -> Listing:
    """Publish a version, or return the one that has the same content."""

    def check_and_publish(upload: Upload) -> Listing:
        card = Card.model_validate_json(upload.file("card"))
        manifest = Manifest.from_bytes(upload.file("manifest"))
        specification = Specification.from_bytes(upload.file("specification"))
        parts = upload.checked_parts("model", manifest.to_bytes(), manifest.parts)
        return market.publish(Submission(reference, card, manifest, parts, specification))

    return await receive(request, market, check_and_publish)


@router.patch(f"{ONE}/specification", openapi_extra=json_body(Specification))
async def add_specification(request: Request, market: Owning, reference: Named) -> Listing:
    """Replace a version's inferred specification, or add the SpecNet vectors that a real one lacks."""
    return await run_in_threadpool(market.add_specification, reference, await _specification(request))


@router.put(f"{ONE}/yank")
def yank(market: Owning, reference: Named) -> Listing:
    """Take a version out of search."""
    return market.yank(reference)


@router.delete(f"{ONE}/yank")
def undo_yank(market: Owning, reference: Named) -> Listing:
    """Put a yanked version back."""
    return market.yank(reference, undo=True)


@router.delete(ONE, status_code=204)
def purge(market: Operating, reference: Named) -> None:
    """Remove a version for good. Its number stays taken."""
    market.purge(reference)


async def _specification(request: Request) -> Specification:
    return await run_in_threadpool(Specification.from_bytes, await request.body())

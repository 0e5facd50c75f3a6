"""One learnware's page, and yanking from it."""

from starlette.responses import Response

from learnmart.errors import AuthenticationError, ForbiddenError, NotFoundError, UsageError
from learnmart.market.protocol import Listing, Reference
from learnmart.server.pages.commands import ways_to_use
from learnmart.server.pages.context import Visit

_SOURCES_LINKED = 100


def show(visit: Visit) -> Response:
    listing = _listing(visit)
    content = {
        "learnware": listing,
        "versions": [
            {"ref": each.ref, "version": each.version, "published": each.published, "yanked": each.yanked}
            for each in visit.market.versions(listing.name)
        ],
        "commands": ways_to_use(visit.address, listing),
    }
    linked = {source.name for source in listing.sources[:_SOURCES_LINKED] if _is_here(visit, source.name)}
    may_yank = visit.token is not None and visit.token.may_write(_reference(visit).owner)
    return visit.page("learnware.html", content, linked=linked, may_yank=may_yank)


def yank(visit: Visit) -> Response:
    return _set_yanked(visit, True)


def restore(visit: Visit) -> Response:
    return _set_yanked(visit, False)


def _set_yanked(visit: Visit, yanked: bool) -> Response:
    reference = _reference(visit)
    if visit.token is None:
        raise AuthenticationError(f"Sign in with a token for {reference.owner} to change its learnwares.")
    if not visit.token.may_write(reference.owner):
        raise ForbiddenError(
            f"Your token may not change {reference}. Sign in with one for {reference.owner}."
        )
    if reference.version is None:
        raise UsageError(f"Name the exact version, such as {reference}@1.")
    listing = visit.market.acting_as(visit.token.actor).yank(reference, undo=not yanked)
    return visit.redirect(f"{visit.root}/learnwares/{listing.ref}")


def _reference(visit: Visit) -> Reference:
    try:
        return Reference.parse("{owner}/{name}".format(**visit.request.path_params))
    except UsageError as error:
        raise NotFoundError(str(error)) from error


def _listing(visit: Visit) -> Listing:
    """The version asked for. A name with only yanked versions still has a page, to restore them from."""
    reference = _reference(visit)
    try:
        return visit.market.listing(reference)
    except NotFoundError:
        if reference.version is None and (versions := visit.market.versions(reference.name)):
            return versions[0]
        raise


def _is_here(visit: Visit, name: str) -> bool:
    try:
        visit.market.listing(Reference.parse(name))
    except (NotFoundError, UsageError):
        return False
    return True

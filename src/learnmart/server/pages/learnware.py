"""One learnware's page, and yanking from it."""

from starlette.responses import Response

from learnmart.errors import AuthenticationError, ForbiddenError, NotFoundError, UsageError
from learnmart.market.protocol import Listing, Reference
from learnmart.server.pages.commands import ways_to_use
from learnmart.server.pages.context import Context

_SOURCES_LINKED = 100


def show(context: Context) -> Response:
    listing = _listing(context)
    content = {
        "learnware": listing,
        "versions": [
            {"ref": each.ref, "version": each.version, "published": each.published, "yanked": each.yanked}
            for each in context.market.versions(listing.name)
        ],
        "commands": ways_to_use(context.address, listing),
    }
    linked = {source.name for source in listing.sources[:_SOURCES_LINKED] if _is_here(context, source.name)}
    may_yank = context.token is not None and context.token.may_write(_reference(context).owner)
    return context.page("learnware.html", content, linked=linked, may_yank=may_yank)


def yank(context: Context, undo: bool = False) -> Response:
    reference = _reference(context)
    if context.token is None:
        raise AuthenticationError(f"Sign in with a token for {reference.owner} to change its learnwares.")
    if not context.token.may_write(reference.owner):
        raise ForbiddenError(
            f"Your token may not change {reference}. Sign in with one for {reference.owner}."
        )
    if reference.version is None:
        raise UsageError(f"Name the exact version, such as {reference}@1.")
    listing = context.market.acting_as(context.token.actor).yank(reference, undo=undo)
    return context.redirect(f"{context.root}/learnwares/{listing.ref}")


def restore(context: Context) -> Response:
    return yank(context, undo=True)


def _reference(context: Context) -> Reference:
    try:
        return Reference.parse("{owner}/{name}".format(**context.request.path_params))
    except UsageError as error:
        raise NotFoundError(str(error)) from error


def _listing(context: Context) -> Listing:
    """The version asked for. A name with only yanked versions still has a page, to restore them from."""
    reference = _reference(context)
    try:
        return context.market.listing(reference)
    except NotFoundError:
        if reference.version is None and (versions := context.market.versions(reference.name)):
            return versions[0]
        raise


def _is_here(context: Context, name: str) -> bool:
    try:
        context.market.listing(Reference.parse(name))
    except (NotFoundError, UsageError):
        return False
    return True

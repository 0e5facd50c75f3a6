"""The pages that find learnwares: the list, the search by specification, and the map."""

import base64
import binascii
import functools
from typing import Any

from starlette.datastructures import ImmutableMultiDict
from starlette.responses import Response

from learnmart.data.schema import Kind
from learnmart.errors import FormatError, LimitError, UsageError
from learnmart.market.protocol import Reference
from learnmart.server.pages import maps
from learnmart.server.pages.commands import first_steps, map_command
from learnmart.server.pages.context import Context
from learnmart.server.pages.drawing import draw
from learnmart.server.pages.forms import chosen_filters, read_filters
from learnmart.specs.peer_files import parse_specification

LISTINGS_PER_PAGE = 24
HITS_LISTED, HITS_MAPPED, NEAR_LISTED = 10, 40, 5


def browse(context: Context) -> Response:
    after, market = context.fields.get("after"), context.market
    try:
        filters = read_filters(context.fields)
        page = market.listings(filters, after=after, limit=LISTINGS_PER_PAGE)
    except (UsageError, LimitError) as error:
        return context.failure("browse.html", error, listings=(), next=None, yanked=(), **_dressing(context))
    token = context.token
    mine = market.wholly_yanked(token.owner) if token and token.role != "reader" else []
    position = market.position(filters, after, LISTINGS_PER_PAGE)._asdict()
    return context.page("browse.html", vars(page), yanked=mine, **position, **_dressing(context))


def search_form(context: Context) -> Response:
    """A search has no address of its own, since nothing of it is kept."""
    return context.redirect(f"{context.root}/")


def search(context: Context) -> Response:
    try:
        name, content = _specification_file(context)
        query = parse_specification(content)
        # The specification settles the kind, so the results have no such field, nor its filter.
        context.fields = ImmutableMultiDict(
            [each for each in context.fields.multi_items() if each[0] != "kind"]
        )
        search = functools.partial(
            context.market.search, query, method="auto", filters=read_filters(context.fields), varied=True
        )
        result = search(HITS_MAPPED)
        wider = search(HITS_LISTED, mixture=False, partial=True).hits if query.kind == "table" else ()
    except (FormatError, LimitError, UsageError) as error:
        return context.failure("bad_search.html", error, **_dressing(context))
    return context.page(
        "results.html",
        {
            **vars(result),
            "hits": result.hits[:HITS_LISTED],
            "near": [hit for hit in wider if hit.proposal][:NEAR_LISTED],
            "map": maps.around(context.market, query, result.hits),
        },
        query=query,
        map_command=functools.partial(map_command, context.address),
        file_name=name,
        # The page hands the file back with each change of filters, so that the server need not keep it.
        carried=base64.b64encode(content).decode(),
        **_dressing(context, query.kind),
    )


def market_map(context: Context) -> Response:
    filters, marked = read_filters(context.fields), context.fields.get("mark")
    mark = context.market.listing(Reference.parse(marked)) if marked else None
    spaces = maps.spaces(context.market, filters, mark)
    wanted = context.fields.get("space") or (mark and maps.space_name(mark))
    space = next((each for each in spaces if each.name == wanted), spaces[0] if spaces else None)
    placed, later = space.part(context.fields.get("after"), mark) if space else ([], None)
    content = {
        "spaces": [
            {
                "name": each.name,
                "kind": each.kind,
                "encoder": each.listings[0].encoder,
                "columns": [column.name for column in each.listings[0].inputs.columns],
                "count": len(each.listings),
            }
            for each in spaces
        ],
        "space": space and space.name,
        "next": later,
        "map": maps.of(context.market, placed),
    }
    return context.page("map.html", content, mark=mark and mark.ref, **_dressing(context))


def _specification_file(context: Context) -> tuple[str, bytes]:
    if context.file is not None:
        return context.file
    if not context.fields.get("carried"):
        raise UsageError("No file was chosen. Choose a specification file, or drop one on the page.")
    try:
        return context.fields.get("file_name", ""), base64.b64decode(
            context.fields["carried"].encode(errors="replace")
        )
    except binascii.Error as error:
        raise FormatError("The specification was damaged on its way. Choose its file again.") from error


def _dressing(context: Context, kind: Kind = "table") -> dict[str, Any]:
    return {
        "filters": chosen_filters(context.fields),
        "draw": draw,
        "commands": first_steps(context.address, kind, chosen_filters(context.fields)),
    }

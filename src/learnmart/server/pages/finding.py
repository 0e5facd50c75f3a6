"""The pages that find learnwares: the list, the search by specification, and the map."""

import base64
import binascii
from typing import Any

from starlette.responses import Response

from learnmart.data.schema import Kind
from learnmart.errors import FormatError, LimitError, UsageError
from learnmart.market.protocol import Reference
from learnmart.server.pages import map as atlas
from learnmart.server.pages.commands import first_steps
from learnmart.server.pages.context import Visit
from learnmart.server.pages.drawing import draw
from learnmart.server.pages.forms import chosen_filters, read_filters
from learnmart.specs.peer_files import parse_specification

LISTINGS_PER_PAGE = 24
HITS_LISTED, HITS_MAPPED = 10, 40


def browse(visit: Visit) -> Response:
    after = visit.fields.get("after")
    try:
        page = visit.market.listings(read_filters(visit.fields), after=after, limit=LISTINGS_PER_PAGE)
    except (UsageError, LimitError) as error:
        return visit.failure("browse.html", error, listings=(), next=None, **_dressing(visit))
    return visit.page("browse.html", vars(page), **_dressing(visit))


def search_form(visit: Visit) -> Response:
    """A search has no address of its own, since nothing of it is kept."""
    return visit.redirect(f"{visit.root}/")


def search(visit: Visit) -> Response:
    try:
        name, content = _specification_file(visit)
        query = parse_specification(content)
        result = visit.market.search(query, HITS_MAPPED, method="auto", filters=read_filters(visit.fields))
    except (FormatError, LimitError, UsageError) as error:
        return visit.failure("bad_search.html", error, **_dressing(visit))
    return visit.page(
        "results.html",
        {
            **vars(result),
            "hits": result.hits[:HITS_LISTED],
            "map": atlas.around(visit.market, query, result.hits),
        },
        query=query,
        file_name=name,
        # The page hands the file back with each change of filters, so that the server need not keep it.
        carried=base64.b64encode(content).decode(),
        **_dressing(visit, query.kind),
    )


def market_map(visit: Visit) -> Response:
    filters, marked = read_filters(visit.fields), visit.fields.get("mark")
    mark = visit.market.listing(Reference.parse(marked)) if marked else None
    spaces = atlas.spaces(visit.market, filters, visit.fields.get("after"), mark)
    wanted = visit.fields.get("space") or (mark and atlas.space_name(mark))
    space = next((each for each in spaces if each.name == wanted), spaces[0] if spaces else None)
    content = {
        "spaces": [
            {"name": each.name, "kind": each.kind, "columns": each.columns, "count": len(each.listings)}
            for each in spaces
        ],
        "space": space and space.name,
        "next": space and space.next,
        "map": space and atlas.of(visit.market, space.listings),
    }
    return visit.page("map.html", content, mark=mark and mark.ref, **_dressing(visit))


def _specification_file(visit: Visit) -> tuple[str, bytes]:
    if visit.file is not None:
        return visit.file
    if not visit.fields.get("carried"):
        raise UsageError("No file was chosen. Choose a specification file, or drop one on the page.")
    try:
        return visit.fields.get("file_name", ""), base64.b64decode(
            visit.fields["carried"].encode(errors="replace")
        )
    except binascii.Error as error:
        raise FormatError("The specification was damaged on its way. Choose its file again.") from error


def _dressing(visit: Visit, kind: Kind = "table") -> dict[str, Any]:
    return {
        "filters": chosen_filters(visit.fields),
        "draw": draw,
        "commands": first_steps(visit.address, kind),
    }

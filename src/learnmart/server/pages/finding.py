"""The pages that find learnwares: the list, the search by specification, and the map."""

import functools
from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from learnmart.data.schema import Kind
from learnmart.errors import DataError, FormatError, LimitError, UsageError
from learnmart.market.protocol import Backend, Member, Reference
from learnmart.search.mixture_selection import judge_mixture
from learnmart.server.pages import maps
from learnmart.server.pages.commands import first_steps, map_command
from learnmart.server.pages.context import Context
from learnmart.server.pages.forms import chosen_filters, read_filters
from learnmart.server.pages.sendable import rules
from learnmart.specs.peer_files import parse_specification
from learnmart.specs.specification import Specification
from learnmart.validation import split_names

LISTINGS_PER_PAGE = 24
HITS_LISTED, HITS_MAPPED, NEAR_LISTED = 10, 40, 5


def browse(context: Context) -> Response:
    after, market = context.fields.get("after"), context.market
    try:
        filters = read_filters(context.fields)
        page = market.listings(filters, after=after, limit=LISTINGS_PER_PAGE)
    except (UsageError, LimitError) as error:
        return context.failure("browse.html", error, listings=(), next=None, yanked=(), **_extras(context))
    token = context.token
    mine = market.wholly_yanked(token.owner) if token and token.role != "reader" else []
    position = market.position(filters, after, LISTINGS_PER_PAGE)._asdict()
    return context.page("browse.html", vars(page), yanked=mine, **position, **_extras(context))


def search_form(context: Context) -> Response:
    """A search has no address of its own, since nothing of it is kept."""
    return context.redirect(f"{context.root}/")


def search(context: Context) -> Response:
    try:
        name, content = _specification_file(context)
        query = parse_specification(content)
    except (FormatError, LimitError, UsageError) as error:
        return context.failure("bad_search.html", error, **_extras(context))
    # The page hands the file back with each change of filters, so that the server need not keep it.
    asked = _extras(context, query.kind)
    asked |= {"query": query, "file_name": name, "carried": content.decode(errors="replace")}
    try:
        filters, classes = read_filters(context.fields), split_names(context.fields.get("for_classes", ""))
        search = functools.partial(context.market.search, query, method="auto", filters=filters, varied=True)
        result = search(HITS_MAPPED)
        ranked = result.hits
        if classes:
            from learnmart.market.choosing.for_task import rank_on_server  # which is slow to import

            ranked = tuple(rank_on_server(context.market, query, ranked, filters, classes))
        wider = search(HITS_LISTED, mixture=False, partial=True).hits if query.kind == "table" else ()
    except (DataError, FormatError, LimitError, UsageError) as error:
        return context.failure("bad_search.html", error, **asked)
    # One verdict for each name. Those that fit are listed even if a poor score has put them last.
    fitting = {hit.name for hit in result.hits if hit.fits}
    near = [hit for hit in wider if hit.proposal and hit.name not in fitting][:NEAR_LISTED]
    others = [hit for hit in ranked if all(hit.name != each.name for each in near)]
    guessers = [hit for hit in others[HITS_LISTED:] if hit.fits and hit.chance]
    return context.page(
        "results.html",
        {
            **vars(result),
            "hits": [*others[:HITS_LISTED], *guessers[:NEAR_LISTED]],
            "near": near,
            "map": maps.around(context.market, query, ranked[:HITS_MAPPED]),
        },
        mixture_fits=len(result.mixture) > 1 and _fit_together(context.market, query, result.mixture),
        map_command=functools.partial(map_command, context.address),
        **asked,
    )


def market_map(context: Context) -> Response:
    filters, marked = read_filters(context.fields), context.fields.get("mark")
    mark = context.market.listing(Reference.parse(marked)) if marked else None
    spaces, space = maps.spaces(context.market, filters), context.fields.get("space")
    if mark is not None:
        spaces.setdefault(space := maps.space_name(mark), [mark])
    elif space not in spaces:
        space = next(iter(spaces), "")
    rest = [each for each in spaces.get(space, []) if each.name > context.fields.get("after", "")]
    placed = sorted(rest, key=lambda each: each.name)[: maps.MOST_PLACED]
    later = placed[-1].name if len(rest) > len(placed) else None
    if mark is not None:
        placed = [mark, *(each for each in placed if each.ref != mark.ref)]
    content = {
        "spaces": [
            {
                "name": name,
                "kind": listings[0].kind,
                "encoder": listings[0].encoder,
                "columns": [column.name for column in listings[0].inputs.columns],
                "count": len(listings),
            }
            for name, listings in spaces.items()
        ],
        "space": space,
        "next": later,
        "map": maps.of(context.market, placed),
    }
    return context.page("map.html", content, mark=mark and mark.ref, **_extras(context))


def _fit_together(market: Backend, query: Specification, members: Sequence[Member]) -> bool:
    """Whether `predict mixture` would take them."""
    listings = [market.listing(Reference.parse(each.ref)) for each in members]
    stored = [(summary, each.inputs) for each, summary in maps.specifications(market, listings)]
    return judge_mixture(query, stored)[0]


def _specification_file(context: Context) -> tuple[str, bytes]:
    if context.file is not None:
        return context.file
    if not context.fields.get("carried"):
        raise UsageError("No file was chosen. Choose a specification file, or drop one on the page.")
    return context.fields.get("file_name", ""), context.fields["carried"].encode(errors="replace")


def _extras(context: Context, kind: Kind = "table") -> dict[str, Any]:
    filters = chosen_filters(context.fields)
    commands = first_steps(context.address, kind, filters, context.fields.get("for_classes", "").strip())
    return {"filters": filters, "commands": commands, "rules": rules()}

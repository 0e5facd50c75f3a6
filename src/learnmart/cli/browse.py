"""`list` and `pull`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from rich.filesize import decimal as file_size

from learnmart.cli.common import json_option, market_option, note, print_json, print_table, say, say_saved
from learnmart.cli.filters import filter_options
from learnmart.errors import ConflictError
from learnmart.market.client import Market
from learnmart.market.protocol import Listing
from learnmart.models.format.archive import starts_as_archive
from learnmart.storage import is_stream

EMPTY_MARKET = (
    "This market is empty. Add a model with `learnmart publish OWNER/NAME DATA --label COLUMN`, "
    "or name another market with --market."
)


@click.command("list")
@filter_options
@json_option
@market_option
def list_(market: Market, filters: dict[str, Any], as_json: bool) -> None:
    """List the newest version of each learnware.

    \b
    Example:
      learnmart list --kind text -q reviews
    """
    print_listings(list(market.listings(**filters)), filtered=bool(filters), as_json=as_json)


def print_listings(listings: Sequence[Listing], *, filtered: bool, as_json: bool) -> None:
    if as_json:
        print_json({"learnwares": listings})
    elif listings:
        titles = ["Learnware", "Kind", "Predicts", "Score", "Rows", "Size", "Licence"]
        print_table(titles, map(_line, listings))
    else:
        say("No learnware passes these filters. Try fewer of them." if filtered else EMPTY_MARKET)


def _line(one: Listing) -> list[Any]:
    rows = "inferred" if one.inferred else one.rows
    return [one.ref, one.kind, predicts(one), score(one), rows, file_size(one.size), one.license]


def predicts(listing: Listing, most: int | None = 4) -> str:
    if not listing.classes:
        return "a number"
    shown = [str(label) for label in listing.classes[:most]]
    hidden = len(listing.classes) - len(shown)
    names = ", ".join(shown) + (f" and {hidden} more" if hidden else "")
    return f"any of {names}" if listing.task == "multilabel" else names


def score(listing: Listing) -> str | None:
    return str(listing.score) if listing.score else None


@click.command()
@click.argument("ref")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: OWNER-NAME-VERSION.lw.")
@json_option
@market_option
def pull(market: Market, ref: str, output: Path | None, as_json: bool) -> None:
    """Download a learnware as one self-contained .lw file.

    \b
    Example:
      learnmart pull acme/reviews -o reviews.lw
    """
    listing = market.show(ref)
    output = output or Path(f"{listing.name.replace('/', '-')}-{listing.version}.lw")
    if output.is_file() and not is_stream(output) and output.stat().st_size and not starts_as_archive(output):
        raise ConflictError(
            f"{output} exists and is not a learnware. Remove it, or name another file with -o."
        )
    if listing.yanked:
        note(f"Warning: {listing.ref} was yanked by its owner.")
    market.load(listing.ref).save(output)
    if as_json:
        print_json({"ref": listing.ref, "path": str(output)})
    else:
        say_saved(output, f"Saved {listing.ref} as {output}.")

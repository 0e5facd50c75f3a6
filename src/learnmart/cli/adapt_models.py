"""The models that `learnmart adapt` starts from, each fitted to the user's columns."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from learnmart.cli.common import Command, note, open_model
from learnmart.cli.mapping import given_mapping, print_proposals
from learnmart.errors import UsageError

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset
    from learnmart.mapping.models import Candidate
    from learnmart.market.client import Market
    from learnmart.market.shortlisting import Shortlist

_FLAGS = {
    "no_fetch": "Keep to the first models, even if the labels reject them.",
    "share_classes": "If the labels reject the first models, tell the market your classes to find others.",
    "new_search": "Search again, and do not resume with the models of the last run.",
}


def shortlist_options(command: Command) -> Command:
    """Add the flags, and pass the command one `fetching` argument: options of `Market.shortlist`."""

    @functools.wraps(command)
    def with_fetching(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in _FLAGS}
        if options["refs"] and any(given.values()):
            flag = next(name for name, on in given.items() if on).replace("_", "-")
            raise UsageError(f"--model names the models, so there is no search for --{flag}. Leave one out.")
        if given["no_fetch"] and given["share_classes"]:
            raise UsageError("--share-classes looks for more models, which --no-fetch forbids. Give one.")
        fetching = {
            "more": not given["no_fetch"],
            "share_classes": given["share_classes"],
            "fresh": given["new_search"],
        }
        return command(*arguments, fetching=fetching, **options)

    decorated: Command = with_fetching
    for name, text in reversed(_FLAGS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", name, is_flag=True, help=text)(decorated)
    return decorated


def starting_models(
    market: Market,
    data: Dataset,
    refs: Sequence[str],
    k: int,
    encoder: str | None,
    map_file: Path | None,
    filters: dict[str, Any],
    state: Path,
    fetching: dict[str, bool],
) -> tuple[list[Candidate], Shortlist | None]:
    """The named models, or else a shortlist's, whether or not they fit: the labels will judge them."""
    from learnmart.adapt.selection import resume
    from learnmart.mapping.models import candidates_for

    if refs:
        named = candidates_for([open_model(market, ref) for ref in refs], data, given_mapping(map_file))
        _show_guesses(named)
        return named, None
    shortlist = market.shortlist(data, k, encoder=encoder, mapping=map_file, **fetching, **filters)
    record, market_size = resume(shortlist, state), shortlist.query.market_size
    if shortlist:
        again = ", as before; --new-search looks again" if k and market_size is None else ""
        note(f"Starting from {', '.join(shortlist.refs)}{again}.")
    elif market_size is not None:
        cause = "No model in the market runs on this data" if market_size else "The market is empty"
        cause += " and passes the filters" if filters and market_size else ""
        note(f"{cause}, so learning starts from scratch.")
    if count := len(shortlist.copies):
        originals = ", ".join(dict.fromkeys(shortlist.copies.values()))
        note(f"Passed over {count:,} near-cop{'y' if count == 1 else 'ies'} of {originals}.")
    if str(record):
        note(record)
    _show_guesses(shortlist.candidates(record.in_use))
    shortlist.announce = _announce
    return shortlist.candidates(record.first), shortlist


def _announce(news: str, added: Sequence[Candidate]) -> None:
    note(news)
    _show_guesses(added)


def _show_guesses(candidates: Sequence[Candidate]) -> None:
    guessed = [each for each in candidates if each.proposal.guesses and not each.second_choice]
    print_proposals([(each.model.ref or "The model", each.proposal) for each in guessed], aside=True)
    if guessed:
        note("To correct a guess, write it to a file with `learnmart map`, and add --map.")

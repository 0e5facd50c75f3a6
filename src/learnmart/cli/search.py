"""`search` and `spec`."""

import itertools
import shlex
from pathlib import Path
from typing import Any

import click

from learnmart.cli.browse import EMPTY_MARKET, predicts, print_listings, score
from learnmart.cli.common import (
    encoder_option,
    json_option,
    market_option,
    note,
    print_json,
    print_table,
    refuse_overwriting,
    say,
)
from learnmart.cli.filters import filter_options
from learnmart.cli.help import GroupedCommand
from learnmart.cli.mapping import print_proposals
from learnmart.cli.reading import Reading, data_argument, read, reading_options, stream
from learnmart.data.names import counted
from learnmart.errors import UsageError
from learnmart.market.client import Market
from learnmart.market.hits import Hits
from learnmart.market.protocol import Hit
from learnmart.specs.disclosure import describe_specification
from learnmart.specs.peer_files import is_specification_file, read_specification
from learnmart.specs.privacy import DEFAULT_EPSILON
from learnmart.specs.specification import Specification
from learnmart.validation import split_names

epsilon_option = click.option(
    "--epsilon", type=float, help=f"The privacy budget: smaller adds more noise. Default: {DEFAULT_EPSILON}."
)
exact_option = click.option("--exact", is_flag=True, help="Add no noise. Only for public data.")
rkme_option = click.option(
    "--rkme", is_flag=True, help="Add an RKME, for searches with --method rkme. Needs --exact."
)
_label_option = click.option(
    "--label", metavar="COLUMN", help="A label column to leave out, if there is one."
)


@click.command(cls=GroupedCommand)
@click.argument("source", metavar="DATA|SPEC", required=False, type=click.Path(path_type=Path))
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="How many hits.")
@click.option("--for-classes", metavar="A,B", help="Also rank by whether a model's classes mean these.")
@click.option("--by-labels", is_flag=True, help="Also rank by ten or more labels in the --label column.")
@click.option(
    "--method",
    type=click.Choice(["auto", "specnet", "summary", "rkme"]),
    default="auto",
    help="The part of the specifications to rank by. Default: the summary, fused with SpecNet.",
)
@click.option("--partial", is_flag=True, help="Add table models whose columns only almost match yours.")
@click.option(
    "--varied",
    is_flag=True,
    help="Show each name and each model once, and those no better than chance last, as adapt takes them.",
)
@encoder_option
@epsilon_option
@exact_option
@filter_options
@_label_option
@reading_options
@json_option
@market_option
def search(
    market: Market,
    source: Path | None,
    k: int,
    for_classes: str | None,
    by_labels: bool,
    partial: bool,
    filters: dict[str, Any],
    label: str | None,
    reading: Reading,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the models that suit your data. Only its specification leaves this machine.

    \b
    Examples:
      learnmart search my-reviews.csv
      learnmart search my-reviews.csv --for-classes negative,positive
      learnmart search my-reviews.csv --label tone --by-labels
      learnmart search customers.csv --partial
      learnmart search mine.spec.json --license MIT --json
      learnmart search -q "book reviews"
    """
    if source is None:
        if for_classes or by_labels:
            raise UsageError("--for-classes and --by-labels rank the models for your data. Give its file.")
        if not filters:
            raise UsageError("Give a data file, a specification, or words to look for with -q.")
        found = list(itertools.islice(market.listings(**filters), k))
        if as_json:
            print_json({"hits": found})
        else:
            print_listings(found, filtered=True, as_json=False)
        return
    query: Any
    if by_labels:
        loaded = read(
            source, reading, label=label, labelled=True, allow_missing=True, task=filters.get("task")
        )
        query, options["labels"] = loaded.data, loaded.labels
    elif is_specification_file(source):
        query = read_specification(source)
    else:
        query = query_rows(source, reading, label)
    classes = split_names(for_classes) if for_classes else None
    hits = market.search(query, k, for_classes=classes, partial=partial, **options, **filters)
    if by_labels and hits and all(hit.agreement is None for hit in hits):
        note("The labels did not count: that takes ten or more, which are not all the same.")
    if as_json:
        print_json({"hits": hits, "left_out": hits.left_out, "mixture": hits.mixture})
        if not hits:
            note(why_nothing(hits, filtered=bool(filters)))
    else:
        print_hits(hits, filtered=bool(filters))
        if len({hit.name for hit in hits}) < len(hits):
            say("Some of these are versions of one name. Add --varied to see each name once.")
    # Where every learnware fits as it is, a second search could find nothing.
    if not partial and hits.market_size > sum(hit.fits for hit in hits) and hits.near:
        named = ", ".join(hit.ref for hit in hits.near[:3])
        if len(hits.near) > 3:
            named += f" and {len(hits.near) - 3} more"
        (note if as_json else say)(
            f"Near matches exist, which need your columns mapped: {named}. Add --partial to see them."
        )


def print_hits(hits: Hits, *, filtered: bool = False) -> None:
    if not hits:
        say(why_nothing(hits, filtered=filtered))
    else:
        columns: dict[str, list[Any]] = {
            "Learnware": [hit.ref for hit in hits],
            "Agreement": [hit.agreement for hit in hits],
            "Meaning": [hit.meaning for hit in hits],
            "Distance": [hit.distance for hit in hits],
            "Fits": list(map(_fits, hits)),
            "Predicts": list(map(predicts, hits)),
        }
        columns = {title: cells for title, cells in columns.items() if set(cells) != {None}}
        print_table([*columns, "Score"], zip(*columns.values(), map(score, hits), strict=True))
        for hit in hits:
            if hit.superseded_by:
                say(f"{hit.ref} is superseded by {hit.superseded_by}, which suits this search less well.")
        if guessers := [hit.ref for hit in hits if hit.chance]:
            say(f"No better than chance on the owner's own rows: {', '.join(guessers)}.")
        best = next((hit for hit in hits if hit.fits or hit.meaning or hit.agreement), hits[0])
        near = [(hit.ref, hit.proposal) for hit in hits if hit.proposal]
        if not best.proposal:
            say(f"\n{best.ref}: {best.reason}")
        print_proposals(near)
        if near:
            say("\n`learnmart adapt` uses near matches, and `learnmart map` lets you correct a guess.")
            say("Both also match category codes, which a search never sends.")
        elif not (best.fits or best.meaning or best.agreement or best.inferred):
            fits = "is known to fit" if any(hit.unjudged for hit in hits) else "fits"
            say(f"Nothing here {fits} your data. `learnmart adapt` can still learn from your labels.")
    if len(hits.mixture) > 1:
        members = ", ".join(f"{member.ref} ({member.weight:.0%})" for member in hits.mixture)
        say(f"Together these cover your data best: {members}.")
        say("`learnmart predict mixture` uses them, if they fit it.")
    for model in hits.left_out:
        missing = ", ".join(model.missing_columns[:8]) + (" and more" if model.missing_columns[8:] else "")
        say(f"Left out {model.ref}: it needs {missing}. `learnmart map` looks for them in yours.")


def _fits(hit: Hit) -> str:
    if hit.proposal:
        return "near"
    if hit.unjudged:
        return "inferred" if hit.inferred else "unsure"
    return "yes" if hit.fits else "no"


def why_nothing(hits: Hits, *, filtered: bool) -> str:
    if hits.market_size == 0:
        return EMPTY_MARKET
    prose = [column.name for column in hits.query.inputs.columns if column.type == "text"]
    if hits.query.summary is None:
        way_out = (
            "This file has no column names, so only learnwares from `learnmart peer import --exact` compare "
            "with it; `learnmart peer spec` names its columns for a search of all tables."
        )
    elif prose and not hits.query.text:
        way_out = f"It was read as a table; to look for text models, add --text {shlex.quote(prose[0])}."
    else:
        way_out = "`learnmart list` shows them; `learnmart adapt` can learn from your labels alone."
    passing = " and passes these filters" if filtered else ""
    size = counted(hits.market_size, "learnware")
    return f"None of this market's {size} can run on your data{passing}. {way_out}"


def query_rows(path: Path, reading: Reading, label: str | None = None) -> Any:
    # The labels are only left out, and may be lists.
    return (piece.data for piece in stream(path, reading, label=label, allow_missing=True, task="multilabel"))


@click.command(cls=GroupedCommand)
@data_argument
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The file to write.")
@rkme_option
@encoder_option
@epsilon_option
@exact_option
@_label_option
@reading_options
@market_option
def spec(
    market: Market, data: Path, output: Path, label: str | None, reading: Reading, **options: Any
) -> None:
    """Write the specification that a search would send, and say what is in it.

    \b
    Example:
      learnmart spec my-reviews.csv -o mine.spec.json
    """
    refuse_overwriting(data, output)
    save_specification(market.specify(query_rows(data, reading, label), **options), output)


def save_specification(specification: Specification, output: Path) -> None:
    specification.save(output)
    say(f"Saved {output}. A search sends this and nothing else:")
    for line in describe_specification(specification):
        say(f"  {line}")

"""`learnmart map`, and the `--map` that other commands take."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from learnmart.cli.common import (
    json_option,
    market_option,
    note,
    print_json,
    print_table,
    refuse_overwriting,
    say,
)
from learnmart.cli.help import GroupedCommand
from learnmart.cli.reading import Reading, data_argument, read, reading_options
from learnmart.errors import ColumnsError, UsageError

if TYPE_CHECKING:
    from learnmart.data.mapping import ColumnMapping
    from learnmart.mapping.proposal import Proposal
    from learnmart.market.client import Market
    from learnmart.models.model import Model

_FILE = click.Path(dir_okay=False, path_type=Path)

map_option = click.option(
    "--map",
    "map_file",
    type=_FILE,
    metavar="FILE.toml",
    help="How your columns become the model's. See `map`.",
)


@click.command("map", cls=GroupedCommand)
@click.argument("name", metavar="REF|FILE.lw")
@data_argument
@click.option(
    "-o", "--output", type=_FILE, metavar="FILE.toml", help="Write the mapping, to correct and use."
)
@click.option("--label", metavar="COLUMN", help="A label column to leave out, if there is one.")
@click.option(
    "--map", "map_file", type=_FILE, metavar="FILE.toml", help="Keep these rules, and guess the rest."
)
@reading_options
@json_option
@market_option
def map_(
    market: Market,
    name: str,
    data: Path,
    output: Path | None,
    label: str | None,
    map_file: Path | None,
    reading: Reading,
    as_json: bool,
) -> None:
    """Guess how your columns become a model's: their names, category codes and units.

    Check the guesses, correct the file, and pass it as --map to adapt, predict, evaluate or drift.

    \b
    Examples:
      learnmart map acme/churn customers.csv -o map.toml
      learnmart predict acme/churn customers.csv --map map.toml
    """
    from learnmart.mapping.files import write_map
    from learnmart.mapping.models import propose_mapping

    if output:
        refuse_overwriting(data, output)
        refuse_overwriting(Path(name), output)
        continued = map_file and map_file.resolve() == output.resolve()
        if output.is_file() and output.stat().st_size and not continued:
            raise UsageError(
                f"{output} exists and may hold your corrections. Remove it, or name another file."
            )
    model = market.open_model(name)
    proposal = propose_mapping(model, read(data, reading, label=label, allow_missing=True).data, map_file)
    if as_json:
        print_json(proposal)
    else:
        print_proposals([(model.ref or name, proposal)])
    if output:
        write_map(output, proposal, model.manifest.inputs, model.ref)
        note(f"Saved {output}. Correct what is wrong, then add --map {shlex.quote(str(output))}.")


def print_proposals(proposals: Sequence[tuple[str, Proposal]], *, aside: bool = False) -> None:
    """Each model's guesses with their evidence. What is said `aside` goes to standard error."""
    tell, shown = note if aside else say, set[str]()
    for name, proposal in proposals:
        if not proposal.guesses:
            tell(f"{name} takes your columns as they are.")
            continue
        # Models of one subject mostly need the same rules, and one look at each is enough.
        rules = {repr(each.rule) if each.rule.source else each.rule.column: each for each in proposal.ordered}
        new = [each for rule, each in rules.items() if rule not in shown]
        shown |= rules.keys()
        heading = f"\n{name}: {proposal.outline}"
        if not proposal.related:
            heading += " That is so little that your table seems to be of another subject."
        if len(new) < len(rules):
            heading += f" {len(rules) - len(new)} of its guesses are shown above."
        tell(heading)
        lines = [
            [each.rule.column, each.rule.source, each.change, "yes" if each.sure else "no", each.evidence]
            for each in new
        ]
        if lines:
            print_table(["The model's", "Yours", "Change", "Sure", "Evidence"], lines, aside=aside)


def given_mapping(map_file: Path | None) -> ColumnMapping | None:
    if map_file is None:
        return None
    from learnmart.mapping.files import read_map

    return read_map(map_file)[0]


def mapped(model: Model, mapping: ColumnMapping | None) -> Model:
    if mapping is None:
        return model
    from learnmart.mapping.models import apply_mapping

    return apply_mapping(model, mapping)


def map_command(name: str, data: Path) -> str:
    return f"`learnmart map {shlex.quote(name)} {shlex.quote(str(data))} -o map.toml`"


@contextmanager
def advising_map(name: str, data: Path) -> Iterator[None]:
    """Add the way out to an error about a table's columns. No guess is ever applied unasked."""
    try:
        yield
    except ColumnsError as error:
        advice = f"To map your columns to the model's, run {map_command(name, data)} and add --map map.toml."
        raise ColumnsError(f"{error} {advice}") from error

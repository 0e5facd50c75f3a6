"""`learnmart drift`, and the check that `predict` makes."""

from __future__ import annotations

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
from learnmart.cli.mapping import advising_map, given_mapping, map_command, map_option, mapped
from learnmart.cli.reading import Reading, data_argument, reading_options, stream
from learnmart.data.reading import ReadOptions, column_names
from learnmart.data.schema import name_key
from learnmart.data.text import clean_text
from learnmart.drift.check import DriftCheck
from learnmart.errors import DataError, DriftError
from learnmart.storage import is_stream

if TYPE_CHECKING:
    from learnmart.data.mapping import ColumnMapping
    from learnmart.drift.findings import ColumnDrift, Drift
    from learnmart.market.client import Market
    from learnmart.models.model import Model

_MOST_WARNINGS, _MOST_LINES = 20, 40


@click.command()
@click.argument("name", metavar="REF|FILE.lw")
@data_argument
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Write a page with plots.",
)
@map_option
@reading_options
@json_option
@market_option
def drift(
    market: Market,
    name: str,
    data: Path,
    report: Path | None,
    map_file: Path | None,
    reading: Reading,
    as_json: bool,
) -> None:
    """Say whether new rows still resemble those that a model learnt from. It needs no labels.

    The exit code is 0 if they do and 11 if they have drifted. If it cannot tell, it fails.

    \b
    Examples:
      learnmart drift mine.lw march.csv --report march.html
      learnmart drift acme/reviews new-reviews.csv --json
    """
    for source in filter(None, (data, Path(name), map_file)) if report else ():
        refuse_overwriting(source, report or source)
    with advising_map(name, data):
        check = checked_file(market.open_model(name), given_mapping(map_file), data, reading)
    found = check.result(_columns_in(data, reading))
    if as_json:
        print_json(found)
    else:
        _print(found, name, data)
    if report:
        from learnmart.drift.report import write_report

        write_report(report, check, found, clean_text(f"{data.name} from {name}"))
        note(f"Saved {report}.")
    if found.drifted:
        raise click.exceptions.Exit(DriftError.exit_code)
    if not found.checked:
        raise DataError(_cannot_tell(found))


def checked_file(model: Model, mapping: ColumnMapping | None, data: Path, reading: Reading) -> DriftCheck:
    check = DriftCheck(model, mapping)
    for piece in stream(data, reading, like=mapped(model, mapping).manifest.inputs):
        check.add(piece.data, piece.total)
    return check


def _columns_in(data: Path, reading: Reading) -> list[str]:
    """The file's columns, less those that the user set aside. A pipe cannot be read again for them."""
    if is_stream(data):
        return []
    options = ReadOptions(**reading)
    aside = set(map(name_key, [*options.ignore, options.id]))
    return [name for name in column_names(data, options) if name_key(name) not in aside]


def warn_of_drift(found: Drift, name: str, data: Path) -> None:
    if found.drifted:
        for reason in _shortened(found):
            note(f"Warning: {reason}")
        note(_advice(found, name, data))


def refuse_drift(found: Drift, name: str, data: Path) -> None:
    if found.drifted:
        reasons = " ".join(_shortened(found))
        raise DriftError(
            f"The data has drifted, so nothing was predicted. {reasons} {_advice(found, name, data)}"
        )
    if not found.checked:
        note(f"Warning: {_cannot_tell(found)}")


def _cannot_tell(found: Drift) -> str:
    return f"Whether the rows have drifted cannot be told. {' '.join(found.notes)}"


def _shortened(found: Drift) -> list[str]:
    reasons = list(found.reasons[:_MOST_WARNINGS])
    if more := len(found.reasons) - len(reasons):
        reasons.append(f"{more:,} more columns have drifted; `learnmart drift` lists them.")
    return reasons


def _advice(found: Drift, name: str, data: Path) -> str:
    adapt = "label a few of the new rows with `learnmart adapt`."
    if found.kind != "table":
        return f"To follow the change, {adapt}"
    return f"If only codes or units differ, run {map_command(name, data)}; otherwise {adapt}"


def _verdict(column: ColumnDrift) -> str:
    if column.drifted:
        return "yes"
    return "unsure" if column.distance is None else "no"


def _print(found: Drift, name: str, data: Path) -> None:
    if columns := sorted(found.columns, key=lambda each: (not each.drifted, -(each.distance or 0))):
        shown = columns[: max(_MOST_LINES, len(found.reasons))]
        print_table(
            ["Column", "Distance", "Drifted", "How"],
            ([each.name, each.distance, _verdict(each), each.reason] for each in shown),
        )
        say()
    for line in (found.verdict, *found.notes):
        say(line)
    if found.drifted:
        say(_advice(found, name, data))

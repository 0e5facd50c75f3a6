"""`learnmart peer`: exchange models and specifications with the `learnware` package."""

from pathlib import Path
from typing import Any

import click

from learnmart.cli.common import (
    json_option,
    market_option,
    print_json,
    refuse_overwriting,
    say,
)
from learnmart.cli.publish import print_disclosure
from learnmart.cli.reading import Reading, read, reading_options
from learnmart.cli.search import epsilon_option, exact_option, save_specification
from learnmart.errors import UsageError
from learnmart.market.client import Market
from learnmart.market.protocol import Card
from learnmart.specs.peer_files import read_specification
from learnmart.validation import split_names

_FILE = click.Path(path_type=Path)


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else split_names(text)


_columns_option = click.option(
    "--columns", metavar="A,B", callback=_names, help="Names for the specification's columns, in their order."
)


@click.group()
def peer() -> None:
    """Exchange table models with the learnware package. None of its Python is ever run."""


@peer.command("import")
@click.argument("name", metavar="OWNER/NAME")
@click.argument("learnware", metavar="FILE.zip|FILE.json", type=_FILE)
@click.option("--model", "model_file", type=_FILE, help="The model again, as ONNX or .lw. Required.")
@click.option(
    "--trust-pickle", is_flag=True, help="Open your own joblib or pickle file, which runs its code."
)
@click.option("--classes", metavar="A,B", callback=_names, help="The classes of an ONNX model's outputs.")
@click.option("--allow-rows", is_flag=True, help="Publish a model even though it may show training rows.")
@click.option("--semantic", type=_FILE, help="The semantic specification, if it is not in the zip.")
@_columns_option
@click.option("--data", type=_FILE, help="The rows it learnt from. Searches by data then find it better.")
@click.option("--label", metavar="COLUMN", help="The column of --data that it predicts.")
@epsilon_option
@exact_option
@click.option("--dry-run", is_flag=True, help="Say what would leave this machine, and send nothing.")
@reading_options
@json_option
@market_option
def import_(
    market: Market,
    name: str,
    learnware: Path,
    model_file: Path | None,
    trust_pickle: bool,
    classes: list[str] | None,
    data: Path | None,
    label: str | None,
    dry_run: bool,
    reading: Reading,
    as_json: bool,
    **options: Any,
) -> None:
    """Publish a learnware's specification and description, with its model in a safe form.

    \b
    Examples:
      learnmart peer import acme/wine wine.zip --model wine.onnx
      learnmart peer import acme/wine stat.json --model wine.onnx --data wine.csv --label grape
    """
    if model_file is None:
        raise UsageError(
            "The model in a learnware's zip is Python, which is never run. Give it with --model."
        )
    if data is None and (label or reading):
        raise UsageError("--label and the flags for reading describe a data file. Name it with --data.")
    from learnmart.conversion.files import load_model_file
    from learnmart.market.peer.importing import prepare_import

    model = load_model_file(model_file, trust_pickle=trust_pickle, classes=classes)
    if data is not None:
        loaded = read(data, reading, label=label, labelled=True)
        options |= {"X": loaded.data, "y": loaded.labels}
    submission = prepare_import(market, name, learnware, model, **options)
    if dry_run:
        print_disclosure(submission, as_json)
    elif as_json:
        print_json(market.submit(submission))
    else:
        say(f"Published {market.submit(submission).ref}.")


@peer.command()
@click.argument("name", metavar="REF|FILE.lw")
@click.argument("data", required=False, type=_FILE)
@click.option("-o", "--output", type=_FILE, required=True, help="The zip to write.")
@click.option("--gamma", type=float, help="The kernel's bandwidth. Default: the package's, 0.1.")
@exact_option
@reading_options
@market_option
def export(
    market: Market,
    name: str,
    data: Path | None,
    output: Path,
    gamma: float | None,
    exact: bool,
    reading: Reading,
) -> None:
    """Write a table model as a zip for the learnware package.

    DATA is the rows that the model learnt from. The zip gives them away in part, so they need --exact.

    \b
    Example:
      learnmart peer export acme/wine wine.csv -o wine.zip --exact
    """
    from learnmart.market.peer.exporting import export_learnware

    refuse_overwriting(Path(name), output)
    model, rows, card = market.open_model(name), None, None
    if data is not None:
        refuse_overwriting(data, output)
        rows = read(data, reading, like=model.manifest.inputs).data
    if not Path(name).is_file():
        card = Card(**market.show(model.ref or name).model_dump(include=set(Card.model_fields)))
    rkme = export_learnware(model, output, rows, card=card, gamma=gamma, exact=exact)
    say(
        f"Saved {output}: the model, its description and {len(rkme.weights)} points in the table's own units."
    )
    say("Its semantic_specification.json gives the order of the columns, and the codes of any categories.")


@peer.command()
@click.argument("source", metavar="FILE.json", type=_FILE)
@_columns_option
@click.option("-o", "--output", type=_FILE, required=True, help="The specification to write.")
@epsilon_option
@exact_option
def spec(source: Path, columns: list[str] | None, output: Path, **options: Any) -> None:
    """Turn the package's table specification into one that searches every table model.

    Unconverted, the file is compared only with imported learnwares, since it has no column names.

    \b
    Example:
      learnmart peer spec stat.json --columns alcohol,ash,hue -o mine.spec.json
    """
    from learnmart.market.peer.importing import stand_in_rows
    from learnmart.specs.specify import specify

    refuse_overwriting(source, output)
    save_specification(specify(stand_in_rows(read_specification(source), columns), **options), output)

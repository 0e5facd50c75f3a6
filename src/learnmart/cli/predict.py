"""`predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pandas as pd

from learnmart.cli.common import market_option, note, plain, refuse_overwriting, same_file, say_saved
from learnmart.cli.deploy import interval_option, unknown_codes_option
from learnmart.cli.drift import checked_file, refuse_drift, warn_of_drift
from learnmart.cli.examples import read_examples
from learnmart.cli.filters import model_filter_options
from learnmart.cli.help import GroupedCommand
from learnmart.cli.mapping import advising_map, given_mapping, map_option, mapped
from learnmart.cli.reading import Reading, data_argument, reading_options, stream
from learnmart.cli.search import query_rows, why_nothing
from learnmart.data.reading import Loaded
from learnmart.data.writing import write_table
from learnmart.drift.check import DriftCheck
from learnmart.errors import NotFoundError, UsageError
from learnmart.evaluation.explanation.reasons import as_sentences
from learnmart.market.client import Market
from learnmart.models.model import Model
from learnmart.models.predictions import prediction_table
from learnmart.progress import track
from learnmart.storage import is_stream


@click.command(cls=GroupedCommand)
@click.argument("name", metavar="REF|FILE.lw|mixture")
@data_argument
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), default="-", help="The file to write. Default: print."
)
@click.option(
    "--rule",
    type=click.Choice(["auto", "average", "route"]),
    default="auto",
    help="How a mixture predicts: by weighted averaging, or by sending each row to one member.",
)
@interval_option
@click.option(
    "--explain", is_flag=True, help="Add `explanation`: the columns, words or examples behind each row."
)
@click.option(
    "--examples",
    type=click.Path(path_type=Path),
    help="For --explain: the pictures that the model was adapted on, or any in class "
    "folders; or typical rows of a table.",
)
@click.option(
    "--save-mixture",
    type=click.Path(path_type=Path),
    metavar="FILE.lw",
    help="Also save the mixture as a model.",
)
@click.option("--strict", is_flag=True, help="Predict nothing, and exit with 11, if the data has drifted.")
@unknown_codes_option
@click.option("--allow-unfit", is_flag=True, help="Use the nearest mixture even if it does not fit the data.")
@map_option
@model_filter_options
@reading_options
@market_option
def predict(
    market: Market,
    name: str,
    data: Path,
    output: Path,
    rule: Any,
    interval: float | None,
    explain: bool,
    examples: Path | None,
    save_mixture: Path | None,
    strict: bool,
    allow_unknown_codes: bool,
    allow_unfit: bool,
    map_file: Path | None,
    filters: dict[str, Any],
    reading: Reading,
) -> None:
    """Predict every row, in order: a `prediction` column, then one probability per class.

    A model that `tune` taught to abstain adds `review`, which marks the rows to hand to a person.
    A column in which the model knows no code is refused. Other drift is named on standard error.
    The name `mixture` searches the market and uses the few models that together cover the data.
    `hf://ORG/NAME` is a Hugging Face classifier.

    \b
    Examples:
      learnmart predict mine.lw new.csv -o predictions.csv --id order_id
      learnmart predict mixture new.csv -o predictions.csv
    """
    for source in filter(None, (data, Path(name), map_file, examples)):
        for written in filter(None, (output, save_mixture)):
            refuse_overwriting(source, written)
    if save_mixture and (name != "mixture" or same_file(save_mixture, output)):
        raise UsageError("--save-mixture needs `mixture` as the model, and a file of its own.")
    if examples and not explain:
        raise UsageError("--examples is for --explain. Give both, or neither.")
    if name == "mixture" and (strict or map_file):
        raise UsageError("--strict and --map are for one model. Name it in place of `mixture`.")
    if filters and name != "mixture":
        raise UsageError("Filters are for the search behind `mixture`. Leave them out with one model.")
    original = None if name == "mixture" else market.open_model(name)
    mapping = given_mapping(map_file)
    if original is None:
        model: Model = _mixture(market, data, reading, rule, filters, allow_unfit)
    else:
        model = mapped(original, mapping)
    check = DriftCheck(original, mapping, quick=True) if original and not strict else None
    known = read_examples(examples, model, name) if examples else {}
    rows = 0

    def pieces(quiet: bool) -> Iterator[Any]:
        return stream(data, reading, like=model.manifest.inputs, quiet=quiet)

    def tables() -> Iterator[pd.DataFrame]:
        nonlocal rows
        judged, insisting = allow_unknown_codes, model.allowing_unknown_codes()
        for piece in track(pieces(quiet=strict), "Predicting"):
            # The file is judged whole: where it is sorted, one piece may well hold only a new code.
            if not judged and model.code_check.columns and model.code_check.unknown([piece.data]):
                model.code_check.require_known(each.data for each in pieces(quiet=True))
                judged = True
            rows += len(piece.data)
            table = prediction_table(insisting, piece.data, interval)
            if explain:
                table["explanation"] = as_sentences(model.explain(piece.data, **known), len(table))
            if str(output) == "-" or is_stream(
                output
            ):  # the names are a publisher's, and it may be a terminal
                table = _printable(table)
            yield _with_ids(table, piece, first="id" in reading)
            if check:
                check.add(piece.data, piece.total)

    with advising_map(name, data):
        if original and strict:  # a pass of its own, since printed rows cannot be taken back
            refuse_drift(checked_file(original, mapping, data, reading).result(), name, data)
        write_table(output, tables(), private=True)
    if save_mixture:
        model.save(save_mixture)
        note(f"Saved the mixture as {save_mixture}.")
    if check:
        warn_of_drift(check.result(), name, data)
    if str(output) != "-":
        say_saved(output, f"Saved {rows:,} predictions as {output}.")


def _mixture(
    market: Market, data: Path, reading: Reading, rule: Any, filters: Any, allow_unfit: bool
) -> Model:
    from learnmart.adapt.mixture import mix

    hits = market.search(query_rows(data, reading), varied=True, **filters)
    if not hits:
        raise NotFoundError(why_nothing(hits, filtered=bool(filters)))
    if not hits.mixture:
        why = (
            "read only your free text. Name its column with --text"
            if hits[0].kind != hits.query.kind
            else "have inferred specifications, so nothing shows that they fit. Adapt one with a few labels"
        )
        raise NotFoundError(f"The nearest models {why}, or name {hits[0].ref} in place of `mixture`.")
    models = [market.load(member.ref) for member in hits.mixture]
    weights = [member.weight for member in hits.mixture]
    mixture = mix(
        models, weights, rule=rule, query=hits.query, encoder=market.encoders(), allow_unfit=allow_unfit
    )
    note("Using " + ", ".join(f"{member.ref} ({member.weight:.0%})" for member in hits.mixture) + ".")
    return mixture


def _printable(table: pd.DataFrame) -> pd.DataFrame:
    words = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**words.map(plain)).rename(columns=plain)


def _with_ids(table: pd.DataFrame, piece: Loaded, *, first: bool) -> pd.DataFrame:
    if piece.ids is not None:
        name = piece.ids.name if piece.ids.name not in table else f"{piece.ids.name}_id"
        table.insert(0 if first else table.shape[1], name, piece.ids.to_numpy())
    return table

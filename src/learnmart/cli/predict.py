"""`predict` and `evaluate`."""

from collections.abc import Iterator
from pathlib import Path

import click
import pandas as pd

from learnmart.cli.common import (
    json_option,
    market_option,
    note,
    open_model,
    print_json,
    print_table,
    refuse_overwriting,
    say,
    say_saved,
)
from learnmart.cli.reading import Reading, data_argument, read, reading_options, stream
from learnmart.cli.search import query_rows, why_nothing
from learnmart.data.reading import Loaded
from learnmart.data.writing import write_table
from learnmart.errors import NotFoundError
from learnmart.market.client import Market
from learnmart.models.predictions import prediction_table
from learnmart.progress import track
from learnmart.reuse.mixture import Mixture, Rule, mix


@click.command()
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
@reading_options
@market_option
def predict(market: Market, name: str, data: Path, output: Path, rule: Rule, reading: Reading) -> None:
    """Predict every row, in order: a `prediction` column, then one probability per class.

    The name `mixture` searches the market and uses the few models that together cover the data.

    \b
    Examples:
      learnmart predict mine.lw new.csv -o predictions.csv --id order_id
      learnmart predict mixture new.csv -o predictions.csv
    """
    refuse_overwriting(data, output)
    refuse_overwriting(Path(name), output)
    model = _mixture(market, data, reading, rule) if name == "mixture" else open_model(market, name)
    rows = 0

    def tables() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for piece in track(stream(data, reading, like=model.manifest.inputs), "Predicting"):
            rows += len(piece.data)
            yield _with_ids(prediction_table(model, piece.data), piece, first="id" in reading)

    write_table(output, tables())
    if str(output) != "-":
        say_saved(output, f"Saved {rows:,} predictions as {output}.")


def _mixture(market: Market, data: Path, reading: Reading, rule: Rule) -> Mixture:
    hits = market.search(query_rows(data, reading))
    if not hits.mixture:
        raise NotFoundError(why_nothing(hits, filtered=False))
    if not any(hit.fits for hit in hits):
        note("Warning: no single model fits this data, so check the predictions with `learnmart evaluate`.")
    note("Using " + ", ".join(f"{member.ref} ({member.weight:.0%})" for member in hits.mixture) + ".")
    models = [market.load(member.ref) for member in hits.mixture]
    weights = [member.weight for member in hits.mixture]
    return mix(models, weights, rule=rule, query=hits.query, encoder=market.encoders())


def _with_ids(table: pd.DataFrame, piece: Loaded, *, first: bool) -> pd.DataFrame:
    if piece.ids is not None:
        name = piece.ids.name if piece.ids.name not in table else f"{piece.ids.name}_id"
        table.insert(0 if first else table.shape[1], name, piece.ids.to_numpy())
    return table


@click.command()
@click.argument("name", metavar="REF|FILE.lw")
@data_argument
@click.option("--label", metavar="COLUMN", help="The column of true answers. Pictures may use subfolders.")
@reading_options
@json_option
@market_option
def evaluate(
    market: Market, name: str, data: Path, label: str | None, reading: Reading, as_json: bool
) -> None:
    """Score a model on labelled rows, beside the baseline that ignores them.

    \b
    Example:
      learnmart evaluate mine.lw checked.csv --label sentiment
    """
    from learnmart.models.evaluation import RegressionScores, evaluate_model

    model = open_model(market, name)
    loaded = read(data, reading, label=label, like=model.manifest.inputs, labelled=True)
    assert loaded.labels is not None
    scores = evaluate_model(model, loaded.data, loaded.labels)
    if as_json:
        print_json(scores)
    elif isinstance(scores, RegressionScores):
        print_table(
            [f"{scores.rows:,} rows", "RMSE", "MAE", "R²"],
            [
                ["This model", scores.rmse, scores.mae, scores.r2],
                ["Always the mean", scores.baseline_rmse, scores.baseline_mae, 0.0],
            ],
        )
    else:
        print_table(
            ["Class", "Precision", "Recall", "F1", "Rows"],
            ([str(one.label), one.precision, one.recall, one.f1, one.rows] for one in scores.classes),
        )
        say(
            f"\nAccuracy {scores.accuracy:.3f} on {scores.rows:,} rows "
            f"(balanced {scores.balanced_accuracy:.3f}). "
            f"The majority baseline, always {scores.majority_class}, scores {scores.majority_baseline:.3f}."
        )

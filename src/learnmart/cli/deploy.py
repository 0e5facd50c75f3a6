"""`export`."""

from pathlib import Path
from typing import Any

import click

from learnmart.cli.common import market_option, open_model, refuse_overwriting, say_saved
from learnmart.cli.reading import Reading, read, reading_options
from learnmart.market.client import Market

coverage_option = click.option(
    "--coverage",
    type=float,
    metavar="SHARE",
    help="For a regression, also give `low` and `high`, such as 0.9.",
)


@click.command()
@click.argument("name", metavar="REF|FILE.lw")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="The file or folder to write."
)
@click.option(
    "--format", "form", type=click.Choice(["onnx", "mlflow"]), default="onnx", help="Default: onnx."
)
@click.option("--data", type=click.Path(path_type=Path), help="Rows to compare on. Default: made-up ones.")
@coverage_option
@reading_options
@market_option
def export(
    market: Market,
    name: str,
    output: Path,
    form: Any,
    data: Path | None,
    coverage: float | None,
    reading: Reading,
) -> None:
    """Write a model as ONNX or for MLflow, to run without learnmart.

    Nothing is written unless the export predicts as the model does. A model with a pretrained tokenizer
    gets a folder, with the graph, tokenizer.json and an example.

    \b
    Examples:
      learnmart export mine.lw -o mine.onnx
      learnmart export mine.lw -o mine --format mlflow --data new.csv
    """
    from learnmart.models.export import exporting

    for source in filter(None, (Path(name), data)):
        refuse_overwriting(source, output)
    model = open_model(market, name)
    rows = data and read(data, reading, like=model.manifest.inputs).data
    path, agreement = exporting.export(model, output, format=form, X=rows, coverage=coverage)
    said = (
        f"Saved {path}. On {agreement.rows:,} {'of your' if data else 'made-up'} rows it differs from the "
        f"model by at most {agreement.largest_difference:.1g}."
    )
    if (path / "example.py").is_file():
        said += f" Its tokenizer is outside the graph: see {path / 'example.py'}."
    say_saved(path, said)

"""`export` and `host`."""

import ipaddress
from pathlib import Path
from typing import Any

import click

from learnmart.cli.common import market_option, refuse_overwriting, say, say_saved
from learnmart.cli.mapping import given_mapping, map_option, mapped
from learnmart.cli.reading import Reading, read, reading_options
from learnmart.errors import UsageError
from learnmart.market.client import Market

_SOME = click.IntRange(1)

interval_option = click.option(
    "--interval",
    type=float,
    metavar="SHARE",
    help="For a number, add `low` and `high`, which hold this share of true values.",
)
unknown_codes_option = click.option(
    "--allow-unknown-codes", is_flag=True, help="Predict even if the model knows none of a column's codes."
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
@interval_option
@unknown_codes_option
@map_option
@reading_options
@market_option
def export(
    market: Market,
    name: str,
    output: Path,
    form: Any,
    data: Path | None,
    interval: float | None,
    allow_unknown_codes: bool,
    map_file: Path | None,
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
    from learnmart.deployment import exporting

    for source in filter(None, (Path(name), data, map_file)):
        refuse_overwriting(source, output)
    model = mapped(market.open_model(name), given_mapping(map_file))
    if allow_unknown_codes:
        model = model.allowing_unknown_codes()
    rows = data and read(data, reading, like=model.manifest.inputs).data
    path, agreement = exporting.export(model, output, format=form, X=rows, coverage=interval)
    said = f"Saved the folder {path}." if path.is_dir() else f"Saved {path}."
    compared = f"{agreement.rows:,} {'of your' if data else 'made-up'} rows"
    said += f" On {compared} it differs from the model by at most {agreement.largest_difference:.1g}."
    if (path / "example.py").is_file():
        said += f" Its tokenizer is outside the graph: see {path / 'example.py'}."
    say_saved(path, said)


@click.command(context_settings={"show_default": True})
@click.argument("names", metavar="REF|FILE.lw...", nargs=-1, required=True)
@click.option("--host", "address", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="0 takes a free one.")
@click.option(
    "--token",
    metavar="TOKEN",
    envvar="LEARNMART_HOST_TOKEN",
    help="Require this of clients. Default: LEARNMART_HOST_TOKEN.",
)
@click.option("--no-token", is_flag=True, help="Serve anyone who can reach an address other than loopback.")
@click.option("--max-body", type=_SOME, default=16, metavar="MB", help="The largest request.")
@click.option("--max-rows", type=_SOME, default=10_000, metavar="N", help="The most rows in one.")
@interval_option
@unknown_codes_option
@click.option(
    "--market", "location", metavar="FOLDER|URL", help="The market of any REF. Its token is LEARNMART_TOKEN."
)
def host(
    names: tuple[str, ...],
    address: str,
    port: int,
    token: str | None,
    no_token: bool,
    max_body: int,
    max_rows: int,
    interval: float | None,
    allow_unknown_codes: bool,
    location: str | None,
) -> None:
    """Serve models over the Open Inference Protocol (KServe v2), each under its file's stem.

    POST tensors to /v2/models/NAME/infer, or plain JSON records to /v2/models/NAME/predict.
    Logs go to standard error, as JSON lines, and hold no rows.

    \b
    Example:
      learnmart host churn.lw reviews.lw --port 8080
    """
    from learnmart.server import running
    from learnmart.server.hosting.app import create_app

    stems = [
        Path(name).stem if name.lower().endswith(".lw") else Path(name).name.partition("@")[0]
        for name in names
    ]
    if twice := sorted({stem for stem in stems if stems.count(stem) > 1}):
        raise UsageError(f"Two models would be named {twice[0]!r}. Save one under another name.")
    if token is not None and not token.strip():
        raise UsageError("The token is empty. Give one, or leave out --token.")
    if token is not None and no_token:
        raise UsageError("There is a token, from --token or LEARNMART_HOST_TOKEN. Drop it, or --no-token.")
    with Market(location) as market:
        models = {stem: market.open_model(name) for stem, name in zip(stems, names, strict=True)}
    if allow_unknown_codes:
        models = {stem: model.allowing_unknown_codes() for stem, model in models.items()}
    app = create_app(models, token=token, max_body_bytes=max_body << 20, max_rows=max_rows, coverage=interval)
    with running.listen(address, port) as listener:
        if not (token or no_token or ipaddress.ip_address(listener.getsockname()[0]).is_loopback):
            raise UsageError(
                f"Anyone who can reach {address} could use the models. Add --token, or --no-token."
            )
        say(f"Hosting {', '.join(stems)} at {running.address_of(listener)}")
        running.serve(app, listener)

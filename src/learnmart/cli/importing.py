"""`import`."""

from typing import Any

import click

from learnmart.cli.common import json_option, market_option, print_json, print_table, say
from learnmart.data.names import counted
from learnmart.errors import ModelError
from learnmart.market.client import Market


@click.command("import")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--owner", required=True, help="The part of each name before its slash.")
@click.option(
    "--trust-pickle", is_flag=True, help="Open joblib and pickle files, which runs their code here."
)
@click.option("--license", metavar="ID", help="The licence of the models that state none.")
@click.option("--tag", "tags", multiple=True, help="A word to find them by. Repeatable.")
@json_option
@market_option
def import_(market: Market, sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Publish the models in a folder, on the Hugging Face Hub or in an MLflow registry, with no rows.

    A folder may hold .lw, ONNX, joblib, pickle, skops, torch, LightGBM and XGBoost files, and MLflow and
    Hugging Face folders.
    It goes on past a model that fails, and a second run makes no copies.

    \b
    Examples:
      learnmart import models/ --owner acme --trust-pickle
      learnmart import hf://microsoft/resnet-50 hf://google/vit-base-patch16-224 --owner public
      learnmart import mlflow:sqlite:///mlflow.db --owner acme
    """
    from learnmart.market.importing import import_models

    outcomes = import_models(market, sources, **options)
    if as_json:
        print_json({"models": outcomes})
    else:
        print_table(
            ["Model", "Learnware", "State"], ([each.source, each.ref, each.state] for each in outcomes)
        )
    if failed := [each for each in outcomes if each.problem]:
        for each in () if as_json else failed:
            say(f"\n{each.source}: {each.problem}")
        raise ModelError(
            f"{len(failed):,} of {counted(len(outcomes), 'model')} failed. Mend them and run this again, "
            "or give one further options with `learnmart publish OWNER/NAME --model FILE`."
        )

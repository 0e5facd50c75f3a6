"""`encoders`."""

from collections.abc import Sequence

import click

from learnmart.cli.common import json_option, market_option, print_json, print_table, say
from learnmart.market.client import Market


@click.command()
@click.option(
    "--add", "added", multiple=True, metavar="NAME", help="A name, Hugging Face id or folder. Repeatable."
)
@json_option
@market_option
def encoders(market: Market, added: Sequence[str], as_json: bool) -> None:
    """List the encoders that a market hands out, so that its users need no other download.

    Publishing adds a learnware's encoder by itself. For a closed network, add them beforehand.

    \b
    Example:
      learnmart encoders --add english --add dinov2
    """
    for name in added:
        market.install_encoder(name)
    fields = ("name", "kind", "dimensions", "space")
    held = [{field: getattr(each, field) for field in fields} for each in market.encoders()]
    if as_json:
        print_json({"encoders": held})
    elif held:
        print_table([field.title() for field in fields], (list(each.values()) for each in held))
    else:
        say("The market holds no encoders. Add one with: learnmart encoders --add english")

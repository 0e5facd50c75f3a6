"""`specnet train`."""

from pathlib import Path
from typing import Any

import click

from learnmart.cli.common import encoder_option, json_option, market_option, note, print_json, say
from learnmart.cli.reading import data_argument, read, reading_options
from learnmart.market.client import Market


@click.group()
def specnet() -> None:
    """Train the market's specification generator."""


@specnet.command()
@data_argument
@click.option("--label", metavar="COLUMN", help="The column of classes. Subfolders are classes already.")
@click.option("--group", metavar="COLUMN", help="Make each pair of this column and the label a class.")
@click.option(
    "--network",
    type=click.Choice(["features", "conv"]),
    default="features",
    show_default=True,
    help="Learn over the encoder's features, or from pixels with a convolutional network.",
)
@click.option("--steps", type=click.IntRange(1), help="Training steps. Default: 400, or 3000 for conv.")
@click.option(
    "--rows-per-class",
    type=click.IntRange(10),
    default=1000,
    show_default=True,
    help="Use at most this many.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes all that is random."
)
@click.option(
    "--checkpoint",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save progress here. The same command resumes from it.",
)
@encoder_option
@reading_options
@json_option
@market_option
def train(
    market: Market,
    data: Path,
    label: str | None,
    group: str | None,
    encoder: str | None,
    reading: Any,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train SpecNet on labelled data and install it in the market. Needs learnmart[torch].

    It is published like a model: the market's readers get its weights and a mean of each class.

    \b
    Examples:
      learnmart specnet train pictures/
      learnmart specnet train reviews.csv --label sentiment --group shop
    """
    from learnmart.search.specnet.training import train_generator

    corpus = read(data, reading, label=label, group=group, labelled=True)
    # A market that cannot be opened should say so before the training, not after it.
    market.generators()
    chosen = market.encoder(corpus.data, encoder)
    generator = train_generator(corpus.data, corpus.labels, groups=corpus.groups, encoder=chosen, **settings)
    if chosen.parts:
        market.install_encoder(chosen)
    market.install_generator(generator)

    classes, calibration = len(generator.class_means), generator.calibration
    if as_json:
        print_json({"space": generator.space, "classes": classes, "calibration": calibration})
        return
    say(f"Installed generator {generator.space[:12]}, trained on {classes} classes.")
    if calibration.seen_weight:
        say("The default search uses it for data of these classes, where it helped on held-out rows.")
    else:
        say("It showed no gain over the summary on held-out rows, so only --method specnet ranks by it.")
    note("Learnwares already in the market stay findable. Owners add a vector with `learnmart respecify`.")

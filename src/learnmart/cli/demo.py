"""`demo`."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from learnmart.cli.browse import predicts
from learnmart.cli.common import note, print_table, say
from learnmart.demo import story
from learnmart.demo.digits import Digits
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.models.model import Model

# In the working folder, since the demo's own is deleted on Ctrl-C.
_MODEL, _ANSWERS = Path("demo-digits.lw"), Path("demo-digits.answers.json")
_PICTURES = Path("demo-digits.pictures")


@click.command()
@click.option(
    "--market", "location", metavar="FOLDER", help="Keep the demo market here. Default: discard it."
)
@click.option("--web", is_flag=True, help="Then open the market's pages and the labelling page.")
@click.option("--no-open", is_flag=True, help="With --web, print the addresses and open no browser.")
def demo(location: str | None, web: bool, no_open: bool) -> None:
    """Fill a market with digit readers, search it as a user with private pictures, and adapt.

    \b
    Example:
      learnmart demo --web
    """
    with tempfile.TemporaryDirectory() as scratch, Market(location or Path(scratch, "market")) as market:
        say(f"1. {len(story.OWNERS)} owners each publish a model that reads a few handwritten digits.")
        story.fill(market)
        if location:
            note(f"{location} compares pictures as thumbnails. Use another market for photographs.")

        pool, held_out = story.user_rows()
        say(
            f"\n2. You have {len(pool.labels)} unlabelled pictures of {', '.join(story.USER_DIGITS)}. "
            "A search sends only their specification.\n"
        )
        hits = market.search(pool.pictures)
        by_specnet = {hit.ref: hit.distance for hit in market.search(pool.pictures, method="specnet")}
        print_table(
            ["Learnware", "Distance", "SpecNet alone", "Fits", "Reads"],
            (
                [
                    hit.ref,
                    hit.distance,
                    by_specnet.get(hit.ref),
                    "yes" if hit.fits else "no",
                    predicts(hit, 5),
                ]
                for hit in hits[:5]
            ),
        )

        models = [market.load(hit.ref) for hit in hits]
        say(
            f"\n3. No model reads all your digits, so you label a few. Accuracy on {len(held_out.labels)} "
            f"other pictures, mean of {story.REPEATS} runs:\n"
        )
        curves = (story.learning_curve(pool, held_out, sources) for sources in (models, []))
        print_table(["Labels", "With the market", "From scratch"], zip(story.BUDGETS, *curves, strict=True))

        if web:
            _open_pages(market, pool, models, open_browser=not no_open)
            _offer_trial(held_out)
        else:
            say("\nNext: `learnmart demo --web` to label in a browser, or `learnmart --help`.")


def _open_pages(market: Market, pool: Digits, models: Sequence[Model], *, open_browser: bool) -> None:
    from learnmart.server.app import create_app
    from learnmart.server.labelling import serve_labelling
    from learnmart.server.running import serving

    with closing(open_stored(market.location)) as stored, serving(create_app(stored)) as address:
        say(f"\nThe market is at {address}")
        if open_browser:
            click.launch(address)
        reuse = story.start_adapting(pool, models, state=_ANSWERS)
        serve_labelling(reuse, output=_MODEL, budget=story.BUDGETS[-1], port=0, open_browser=open_browser)
    if reuse.labels_used:
        reuse.model().save(_MODEL)
        note(f"Your answers are in {_ANSWERS}. Run the demo here again to go on, or delete that file.")


def _offer_trial(held_out: Digits) -> None:
    if _MODEL.exists():
        count = story.leave_pictures(held_out, _PICTURES)
        say(f"\nYour model is {_MODEL}. Try it on {count} pictures that it has not seen:\n")
        say(f"  learnmart predict {_MODEL} {_PICTURES}")
        say(f"  learnmart evaluate {_MODEL} {_PICTURES}")

"""`publish`, `respecify` and `yank`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.filesize import decimal as file_size

from learnmart.cli.browse import predicts
from learnmart.cli.common import encoder_option, json_option, market_option, note, print_json, say
from learnmart.cli.help import GroupedCommand, option_group
from learnmart.cli.reading import Reading, data_argument, read, reading_options
from learnmart.cli.search import epsilon_option, exact_option, rkme_option
from learnmart.data.names import list_names
from learnmart.data.schema import Schema, name_key
from learnmart.data.tasks import TASKS
from learnmart.errors import DataError, UsageError
from learnmart.market.client import Market
from learnmart.market.protocol import Listing, Reference, Submission
from learnmart.models.format.archive import read_archive
from learnmart.specs.disclosure import describe_specification
from learnmart.validation import split_names

if TYPE_CHECKING:
    from learnmart.data.reading import Loaded

_own_option = option_group("Your own model")
_label_option = click.option(
    "--label", metavar="COLUMN", help="The column to predict. A folder uses its subfolders."
)


def _json_object(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> dict[str, Any] | None:
    try:
        return None if text is None else dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise click.BadParameter('write a JSON object, such as {"mean": [0.5, 0.5, 0.5]}.') from error


@click.command(cls=GroupedCommand)
@click.argument("name", metavar="OWNER/NAME")
@click.argument("data", metavar="[DATA|FILE.lw]", required=False, type=click.Path(path_type=Path))
@_label_option
@click.option(
    "--model",
    "model_file",
    type=click.Path(),
    help="Your model: ONNX, .lw, joblib, hf://ORG/NAME or a Hugging Face folder. Default: train one.",
)
@_own_option(
    "--trust-pickle", is_flag=True, help="Open your joblib or pickle file, which runs its code here."
)
@_own_option("--classes", metavar="A,B", help="The classes of an ONNX model's outputs, in their order.")
@_own_option("--pixels", metavar="JSON", callback=_json_object, help="An ONNX image model's preprocessing.")
@_own_option("--allow-rows", is_flag=True, help="Publish a model even though it may show training rows.")
@click.option(
    "--test",
    "test_file",
    type=click.Path(path_type=Path),
    help="Score it on these labelled rows, which it has not seen.",
)
@click.option("--task", type=click.Choice(list(TASKS)), help="Default: worked out.")
@click.option("--description", default="", help="What it predicts, and from what.")
@click.option("--license", metavar="ID", help="Its licence, such as MIT or CC-BY-4.0.")
@click.option("--tag", "tags", multiple=True, help="A word to find it by. Repeatable.")
@encoder_option
@rkme_option
@epsilon_option
@exact_option
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For training.")
@click.option("--dry-run", is_flag=True, help="Say what would leave this machine, and send nothing.")
@reading_options
@json_option
@market_option
def publish(
    market: Market,
    name: str,
    data: Path | None,
    label: str | None,
    model_file: str | None,
    trust_pickle: bool,
    classes: str | None,
    pixels: dict[str, Any] | None,
    test_file: Path | None,
    dry_run: bool,
    reading: Reading,
    as_json: bool,
    **options: Any,
) -> None:
    """Publish a model with the specification of its data. The rows stay here.

    With --model, the rows need no labels. With no rows at all, the specification is inferred from the model.

    \b
    Examples:
      learnmart publish acme/reviews reviews.csv --label sentiment --license MIT
      learnmart publish acme/churn customers.xlsx --label left --model churn.onnx --dry-run
      learnmart publish acme/churn train.csv --label left --model churn.onnx --test test.csv
      learnmart publish acme/photos photos/ --model hf://microsoft/resnet-50
      learnmart publish acme/old-churn --model churn.joblib --trust-pickle
      learnmart publish me/adapted mine.lw
      learnmart publish me/adapted unlabelled.csv --model mine.lw
    """
    Reference.parse(name)
    if model_file is None and (trust_pickle or classes or pixels):
        raise UsageError(
            "--trust-pickle, --classes and --pixels describe your own model. Name it with --model."
        )
    if data and data.suffix.lower() == ".lw":
        if model_file:
            raise UsageError("A .lw file carries its own model and specification. Leave out --model.")
        data, model_file = None, str(data)
    if data is None and label and not test_file:
        raise UsageError("--label names a column of DATA or of --test. Give one, or leave out --label.")
    stored = read_archive(model_file).manifest if model_file and model_file.lower().endswith(".lw") else None
    like = stored.inputs if stored else None
    reading = reading | {"task": stored.task if stored else options["task"]}
    loaded = data and _read_rows(data, reading, label, like, optional=bool(model_file))
    model = None
    if model_file is not None:
        from learnmart.conversion.files import load_model_file
        from learnmart.data.labels import classes_of

        # The labels show which commas are part of a name.
        known = classes_of(loaded.labels) if loaded and loaded.labels is not None else ()
        names = split_names(classes, known) if classes else None
        model = load_model_file(model_file, trust_pickle=trust_pickle, classes=names, pixels=pixels)
    training, test = (None, None), None
    if data and loaded:
        loaded = _read_for(model, loaded, data, reading, label)
        like, (training, test) = loaded.data.schema, _split(loaded)
    if test_file:
        held_out = read(test_file, reading, label=label, like=like, labelled=True)
        test = held_out.data, held_out.labels
    submission = market.prepare(name, *training, model, test=test, **options)
    if dry_run:
        print_disclosure(submission, as_json)
    elif as_json:
        print_json(market.submit(submission))
    elif not (listing := market.submit(submission)).yanked:
        _print_published(listing, submission)


def _print_published(listing: Listing, submission: Submission) -> None:
    say(f"Published {listing.ref} ({file_size(listing.size)}). It predicts {predicts(listing)}.")
    if listing.inferred:
        say(f"Its specification is inferred. `learnmart respecify {listing.ref} DATA` gives it a real one.")
    if agreement := submission.manifest.agreement:
        rows = "made-up rows" if listing.inferred else "rows"
        say(
            f"It agrees with your original on {agreement.same:.1%} of {agreement.rows:,} {rows}; "
            f"the largest difference is {agreement.largest_difference:.1g}."
        )
    if listing.score:
        interval = ", with its 95% interval" if listing.score.interval else ""
        say(f"Score on held-out rows{interval}: {listing.score}.")
    else:
        say("It has no score. --test FILE gives it one, from labelled rows that it has not seen.")


def _read_rows(
    data: Path, reading: Reading, label: str | None, like: Schema | None, *, optional: bool
) -> "Loaded":
    """With their labels, unless those are `optional` and the file has none of its own."""
    if label or not optional:
        return read(data, reading, label=label, like=like, labelled=True)
    if like is None:  # a .lw file is labelled only on request
        with suppress(UsageError, DataError):
            return read(data, reading, labelled=True)
    return read(data, reading, like=like)


def _split(loaded: "Loaded") -> tuple[tuple[Any, Any], tuple[Any, Any] | None]:
    """The rows and labels to learn from and, in a folder with splits, those that it sets aside for a test."""
    from learnmart.evaluation.testing import FEWEST_ROWS

    splits = loaded.splits or []
    training = sorted({name for name in splits if "train" in name.lower()})
    others = sorted(set(splits) - {*training, ""})
    test = [name for name in others if "test" in name.lower()] or others
    if not training or loaded.labels is None or sum(name in test for name in splits) < FEWEST_ROWS:
        return (loaded.data, loaded.labels), None
    note(f"Learning from {list_names(training)} alone, and scoring on {list_names(test)}.")

    def rows_in(names: list[str]) -> tuple[Any, Any]:
        assert loaded.labels is not None
        rows = [row for row, split in enumerate(splits) if split in names]
        return loaded.data.take(rows), loaded.labels[rows]

    return rows_in(training), rows_in(test)


def _read_for(model: Any, loaded: "Loaded", data: Path, reading: Reading, label: str | None) -> "Loaded":
    """The owner's rows, with the id columns that their model was fitted with."""
    fitted_with = getattr(getattr(model, "estimator", model), "feature_names_in_", ())
    if needed := [name for name in loaded.id_columns if name_key(name) in map(name_key, fitted_with)]:
        keep = (*reading.get("keep", ()), *needed)
        return read(data, reading | {"keep": keep}, label=label, labelled=loaded.labels is not None)
    return loaded


def print_disclosure(submission: Submission, as_json: bool) -> None:
    from learnmart.models.disclosure import describe_model
    from learnmart.models.model import Model

    card = submission.card
    stated = {"Description": card.description, "Licence": card.license, "Tags": ", ".join(card.tags)}
    sections = {
        "listing": [
            f"Name: {submission.reference}",
            *(f"{key}: {text}" for key, text in stated.items() if text),
        ],
        "model": describe_model(Model(submission.manifest, submission.parts)),
        "specification": describe_specification(submission.specification),
    }
    if as_json:
        print_json(sections)
        return
    say("Nothing was sent. Publishing would send:")
    for title, lines in sections.items():
        say(f"\nThe {title}")
        for line in lines:
            say(f"  {line}")


@click.command(cls=GroupedCommand)
@click.argument("ref")
@data_argument
@_label_option
@exact_option
@reading_options
@json_option
@market_option
def respecify(
    market: Market, ref: str, data: Path, label: str | None, exact: bool, reading: Reading, as_json: bool
) -> None:
    """Replace a version's inferred specification, or give it a vector from the market's newest generator.

    Use the rows that it learnt from. To replace one, they need no labels.
    The model and its version number stay as they are.

    \b
    Example:
      learnmart respecify acme/reviews@1 reviews.csv --label sentiment
    """
    listing = market.show(ref)
    # An adapted model was specified by its pool, which has no labels.
    loaded = read(
        data,
        reading,
        label=label,
        like=listing.inputs,
        task=listing.task,
        labelled=not (listing.sources or listing.inferred),
    )
    changed = market.respecify(listing.ref, loaded.data, loaded.labels, exact=exact)
    if as_json:
        print_json(changed)
    elif listing.inferred:
        say(f"{listing.ref} now has a specification of its rows.")
    else:
        say(f"{listing.ref} now has a vector from the market's newest generator.")


@click.command()
@click.argument("ref")
@click.option("--undo", is_flag=True, help="Put it back.")
@json_option
@market_option
def yank(market: Market, ref: str, undo: bool, as_json: bool) -> None:
    """Take a version out of search. It still loads by its exact reference.

    \b
    Example:
      learnmart yank acme/reviews@1
    """
    listing = market.yank(ref, undo=undo)
    if as_json:
        print_json(listing)
    else:
        say(f"{listing.ref} is back in search." if undo else f"Yanked {listing.ref}. --undo puts it back.")

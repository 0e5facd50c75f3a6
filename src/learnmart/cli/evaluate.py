"""`evaluate` and `tune`."""

from __future__ import annotations

import shutil
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from learnmart.cli.common import (
    json_option,
    market_option,
    metric_options,
    print_json,
    print_table,
    refuse_overwriting,
    say,
    say_saved,
)
from learnmart.cli.help import GroupedCommand
from learnmart.cli.mapping import advising_map, given_mapping, map_option, mapped
from learnmart.cli.reading import Reading, data_argument, read, reading_options
from learnmart.data.schema import label_key
from learnmart.data.text import clean_text
from learnmart.errors import UsageError
from learnmart.models.intervals import LEVEL

if TYPE_CHECKING:
    from learnmart.data.reading import Loaded
    from learnmart.market.client import Market
    from learnmart.models.format.manifest import Manifest
    from learnmart.models.model import Model

FILE = click.Path(dir_okay=False, path_type=Path)

_model_argument = click.argument("name", metavar="REF|FILE.lw")
_label_option = click.option(
    "--label", metavar="COLUMN", help="The column of true answers. Pictures may use subfolders."
)
_independent_option = click.option(
    "--independent",
    is_flag=True,
    help="Every row is a case of its own, even if equal to a training row or another.",
)


@click.command(cls=GroupedCommand)
@_model_argument
@data_argument
@_label_option
@metric_options
@click.option("--level", default=LEVEL, show_default=True, help="The intervals' confidence level.")
@click.option("--report", type=FILE, metavar="FILE.html", help="Draw the curves and the worst mistakes.")
@click.option("--against", metavar="REF|FILE.lw", help="Compare with this model on the same rows.")
@click.option("--differences", type=FILE, help="Write the rows on which the two models differ, as a table.")
@_independent_option
@map_option
@reading_options
@json_option
@market_option
def evaluate(
    market: Market,
    name: str,
    data: Path,
    label: str | None,
    against: str | None,
    differences: Path | None,
    map_file: Path | None,
    reading: Reading,
    as_json: bool,
    **options: Any,
) -> None:
    """Score a model on labelled rows, beside the baseline that ignores them.

    `hf://ORG/NAME` is a Hugging Face classifier.

    \b
    Examples:
      learnmart evaluate mine.lw checked.csv --label sentiment
      learnmart evaluate mine.lw checked.csv --label status --positive fraud --report report.html
      learnmart evaluate new.lw checked.csv --label status --against last.lw
    """
    from learnmart.data.writing import write_table
    from learnmart.evaluation import scoring, summary

    if differences and not against:
        raise UsageError("--differences lists where two models differ. Name the other with --against.")
    if (report := options["report"]) and differences and report.resolve() == differences.resolve():
        raise UsageError("--report and --differences name one file. Give each its own.")
    for output in filter(None, (report, differences)):
        for source in (data, Path(name), Path(against or name), map_file or data):
            refuse_overwriting(source, output)

    mapping = given_mapping(map_file)
    model = mapped(market.open_model(name), mapping)
    other = market.open_model(against) if against else None
    loaded = _labelled(name, model, data, reading, label)
    assert loaded.labels is not None
    if against and other:
        other = mapped(other, mapping and mapping.of_columns(other.manifest.inputs.columns))
        same = other.manifest.inputs == model.manifest.inputs
        theirs = loaded if same else _labelled(against, other, data, reading, label)
        other = _in_their_words(other, loaded.labels)
        options["against"] = scoring.Rival(other, theirs.data, _called(against, other))
    model, title = _in_their_words(model, loaded.labels), f"{_called(name, model)} on {clean_text(data.name)}"
    scores = scoring.evaluate(model, loaded.data, loaded.labels, ids=loaded.ids, name=title, **options)
    if differences and scores.comparison:
        write_table(differences, [scores.comparison.table()], private=True)
    if as_json:
        print_json(scores)
        return
    details = summary.details(scores, shutil.get_terminal_size().columns)
    for table in (summary.score_table(scores), *details.values()):
        if table.lines:
            print_table(*table)
            say()
    say("\n".join(summary.findings(scores)))
    if scores.comparison:
        say()
        print_table(*summary.comparison_table(scores, scores.comparison))
        say("\n".join(["", *summary.comparison_findings(scores, scores.comparison)]))
        if differences:
            say_saved(differences, f"Saved the rows on which they differ as {differences}.")
        elif scores.comparison.differing:
            say("--differences FILE.csv lists the rows on which they differ.")
    if report:
        say_saved(report, f"Saved the report as {report}.")


def _labelled(name: str, model: Model, data: Path, reading: Reading, label: str | None) -> Loaded:
    with advising_map(name, data):
        manifest = model.manifest
        return read(
            data,
            reading,
            label=label,
            like=manifest.inputs,
            classes=manifest.classes,
            task=manifest.task,
            labelled=True,
        )


def _called(name: str, model: Model) -> str:
    return clean_text(Path(name).name) if Path(name).is_file() else model.ref or name


def _in_their_words(model: Model, labels: Any) -> Model:
    from learnmart.data.labels import classes_of
    from learnmart.models.synonyms import with_synonyms

    return with_synonyms(model, classes_of(labels)) if model.manifest.classes else model


@click.command(cls=GroupedCommand)
@_model_argument
@data_argument
@_label_option
@click.option("-o", "--output", required=True, type=FILE, metavar="FILE.lw", help="The tuned model.")
@click.option("--positive", metavar="CLASS", help="The class to look for. Default: the rarer of two.")
@click.option(
    "--cost", type=float, help="The threshold with the least cost, if a miss costs this many false alarms."
)
@click.option("--precision", type=float, help="The lowest threshold that keeps this precision.")
@click.option("--recall", type=float, help="The highest threshold that keeps this recall.")
@click.option(
    "--metric", metavar="NAME", help="The threshold with the best f1, balanced-accuracy or accuracy."
)
@click.option(
    "--max-error", type=float, help="Mark rows for review, so that at most this share of the rest are wrong."
)
@click.option(
    "--level", type=float, help="How sure a precision, a recall or an error rate must be. Default: 0.9."
)
@_independent_option
@map_option
@reading_options
@json_option
@market_option
def tune(
    market: Market,
    name: str,
    data: Path,
    label: str | None,
    output: Path,
    map_file: Path | None,
    reading: Reading,
    as_json: bool,
    **options: Any,
) -> None:
    """Set a model's threshold, when it abstains, or a regression's prediction intervals.

    DATA is labelled rows that the model has not seen, drawn at random from those that it will meet.

    \b
    Examples:
      learnmart tune mine.lw checked.csv --label status --positive fraud --recall 0.9 -o tuned.lw
      learnmart tune mine.lw checked.csv --label intent --max-error 0.05 -o tuned.lw
    """
    from learnmart.evaluation import scoring, tuning

    refuse_overwriting(data, output)
    refuse_overwriting(Path(name), output)
    model = mapped(market.open_model(name), given_mapping(map_file))
    loaded = _labelled(name, model, data, reading, label)
    assert loaded.labels is not None
    given = {key: value for key, value in options.items() if value is not None}
    tuned = tuning.tune(model, loaded.data, loaded.labels, **given)
    with warnings.catch_warnings(action="ignore"):  # tuning has given them all
        scores = scoring.evaluate(tuned, loaded.data, loaded.labels, independent=options["independent"])
    tuned.save(output)
    if as_json:
        stored = tuned.manifest.model_dump(
            mode="json", include={"positive", "threshold", "abstention", "margins"}
        )
        print_json({"model": str(output), **stored, "scores": scores})
        return
    for line in (f"Saved {output}.", *_effects(tuned.manifest, scores)):
        say_saved(output, line)


def _effects(manifest: Manifest, scores: Any) -> list[str]:
    lines = []
    if isinstance(manifest.threshold, tuple):
        lines.append(f"Its thresholds are {manifest.threshold_text}.")
    elif manifest.threshold is not None:
        lines.append(f"It predicts {manifest.positive} from a probability of {manifest.threshold:.3g}.")
        lines += [
            f"On these rows its precision is {one.precision:.3f} and its recall {one.recall:.3f}."
            for one in scores.classes
            if label_key(one.label) == label_key(manifest.positive)
        ]
    if abstention := manifest.abstention:
        lines.append(
            f"It marks a row for review when its prediction has a probability under {abstention.cutoff:.3g}: "
            f"{1 - scores.answered.rows / scores.rows:.1%} of these rows. With {abstention.level * 100:g}% "
            f"confidence, at most {abstention.error * 100:g}% of the others will be wrong."
        )
    if margins := manifest.margins:
        lines.append(f"`learnmart predict --interval` takes {', '.join(map(str, margins.widths))}.")
    return lines

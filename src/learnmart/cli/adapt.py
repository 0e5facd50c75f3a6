"""`learnmart adapt`: find models, ask for labels, and save the adapted model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from learnmart.cli.adapt_files import (
    answers_path,
    describe_carried,
    earlier_model,
    earlier_named_in,
    keep_starting_model,
    refuse_clashes,
    update_predictions,
)
from learnmart.cli.adapt_models import shortlist_options, starting_models
from learnmart.cli.adapt_team import (
    DEFAULT_BUDGET,
    REVIEW_ROWS,
    TeamFlags,
    prepare,
    team_options,
    write_questions,
)
from learnmart.cli.common import (
    encoder_option,
    json_option,
    market_option,
    metric_options,
    note,
    print_json,
    print_table,
    say,
)
from learnmart.cli.filters import model_filter_options
from learnmart.cli.mapping import map_option
from learnmart.cli.reading import data_argument, reading_options
from learnmart.cli.sharing import sharing_options
from learnmart.data.schema import Label, TaskName, label_key
from learnmart.data.tasks import task_of_metric
from learnmart.errors import UsageError
from learnmart.storage import is_stream
from learnmart.validation import split_names

if TYPE_CHECKING:
    from learnmart.adapt.active import ActiveReuse
    from learnmart.labels.records import Doubt
    from learnmart.market.client import Market

FILE = click.Path(dir_okay=False, path_type=Path)
INTERRUPTED = 130


@click.command()
@data_argument
@click.option("-o", "--output", required=True, type=FILE, metavar="FILE.lw", help="The adapted model.")
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    help=f"Labels to ask for in all, of everyone and in every run. Default: as before, or {DEFAULT_BUDGET}.",
)
@click.option(
    "--from", "earlier", metavar="FILE.lw", help="Carry on from this earlier model and its answers."
)
@click.option("--classes", metavar="A,B", help="Your classes. Default: the oracle's, else the first model's.")
@click.option(
    "--class-file",
    type=FILE,
    help="Your classes: a .txt file of names, or a table with the columns class and description.",
)
@click.option("--class-map", multiple=True, metavar="A=B", help="Read the models' class A as your class B.")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="Default: worked out.")
@click.option(
    "--model",
    "refs",
    multiple=True,
    metavar="MODEL",
    help="Use this model and do not search: a learnware, a .lw file or hf://ORG/NAME.",
)
@click.option("-k", "hits", type=click.IntRange(min=0), default=10, show_default=True, help="Models to use.")
@click.option("--label", metavar="COLUMN", help="The labels you already have, with gaps for the rest.")
@click.option("--oracle", metavar="COLUMN", help="Take the answers from this column instead of asking.")
@click.option(
    "--questions",
    type=FILE,
    help="Write the budget's remaining questions to this spreadsheet; a .json file is for Label Studio.",
)
@click.option(
    "--answers", type=FILE, help="Take the answers in such a spreadsheet, or in Label Studio's export."
)
@click.option("--export-labels", type=FILE, help="Write every row's label, marked as given or inferred.")
@click.option("--web", is_flag=True, help="Ask in the browser.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The page's port. Default: a free one."
)
@click.option("--no-open", is_flag=True, help="Print the page's address and do not open a browser.")
@sharing_options
@click.option(
    "--strategy", type=click.Choice(["auto", "acmr", "acmr-random"]), default="auto", show_default=True
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@shortlist_options
@team_options
@metric_options
@map_option
@encoder_option
@model_filter_options
@reading_options
@market_option
@json_option
def adapt(
    data: Path,
    output: Path,
    budget: int | None,
    earlier: str | None,
    classes: str | None,
    class_file: Path | None,
    class_map: Sequence[str],
    task: TaskName | None,
    refs: Sequence[str],
    hits: int,
    label: str | None,
    oracle: str | None,
    questions: Path | None,
    answers: Path | None,
    export_labels: Path | None,
    web: bool,
    port: int,
    no_open: bool,
    sharing: dict[str, Any],
    strategy: str,
    seed: int,
    fetching: dict[str, bool],
    team: TeamFlags,
    metric: str | None,
    positive: str | None,
    map_file: Path | None,
    encoder: str | None,
    filters: dict[str, Any],
    reading: Any,
    market: Market,
    as_json: bool,
) -> None:
    """Make the models that suit DATA your own, by labelling a few of its rows.

    Every answer is saved beside the model, in FILE.answers.json. Run the command again to resume.
    The labelled rows are kept beside it for --from, and are as private as DATA.

    \b
    Examples:
      learnmart adapt reviews.csv --classes negative,positive --budget 30 -o mine.lw
      learnmart adapt photos/ --classes cat,dog --web -o pets.lw
      learnmart adapt reviews.csv --questions todo.xlsx -o mine.lw
      learnmart adapt reviews.csv --answers todo.xlsx -o mine.lw
      learnmart adapt june.csv --from may.lw --id ticket --budget 20 -o june.lw
    """
    from learnmart.adapt.active import ActiveReuse
    from learnmart.adapt.classes import read_classes
    from learnmart.cli.adapt_labels import read_with_labels
    from learnmart.cli.asking import ask_oracle, ask_terminal, review_terminal
    from learnmart.data.labels import classes_of, infer_task, require_two_classes
    from learnmart.models.synonyms import with_synonyms

    if sum(map(bool, (oracle, web, questions))) > 1:
        raise UsageError("--oracle, --web and --questions each answer the questions. Give one of them.")
    if team.review and (oracle or web):
        raise UsageError("--review works at the terminal or with --questions. Leave out --oracle and --web.")
    if team.count and not (questions or team.review):
        raise UsageError("--count is the size of a sheet or a review. Add --questions or --review.")
    if refs and filters:
        raise UsageError("--model names the models, so there is no search to filter. Leave one out.")
    if label and label == oracle:
        raise UsageError(
            "--label gives a column's labels at once, --oracle only when asked. Give one of them."
        )
    if classes is not None and class_file:
        raise UsageError("--classes and --class-file each name the classes. Give one of them.")
    described, pairs = read_classes(class_file) if class_file else {}, _pairs(class_map)
    if web and is_stream(output):
        raise UsageError("The page saves the model many times, so a pipe will not do. Name a file.")
    state = answers_path(output, data)
    predictions = output.with_suffix(".predictions.csv") if web else None
    written = state, predictions, answers or questions, export_labels, team.export_answers
    refuse_clashes(refs, output, data, *written, map_file, class_file)
    earlier = earlier or earlier_named_in(state)
    previous = earlier_model(market, earlier, output, *written) if earlier else None
    own = [previous] if previous else []
    expected = [*described, *split_names(classes or "", ()), *(c for m in own for c in m.manifest.classes)]
    loaded, at_start = read_with_labels(data, reading, oracle, label, expected)
    if previous and click.get_current_context().get_parameter_source("hits") == ParameterSource.DEFAULT:
        hits = 0  # it holds what it took from the market
    refs = keep_starting_model(refs, output, state)
    candidates, shortlist = starting_models(
        market, loaded.data, refs, hits, encoder, map_file, filters, state, fetching
    )
    models = [*own, *(each.model for each in candidates)]
    truth, task = loaded.labels if oracle else None, task or task_of_metric(metric)
    task = task or (previous.manifest.task if previous else None)
    spellings = [each for model in models for each in model.manifest.classes]
    declared: Any = None
    if classes is not None or class_file:
        columns = [column for column in (truth, at_start) if column is not None]
        known = [each for column in columns for each in classes_of(column)] or spellings
        names = list(described or split_names(classes or "", known))
        typed = _typed(names, known)
        declared = dict(zip(typed, map(described.get, names), strict=True))
    elif truth is not None and (task := task or infer_task(truth)) == "classification":
        require_two_classes(truth)
        declared = classes_of(truth)
    reuse = ActiveReuse(
        loaded.data,
        shortlist or [each._replace(model=with_synonyms(each.model, declared or ())) for each in candidates],
        classes=declared,
        class_map=pairs,
        task=task,
        metric=metric,
        positive=positive,
        strategy=strategy,
        seed=seed,
        state=state,
        labels=at_start,
        encoder=market.encoder(loaded.data, encoder, models),
        generators=market.generators(),
        ids=loaded.ids if "id" in reading else None,
        overlap=team.overlap,
        previous=earlier if earlier and Path(earlier).is_file() else previous,
        keep_rows=not team.no_keep_rows,
    )
    for line in _class_maps(reuse):
        note(line)
    if earlier:
        note(describe_carried(reuse, earlier))
    prepare(reuse, team, budget, answers)
    if budget is None and reuse.budget is None and (questions or web or oracle or not answers):
        reuse.set_budget(DEFAULT_BUDGET)
    try:
        if questions:
            if budget == 0 and not team.review:
                raise UsageError("The budget of 0 labels is spent. Raise --budget for more questions.")
            write_questions(reuse, questions, team)
        elif team.review:
            if not as_json:
                review_terminal(reuse, team.labeller, team.count or REVIEW_ROWS)
        elif truth is not None:
            if budget != 0:
                ask_oracle(reuse, truth, team.labeller or "the oracle")
        elif web:
            from learnmart.server.labelling import serve_labelling

            serve_labelling(
                reuse,
                output=output,
                budget=budget,
                port=port,
                open_browser=not no_open,
                ids=loaded.ids,
                announce=note,
                labeller=team.labeller,
                **sharing,
            )
        elif not answers and budget != 0:
            ask_terminal(reuse, team.labeller)
    except KeyboardInterrupt:
        note(f"\nStopped. Your {reuse.labels_used:,} answers are in {state}; the same command resumes.")
        raise click.exceptions.Exit(INTERRUPTED) from None
    if team.export_answers:
        reuse.export_answers(team.export_answers, ids=loaded.ids)
    if questions and not answers:
        return
    _save(reuse, output)
    if not web:
        update_predictions(reuse, output, loaded.ids, data, *written)
    if export_labels:
        reuse.export_labels(export_labels, ids=loaded.ids)
    _report(reuse, output, state, as_json, (team.count or REVIEW_ROWS) * team.review)


def _save(reuse: ActiveReuse, output: Path) -> None:
    """Another run may answer meanwhile and save first, so the model is made again, though not for ever."""
    for _ in range(1 if is_stream(output) else 3):
        revision = reuse.revision
        reuse.model().save(output)
        if revision == reuse.revision:
            return


def _pairs(class_map: Sequence[str]) -> dict[Label, Label]:
    pairs = [tuple(side.strip() for side in pair.split("=", 1)) for pair in class_map]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise UsageError(
            "--class-map takes a model's class and yours, such as 1=fraud. Give it once for each."
        )
    return {pair[0]: pair[1] for pair in pairs}


def _class_maps(reuse: ActiveReuse) -> list[str]:
    """The class maps in use, each said once for all the models that share it."""
    sharing: dict[str, list[str]] = {}
    for each in (maps := reuse.class_maps):
        sharing.setdefault(str(each), []).append(each.model)
    lines = [f"Classes of {', '.join(dict.fromkeys(models))}: {links}." for links, models in sharing.items()]
    guess = "The first labels will settle the guesses; --class-map A=B settles them now."
    return lines + [guess] * any(each.guessed for each in maps)


def _typed(listed: Sequence[str], known: Sequence[Label]) -> list[Label]:
    """The named classes, as numbers or booleans where the data or the models have them so."""
    typed = {label_key(label): label for label in reversed(known) if not isinstance(label, str)}
    if len(set(map(label_key, listed))) < 2:
        raise UsageError(
            f"{','.join(listed)!r} names fewer than two classes. Put commas or, in a file, lines between."
        )
    if all(label_key(name) in typed for name in listed):
        return [typed[label_key(name)] for name in listed]
    return list(listed)


def _as_json(doubt: Doubt) -> dict[str, Any]:
    answers = [{**asdict(each), "at": each.at and each.at.isoformat()} for each in doubt.answers]
    return {**asdict(doubt), "answers": answers}


def _report(reuse: ActiveReuse, output: Path, state: Path, as_json: bool, review: int) -> None:
    status = reuse.status()
    if as_json:
        saved = {"model": str(output), "answers": str(state), "classes": reuse.classes}
        team = {"labellers": reuse.labellers, "held": reuse.held, "absent": reuse.absent}
        doubts = {"review": list(map(_as_json, reuse.review(review)))} if review else {}
        print_json({**saved, "proposals": reuse.proposals, **asdict(status), **team, **doubts})
        return
    known = f", beside {status.labels_at_start:,} known at the start" if status.labels_at_start else ""
    known += f", and {status.labels_carried:,} carried on" if status.labels_carried else ""
    say(f"Saved {output}, adapted with {status.labels_used:,} label{'s' * (status.labels_used != 1)}{known}.")
    say(status.choice)
    if status.score:
        say(f"Estimated {status.score}.")
    for line in (status.advice, *_class_maps(reuse)):
        say(line)
    if len(people := reuse.labellers) > 1:
        say(f"Answers: {', '.join(f'{name} {count:,}' for name, count in people.items())}.")
    if status.agreement:
        say(status.agreement)
    if status.conflicts:
        say(f"Rows with conflicting answers: {status.conflicts:,}. Settle them with --review.")
    if status.reliance:
        shares = [(each.name, each.weight or None) for each in status.reliance]
        own = 1 - sum(each.weight for each in status.reliance)
        print_table(["Relies on", "Share"], [*shares, ("your own rows", own)])

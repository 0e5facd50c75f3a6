"""`learnmart adapt`: find models, ask for labels, and save the adapted model."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

import click
from click.core import ParameterSource

from learnmart.cli.common import encoder_option, json_option, market_option, metric_options, note, same_file
from learnmart.cli.filters import model_filter_options
from learnmart.cli.help import GroupedCommand, option_group
from learnmart.cli.reading import data_argument, reading_options
from learnmart.cli.sharing import sharing_options
from learnmart.data.schema import Label, TaskName
from learnmart.errors import UsageError
from learnmart.storage import is_stream

FILE = click.Path(dir_okay=False, path_type=Path)
INTERRUPTED = 130

task_option, start_option = option_group("Your task"), option_group("What to start from")
asking_option, team_option = option_group("Other ways to answer"), option_group("Labelling as a team")
teacher_option = option_group("Teachers")
browser_option, output_option = option_group("Asking in a browser"), option_group("What is written")

_APART = {
    "each answer the questions": ("oracle", "web", "questions"),
    "do not go together, since a review is done at the terminal or with --questions": (
        "review",
        "oracle",
        "web",
    ),
    "each name the classes": ("classes", "class_file"),
    "do not go together, since one looks for more models and the other forbids it": (
        "share_classes",
        "no_fetch",
    ),
}


@click.command(cls=GroupedCommand)
@data_argument
@click.option("-o", "--output", required=True, type=FILE, metavar="FILE.lw", help="The adapted model.")
@click.option("--classes", metavar="A,B", help="Your classes. Default: the oracle's, else the first model's.")
@click.option(
    "--budget", type=click.IntRange(min=0), help="Labels to ask for in all. Default: as before, or 50."
)
@click.option("--label", metavar="COLUMN", help="The labels you already have, with gaps for the rest.")
@click.option("--web", is_flag=True, help="Ask in the browser.")
@click.option(
    "--from", "earlier", metavar="FILE.lw", help="Carry on from this earlier model and its answers."
)
@task_option("--task", type=click.Choice(get_args(TaskName)), help="Default: worked out.")
@task_option("--class-file", type=FILE, help="A .txt file of names, or a table of class and description.")
@metric_options
@start_option(
    "--model", "refs", multiple=True, metavar="MODEL", help="A learnware, a .lw file or hf://ORG/NAME."
)
@start_option("-k", "hits", type=click.IntRange(min=0), default=10, show_default=True, help="Models to find.")
@start_option("--class-map", multiple=True, metavar="A=B", help="Read the models' class A as your class B.")
@start_option(
    "--map", "map_file", type=FILE, metavar="FILE.toml", help="How your columns become the models'."
)
@start_option("--no-fetch", is_flag=True, help="Keep to the first models, even if the labels reject them.")
@start_option(
    "--share-classes", is_flag=True, help="If they do, tell the market your classes to find others."
)
@start_option("--new-search", is_flag=True, help="Do not resume with the models of the last run.")
@encoder_option
@start_option(
    "--strategy", type=click.Choice(["auto", "acmr", "acmr-random"]), default="auto", show_default=True
)
@start_option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@teacher_option(
    "--teacher",
    "teachers",
    multiple=True,
    metavar="TEACHER",
    help="column:NAME, rules in FILE.toml, a model, or the address of a language model.",
)
@teacher_option("--teacher-model", metavar="NAME", help="The language model's name at that address.")
@teacher_option("--teacher-instructions", metavar="TEXT", help="What to tell it, beside the classes.")
@teacher_option(
    "--teacher-calls",
    type=click.IntRange(min=1),
    metavar="N",
    help="Rows to ask each about. Default: 300, or 1,000 for a large classifier.",
)
@teacher_option("--send-rows-to", metavar="HOST", help="Let rows go to a language model at this host.")
@asking_option("--oracle", metavar="COLUMN", help="Take the answers from this column, for experiments.")
@asking_option("--questions", type=FILE, help="Write questions to a spreadsheet, or .json for Label Studio.")
@asking_option("--answers", type=FILE, help="Take the answers in that spreadsheet, or Label Studio's export.")
@asking_option("--review", is_flag=True, help="Go over conflicts, and the answers that the model doubts.")
@asking_option("--count", type=click.IntRange(min=1), metavar="N", help="Rows in a sheet or a review.")
@browser_option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@browser_option("--no-open", is_flag=True, help="Only print the page's address.")
@sharing_options
@team_option("--labeller", metavar="NAME", help="Who answers, or whom the sheet is for. Default: your login.")
@team_option("--overlap", type=click.FloatRange(0, 1), metavar="SHARE", help="Give these rows to two people.")
@team_option("--release", is_flag=True, help="Put the rows that the labeller holds back in the queue.")
@team_option(
    "--rename-class", metavar="OLD=NEW", multiple=True, help="Rename a class, or merge it into another."
)
@team_option("--remove-class", metavar="CLASS", multiple=True, help="Remove a class, and ask its rows again.")
@team_option("--same-rows", is_flag=True, help="The ids name the same rows, though most have changed.")
@output_option("--fine-tune", is_flag=True, help="Train the encoder too, if that helps. It takes minutes.")
@output_option("--export-labels", type=FILE, help="Every row's label, marked as given or inferred.")
@output_option("--export-answers", type=FILE, help="Every answer with its row, who gave it and when.")
@output_option(
    "--keep-rows/--no-keep-rows", default=None, help="Keep the labelled rows for --from. Default: yes."
)
@output_option("--overwrite", is_flag=True, help="Replace a model that these answers would not improve on.")
@output_option("--exact", is_flag=True, help="Add no noise to specifications. Only for public data.")
@model_filter_options
@reading_options
@market_option
@json_option
def adapt(data: Path, output: Path, **given: Any) -> None:
    """Make a model of DATA from what is already known, by labelling a few of its rows.

    Every answer is saved beside the model, in FILE.answers.json, with your choices of columns. Run the
    command again to resume. The labelled rows are kept beside it for --from, and are as private as DATA.

    \b
    Examples:
      learnmart adapt reviews.csv --classes negative,positive --budget 30 -o mine.lw
      learnmart adapt photos/ --classes cat,dog --web -o pets.lw
      learnmart adapt mail.csv --classes ham,spam --teacher rules.toml -o spam.lw
      learnmart adapt june.csv --from may.lw --id ticket --budget 20 -o june.lw
    """
    from learnmart.adapt.classes import read_classes
    from learnmart.adapt.fine_tuning import encoder_to_tune
    from learnmart.adapt.job import adapt_file, answers_path
    from learnmart.adapt.saving import check_not_tuned
    from learnmart.cli import adapt_reports, adapt_team

    flags, state = SimpleNamespace(**given), answers_path(output, data)
    _check_flags(flags, output)
    others = [data, state, flags.answers or flags.questions, flags.export_labels, flags.export_answers]
    others += [
        flags.map_file,
        flags.class_file,
        state.with_suffix(".rows.parquet"),
        output.with_suffix(".predictions.csv") if flags.web else None,
    ]
    _refuse_clashes(flags, output, [path for path in others if path])
    search = {"more": not flags.no_fetch, "share_classes": flags.share_classes, "fresh": flags.new_search}
    if click.get_current_context().get_parameter_source("hits") != ParameterSource.DEFAULT:
        search["k"] = flags.hits
    passed = ["market", "reading", "label", "oracle", "task", "metric", "positive", "encoder", "strategy"]
    passed += ["seed", "overlap", "keep_rows", "same_rows", "exact", "overwrite", "teacher_calls"]
    job = adapt_file(
        data,
        output,
        models=flags.refs,
        teachers=_teachers(flags),
        classes=read_classes(flags.class_file) if flags.class_file else flags.classes,
        class_map=_pairs(flags.class_map),
        mapping=flags.map_file,
        previous=flags.earlier,
        search=search | flags.filters,
        announce=adapt_reports.announce,
        **{name: given[name] for name in passed},
    )
    reuse, saves = job.reuse, flags.answers or not flags.questions
    if flags.fine_tune:
        encoder_to_tune(reuse.encoders, reuse.target)
    elif saves and not flags.overwrite:
        check_not_tuned(output, reuse.encoders, reuse.models)
    adapt_reports.describe_start(reuse)
    adapt_team.prepare(reuse, flags)
    try:
        adapt_team.get_answers(job, output, flags)
    except KeyboardInterrupt:
        note(f"\nStopped. Your {reuse.labels_used:,} answers are in {state}; the same command resumes.")
        raise click.exceptions.Exit(INTERRUPTED) from None
    if flags.export_answers:
        reuse.export_answers(flags.export_answers, ids=job.ids)
    if not saves:
        return
    model = reuse.save(output, overwrite=flags.overwrite, fine_tune=flags.fine_tune)
    if flags.fine_tune or not flags.web:
        adapt_reports.update_predictions(job, model, output, [path for path in others if path])
    if flags.export_labels:
        reuse.export_labels(flags.export_labels, ids=job.ids, model=model)
    adapt_reports.describe_result(reuse, output, flags)


def _check_flags(flags: SimpleNamespace, output: Path) -> None:
    def named(*names: str) -> list[str]:
        return [f"--{name.replace('_', '-')}" for name in names if getattr(flags, name) not in (None, False)]

    for reason, names in _APART.items():
        if len(both := named(*names)) > 1:
            raise UsageError(f"{' and '.join(both)} {reason}. Give one of them.")
    if flags.count and not (flags.questions or flags.review):
        raise UsageError("--count is the size of a sheet or a review. Add --questions or --review.")
    if flags.refs and (searching := named("no_fetch", "share_classes", "new_search") or flags.filters):
        purpose = "to filter" if searching is flags.filters else f"for {searching[0]}"
        raise UsageError(f"--model names the models, so there is no search {purpose}. Leave one out.")
    if flags.label and flags.label == flags.oracle:
        raise UsageError(
            "--label gives a column's labels at once, --oracle only when asked. Give one of them."
        )
    if flags.web and is_stream(output):
        raise UsageError("The page saves the model many times, so a pipe will not do. Name a file.")


def _refuse_clashes(flags: SimpleNamespace, output: Path, others: Sequence[Path]) -> None:
    """Only the adapted model may take the place of a starting one, and nothing that of last month's files."""
    if any(same_file(*pair) for pair in combinations([output, *others], 2)):
        raise UsageError("One file is named twice, and would be overwritten. Give each output its own name.")
    for teacher in map(Path, flags.teachers):
        if teacher.exists() and any(same_file(teacher, each) for each in (output, *others)):
            raise UsageError(f"{teacher} is a teacher, and would be overwritten. Name another output.")
    for ref in map(Path, flags.refs):
        if ref.exists() and (path := next((each for each in others if same_file(ref, each)), None)):
            raise UsageError(f"{path} is also this command's input. Give the output another name.")
    if flags.earlier:
        kept = [
            path
            for path in (Path(flags.earlier), Path(flags.earlier).with_suffix(".answers.json"))
            if path.is_file()
        ]
        if any(same_file(one, other) for one in kept for other in (output, *others)):
            raise UsageError(
                f"{flags.earlier} or its answers would be overwritten. Give this run's files other names."
            )


def _teachers(flags: SimpleNamespace) -> list[Any]:
    """With each address as a language model."""
    from learnmart.learn.teachers.language_models import LanguageModel

    addresses = [each for each in flags.teachers if each.lower().startswith(("http://", "https://"))]
    if not addresses and (flags.teacher_model or flags.teacher_instructions or flags.send_rows_to):
        raise UsageError(
            "--teacher-model, --teacher-instructions and --send-rows-to are for a language model. Give its "
            "address, such as --teacher http://127.0.0.1:11434/v1."
        )
    if flags.teacher_calls and not flags.teachers:
        raise UsageError("--teacher-calls is a teacher's budget. Add --teacher.")
    told = {"instructions": flags.teacher_instructions or "", "send_rows_to": flags.send_rows_to}
    return [
        LanguageModel(each, flags.teacher_model, **told) if each in addresses else each
        for each in flags.teachers
    ]


def _pairs(class_map: Sequence[str]) -> dict[Label, Label]:
    pairs = [tuple(side.strip() for side in pair.split("=", 1)) for pair in class_map]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise UsageError(
            "--class-map takes a model's class and yours, such as 1=fraud. Give it once for each."
        )
    return {pair[0]: pair[1] for pair in pairs}

"""The flags of `learnmart adapt` for labelling with other people, and what they do."""

from __future__ import annotations

import functools
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from learnmart.cli.common import Command, note
from learnmart.errors import UsageError

if TYPE_CHECKING:
    from learnmart.adapt.active import ActiveReuse
    from learnmart.labels.labeller import Labeller

DEFAULT_BUDGET, REVIEW_ROWS = 50, 30

_FLAGS: dict[str, dict[str, Any]] = {
    "labeller": {"metavar": "NAME", "help": "Who answers, or whom the sheet is for. Default: your login."},
    "overlap": {
        "type": click.FloatRange(0, 1),
        "metavar": "SHARE",
        "help": "Give this share of the rows to two people.",
    },
    "count": {
        "type": click.IntRange(min=1),
        "metavar": "N",
        "help": f"Rows in a sheet or a review. Default: the rest of the budget, or {REVIEW_ROWS}.",
    },
    "release": {"is_flag": True, "help": "Put the rows that the labeller holds back in the queue."},
    "review": {"is_flag": True, "help": "Go over conflicts, and the answers that the model doubts."},
    "rename_class": {
        "metavar": "OLD=NEW",
        "multiple": True,
        "help": "Rename a class, or merge it into another.",
    },
    "remove_class": {"metavar": "CLASS", "multiple": True, "help": "Remove a class, and ask its rows again."},
    "no_keep_rows": {"is_flag": True, "help": "Keep no labelled rows for --from, which then learns less."},
    "export_answers": {
        "type": click.Path(dir_okay=False, path_type=Path),
        "help": "Write every answer with its row, who gave it and when.",
    },
}


@dataclass(frozen=True)
class TeamFlags:
    labeller: str | None
    overlap: float | None
    count: int | None
    release: bool
    review: bool
    rename_class: tuple[str, ...]
    remove_class: tuple[str, ...]
    no_keep_rows: bool
    export_answers: Path | None


def team_options(command: Command) -> Command:
    """Add the flags, and pass the command their values as one `team` argument."""

    @functools.wraps(command)
    def with_team(*arguments: Any, **options: Any) -> Any:
        team = TeamFlags(**{field.name: options.pop(field.name) for field in fields(TeamFlags)})
        return command(*arguments, team=team, **options)

    decorated: Command = with_team
    for name, settings in reversed(_FLAGS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", name, **settings)(decorated)
    return decorated


def prepare(reuse: ActiveReuse, team: TeamFlags, budget: int | None, answers: Path | None) -> None:
    """Say where the answers stand, then make the changes that the flags ask for and import `answers`."""
    from learnmart.labels.sharing import check_name

    person = reuse.labeller(team.labeller and check_name(team.labeller))
    if reuse.labels_used:
        note(f"Resuming with the {reuse.labels_used:,} answers in {reuse.state}.")
    if reuse.absent:
        note(
            f"{reuse.absent:,} answered rows are no longer in the data, or have changed. Their answers are "
            "kept, and count again if they come back."
            + " With --id, a changed row keeps its answer."
            * (reuse.ids is None)
        )
    reuse.offer_budget(budget or None)
    if budget and reuse.budget is not None and reuse.budget != budget:
        note(f"The budget has since been set to {reuse.budget:,}. Another --budget than {budget} changes it.")
    for pair in team.rename_class:
        note(rename_class(reuse, person.name, pair))
    for label in team.remove_class:
        if reuse.current_class(label) is not None:
            before = len(reuse.answers)
            person.remove_class(label)
            note(f"Removed the class {label!r}. Its {before - len(reuse.answers):,} rows are open again.")
    if answers:
        _import(reuse, answers, team.labeller)
    if team.release:
        note(f"Put back the {person.release(everywhere=True):,} rows that {person.name} held.")


def rename_class(reuse: ActiveReuse, name: str, pair: str) -> str:
    """Carry out OLD=NEW, and say what happened. Doing it again does nothing."""
    from learnmart.data.schema import label_key

    old, _, new = (side.strip() for side in pair.partition("="))
    if not (old and new):
        raise UsageError(f"{pair!r} does not name a class and its new name. Write it as OLD=NEW.")
    keys = set(map(label_key, reuse.classes))
    if label_key(old) not in keys and label_key(reuse.current_class(old)) == label_key(
        reuse.current_class(new)
    ):
        return f"The class {old!r} is already {reuse.current_class(old)!r}."
    if label_key(new) in keys - {label_key(old)}:
        reuse.labeller(name).merge_classes([old], new)
        return f"Merged the class {old!r} into {new!r}."
    reuse.labeller(name).rename_class(old, new)
    return f"Renamed the class {old!r} to {new!r}."


def write_questions(reuse: ActiveReuse, path: Path, team: TeamFlags) -> None:
    from learnmart.labels.label_studio.tasks import configuration_path, is_task_file

    if path.exists():
        raise UsageError(f"{path} exists and may hold answers. Remove it, or name another file.")
    if (interface := configuration_path(path) if is_task_file(path) else None) and team.review:
        raise UsageError(
            "A review goes out as a sheet, not to Label Studio. End its name with .xlsx or .csv."
        )
    if interface and interface.exists():
        raise UsageError(
            f"The tasks' configuration would replace {interface}. Remove it, or name another file."
        )
    if team.review:
        rows = reuse.export_review(path, team.count or REVIEW_ROWS)
        note(f"Wrote {len(rows):,} rows to review to {path}. Fill in the right answers, then use --answers.")
        return
    person = reuse.labeller(team.labeller)
    room, out = person.room or 0, reuse.held.get(person.name, 0)
    if not room:
        raise UsageError(why_no_question(reuse, person))
    rows = reuse.export_questions(
        path, min(team.count or room, room - out if room > out else room), person.name
    )
    next_step = "Fill in its answer column, then run this with --answers."
    if interface:
        next_step = (
            f"In Label Studio, make a project with {interface} as its labelling setup and import them. "
            "Then run this with --answers and its JSON or CSV export."
        )
    note(f"Wrote {len(rows):,} questions to {path}. {next_step}")
    if (over := out + len(rows) - room) > 0:
        note(
            f"With the {out:,} other rows that {person.name} holds, that is {over:,} over the budget. Raise "
            "--budget before they all come back; --count shares a budget among sheets."
        )


def why_no_question(reuse: ActiveReuse, person: Labeller) -> str:
    if reuse.budget is not None and reuse.labels_used >= reuse.budget:
        return f"The budget of {reuse.budget} labels is spent. Raise --budget to go on."
    if not reuse.held:
        return "Every distinct row is labelled or skipped: there is nothing left to ask."
    holders = ", ".join(f"{name} holds {count:,}" for name, count in reuse.held.items())
    what, more = ("budget", "Raise --budget, or put") if person.room == 0 else ("rows", "Put")
    return f"Others have the rest of the {what}: {holders}. {more} rows back with --release --labeller NAME."


def _import(reuse: ActiveReuse, path: Path, by: str | None) -> None:
    imported = reuse.import_sheet(path, by)
    note(f"Read {imported.new + imported.known + imported.over_budget:,} answers from {path}: {imported}")
    for row in imported.conflicts[:5]:
        said = ", ".join(f"{each.label!r} ({each.by or each.source})" for each in reuse.records(row))
        note(f"  Row {row}: {said}. {reuse.answers[row]!r} stands.")
    if imported.conflicts:
        note("Settle the conflicts with --review.")
    if imported.over_budget:
        needed = reuse.labels_used + sum(reuse.held.values()) + imported.over_budget
        note(f"To take the rest, keep the sheet and run this again with --budget {needed}.")

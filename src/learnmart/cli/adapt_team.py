"""How `learnmart adapt` gets its answers, and the changes that its flags make first."""

from pathlib import Path
from types import SimpleNamespace

from learnmart.adapt.active import ActiveReuse
from learnmart.adapt.job import Job
from learnmart.cli.asking import (
    NOTHING_TO_REVIEW,
    ask_oracle,
    ask_terminal,
    rename_class,
    review_terminal,
    why_no_question,
)
from learnmart.cli.common import note
from learnmart.errors import UsageError
from learnmart.labels.label_studio.tasks import configuration_path, is_task_file
from learnmart.labels.records import quoted

DEFAULT_BUDGET, REVIEW_ROWS = 50, 30


def prepare(reuse: ActiveReuse, flags: SimpleNamespace) -> None:
    """Set the budget, change the classes, and import any answers."""
    person, budget = reuse.labeller(flags.labeller), flags.budget
    reuse.offer_budget(budget or None)
    if budget and reuse.budget is not None and reuse.budget != budget:
        note(f"The budget has since been set to {reuse.budget:,}. Another --budget than {budget} changes it.")
    for pair in flags.rename_class:
        note(rename_class(reuse, person.name, pair))
    for label in flags.remove_class:
        if reuse.current_class(label) is not None:
            before = len(reuse.answers)
            person.remove_class(label)
            freed = before - len(reuse.answers)
            note(f"Removed the class {label!r}." + (f" Its {freed:,} rows are open again." if freed else ""))
    if flags.answers:
        _import(reuse, flags.answers, flags.labeller)
    if flags.release:
        note(f"Put back the {person.release(everywhere=True):,} rows that {person.name} held.")
    asks = flags.questions or flags.web or flags.oracle or not flags.answers
    if asks and budget is None and reuse.budget is None:
        reuse.set_budget(DEFAULT_BUDGET)


def get_answers(job: Job, output: Path, flags: SimpleNamespace) -> None:
    reuse = job.reuse
    if flags.questions:
        _write_questions(reuse, flags.questions, flags)
    elif flags.review:
        if not flags.as_json:
            review_terminal(reuse, flags.labeller, flags.count or REVIEW_ROWS)
    elif flags.web:
        from learnmart.server.labelling import serve_labelling

        page = {
            "port": flags.port,
            "open_browser": not flags.no_open,
            "labeller": flags.labeller,
            **flags.sharing,
        }
        serve_labelling(reuse, output=output, budget=flags.budget, ids=job.ids, announce=note, **page)
    elif flags.budget != 0 and job.oracle is not None:
        ask_oracle(reuse, job.oracle, flags.labeller or "the oracle")
    elif flags.budget != 0 and not flags.answers:
        ask_terminal(reuse, flags.labeller)


def _write_questions(reuse: ActiveReuse, path: Path, flags: SimpleNamespace) -> None:
    if flags.budget == 0 and not flags.review:
        raise UsageError("The budget of 0 labels is spent. Raise --budget for more questions.")
    if path.exists():
        raise UsageError(f"{path} exists and may hold answers. Remove it, or name another file.")
    if (interface := configuration_path(path) if is_task_file(path) else None) and flags.review:
        raise UsageError(
            "A review goes out as a sheet, not to Label Studio. End its name with .xlsx or .csv."
        )
    if interface and interface.exists():
        raise UsageError(
            f"The tasks' configuration would replace {interface}. Remove it, or name another file."
        )
    if flags.review and not reuse.review(1):
        note(NOTHING_TO_REVIEW)
        return
    if flags.review:
        rows = reuse.export_review(path, flags.count or REVIEW_ROWS)
        note(f"Wrote {len(rows):,} rows to review to {path}. Fill in the right answers, then use --answers.")
        return
    person = reuse.labeller(flags.labeller)
    room, out = person.room or 0, reuse.held.get(person.name, 0)
    if not room:
        raise UsageError(why_no_question(reuse, person))
    rows = reuse.export_questions(
        path, min(flags.count or room, room - out if room > out else room), person.name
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


def _import(reuse: ActiveReuse, path: Path, by: str | None) -> None:
    imported = reuse.import_sheet(path, by)
    note(f"Read {imported.new + imported.known + imported.over_budget:,} answers from {path}: {imported}")
    for row in imported.conflicts[:5]:
        said = ", ".join(f"{quoted(each.label)} ({each.by or each.source})" for each in reuse.records(row))
        note(f"  Row {row}: {said}. {quoted(reuse.answers[row])} stands.")
    if imported.conflicts:
        note("Settle the conflicts with --review.")
    if imported.over_budget:
        needed = reuse.labels_used + sum(reuse.held.values()) + imported.over_budget
        note(f"To take the rest, keep the sheet and run this again with --budget {needed}.")

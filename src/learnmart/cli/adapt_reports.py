"""What `learnmart adapt` says of its start and its result."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from learnmart.adapt.active import ActiveReuse
from learnmart.adapt.job import Job
from learnmart.cli.adapt_team import REVIEW_ROWS
from learnmart.cli.common import note, print_json, print_table, same_file, say
from learnmart.cli.mapping import print_proposals
from learnmart.data.names import counted
from learnmart.labels.records import Doubt
from learnmart.mapping.models import Candidate
from learnmart.models.model import Model


def announce(news: str, models: Sequence[Candidate]) -> None:
    """Pass on the news, and the guesses that fit these models to the data's columns."""
    if news:
        note(news)
    guessed = [each for each in models if each.proposal.guesses and not each.second_choice]
    print_proposals([(each.model.ref or "The model", each.proposal) for each in guessed], aside=True)
    if guessed:
        note("To correct a guess, write it to a file with `learnmart map`, and add --map.")


def describe_start(reuse: ActiveReuse) -> None:
    for line in _class_maps(reuse):
        note(line)
    if earlier := reuse.previous:
        counts = {"of these rows": len(reuse.carried), "of the earlier rows": reuse.earlier_rows}
        found = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        answers = f"with the answers for {found}" if found else "without its rows"
        note(
            f"Carrying on from {earlier.path or earlier.model.ref}, "
            f"{answers if earlier.state else 'whose answers are not beside it'}."
        )
    if reuse.labels_used:
        note(f"Resuming with the {reuse.labels_used:,} answers in {reuse.state}.")


def describe_result(reuse: ActiveReuse, output: Path, flags: SimpleNamespace) -> None:
    status = reuse.status(history=flags.as_json)
    if flags.as_json:
        saved = {"model": str(output), "answers": str(reuse.state), "classes": reuse.classes}
        team: dict[str, Any] = {"labellers": reuse.labellers, "held": reuse.held, "absent": reuse.absent}
        if flags.review:
            team["review"] = list(map(_as_json, reuse.review(flags.count or REVIEW_ROWS)))
        print_json({**saved, "proposals": reuse.proposals, **asdict(status), **team})
        return
    known = f", beside {status.labels_at_start:,} known at the start" if status.labels_at_start else ""
    known += f", and {status.labels_carried:,} carried on" if status.labels_carried else ""
    say(f"Saved {output}, adapted with {counted(status.labels_used, 'label')}{known}.")
    say(status.choice)
    if status.score:
        say(f"Estimated {status.score}.")
    for line in (status.advice, *_class_maps(reuse)):
        say(line)
    for teacher in status.teachers:
        say(teacher)
        for rule in teacher.rules:
            say(f"  {rule}")
    if len(people := reuse.labellers) > 1:
        say(f"Answers: {', '.join(f'{name} {count:,}' for name, count in people.items())}.")
    if status.agreement:
        say(status.agreement)
    if status.conflicts:
        say(f"Rows with conflicting answers: {status.conflicts:,}. Settle them with --review.")
    if status.reliance:
        shares = [(each.name, each.weight or None) for each in status.reliance]
        own = max(1 - sum(each.weight for each in status.reliance), 0.0)
        print_table(["Relies on", "Share"], [*shares, ("your own rows", own)])


def update_predictions(job: Job, model: Model, output: Path, named: Sequence[Path]) -> None:
    """Write again the predictions that the page once saved beside `output`, unless this run `named` them."""
    path = output.with_suffix(".predictions.csv")
    if path.is_file() and output.is_file() and not any(same_file(each, path) for each in named):
        from learnmart.server.labelling.predictions import is_saved_predictions, write_predictions

        if is_saved_predictions(path):
            note(f"Brought {path} up to date.{write_predictions(path, job.reuse, model, job.ids)}")


def _class_maps(reuse: ActiveReuse) -> list[str]:
    """The class maps in use, each said once for all the models that share it."""
    sharing: dict[str, list[str]] = {}
    for each in (maps := reuse.class_maps):
        sharing.setdefault(str(each), []).append(each.model)
    lines = [f"Classes of {', '.join(dict.fromkeys(models))}: {links}." for links, models in sharing.items()]
    if any(each.guessed for each in maps):
        lines.append("The first labels will settle the guesses; --class-map A=B settles them now.")
    return lines


def _as_json(doubt: Doubt) -> dict[str, Any]:
    answers = [{**asdict(each), "at": each.at and each.at.isoformat()} for each in doubt.answers]
    return {**asdict(doubt), "answers": answers}

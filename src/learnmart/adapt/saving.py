"""Refuses a run whose model would be worse than what is there, or than the user has reason to expect."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from learnmart.adapt.credits import TEACHER
from learnmart.adapt.fine_tuning import tuned_networks
from learnmart.adapt.months.provenance import provenance_of, provenances
from learnmart.data.names import list_names
from learnmart.data.schema import Label, label_key, name_key
from learnmart.encoders.base import Encoder
from learnmart.errors import ConflictError, FormatError
from learnmart.labels.journal import stored_events, stored_settings
from learnmart.labels.log import Log
from learnmart.learn.teachers.language_models import LanguageModel
from learnmart.models.format.archive import read_archive
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.storage import is_stream

_WAY_OUT = "Choose another -o, or insist with --overwrite (overwrite=True)."


def check_replaceable(path: Path, log: Log, state: Path | None) -> None:
    """Refuse unless the file was made from these answers, and the new model will learn from most of them."""
    if is_stream(path) or not path.is_file() or not path.stat().st_size:
        return
    try:
        stored = read_archive(path)
    except FormatError as error:
        raise ConflictError(f"{path} is there already, and is not a model. {_WAY_OUT}") from error
    kept_aside = path.with_suffix(".start.lw")
    if kept_aside.is_file() and kept_aside.read_bytes() == path.read_bytes():
        return
    # Answers of format 1, and those that are in no file, do not say which models were made from them.
    unrecorded = not (stored.ref or any(provenances(log))) and _could_be_from(stored.manifest, log)
    if not (unrecorded or provenance_of(log, stored.manifest)):
        answers = f"the answers in {state}" if state else "these answers"
        raise ConflictError(
            f"{path} holds a model that was not made from {answers}: it is another model, or some of its "
            f"answers are gone. Restore them, or carry it on with --from. {_WAY_OUT}"
        )
    if log.absent > len(log.answers):
        raise ConflictError(
            f"{log.absent:,} answered rows are no longer in the data and only {len(log.answers):,} are, "
            f"so the model would be worse than {path}. Restore the data, or carry it on with --from. "
            f"{_WAY_OUT}"
        )


def sources_given(
    models: Sequence[str], teachers: Sequence[Any], class_map: Mapping[Label, Label] | None, mapping: object
) -> dict[str, list[str]]:
    """By flag, the names of what a run starts from. They serve only to tell when a later run has less."""
    given = {
        "model": list(models),
        "teacher": list(map(_teacher_name, teachers)),
        "class-map": [f"{theirs}={ours}" for theirs, ours in (class_map or {}).items()],
        "map": [str(mapping)] if isinstance(mapping, str | Path) else [],
    }
    return {flag: names for flag, names in given.items() if names}


def check_nothing_forgotten(choices: Mapping[str, Any], output: Path, state: Path, *, searches: bool) -> None:
    """Refuse `choices` that leave out what the last run had. One that `searches` wants other models."""
    before = stored_settings(state).get("reading", {})
    if "teacher" not in before and state.exists() and (saved := _saved(output)):  # as by a notebook
        names = saved.source_weights or ()
        before["teacher"] = [each.removeprefix(TEACHER) for each in names if each.startswith(TEACHER)]
    for flag in ("teacher",) if searches else ("teacher", "model", "class-map", "map"):
        if len(choices.get(flag, ())) < len(before.get(flag, ())):
            raise ConflictError(
                f"The last run on {state} had --{flag} {list_names(before[flag])}. Give the same again or, "
                "to go on with less, add --overwrite."
            )
    column, labelled = before.get("label"), name_key(choices.get("label", "")).split(",")
    dropped = column and not set(name_key(column).split(",")) <= set(labelled)
    if dropped and any(each.do == "given" and not each.carried for each in stored_events(state)):
        raise ConflictError(
            f"{state} holds labels from the column {column!r}, and they would stay. To start without them, "
            "choose another -o; to keep them, add --overwrite."
        )


def check_not_tuned(output: Path, encoders: Sequence[Encoder], models: Sequence[Model]) -> None:
    """Refuse to put a frozen model in place of a tuned one. The `models` bring their own networks along."""
    if saved := _saved(output):
        brought = {part for each in models for part in each.manifest.parts}
        if tuned_networks(saved, encoders) - brought:
            raise ConflictError(
                f"{output} is fine-tuned, and would become frozen. Add --fine-tune, or --overwrite."
            )


def _could_be_from(manifest: Manifest, log: Log) -> bool:
    answered = {label_key(each) for each in log.task.classes_in(log.answers.values())}
    return (
        manifest.task == log.task.name
        and manifest.rows is not None
        and manifest.rows <= len(log.answers)
        and {column.key for column in manifest.inputs.columns} <= set(log.keys.columns)
        and (not manifest.classes or any(label_key(log.current(x)) in answered for x in manifest.classes))
    )


def _saved(path: Path) -> Manifest | None:
    with suppress(FormatError):
        if not is_stream(path) and path.is_file():
            return read_archive(path).manifest
    return None


def _teacher_name(teacher: Any) -> str:
    """Never an address: a file that colleagues share must not say where rows go."""
    if isinstance(teacher, LanguageModel):
        return f"the address of {teacher.model}"
    return str(teacher) if isinstance(teacher, str | Path) else type(teacher).__name__

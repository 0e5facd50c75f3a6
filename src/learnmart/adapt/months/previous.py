"""Finds last month's model, and the answers beside it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from learnmart.errors import ConflictError, UsageError
from learnmart.labels.journal import stored_settings
from learnmart.labels.recorder import Recorder
from learnmart.models.model import Model
from learnmart.storage import PathLike

NAME = "the earlier model"
"""The same every month, so that the list of a model's sources neither grows nor gives file names away."""


class Previous(NamedTuple):
    model: Model
    path: Path | None
    state: Path | None


def open_previous(previous: Any, previous_state: PathLike | None, state: PathLike | None) -> Previous | None:
    """Without `previous`, the model that the answers in `state` carry on from, if they do."""
    if previous is None and previous_state is not None:
        raise UsageError("previous_state holds the answers of an earlier model. Give that as previous.")
    if previous is None and state:
        previous = _origin(state)
    if previous is None:
        return None
    if previous_state is not None and not Path(previous_state).is_file():
        raise UsageError(f"There are no answers at {previous_state}. Check the path, or leave it out.")
    path = Path(previous) if isinstance(previous, str | os.PathLike) else None
    if path is not None:
        beside = path.with_suffix(".answers.json")
        previous, previous_state = Model.load(path), previous_state or (beside if beside.is_file() else None)
    if not isinstance(previous, Model):
        raise UsageError(f"previous is a {type(previous).__name__}. Give a model, or the path of a .lw file.")
    return Previous(
        previous.replace(ref=previous.ref or NAME), path, Path(previous_state) if previous_state else None
    )


def note_origin(recorder: Recorder, previous: Previous | None) -> None:
    """Note the earlier model's file, so that a later run need not name it again."""
    if previous and previous.path and recorder.path is not None:
        with recorder.editing(), suppress(ValueError):  # on Windows, another drive has no relative path
            recorder.set(origin=os.path.relpath(previous.path.absolute(), recorder.path.parent))


def _origin(state: PathLike) -> Path | None:
    settings = stored_settings(state)
    if "previous" not in settings:
        return None
    where = "an earlier model"
    if "origin" in settings:
        path = Path(os.path.normpath(Path(state).resolve().parent / settings["origin"]))
        if path.is_file():
            return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        where = f"{path}, which is no longer there"
    raise ConflictError(
        f"The answers in {state} carry on from {where}. Without it the model would be worse: "
        "name it with --from (previous=)."
    )

"""The model and the answers that a session carries on from."""

import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from learnmart.errors import ConflictError, LearnmartWarning, UsageError
from learnmart.models.model import Model
from learnmart.reuse.session.carrying import carried_steps, steps_learnt
from learnmart.reuse.session.journal import Journal
from learnmart.reuse.session.steps import Step
from learnmart.storage import PathLike

NAME = "the earlier model"
"""The same every month, so that the list of a model's sources neither grows nor gives file names away."""


class Previous(NamedTuple):
    model: Model
    state: Path | None


def open_previous(previous: Any, state: PathLike | None) -> Previous | None:
    """The answers are in `state`, or else beside the model's file, if they are there."""
    if previous is None:
        if state is not None:
            raise UsageError("previous_state holds the answers of an earlier model. Give that as previous.")
        return None
    if state is not None and not Path(state).is_file():
        raise UsageError(f"There are no answers at {state}. Check the path, or leave it out.")
    if isinstance(previous, str | os.PathLike):
        beside = Path(previous).with_suffix(".answers.json")
        previous, state = Model.load(previous), state or (beside if beside.is_file() else None)
    if not isinstance(previous, Model):
        raise UsageError(f"previous is a {type(previous).__name__}. Give a model, or the path of a .lw file.")
    return Previous(previous.replace(ref=previous.ref or NAME), None if state is None else Path(state))


def inherited_steps(previous: Previous, journal: Journal) -> list[Step]:
    """The steps that bring the earlier answers into `journal`."""
    earlier = journal.beside(previous.state)
    same_file = earlier.path is not None and earlier.path == journal.path
    if same_file or (journal.read().opinions and steps_learnt(journal.read(), previous.model) is not None):
        raise ConflictError(
            f"The earlier model has learnt the answers in {journal.path}, which would count twice. "
            "Keep the new model and its answers under another name."
        )
    try:
        log = earlier.read()
    except ConflictError:
        warnings.warn(
            f"{previous.state} has answers by position, from an earlier learnmart, so only the model is "
            "carried on. To carry them too, first run once more on the data that they are about.",
            LearnmartWarning,
            stacklevel=3,
        )
        log = journal.beside(None).read()
    if log.opinions and log.task != previous.model.manifest.task:
        raise ConflictError(
            f"The answers in {previous.state} are for another task than the model. Move them."
        )
    return carried_steps(previous.model, log)

"""What a session takes from last month's, and what it leaves for next month's.

Each earlier label counts once: as a labelled row, beside the models that last month began with, or else
through last month's model itself. Rows teach more, but a model's file holds none.
"""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from learnmart.adapt.layers import depth, inner_models, take_out
from learnmart.data.dataset import Dataset, Table
from learnmart.data.schema import Label
from learnmart.drift.check import check_drift
from learnmart.errors import ConflictError, DataError, FormatError, LearnmartWarning, StorageError, UsageError
from learnmart.labels.carrying import Making, carried_steps, making_of
from learnmart.labels.events import Event
from learnmart.labels.journal import Journal
from learnmart.labels.kept_rows import MOST_KEPT, read_rows, rows_path, write_rows
from learnmart.labels.log import Log, Slot
from learnmart.labels.pictures import unreadable_rows, with_blanks
from learnmart.mapping.models import Candidate
from learnmart.mapping.proposal import Proposal
from learnmart.models.model import Model
from learnmart.storage import PathLike

NAME = "the earlier model"
"""The same every month, so that the list of a model's sources neither grows nor gives file names away."""
DEEP, DEEPEST, FEWEST_TO_COPY = 4, 8, 300
"""A model with so many inside each other gives way to a plain copy of it; with few rows to copy on, later."""


class Previous(NamedTuple):
    model: Model
    state: Path | None


@dataclass(frozen=True)
class Inheritance:
    """`classes` are each model's under the user's names, where those are known. `slots` are the `rows`'."""

    models: Sequence[Model | Candidate] = ()
    classes: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    steps: Sequence[Event] = ()
    rows: Dataset | None = None
    slots: Sequence[Slot] = ()
    drifted: bool = False
    """Whether the earlier model is itself the prior, and the data is unlike what it learnt from."""
    as_rows: bool = False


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


def inherit(
    previous: Previous, journal: Journal, data: Dataset, with_rows: bool, copy: Callable[[Model], Model]
) -> Inheritance:
    """What `previous` brings to `journal`. `copy` makes a plain model that answers `data` as one does."""
    model, earlier = previous.model, _earlier_log(previous, journal)
    making, fits = making_of(earlier, model), _runs_as_it_is(model, data)
    if making and fits and (found := _as_rows(previous, earlier, making, data, with_rows)):
        return found
    steps = carried_steps(model, earlier, as_rows=False)
    if not fits:
        return Inheritance([model], steps=steps)
    drifted = check_drift(model, with_blanks(data)).drifted
    if depth(model) >= (DEEP if len(data) >= FEWEST_TO_COPY else DEEPEST):
        model = copy(model).replace(ref=model.ref, license=model.license, sources=model.manifest.sources)
    # Its columns need no mapping, which would take drift for a change of units.
    return Inheritance([Candidate(model, Proposal())], steps=steps, drifted=drifted)


def note_origin(journal: Journal, previous: object) -> Log:
    """Note the earlier model's file, so that a command need not name it again. Warn if it is now left out."""
    if isinstance(previous, str | os.PathLike) and journal.path is not None:
        with journal.editing(), suppress(ValueError):  # on Windows, another drive has no relative path
            journal.set(origin=os.path.relpath(Path(previous).absolute(), journal.path.parent))
    log = journal.read()
    if previous is None and "previous" in log.settings:
        warnings.warn(
            f"The answers in {journal.path} carry on from an earlier model, which is now left out. "
            "Name it again to keep what it has learnt.",
            LearnmartWarning,
            stacklevel=3,
        )
    return log


def leave_for_next(
    journal: Journal,
    log: Log,
    model: Model,
    used: Sequence[tuple[Model, Sequence[Label]]],
    data: Dataset | None,
    rows: Mapping[int, Slot],
) -> None:
    """Note what `model` was made from. `rows` are where its labels are in `data`, which are kept if given."""
    if journal.path is None:
        return
    gone = set(unreadable_rows(data, rows)) if data is not None else ()
    kept = {str(log.opinions[slot][-1].row): row for row, slot in rows.items() if row not in gone}
    keeps = data is not None and 0 < len(kept) <= MOST_KEPT
    made = Making(
        model=model.manifest.weights_digest, steps=log.revision, inner=inner_models(model, used), kept=keeps
    )
    path, last = rows_path(journal.path), making_of(journal.read())
    # A model must not be lost for a folder that cannot be written. Next month then does without.
    with suppress(StorageError):
        written = last and last.kept and (last == made or last.steps > made.steps) and path.exists()
        if keeps and data is not None and not written:
            write_rows(path, data, kept)  # not under the lock, since shrinking photos would hold others up
        with journal.editing() as latest:
            if making_of(latest, model) != made:
                journal.append([Event("set", values={"made": made.model_dump(mode="json")})])


def _earlier_log(previous: Previous, journal: Journal) -> Log:
    earlier, own = journal.beside(previous.state), journal.read()
    same_file = earlier.path is not None and earlier.path == journal.path
    if same_file or (making_of(own, previous.model) and own.labels_used):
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
            stacklevel=4,
        )
        return journal.beside(None).read()
    if log.opinions and log.task != previous.model.manifest.task:
        raise ConflictError(
            f"The answers in {previous.state} are for another task than the model. Move them away."
        )
    return log


def _as_rows(
    previous: Previous, earlier: Log, making: Making, data: Dataset, with_rows: bool
) -> Inheritance | None:
    """None unless the rows that the model learnt from are in the data, or were kept."""
    assert previous.state is not None
    steps = carried_steps(previous.model, earlier, as_rows=True)
    log = Log(earlier.keys).after(steps)
    absent = {
        slot: [str(each.row) for each in opinions]
        for slot, opinions in log.opinions.items()
        if not isinstance(slot, int) and not any(each.learnt for each in opinions)
    }
    rows, found, path = None, dict[Slot, int](), rows_path(previous.state.resolve())
    if absent:
        if not (with_rows and making.kept and path.exists()):
            return None
        try:
            kept, places = read_rows(path, data)
        except (DataError, FormatError) as error:
            warnings.warn(f"Carrying on without the earlier rows: {error}", LearnmartWarning, stacklevel=4)
            return None
        found = {slot: places[key] for slot, keys in absent.items() for key in keys if key in places}
        rows = kept.take(list(found.values())) if found else None
    inner = [(each, take_out(previous.model, each)) for each in making.inner]
    return Inheritance(
        models=[Candidate(model, Proposal()) for _, model in inner],
        classes={model.manifest.weights_digest: each.read_as for each, model in inner},
        steps=steps,
        rows=rows,
        slots=list(found),
        as_rows=True,
    )


def _runs_as_it_is(model: Model, data: Dataset) -> bool:
    if not isinstance(data, Table):
        return True
    try:
        model.outputs(data.take(np.arange(min(len(data), 200))))
    except DataError:
        return False
    return True

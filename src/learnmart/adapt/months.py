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

from learnmart.data.dataset import Dataset, Table
from learnmart.data.schema import Label
from learnmart.errors import ConflictError, DataError, FormatError, LearnmartWarning, StorageError, UsageError
from learnmart.labels.carrying import (
    InnerModel,
    Provenance,
    carried_events,
    learnt_slots,
    provenance_of,
    provenances,
)
from learnmart.labels.events import Event
from learnmart.labels.ids import reused_ids
from learnmart.labels.journal import stored_settings
from learnmart.labels.kept_rows import KeptRows
from learnmart.labels.log import Log, Slot
from learnmart.labels.pictures import unreadable_rows
from learnmart.labels.recorder import Recorder
from learnmart.mapping.models import Candidate
from learnmart.mapping.proposal import Proposal
from learnmart.models.blueprint import Blueprint
from learnmart.models.model import Model
from learnmart.models.program import identify
from learnmart.storage import PathLike

NAME = "the earlier model"
"""The same every month, so that the list of a model's sources neither grows nor gives file names away."""
DEEP, DEEPEST, FEWEST_TO_COPY = 4, 8, 300
"""A model with so many inside each other gives way to a plain copy of it; with few rows to copy on, later."""


class Previous(NamedTuple):
    model: Model
    path: Path | None
    state: Path | None


@dataclass(frozen=True)
class Inheritance:
    """`classes` are each model's under the user's names, where those are known. `slots` are the `rows`'."""

    models: Sequence[Model | Candidate] = ()
    classes: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    events: Sequence[Event] = ()
    rows: Dataset | None = None
    slots: Sequence[Slot] = ()
    aged: bool = False
    """Whether the earlier model is itself the prior, and the data is unlike what it learnt from."""


def open_previous(previous: Any, previous_state: PathLike | None, state: PathLike | None) -> Previous | None:
    """Without `previous`, the model that the answers in `state` carry on from, if they do."""
    if previous is None and previous_state is not None:
        raise UsageError("previous_state holds the answers of an earlier model. Give that as previous.")
    if previous is None and (previous := _origin(state)) is None:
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


def inherit(
    previous: Previous, recorder: Recorder, same_rows: bool, copy: Callable[[Model], Model]
) -> Inheritance:
    """What `previous` brings to the recorder's rows. `copy` makes a plain model that agrees with one."""
    model, data, earlier = previous.model, recorder.data, _earlier_log(previous, recorder)
    kept = KeptRows(previous.state.resolve()) if previous.state else None
    others = [] if same_rows or recorder.read().settings.get("same_rows") else reused_ids(earlier, data, kept)
    if others:
        warnings.warn(
            f"{len(others):,} rows have the id of an earlier answer but other content, so they are taken for "
            "new rows. If they are the same rows, add --same-rows.",
            LearnmartWarning,
            stacklevel=3,
        )
    made, fits = provenance_of(earlier, model.manifest), _runs_as_it_is(model, data)
    learnt = learnt_slots(earlier, model.manifest)
    absent = {
        slot: [str(each.row) for each in history.events]
        for slot, history in earlier.histories.items()
        if (slot in others or not isinstance(slot, int)) and not history.learnt
    }
    rows, found = _kept(kept, data, absent) if made and made.kept and fits else (None, {})
    as_rows = bool(made and fits and (found or not absent))
    if unsaved := [slot for slot in absent if slot not in learnt and slot not in found]:
        raise ConflictError(
            f"{len(unsaved):,} answers in {previous.state} came after the model was saved, and their "
            "rows were not kept. Run that command again with --budget 0 to save them, or move that file away."
        )
    _check_nothing_lost(
        recorder,
        mark := f"{model.manifest.weights_digest} {earlier.revision} {'rows' if as_rows else 'model'}",
    )
    events = [
        Event("set", values={"previous": mark}),
        *carried_events(earlier, model.manifest, () if as_rows else learnt, others),
    ]
    if made and as_rows:
        inner = [(each, _taken_out(model, each)) for each in made.inner]
        slots = [("key", absent[slot][-1]) if slot in others else slot for slot in found]
        classes = {one.manifest.weights_digest: each.read_as for each, one in inner}
        return Inheritance([Candidate(one, Proposal()) for _, one in inner], classes, events, rows, slots)
    if not fits:
        return Inheritance([model], events=events)
    if _depth(model) >= (DEEP if len(data) >= FEWEST_TO_COPY else DEEPEST):
        model = copy(model).replace(ref=model.ref, license=model.license, sources=model.manifest.sources)
    # Its columns need no mapping, which would take drift for a change of units.
    return Inheritance([Candidate(model, Proposal())], events=events, aged=True)


def note_origin(recorder: Recorder, previous: Previous | None) -> None:
    """Note the earlier model's file, so that a later run need not name it again."""
    if previous and previous.path and recorder.path is not None:
        with recorder.editing(), suppress(ValueError):  # on Windows, another drive has no relative path
            recorder.set(origin=os.path.relpath(previous.path.absolute(), recorder.path.parent))


def leave_for_next(
    recorder: Recorder,
    log: Log,
    model: Model,
    offered: Sequence[tuple[Model, Sequence[Label]]],
    data: Dataset,
    rows: Mapping[int, Slot],
) -> None:
    """Note what `model` was made from, and keep its `rows`. The `offered` models have the user's classes."""
    if recorder.path is None:
        return
    gone, names, kept = set(unreadable_rows(data, rows)), set(_step_names(model)), recorder.kept_rows(log)
    keys = {str(log.history(slot).events[-1].row): row for row, slot in rows.items() if row not in gone}
    inner = [
        InnerModel(
            step=name,
            classes=each.manifest.classes,
            read_as=tuple(read_as),
            ref=each.ref,
            license=each.license,
            sources=each.manifest.sources,
            multilabel=each.manifest.target.independent,
        )
        for each, read_as in offered
        if (name := _step_names(each)[-1]) in names
    ]
    made = Provenance(
        model=model.manifest.weights_digest, steps=log.revision, inner=tuple(inner), kept=bool(kept and keys)
    )
    last = next(provenances(recorder.read()), None)
    # A model must not be lost for a folder that cannot be written. Next month then does without.
    with suppress(StorageError):
        if (
            kept
            and keys
            and not (last and last.kept and (last == made or last.steps > made.steps) and kept.path.exists())
        ):
            kept.replace(data, keys)  # not under the lock, since shrinking photos would hold others up
        with recorder.editing() as latest:
            if provenance_of(latest, model.manifest) != made:
                recorder.append([Event("set", values={"made": made.model_dump(mode="json")})])


def _origin(state: PathLike | None) -> Path | None:
    settings = stored_settings(state) if state else {}
    if state is None or "previous" not in settings:
        return None
    path = (
        Path(os.path.normpath(Path(state).resolve().parent / settings["origin"]))
        if "origin" in settings
        else None
    )
    if path is None or not path.is_file():
        where = f"{path}, which is no longer there" if path else "an earlier model"
        raise ConflictError(
            f"The answers in {state} carry on from {where}. Without it the model would be worse: "
            "name it with --from (previous=)."
        )
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _check_nothing_lost(recorder: Recorder, mark: str) -> None:
    then, now = recorder.read().settings.get("previous", mark).split(), mark.split()
    fewer_answers, lost_rows = int(now[1]) < int(then[1]), (then[2], now[2]) == ("rows", "model")
    if then[0] == now[0] and (fewer_answers or lost_rows):
        raise ConflictError(
            f"The answers in {recorder.path} carry on from earlier {'answers' if fewer_answers else 'rows'} "
            "that are no longer beside the earlier model. Put its .answers.json and .rows.parquet "
            "files back, or carry this model on with --from, under another -o."
        )


def _earlier_log(previous: Previous, recorder: Recorder) -> Log:
    earlier, own = recorder.beside(previous.state), recorder.read()
    same_file = earlier.path is not None and earlier.path == recorder.path
    if same_file or (provenance_of(own, previous.model.manifest) and own.labels_used):
        raise ConflictError(
            f"The earlier model has learnt the answers in {recorder.path}, which would count twice. "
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
        return recorder.beside(None).read()
    if log.histories and log.task.name != previous.model.manifest.task:
        raise ConflictError(
            f"The answers in {previous.state} are for another task than the model. Move them away."
        )
    return log


def _kept(
    kept: KeptRows | None, like: Dataset, wanted: Mapping[Slot, Sequence[str]]
) -> tuple[Dataset | None, dict[Slot, int]]:
    """Those of the `wanted` rows that were kept under one of their keys."""
    try:
        rows, places = (kept.read(like) if kept and wanted else None) or (None, {})
    except (DataError, FormatError) as error:
        warnings.warn(f"Carrying on without the earlier rows: {error}", LearnmartWarning, stacklevel=4)
        return None, {}
    found = {slot: places[key] for slot, keys in wanted.items() for key in keys if key in places}
    return rows.take(list(found.values())) if rows and found else None, found


def _runs_as_it_is(model: Model, data: Dataset) -> bool:
    if isinstance(data, Table):
        try:
            model.outputs(data.take(np.arange(min(len(data), 200))))
        except DataError:
            return False
    return True


def _taken_out(model: Model, inner: InnerModel) -> Model:
    if inner.step not in (names := _step_names(model)):
        raise FormatError(
            "The earlier answers do not fit the earlier model. Move them away to go on without."
        )
    blueprint = Blueprint()
    blueprint.model(model)
    found = blueprint.build(
        list(dict.fromkeys(names)).index(inner.step),
        task="multilabel" if inner.multilabel else "classification" if inner.classes else "regression",
        classes=inner.classes,
        sources=inner.sources,
    )
    return found.replace(ref=inner.ref, license=inner.license)


def _depth(model: Model) -> int:
    """The most graphs on any way through the model. Each adaptation adds one."""
    depths: list[int] = []
    for step in model.manifest.steps:
        depths.append(max((depths[earlier] for earlier in step.inputs), default=0) + (step.op == "graph"))
    return depths[-1]


def _step_names(model: Model) -> list[str]:
    names: list[str] = []
    for step in model.manifest.steps:
        names.append(identify(step, names))
    return names

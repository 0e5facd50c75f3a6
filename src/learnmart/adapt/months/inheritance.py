"""What a session takes from last month's.

Each earlier label counts once: as a labelled row, beside the models that last month began with, or else
through last month's model itself. Rows teach more, but a model's file holds none.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from learnmart.adapt.credits import TEACHER
from learnmart.adapt.months.previous import Previous
from learnmart.adapt.months.provenance import learnt_slots, provenance_of, provenances, taken_out
from learnmart.data.dataset import Dataset, Table
from learnmart.data.names import counted
from learnmart.data.schema import Label
from learnmart.errors import ConflictError, DataError, FormatError, LearnmartWarning
from learnmart.labels.class_names import merge_classes
from learnmart.labels.events import Event
from learnmart.labels.ids import reused_ids
from learnmart.labels.kept_rows import KeptRows
from learnmart.labels.log import Log, Slot
from learnmart.labels.recorder import Recorder
from learnmart.mapping.models import Candidate
from learnmart.mapping.proposal import Proposal
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model

DEEP, DEEPEST, FEWEST_TO_COPY = 4, 8, 300
"""A model with so many inside each other gives way to a plain copy of it; with few rows to copy on, later."""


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


def inherit(
    previous: Previous, recorder: Recorder, same_rows: bool, taught: bool, copy: Callable[[Model], Model]
) -> Inheritance:
    """What `previous` brings to the recorder's rows. `copy` makes a plain model that agrees with one.

    `taught` says whether this month has teachers.
    """
    model, data, earlier = previous.model, recorder.data, _earlier_log(previous, recorder)
    kept = KeptRows(previous.state.resolve()) if previous.state else None
    others = [] if same_rows or recorder.read().settings.get("same_rows") else reused_ids(earlier, data, kept)
    if others:
        warnings.warn(
            f"{len(others):,} rows have the id of an earlier answer but other content, so those answers go "
            "by content. If they are the same rows, add --same-rows.",
            LearnmartWarning,
            stacklevel=3,
        )
    made, fits = provenance_of(earlier, model.manifest), _runs_as_it_is(model, data)
    learnt = learnt_slots(earlier, model.manifest)
    # An answer that has lost its id may still find its row by content.
    gone = {row for row in others if earlier.keys.find(str(earlier.history(row).events[-1].row)) is None}
    absent = {
        slot: [str(each.row) for each in history.events]
        for slot, history in earlier.histories.items()
        if (slot in gone or not isinstance(slot, int)) and not history.learnt
    }
    rows, found = _kept(kept, data, absent) if made and made.kept and fits else (None, {})
    as_rows = bool(made and fits and (found or not absent))
    began_with_rows = recorder.read().settings.get("previous", "").endswith("rows")
    if _rests_on_teachers(model.manifest) and not (taught or began_with_rows):
        as_rows, found = False, {}  # the rows alone would forget what those taught
    if unsaved := [slot for slot in absent if slot not in learnt and slot not in found]:
        raise ConflictError(
            f"{counted(len(unsaved), 'answer')} in {previous.state} came after the model was saved, and "
            "cannot be carried on without it. Run that month's command again with --budget 0 to save the "
            "model, or move that file away."
        )
    mark = f"{model.manifest.weights_digest} {earlier.revision} {'rows' if as_rows else 'model'}"
    _check_nothing_lost(recorder, mark)
    events = [
        Event("set", values={"previous": mark}),
        *_carried_events(earlier, model.manifest, () if as_rows else learnt, others),
    ]
    if made and as_rows:
        inner = [(each, taken_out(model, each)) for each in made.inner]
        slots = [("key", absent[slot][-1]) if slot in others else slot for slot in found]
        classes = {one.manifest.weights_digest: each.read_as for each, one in inner}
        return Inheritance([Candidate(one, Proposal()) for _, one in inner], classes, events, rows, slots)
    if not fits:
        return Inheritance([model], events=events)
    if _depth(model) >= (DEEP if len(data) >= FEWEST_TO_COPY else DEEPEST):
        model = copy(model).replace(ref=model.ref, license=model.license, sources=model.manifest.sources)
    # Its columns need no mapping, which would take drift for a change of units.
    return Inheritance([Candidate(model, Proposal())], events=events, aged=True)


def _carried_events(
    earlier: Log, manifest: Manifest, learnt: Collection[Slot], other_rows: Collection[int]
) -> list[Event]:
    """The classes, answers and skips of `earlier`, which is read against the new rows.

    The answers for the `learnt` rows are marked so. `other_rows` have the id of an answer that is not theirs.
    """

    def carried(event: Event, slot: Slot) -> Event:
        name = None if slot in other_rows else event.id
        return replace(event, id=name, carried=True, learnt=event.learnt or slot in learnt, joined=False)

    answers = [carried(each, slot) for slot, history in earlier.histories.items() for each in history.events]
    skips = [
        replace(each, id=None if other_rows else each.id, carried=True, joined=False)
        for number, each in enumerate(earlier.events)
        if each.do == "skip" and number not in earlier.undone
    ]
    settings = [
        Event("set", values={name: each.values[name]})
        for each in earlier.events
        for name in ("columns", "overlap")
        if each.values and each.values.get(name) is not None
    ]
    changes = [
        Event("remove" if new is None else "merge", label=old, into=new, carried=True)
        for old, new in earlier.renamed.items()
    ]
    if manifest.classes:
        answered = earlier.task.classes_in(each.label for each in answers)
        changes.append(Event("declare", classes=merge_classes(earlier.classes, manifest.classes, answered)))
    changes += [
        Event("declare", label=key, phrases=said) for key, said in earlier.descriptions.items() if said
    ]
    return [*settings, *changes, *answers, *skips]


def _rests_on_teachers(manifest: Manifest) -> bool:
    return any(weight for name, weight in (manifest.source_weights or {}).items() if name.startswith(TEACHER))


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
    if any(log.settings.get("previous", "").startswith(each.model) for each in provenances(own)):
        raise ConflictError(
            f"The earlier model was itself carried on from the answers in {recorder.path}. Choose another -o."
        )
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


def _depth(model: Model) -> int:
    """The most graphs on any way through the model. Each adaptation adds one."""
    depths: list[int] = []
    for step in model.manifest.steps:
        depths.append(max((depths[earlier] for earlier in step.inputs), default=0) + (step.op == "graph"))
    return depths[-1]

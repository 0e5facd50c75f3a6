"""The record, kept with the answers, of what each saved model was made from."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from pydantic import Field

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, Record
from learnmart.errors import FormatError, StorageError
from learnmart.labels.events import Event
from learnmart.labels.log import Log, Slot
from learnmart.labels.pictures import unreadable_rows
from learnmart.labels.recorder import Recorder
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import MAX_MANIFEST_BYTES, Manifest, Source
from learnmart.models.model import Model
from learnmart.models.program import identify
from learnmart.validation import read_record


class InnerModel(Record):
    """A model inside an adapted one. `step` names its last step, and `read_as` its classes as the user's."""

    step: str
    classes: tuple[Label, ...]
    read_as: tuple[Label, ...]
    ref: str | None
    license: str | None
    sources: tuple[Source, ...]
    multilabel: bool = Field(default=False, exclude_if=lambda several: not several)


class Provenance(Record):
    """A model was made from a log's first `steps` events and these models. Its rows may be `kept`."""

    model: str
    steps: int
    inner: tuple[InnerModel, ...]
    kept: bool


def provenances(log: Log) -> Iterator[Provenance]:
    """Of each model that was made from the log, the latest first."""
    for event in reversed(log.events):
        if event.values and (made := event.values.get("made")):
            yield read_record(
                Provenance, json.dumps(made).encode(), "The file of answers", MAX_MANIFEST_BYTES
            )


def provenance_of(log: Log, manifest: Manifest) -> Provenance | None:
    return next((each for each in provenances(log) if each.model == manifest.weights_digest), None)


def learnt_slots(log: Log, manifest: Manifest) -> set[Slot]:
    """The rows whose present label the model has learnt."""
    made = provenance_of(log, manifest)
    if made is None:  # better to waste an answer than to count it twice
        return set(log.histories)
    then, task = log.until(made.steps), log.task
    return {
        slot
        for slot, history in then.histories.items()
        if log.history(slot) and task.with_classes(history.label, log.current) == log.history(slot).label
    }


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
    # The file may have the rows of this very model, or of a later one that another run has saved.
    up_to_date = last is not None and last.kept and (last == made or last.steps > made.steps)
    # A model must not be lost for a folder that cannot be written. Next month then does without.
    with suppress(StorageError):
        if kept and keys and not (up_to_date and kept.path.exists()):
            kept.replace(data, keys)  # not under the lock, since shrinking photos would hold others up
        with recorder.editing() as latest:
            if provenance_of(latest, model.manifest) != made:
                recorder.append([Event("set", values={"made": made.model_dump(mode="json")})])


def taken_out(model: Model, inner: InnerModel) -> Model:
    """One of the models that `model` was made from, as it was."""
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


def _step_names(model: Model) -> list[str]:
    names: list[str] = []
    for step in model.manifest.steps:
        names.append(identify(step, names))
    return names

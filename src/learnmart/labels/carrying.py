"""Last month's answers, as the first steps of this month's."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace

from learnmart.data.schema import Label, Record
from learnmart.errors import LearnmartWarning
from learnmart.labels.answers import merge_classes
from learnmart.labels.events import Event
from learnmart.labels.log import Log, standing
from learnmart.models.format.manifest import MAX_MANIFEST_BYTES, Source
from learnmart.models.model import Model
from learnmart.validation import read_record


class Inner(Record):
    """A model inside an adapted one. `step` names its last step, and `read_as` its classes as the user's."""

    step: str
    classes: tuple[Label, ...]
    read_as: tuple[Label, ...]
    ref: str | None
    license: str | None
    sources: tuple[Source, ...]


class Making(Record):
    """A model was made from so many of a log's `steps` and these models; and whether its rows were `kept`."""

    model: str
    steps: int
    inner: tuple[Inner, ...]
    kept: bool


def making_of(log: Log, model: Model | None = None) -> Making | None:
    """How this model, or else the latest, was made from the log; None if it was not."""
    for step in reversed(log.steps):
        if step.values and (made := step.values.get("made")):
            making = read_record(Making, json.dumps(made).encode(), "The file of answers", MAX_MANIFEST_BYTES)
            if model is None or making.model == model.manifest.weights_digest:
                return making
    return None


def carried_steps(model: Model, earlier: Log, as_rows: bool) -> list[Event]:
    """The classes, answers and skips of `earlier`, which is read against the new rows.

    Unless they are to be learnt again `as_rows`, the answers that `model` has learnt are marked.
    """
    making = making_of(earlier, model)
    # Without a record, all the answers are taken as learnt: better to waste one than to count it twice.
    then = earlier if making is None else Log(earlier.keys).after(earlier.steps[: making.steps])
    answers = []
    for slot, opinions in earlier.opinions.items():
        known = standing(then.opinions.get(slot, ()))
        learnt = not as_rows and known is not None and earlier.current(known) == standing(opinions)
        answers += [
            replace(each, carried=True, learnt=learnt or each.learnt, joined=False) for each in opinions
        ]
    skips = [
        replace(step, carried=True, joined=False)
        for number, step in enumerate(earlier.steps)
        if step.do == "skip" and number not in earlier.undone
    ]
    digest = model.manifest.weights_digest
    layouts = (step.values.get("columns") for step in earlier.steps if step.values)
    classes = [*earlier.classes, *model.manifest.classes, *(each.label for each in answers)]
    return [
        Event(
            "set",
            values={"previous": f"{digest} {earlier.revision} {'rows' if as_rows else 'model'}"},
        ),
        *(Event("set", values={"columns": columns}) for columns in layouts if columns),
        *(
            Event("remove" if new is None else "merge", label=old, into=new, carried=True)
            for old, new in earlier.renamed.items()
        ),
        *([Event("declare", classes=merge_classes(classes))] if model.manifest.classes else []),
        *(Event("declare", label=key, phrases=said) for key, said in earlier.descriptions.items() if said),
        *_without_reused_ids([*answers, *skips], earlier),
    ]


def _without_reused_ids(steps: Sequence[Event], log: Log) -> list[Event]:
    """An id that mostly leads to other content is a line number, or a customer whose row has moved on."""
    found = [(step, row) for step in steps if step.id and isinstance(row := log.slot(step), int)]
    changed = {step.id for step, row in found if row not in log.keys.alike(str(step.row))}
    if 2 * len(changed) <= len({step.id for step, _ in found}):
        return list(steps)
    warnings.warn(
        f"{len(changed):,} rows have the id of an earlier answer but other content. As that is most of them, "
        "they are taken for new rows.",
        LearnmartWarning,
        stacklevel=2,
    )
    return [replace(step, id=None) if step.id in changed else step for step in steps]

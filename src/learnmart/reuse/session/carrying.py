"""Last month's answers, as the first steps of this month's."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from learnmart.errors import LearnmartWarning
from learnmart.models.model import Model
from learnmart.reuse.session.log import Log, standing
from learnmart.reuse.session.steps import Step
from learnmart.storage import digest


def mark_of(model: Model) -> str:
    """What tells a model from any with other weights, even once it is tuned, renamed or published."""
    return digest("".join(sorted(model.manifest.parts)).encode())[:16]


def steps_learnt(log: Log, model: Model) -> int | None:
    """How many of the log's steps there were when `model` was made from it, if it was."""
    mark = mark_of(model)
    made = [step.values for step in log.steps if step.values and step.values.get("model") == mark]
    return int(str(made[-1]["steps"])) if made else None


def carried_steps(model: Model, earlier: Log) -> list[Step]:
    """The classes, answers and skips of `earlier`, which is read against the new rows."""
    count = steps_learnt(earlier, model)
    # Without a record, all the answers are taken as learnt: better to waste one than to count it twice.
    then = earlier if count is None else Log(earlier.keys).after(earlier.steps[:count])
    answers = []
    for slot, opinions in earlier.opinions.items():
        known = standing(then.opinions.get(slot, ()))
        learnt = known is not None and earlier.current(known) == standing(opinions)
        answers += [replace(each, carried=True, learnt=learnt, joined=False) for each in opinions]
    skips = [
        replace(step, carried=True, joined=False)
        for number, step in enumerate(earlier.steps)
        if step.do == "skip" and number not in earlier.undone
    ]
    layouts = (step.values.get("columns") for step in earlier.steps if step.values)
    task = model.manifest.task
    return [
        Step("set", values={"previous": mark_of(model)}),
        *(Step("set", values={"columns": columns}) for columns in layouts if columns),
        *(
            Step("remove" if new is None else "merge", label=old, into=new, carried=True)
            for old, new in earlier.renamed.items()
        ),
        *([Step("declare", classes=(*earlier.classes, *model.manifest.classes))] * (task != "regression")),
        *(Step("declare", label=key, phrases=said) for key, said in earlier.descriptions.items() if said),
        *_without_reused_ids([*answers, *skips], earlier),
    ]


def _without_reused_ids(steps: Sequence[Step], log: Log) -> list[Step]:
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

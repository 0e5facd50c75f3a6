"""Starts or resumes a file of answers, and works out the task where the user said nothing."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.data.labels import (
    as_labels,
    classes_of,
    holds_amounts,
    infer_task,
    labels_for,
    refuse_respelt_words,
)
from learnmart.data.names import list_names
from learnmart.data.schema import Label, TaskName, case_twins, class_key, label_key
from learnmart.data.spellings import common_spellings
from learnmart.data.tasks import TASKS, task_named
from learnmart.data.tasks.label_sets import LISTS, holds_sets
from learnmart.data.tasks.spelling import as_number
from learnmart.data.text import clean_text
from learnmart.errors import ConflictError, DataError, LearnmartWarning, UsageError
from learnmart.labels.answers import check_answers, known_labels
from learnmart.labels.class_names import merge_classes
from learnmart.labels.events import Event, now
from learnmart.labels.ids import reused_ids
from learnmart.labels.log import Log
from learnmart.labels.recorder import Recorder

MOST_CORRECTED = 2
"""So many changed rows keep their answers by id, even if they are most of those answered."""


def open_answers(
    recorder: Recorder,
    task: TaskName | None,
    classes: Mapping[Label, Sequence[str]],
    labels: Any,
    inherited: Sequence[Event] = (),
    *,
    same_rows: bool = False,
) -> Log:
    """Add the `classes` with their phrases, and the labels given now. `inherited` events are added once."""
    declared = merge_classes(classes)
    if declared and task and not TASKS[task].has_classes:
        raise UsageError(f"A {task} has no classes. Leave out the classes or the task.")
    with recorder.editing() as found:
        keys = found.keys
        starting = _starting_labels(labels, recorder.data, task or found.settings.get("task"), declared)
        declared = declared or _classes_told_by_case(starting.values())
        _check_same_job(found, recorder, same_rows)
        # Nothing rests on a file without answers or questions, so one about other rows can go.
        idle = not found.histories and not any(event.do == "hold" for event in found.events)
        stale = idle and found.settings.get("data") != keys.stamp
        log = Log(keys) if stale else found
        _warn_of_columns(log)

        task = task or _task_of(log, declared, list(starting.values()), recorder.model_classes)
        check_task(log, task, recorder)
        log = log.with_settings(task=task, data=log.settings.get("data", keys.stamp))
        if same_rows:
            log = log.with_settings(same_rows=keys.stamp)
        for name in declared:  # an answer must be able to name it
            log.task.among([name]).check(name)
        if declared and list(declared) != log.settings.get("declared"):
            # With no answer yet, a mistyped class can go.
            reset = {} if log.histories or "previous" in log.settings else {"classes": None}
            noted = Event("set", values={"declared": list(declared), **reset})
            log = log.after([noted, Event("declare", classes=declared)])
        if inherited and (inherited[0].values or {})["previous"] != log.settings.get("previous"):
            own = {name: log.settings[name] for name in ("overlap",) if name in log.settings}
            log = log.after(inherited).with_settings(**own)
        if inherited and not declared:
            # The earlier classes are no reason to refuse the new ones that the data's own labels have.
            named = map(log.current, log.task.classes_in(map(log.task.check, starting.values())))
            if new := merge_classes(log.classes, (x for x in named if x is not None))[len(log.classes) :]:
                log = log.after([Event("declare", classes=new)])
        merge_classes(log.classes)  # which refuses too many
        log = _with_descriptions(log.with_settings(columns=keys.columns), classes)
        log = log.after(_given_events(starting, log, recorder.classes(log)))
        if stale or recorder.outdated:
            return recorder.replace(log.events)
        return recorder.append(log.events[len(found.events) :])


def check_task(log: Log, task: TaskName, recorder: Recorder) -> None:
    """Refuse a task that the answers do not fit. Numbers that were taken for classes can become values."""
    if task == log.settings.get("task", task) or not log.histories:
        return
    wanted = task_named(task)
    labels = [each.label for history in log.histories.values() for each in history.events]
    if wanted.has_classes or log.settings.get("declared") or not all(_is_value(each) for each in labels):
        raise ConflictError(
            f"The answers in {recorder.path or 'this session'} are for {log.task.name}, not {task}. "
            "Move it away to start afresh."
        )


def refuse_amounts_as_classes(log: Log) -> None:
    """With nothing to go by at the start, the task was taken to be classification."""
    values = [as_number(each) for each in log.answers.values()] if log.task.answer == "class" else []
    if log.asked and values and np.isfinite(values).all() and holds_amounts(np.array(values)):
        raise DataError(
            "The answers look like amounts, and each would be a class. Say which they are with --task "
            "regression or --task classification (task=). They are kept."
        )


def _is_value(label: Any) -> bool:
    try:
        task_named("regression").check(label)
    except DataError:
        return False
    return not isinstance(label, bool)


def _warn_of_columns(log: Log) -> None:
    """A labeller who names other columns has other rows than the rest of the team."""
    before = log.settings.get("columns", log.keys.columns)
    changes = {
        "gained": [name for name in log.keys.columns if name not in before],
        "lost": [name for name in before if name not in log.keys.columns],
    }
    if said := " and ".join(f"{what} {list_names(names)}" for what, names in changes.items() if names):
        warnings.warn(f"Since the last run the data has {said}.", LearnmartWarning, stacklevel=4)
    if count := log.keys.without_id:
        message = f"{count:,} rows have no id or share one, so their answers go by content."
        warnings.warn(message, LearnmartWarning, stacklevel=4)


def _check_same_job(log: Log, recorder: Recorder, same_rows: bool) -> None:
    own = [each for each in log.histories.values() if not all(event.carried for event in each.events)]
    if own and not log.answers:
        lacking = [name for name in log.settings.get("columns", ()) if name not in log.keys.columns]
        cause = f" It lacks the columns {list_names(lacking)}." if lacking else ""
        raise ConflictError(
            f"The data has changed: none of the {len(own):,} answers in {recorder.path} is about a row of it."
            f"{cause} Restore the data, or keep its answers in another file; --from carries a model on."
        )
    if same_rows or log.settings.get("same_rows") == log.keys.stamp:
        return
    if len(changed := reused_ids(log, recorder.data, recorder.kept_rows(log))) > MOST_CORRECTED:
        raise ConflictError(
            f"{len(changed):,} of the {len(log.answers):,} rows answered in {recorder.path} have other "
            "content under the same id. For a new file, choose another -o and carry on with --from. "
            "If they are the same rows, add --same-rows (same_rows=True)."
        )


def _with_descriptions(log: Log, classes: Mapping[Label, Sequence[str]]) -> Log:
    """Descriptions that were given before do not undo what has been changed since."""
    key = class_key(log.classes)
    before = {key(event.label): event.phrases for event in log.events if event.do == "declare"}
    events = []
    for label, said in classes.items():
        phrases = tuple(map(clean_text, said))
        if phrases and phrases != before.get(key(label)):
            events.append(Event("declare", label=merge_classes([label])[0], phrases=phrases))
    return log.after(events)


def _given_events(starting: Mapping[int, Any], log: Log, classes: Sequence[Label]) -> list[Event]:
    """Only a label that the data did not have before says anything new."""
    task, events, time = log.task.among(classes), [], now()
    kept = starting
    if log.renamed:
        kept = {
            row: said
            for row, said in starting.items()
            if task.with_classes(task.check(said), log.current) is not None
        }
    for row, label in check_answers(kept, log, classes).items():
        if label not in [each.label for each in log.history(row).annotations if each.do == "given"]:
            events.append(log.event("given", row, label=label, at=time))
    return events


def _starting_labels(
    labels: Any, data: Dataset, task: TaskName | None, classes: Sequence[Label]
) -> dict[int, Any]:
    """Labels given as `{row: label}`, or as one for each row with gaps where there is none."""
    if labels is None:
        return {}
    if isinstance(labels, Mapping):
        return known_labels(labels, data)
    column = labels_for(data, labels, True, classes, task)
    return {row: label for row, label in enumerate(column.tolist()) if label is not None}


def _classes_told_by_case(labels: Iterable[Any]) -> tuple[Label, ...]:
    """The labels' classes if two common ones differ only in case, since only declared ones stay apart."""
    names = [name for label in labels for name in (label if isinstance(label, LISTS) else [label])]
    twins = case_twins(common_spellings(Counter(name for name in names if isinstance(name, str))))
    refuse_respelt_words(twins)
    return merge_classes(twins, names) if twins else ()


def _task_of(
    log: Log, declared: Sequence[Label], labels: Sequence[Any], model_classes: Sequence[Sequence[Label]]
) -> TaskName:
    """The stored task, or else the one that the classes, the labels and the best-ranked model suggest."""
    if "task" in log.settings and (log.task.has_classes or not declared):
        return log.task.name
    if holds_sets(labels):
        return "multilabel"
    if declared:
        return "classification"
    if not labels:
        return "regression" if model_classes and not model_classes[0] else "classification"
    column = as_labels(labels, len(labels))
    if column.dtype.kind in "iuf" and model_classes:
        if not model_classes[0]:
            return "regression"
        if set(map(label_key, classes_of(column))) <= set(map(label_key, model_classes[0])):
            return "classification"
    return infer_task(column)

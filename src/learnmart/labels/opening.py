"""Starts or resumes a file of answers, and works out the task where the user said nothing."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from learnmart.data.dataset import list_names
from learnmart.data.labels import as_labels, classes_of, infer_task
from learnmart.data.schema import LARGEST_VALUE, Label, TaskName, label_key
from learnmart.errors import ConflictError, LearnmartWarning, UsageError
from learnmart.labels.answers import check_answers, check_row, classes_in, merge_classes, number
from learnmart.labels.events import Event, now
from learnmart.labels.journal import Journal
from learnmart.labels.log import Log
from learnmart.models.model import Model
from learnmart.specs.specification import Specification


def open_answers(
    journal: Journal,
    model_classes: Sequence[Sequence[Label]],
    task: TaskName | None,
    classes: Iterable[Label] | None,
    descriptions: Mapping[str, Sequence[str]],
    labels: Any,
    inherited: Sequence[Event] = (),
) -> None:
    """Add the classes and the labels given now. `inherited` steps are added once."""
    declared = merge_classes(() if classes is None else classes)
    if declared and task == "regression":
        raise UsageError("Regression has no classes. Leave out the classes or the task.")
    wanted = "classification" if declared else task
    with journal.editing() as found:
        keys, starting = found.keys, _starting_labels(labels, len(found.keys))
        _check_same_job(found, journal)
        # Nothing rests on a file without answers or questions, so one about other rows can go.
        idle = not found.opinions and not any(step.do == "hold" for step in found.steps)
        stale = idle and found.settings.get("data") != keys.stamp
        log = Log(keys) if stale else found
        _warn_of_columns(log)

        chosen = wanted or log.settings.get("task") or _guess_task(list(starting.values()), model_classes)
        check_task(log, chosen, journal)
        log = _with_settings(log, task=chosen, data=log.settings.get("data", keys.stamp))
        if declared and list(declared) != log.settings.get("declared"):
            # With no answer yet, a mistyped class can go.
            reset = {} if log.opinions or "previous" in log.settings else {"classes": None}
            noted = Event("set", values={"declared": list(declared), **reset})
            log = log.after([noted, Event("declare", classes=declared)])
        if inherited and (inherited[0].values or {})["previous"] != log.settings.get("previous"):
            log = log.after(inherited)
        if inherited and not declared and chosen == "classification":
            # The earlier classes are no reason to refuse the new ones that the data's own labels have.
            named = [log.current(each) for each in merge_classes(starting.values())]
            if new := merge_classes(log.classes, (x for x in named if x is not None))[len(log.classes) :]:
                log = log.after([Event("declare", classes=new)])
        merge_classes(log.classes)  # which refuses too many
        log = _with_settings(log, columns=keys.columns)
        log = _with_descriptions(log, declared, descriptions)
        log = log.after(_given_steps(starting, log, classes_in(log, model_classes)))
        if stale or journal.outdated:
            journal.replace(log.steps)
        else:
            journal.append(log.steps[len(found.steps) :])


def check_task(log: Log, task: TaskName, journal: Journal) -> None:
    """Refuse a task that the answers do not fit. Numbers that were taken for classes can become values."""
    labels = (each.label for opinions in log.opinions.values() for each in opinions)
    if task == log.settings.get("task", task) or not log.opinions:
        return
    amounts = all(not isinstance(each, bool) and abs(number(str(each))) < LARGEST_VALUE for each in labels)
    if task == "classification" or log.settings.get("declared") or not amounts:
        raise ConflictError(
            f"The answers in {journal.path or 'this session'} are for {log.task}, not {task}. "
            "Move it away to start afresh."
        )


def warn_of_own_models(models: Sequence[Model], log: Log) -> None:
    """Warn of a model that seems to be adapted from these very answers, then copied or published."""
    rows = len(log.keys)
    for model in models:
        adapted = 0 < (model.manifest.rows or 0) <= min(len(log.answers), rows - 1)
        if adapted and model.specification and Specification.from_bytes(model.specification).rows == rows:
            warnings.warn(
                f"{model.ref or 'A starting model'} seems to be adapted from these very answers. They would "
                "count twice and flatter the estimate: name only the models that you began with.",
                LearnmartWarning,
                stacklevel=3,
            )


def warn_of_ids(log: Log) -> None:
    """Warn of ids that cannot be used, and of those that seem to have gone to other rows."""
    keys, problems = log.keys, []
    if keys.without_id:
        problems.append(f"{keys.without_id:,} rows have no id or share one, so their answers go by content.")
    named = [(row, each[-1]) for row, each in log.opinions.items() if isinstance(row, int) and each[-1].id]
    changed = sum(row not in keys.alike(str(step.row)) for row, step in named)
    if changed > max(len(named) / 2, 2):
        problems.append(
            f"{changed:,} of {len(named):,} answered rows have changed, and keep their answers by id. "
            "If the ids now stand for other rows, leave the ids out."
        )
    for problem in problems:
        warnings.warn(problem, LearnmartWarning, stacklevel=3)


def _warn_of_columns(log: Log) -> None:
    """A labeller who leaves out --id or --ignore has other rows than the rest of the team."""
    before = log.settings.get("columns", log.keys.columns)
    changes = {
        "gained": [name for name in log.keys.columns if name not in before],
        "lost": [name for name in before if name not in log.keys.columns],
    }
    if said := " and ".join(f"{what} {list_names(names)}" for what, names in changes.items() if names):
        warnings.warn(
            f"Since the last run the data has {said}. If that is not meant, name the same columns as then.",
            LearnmartWarning,
            stacklevel=4,
        )


def _check_same_job(log: Log, journal: Journal) -> None:
    own = {slot for slot, opinions in log.opinions.items() if not all(each.carried for each in opinions)}
    if own and not log.answers:
        lacking = [name for name in log.settings.get("columns", ()) if name not in log.keys.columns]
        cause = f" It lacks the columns {list_names(lacking)}." if lacking else ""
        raise ConflictError(
            f"The data has changed: none of the {len(own):,} answers in {journal.path} is about a row of it."
            f"{cause} Restore the data, or keep its answers in another file; --from carries a model on."
        )


def _with_settings(log: Log, **values: Any) -> Log:
    changed = {name: value for name, value in values.items() if log.settings.get(name) != value}
    return log.after([Event("set", values=changed)]) if changed else log


def _with_descriptions(log: Log, classes: Sequence[Label], given: Mapping[str, Sequence[str]]) -> Log:
    """Descriptions that were given before do not undo what has been changed since."""
    before = {label_key(step.label): step.phrases for step in log.steps if step.do == "declare"}
    steps = []
    for label in classes:
        phrases = tuple(each.encode(errors="replace").decode() for each in given.get(label_key(label), ()))
        if phrases and phrases != before.get(label_key(label)):
            steps.append(Event("declare", label=label, phrases=phrases))
    return log.after(steps)


def _given_steps(starting: Mapping[int, Any], log: Log, classes: Sequence[Label]) -> list[Event]:
    kept = {row: label for row, label in starting.items() if log.current(label) is not None}
    steps, time = [], now()
    for row, label in check_answers(kept, log, classes).items():
        known = (each.label for each in log.opinions.get(row, ()) if each.do == "given" and not each.carried)
        if next(known, math.nan) != label:
            steps.append(log.step("given", row, label=label, at=time))
    return steps


def _starting_labels(labels: Any, rows: int) -> dict[int, Any]:
    """Labels given as `{row: label}`, or as one for each row with gaps where there is none."""
    if labels is None:
        return {}
    if isinstance(labels, Mapping):
        return {check_row(row, rows): label for row, label in labels.items() if label is not None}
    column = as_labels(labels, rows, allow_missing=True).tolist()
    return {row: label for row, label in enumerate(column) if label is not None}


def _guess_task(labels: Sequence[Any], model_classes: Sequence[Sequence[Label]]) -> TaskName:
    """The task that the labels and the best-ranked model suggest."""
    if not labels:
        return "regression" if model_classes and not model_classes[0] else "classification"
    column = as_labels(labels, len(labels))
    if column.dtype.kind in "iuf" and model_classes:
        if not model_classes[0]:
            return "regression"
        if set(map(label_key, classes_of(column))) <= set(map(label_key, model_classes[0])):
            return "classification"
    return infer_task(column)

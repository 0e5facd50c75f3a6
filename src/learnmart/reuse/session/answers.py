"""Checks what the user says, and works out the task and classes where they said nothing."""

import math
import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import list_names
from learnmart.data.labels import as_labels, classes_of, infer_task
from learnmart.data.schema import LARGEST_VALUE, MAX_NAME_LENGTH, Label, Task, label_key
from learnmart.errors import ConflictError, DataError, LearnmartWarning, LimitError, UsageError
from learnmart.models.model import Model
from learnmart.reuse.session.journal import Journal, Log
from learnmart.specs.specification import Specification
from learnmart.storage import PathLike

MAX_CLASSES = 1_000


def open_journal(
    path: PathLike | None,
    fingerprint: str,
    rows: int,
    model_classes: Sequence[Sequence[Label]],
    task: Task | None,
    classes: Iterable[Label] | None,
    labels: Any,
) -> Journal:
    """Start or resume the answers in `path`, adding the classes and the labels given now."""
    declared = merge_classes(() if classes is None else classes)
    starting = _starting_labels(labels, rows)
    if declared and task == "regression":
        raise UsageError("Regression has no classes. Leave out the classes or the task.")
    wanted = "classification" if declared else task
    likely = wanted or _guess_task(list(starting.values()), model_classes)
    journal = Journal(path, Log(fingerprint=fingerprint, rows=rows, task=likely))
    with journal.editing() as log:
        if not log.answers and wanted:
            # Nothing rests on the earlier choice yet, so a mistyped class or task can go.
            kept = () if wanted == "regression" or declared else log.classes
            log = log.model_copy(update={"task": wanted, "classes": kept})
        if wanted not in (None, log.task):
            raise ConflictError(
                f"The answers in {path} are for {log.task}, not {wanted}. Move it away to start afresh."
            )
        log = log.model_copy(update={"classes": merge_classes(log.classes, declared)})
        at_start = log.at_start | check_answers(starting, log, classes_in(log, model_classes))
        journal.write(task=log.task, classes=log.classes, at_start=at_start)
    return journal


def warn_of_own_models(models: Sequence[Model], log: Log) -> None:
    """Warn of a model that seems to be adapted from these very answers, then copied or published."""
    for model in models:
        adapted = 0 < (model.manifest.rows or 0) <= min(len(log.answers), log.rows - 1)
        if adapted and model.specification and Specification.from_bytes(model.specification).rows == log.rows:
            warnings.warn(
                f"{model.ref or 'A starting model'} seems to be adapted from these very answers. They would "
                "count twice and flatter the estimate: name only the models that you began with.",
                LearnmartWarning,
                stacklevel=3,
            )


def check_row(row: Any, rows: int) -> int:
    """`row` as a position in a pool of `rows`."""
    try:
        position = operator.index(row)
    except TypeError:
        position = -1
    if isinstance(row, bool) or not 0 <= position < rows:
        raise UsageError(f"There is no row {row!r}. Give a position from 0 to {rows - 1:,}.")
    return position


def check_label(label: Any, task: Task, classes: Sequence[Label] = ()) -> Label:
    """`label` as a plain value: a number for regression, else the class that it spells, if any."""
    if isinstance(label, np.generic):
        label = label.item()
    if not isinstance(label, Label) or not label_key(label) or pd.isna(label):
        raise DataError(f"{label!r} is not a label. Give a string or a number, or skip the row.")
    if task == "regression":
        value = _number(label)
        if not abs(value) < LARGEST_VALUE:
            raise DataError(
                f"{label!r} is not a usable number. This task is regression: give a value such as 3.5."
            )
        return value
    if len(str(label)) > MAX_NAME_LENGTH or (isinstance(label, float) and math.isinf(label)):
        raise DataError(f"{str(label)[:30]!r} cannot name a class. Give a short name.")
    key = label_key(label)
    known = next((each for each in classes if label_key(each) == key), None)
    if known is not None:
        return known
    if classes and isinstance(classes[0], str):
        return str(label)
    if classes and isinstance(label, str) and math.isfinite(value := _number(label)):
        return int(value) if value.is_integer() else value
    return label


def merge_classes(*lists: Iterable[Any]) -> tuple[Label, ...]:
    """The distinct classes, in the order and spelling in which they first come."""
    merged: dict[str, Label] = {}
    for labels in lists:
        for label in dict.fromkeys(labels):
            checked = check_label(label, "classification")
            merged.setdefault(label_key(checked), checked)
    if len(merged) > MAX_CLASSES:
        raise LimitError(
            f"There are {len(merged):,} classes, over the limit of {MAX_CLASSES:,}. "
            "Merge some, or say that the task is regression."
        )
    return tuple(merged.values())


def classes_in(log: Log, model_classes: Sequence[Sequence[Label]]) -> tuple[Label, ...]:
    """The declared and answered classes; with none declared, those of the first model that has them."""
    if log.task == "regression":
        return ()
    answered = merge_classes(log.answers.values())
    if not log.classes:
        keys = set(map(label_key, answered))
        for theirs in model_classes:
            if theirs and keys <= set(map(label_key, theirs)):
                return tuple(theirs)
    return merge_classes(log.classes, answered)


def check_answers(answers: Mapping[Any, Any], log: Log, classes: Sequence[Label]) -> dict[int, Label]:
    """Answers as they are stored. A label outside the declared classes is taken for a slip."""
    told = {check_row(row, log.rows): check_label(label, log.task, classes) for row, label in answers.items()}
    if log.task == "regression":
        return told
    merged = merge_classes(classes, told.values())
    if len(log.classes) > 1 and (unknown := merged[len(classes) :]):
        raise DataError(
            f"{list_names(unknown)} is not among the classes {list_names(classes)}. "
            "Correct it, or add the class first."
        )
    spellings = {label_key(label): label for label in merged}
    return {row: spellings[label_key(label)] for row, label in told.items()}


def _starting_labels(labels: Any, rows: int) -> dict[int, Any]:
    """Labels given as `{row: label}`, or as one for each row with gaps where there is none."""
    if labels is None:
        return {}
    if isinstance(labels, Mapping):
        return {check_row(row, rows): label for row, label in labels.items() if label is not None}
    column = as_labels(labels, rows, allow_missing=True).tolist()
    return {row: label for row, label in enumerate(column) if label is not None}


def _guess_task(labels: Sequence[Any], model_classes: Sequence[Sequence[Label]]) -> Task:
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


def _number(label: Label) -> float:
    try:
        return float(label)
    except (ValueError, OverflowError):
        return math.nan

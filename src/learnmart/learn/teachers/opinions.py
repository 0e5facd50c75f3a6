"""Reads what a column holds or a function returns: labels, probabilities or values, with gaps."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.labels import as_amounts, as_labels, classes_of, holds_amounts
from learnmart.data.names import list_names
from learnmart.data.schema import Label, label_key
from learnmart.data.tasks import TASKS, Task
from learnmart.errors import DataError
from learnmart.learn.priors.class_maps import match_classes

MAX_CLASSES = 1_000


class Opinions(NamedTuple):
    """The outputs for row `i` are `outputs[places[i]]`, so a long column of labels stays small."""

    classes: tuple[Label, ...]
    outputs: np.ndarray
    places: np.ndarray


def read_opinions(said: Any, rows: int, task: Task, name: str) -> Opinions:
    """`said` has an entry for each of the rows. `name` is the teacher's."""
    try:
        if isinstance(said, list | tuple) and any(isinstance(each, dict) for each in said):
            said = pd.DataFrame([each or {} for each in said])
        if task.independent and not (hasattr(said, "ndim") and said.ndim == 2):
            return _of_sets(
                as_labels(said, rows, allow_missing=True, classes=task.classes, task=task.name), task
            )
        if np.ndim(said) == 2 and np.shape(said)[1] > 1:
            return _of_probabilities(said, rows, task)
        headings = said.columns if isinstance(said, pd.DataFrame) else [getattr(said, "name", None)]
        names = [name, *(each for each in headings if isinstance(each, str))]
        return _of_labels(as_labels(said, rows, allow_missing=True), task, names)
    except (ValueError, TypeError) as error:
        raise DataError(f"The teacher {name!r} cannot be used. {error}") from error


def _of_sets(sets: np.ndarray, task: Task) -> Opinions:
    classes, given = tuple(classes_of(sets)), pd.notna(sets)
    if len(classes) > MAX_CLASSES or any(isinstance(each, float) and each % 1 for each in classes):
        raise DataError(
            "It gives no labels. Give a list for each row, or a column of probabilities for each."
        )
    own = task.among(classes or task.classes)
    outputs = np.full((len(sets), own.width), np.nan, np.float32)
    outputs[given] = own.encode(sets[given].tolist())
    return Opinions(own.classes, outputs, np.arange(len(sets)))


def _of_labels(labels: np.ndarray, task: Task, names: list[str]) -> Opinions:
    every_row, given = np.arange(len(labels)), pd.notna(labels)
    if not task.has_classes:
        values = np.where(given, as_amounts(np.where(given, labels, 0)), np.nan)
        return Opinions((), values[:, None], every_row)
    classes = classes_of(labels)
    if _are_probabilities(classes, task):
        chance = np.where(given, labels, np.nan).astype(float)
        return Opinions(_negative_and_positive(task, names), np.c_[1 - chance, chance], every_row)
    if not task.classes and holds_amounts(labels):
        return _of_labels(labels, TASKS["regression"](), names)
    if len(classes) > MAX_CLASSES:
        raise DataError(f"It has {len(classes):,} classes, over the limit of {MAX_CLASSES:,}. Give labels.")
    places = {label: place for place, label in enumerate(classes)}
    outputs = np.full((len(classes) + 1, len(classes) or 1), np.nan)  # the last row is for gaps
    outputs[:-1] = np.eye(len(classes), len(classes) or 1)
    return Opinions(tuple(classes), outputs, np.array([places.get(each, -1) for each in labels.tolist()]))


def _are_probabilities(values: list[Any], task: Task) -> bool:
    keys = set(map(label_key, task.classes))
    if not any(isinstance(each, float) and each % 1 and label_key(each) not in keys for each in values):
        return False
    within = values[0] >= 0 and values[-1] <= 1
    if task.classes and not within:
        raise DataError("It gives scores outside 0 to 1. Give classes or probabilities.")
    return within


def _negative_and_positive(task: Task, names: list[str]) -> tuple[Label, Label]:
    """Which class a lone probability is of must be known, since a wrong guess would reverse the model."""
    if len(task.classes) != 2:
        raise DataError(
            "It gives one probability for each row, which suits two classes. Name those two, give a column "
            "for each class, or say that the task is regression."
        )
    place = max(match_classes([name], task.classes)[0] for name in names)
    if place < 0:
        _, yes = match_classes([False, True], task.classes)
        place = yes if task.positive is None else task.place(task.positive)
        other = _words(task.classes[place - 1])
        if place < 0 or any(other in _words(name) for name in names):  # such as p_ham, where spam is positive
            raise DataError(
                "It is not clear which class its probability is of. Call its column just by that class, or "
                "name the class with --positive (positive=)."
            )
    return task.classes[1 - place], task.classes[place]


def _words(name: Label) -> str:
    return re.sub(r"[\W_]+", " ", f" {label_key(name)} ")


def _of_probabilities(said: Any, rows: int, task: Task) -> Opinions:
    frame = pd.DataFrame(said)
    if len(frame) != rows or not task.has_classes:
        wanted = "a label or probabilities" if task.has_classes else "one value"
        raise DataError(f"It gives a table of shape {frame.shape}. Give {wanted} for each of {rows:,} rows.")
    classes = tuple(frame.columns.tolist())
    unnamed = classes == tuple(range(len(classes))) and set(classes) != set(task.classes)
    if unnamed and task.classes:
        in_order = list(task.classes) == classes_of(np.array(task.classes, object))
        # The user may mean the order of their list, or scikit-learn's, which is sorted.
        if len(classes) != len(task.classes) or not in_order:
            raise DataError(
                f"It is not clear which of {list_names(task.classes)} each column is. Give a DataFrame with "
                "the classes as the names of its columns."
            )
        classes = task.classes
    outputs = np.nan_to_num(frame.to_numpy(float, na_value=np.nan))
    if outputs.min() < 0 or outputs.max() > 1.001:
        raise DataError("It gives scores outside 0 to 1. Give probabilities.")
    totals = outputs.sum(axis=1, keepdims=True)
    if task.independent:
        totals = frame.notna().any(axis=1).to_numpy(float)[:, None]
    return Opinions(classes, outputs / np.where(totals > 0, totals, np.nan), np.arange(rows))

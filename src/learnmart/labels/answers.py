"""Checks what a person answers."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, index_of
from learnmart.data.labels import as_labels
from learnmart.data.pairing import positions_in, refuse_index_as_positions
from learnmart.data.schema import Label, class_key, label_key
from learnmart.errors import DataError, UsageError
from learnmart.labels.class_names import MAX_CLASSES, class_spelt, match_class, merge_classes
from learnmart.labels.log import Log


def check_row(row: Any, rows: int) -> int:
    """`row` as a position in a pool of `rows`."""
    try:
        position = operator.index(row)
    except TypeError:
        position = -1
    if isinstance(row, bool) or not 0 <= position < rows:
        raise UsageError(f"There is no row {row!r}. Give a position from 0 to {rows - 1:,}.")
    return position


def known_labels(labels: Mapping[Any, Any], data: Dataset) -> dict[int, Any]:
    """Labels that came as `{position: label}`, without the gaps."""
    refuse_index_as_positions(data, labels)
    return {check_row(row, len(data)): label for row, label in labels.items() if pd.isna(label) is not True}


def by_position(answers: Any, data: Dataset, asked: set[int], log: Log) -> Any:
    """Answers under the positions of their rows. A Series goes by its index, and a mapping is taken as it is.

    Answers that are clearly for the `asked` rows, but would land on others, are refused.
    """
    if isinstance(answers, pd.DataFrame):
        answers = pd.Series(as_labels(answers, len(answers), task=log.task.name), answers.index)
    waiting = [row for row in asked if row not in log.answers and row not in log.skips]
    if isinstance(answers, pd.Series):
        rows = positions_in(data, answers.index, {*asked, *log.answers}).tolist()
        mistaken = answers.index.equals(pd.RangeIndex(len(waiting)))
        answers, cause = dict(zip(rows, answers.tolist(), strict=True)), "index was reset"
    elif isinstance(answers, Mapping):
        index, new = index_of(data), set(answers) - {*log.answers, *log.skips} if waiting else set()
        mistaken = index is not None and bool(new) and set(answers) <= set(index[waiting])
        cause = "keys are from the index of the rows"
    else:
        raise UsageError("Give the answers as a mapping, such as {row: label}.")
    if mistaken and not set(answers) <= asked:
        raise DataError(
            f"These answers would go to other rows than were asked, since their {cause}. "
            "Give each row's position: dict(zip(rows, values))."
        )
    return answers


def classes_in(log: Log, model_classes: Sequence[Sequence[Label]]) -> tuple[Label, ...]:
    """The declared and answered classes; with none declared, those of the first model that has them."""
    if not log.task.has_classes:
        return ()
    answered = dict.fromkeys(log.task.classes_in(log.answers.values()))
    if not log.classes:
        keys = set(map(label_key, answered))
        for theirs in model_classes:
            if theirs and keys <= set(map(label_key, theirs)):
                return merge_classes(theirs)
    return merge_classes(log.classes, answered)


def check_answers(answers: Mapping[Any, Any], log: Log, classes: Sequence[Label]) -> dict[int, Any]:
    """Answers as they are stored. A label outside the declared classes is taken for a slip."""
    rows = [check_row(row, len(log.keys)) for row in answers]
    return dict(zip(rows, check_labels(list(answers.values()), log, classes), strict=True))


def check_labels(labels: Sequence[Any], log: Log, classes: Sequence[Label]) -> list[Any]:
    """Each label as it is stored, with its classes under their present names."""
    task, key_of = log.task.among(classes), class_key(classes)
    spellings = {key_of(label): label for label in classes}

    def meant(named: Label) -> Label:
        if (renamed := log.current(named)) is None:
            raise DataError(f"The class {named!r} was removed. Correct it, or add the class again.")
        known = match_class(renamed, classes) if len(log.classes) > 1 else class_spelt(renamed, classes)
        chosen = renamed if known is None else known
        chosen = spellings.setdefault(key_of(chosen), chosen)
        if len(spellings) > MAX_CLASSES:
            merge_classes(spellings.values())  # which refuses so many
        return chosen

    checked: dict[tuple[type, Any], Any] = {}
    told = []
    for label in labels:
        # Finding a class takes time, and a column of labels repeats a few.
        key = (type(label), label if isinstance(label, Label | np.generic) else repr(label))
        if key not in checked:
            checked[key] = task.with_classes(task.check(label), meant)
        told.append(checked[key])
    return told

"""Checks what the user says, and finds the class that they mean."""

import difflib
import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import list_names
from learnmart.data.schema import LARGEST_VALUE, MAX_NAME_LENGTH, Label, TaskName, label_key
from learnmart.errors import DataError, LimitError, UsageError
from learnmart.labels.log import Log

MAX_CLASSES = 1_000
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W_])")
_GROUPED_DIGITS = re.compile(r"[+-]?\d[\d.,' ]*")


def check_row(row: Any, rows: int) -> int:
    """`row` as a position in a pool of `rows`."""
    try:
        position = operator.index(row)
    except TypeError:
        position = -1
    if isinstance(row, bool) or not 0 <= position < rows:
        raise UsageError(f"There is no row {row!r}. Give a position from 0 to {rows - 1:,}.")
    return position


def check_label(label: Any, task: TaskName, classes: Sequence[Label] = ()) -> Label:
    """`label` as a plain value: a number for regression, else the class that it spells, if any."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str) and not label_key(label):
        wanted = "a value such as 3.5" if task == "regression" else "a class"
        raise DataError(
            f"The answer is {'only spaces' if label else 'empty'}. Give {wanted}, or skip the row."
        )
    if not isinstance(label, Label) or pd.isna(label):
        raise DataError(f"{label!r} is not a label. Give a string or a number, or skip the row.")
    if task == "regression":
        value = number(label)
        if math.isnan(value) and (found := _GROUPED_DIGITS.fullmatch(label_key(label))):
            cause = "a comma" if "," in found[0] else "a space" if " " in found[0] else "marks"
            raise DataError(
                f"{label!r} has {cause} among its digits. Decimals take a point and thousands no mark: "
                "give a value such as 3.5 or 3500."
            )
        if not abs(value) < LARGEST_VALUE:
            raise DataError(
                f"{label!r} is not a usable number. This task is regression: give a value such as 3.5."
            )
        return value
    if len(str(label)) > MAX_NAME_LENGTH or (isinstance(label, float) and math.isinf(label)):
        raise DataError(f"{str(label)[:30]!r} cannot name a class. Give a short name.")
    check_text(label)
    key = label_key(label)
    known = next((each for each in classes if label_key(each) == key), None)
    if known is not None:
        return known
    if classes and isinstance(classes[0], str):
        return str(label)
    if classes and isinstance(label, str) and math.isfinite(value := number(label)):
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
    if not hasattr(answers, "items"):
        raise UsageError("Give the answers as a mapping, such as {row: label}.")
    rows = [check_row(row, len(log.keys)) for row, _ in answers.items()]
    return dict(zip(rows, check_labels([label for _, label in answers.items()], log, classes), strict=True))


def check_labels(labels: Sequence[Any], log: Log, classes: Sequence[Label]) -> list[Label]:
    """Each label as a number, or as the class that it names, under that class's present name."""
    if log.task == "regression":
        return [check_label(label, log.task) for label in labels]
    checked: dict[tuple[type, Label], Label] = {}
    spellings = {label_key(label): label for label in classes}
    told = []
    for label in labels:
        if not isinstance(label, Label | np.generic) or (type(label), label) not in checked:
            named = check_label(label, log.task, classes)
            if (renamed := log.current(named)) is None:
                raise DataError(f"The class {named!r} was removed. Correct it, or add the class again.")
            known = match_class(renamed, classes) if len(log.classes) > 1 else _spelt(renamed, classes)
            chosen = renamed if known is None else known
            checked[type(label), label] = spellings.setdefault(label_key(chosen), chosen)
            if len(spellings) > MAX_CLASSES:
                merge_classes(spellings.values())
        told.append(checked[type(label), label])
    return told


def match_class(typed: Any, classes: Sequence[Label]) -> Label:
    """The class that `typed` names. The error suggests what may have been meant."""
    label = check_label(typed, "classification", classes)
    if (known := _spelt(label, classes)) is not None:
        return known
    shown = repr(label[:60] if isinstance(label, str) else label)
    if _GROUPED_DIGITS.fullmatch(label_key(label)):
        raise DataError(
            f"{shown} is not a class, and the task is classification. If the answers are amounts, the task "
            "is regression (--task regression). Otherwise correct it, or add the class first."
        )
    if near := find_classes(str(label), classes, {}, 3):
        meant = " or ".join(map(repr, near))
        raise DataError(f"{shown} is not a class. Did you mean {meant}? Correct it, or add the class first.")
    among = f" The classes are {list_names(classes)}." if classes else ""
    raise DataError(f"{shown} is not a class.{among} Correct it, or add the class first.")


def find_classes(
    typed: str, classes: Sequence[Label], descriptions: Mapping[Label, Sequence[str]], count: int
) -> list[Label]:
    """The classes that `typed` may be the start or a part of, or a slip for, the likeliest first."""
    wanted = _words(typed[:MAX_NAME_LENGTH])
    squeezed, words = wanted.replace(" ", ""), wanted.split()
    ranked = []
    for place, label in enumerate(classes):
        name = _words(label)
        described = f"{name} {_words(' '.join(descriptions.get(label, ())))}"
        tests = (
            name == wanted,
            name.replace(" ", "").startswith(squeezed),
            all(f" {word}" in f" {name}" for word in words),
            squeezed in name.replace(" ", ""),
            all(f" {word}" in f" {described}" for word in words),
        )
        if any(tests):
            ranked.append((tests.index(True), place))
    if ranked:
        return [classes[place] for _, place in sorted(ranked)[:count]]
    names = {_words(label): label for label in classes}
    return [names[name] for name in difflib.get_close_matches(wanted, names, max(count, 1), 0.7)][:count]


def is_amount(typed: str) -> bool:
    """Whether it is a number with decimals or thousands, which is seldom meant as a new class."""
    return bool(_GROUPED_DIGITS.fullmatch(key := label_key(typed))) and not key.lstrip("+-").isdecimal()


def check_text(text: Label) -> None:
    """Refuse what could not be written to a file, as from a terminal with another encoding."""
    try:
        str(text).encode()
    except UnicodeEncodeError as error:
        raise DataError(f"{text!r} is not valid text. Type it again, in UTF-8.") from error


def _spelt(label: Label, classes: Sequence[Label]) -> Label | None:
    """The one class of this name, where spaces, hyphens and underscores between words are alike."""
    for spell in (label_key, _words):
        wanted = spell(label)
        if len(found := [each for each in classes if spell(each) == wanted]) == 1:
            return found[0]
    return None


def _words(label: object) -> str:
    return _BETWEEN_WORDS.sub(" ", label_key(label))


def number(label: Label) -> float:
    """The number that `label` spells, or NaN."""
    try:
        return float(label)
    except (ValueError, OverflowError):
        return math.nan

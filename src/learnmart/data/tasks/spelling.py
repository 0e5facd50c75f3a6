"""One class or one number, as a person or a program may give it."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from learnmart.data.schema import LARGEST_VALUE, MAX_NAME_LENGTH, Label, label_key
from learnmart.errors import DataError

GROUPED_DIGITS = re.compile(r"[+-]?\d[\d.,' ]*")


def check_class(label: Any, classes: Sequence[Label] = ()) -> Label:
    """The one of `classes` that `label` spells, or else `label` as a class of their type."""
    label = _plain(label, "a class")
    if len(str(label)) > MAX_NAME_LENGTH or (isinstance(label, float) and math.isinf(label)):
        raise DataError(f"{str(label)[:30]!r} cannot name a class. Give a short name.")
    check_text(label)
    key = label_key(label)
    alike = [each for each in classes if label_key(each) == key]
    if len(alike) == 1:
        return alike[0]
    if alike:  # only case tells them apart
        return " ".join(str(label).split())
    if classes and isinstance(classes[0], str):
        return str(label)
    if classes and isinstance(label, str) and math.isfinite(value := as_number(label)):
        return int(value) if value.is_integer() else value
    return label


def check_number(label: Any) -> float:
    label = _plain(label, "a value such as 3.5")
    value = as_number(label)
    if math.isnan(value) and (found := GROUPED_DIGITS.fullmatch(label_key(label))):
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


def check_text(text: Label) -> None:
    """Refuse what could not be written to a file, as from a terminal with another encoding."""
    try:
        str(text).encode()
    except UnicodeEncodeError as error:
        raise DataError(f"{text!r} is not valid text. Type it again, in UTF-8.") from error


def as_number(label: Label) -> float:
    """The number that `label` spells, or NaN."""
    try:
        return float(label)
    except (ValueError, OverflowError):
        return math.nan


def _plain(label: Any, wanted: str) -> Label:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str) and not label_key(label):
        raise DataError(
            f"The answer is {'only spaces' if label else 'empty'}. Give {wanted}, or skip the row."
        )
    if isinstance(label, list | tuple | set):
        raise DataError(f"{label!r} is not a label. Give one, or use task='multilabel' for several.")
    if not isinstance(label, Label) or (isinstance(label, float) and math.isnan(label)):
        raise DataError(f"{label!r} is not a label. Give a string or a number, or skip the row.")
    return label

"""The labels of one row, as they are held and as people write them in a cell."""

import ast
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from learnmart.data.schema import Label, label_key

NONE = "(none)"
SEPARATORS = ";|,"
LISTS = (list, tuple, set, frozenset, np.ndarray)


class LabelSet(list[Label]):
    """A sorted list without repeats. It can be counted, as a class can, and prints as its cell is written."""

    def __init__(self, labels: Iterable[Label] = ()) -> None:
        super().__init__(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __str__(self) -> str:
        return "; ".join(map(str, self)) or NONE


def as_column(sets: Iterable[LabelSet | None]) -> np.ndarray:
    """One object for each row, even where all are of one length."""
    return np.fromiter(sets, object)


def holds_sets(labels: Iterable[Any]) -> bool:
    return isinstance(next((each for each in labels if each is not None), None), LabelSet)


def names_in(cell: Any, classes: Sequence[Label] = (), separators: str = SEPARATORS) -> list[Any]:
    """The items of a list, or of text such as `a; b`, `a|b`, `['a', 'b']` or `none`."""
    known = set(map(label_key, classes))
    if isinstance(cell, str) and cell.strip() and label_key(cell) not in known:
        cell = _split(cell.strip(), separators)
    nothing = {"none", "set()", NONE} - known
    return [each for each in (cell if isinstance(cell, LISTS) else [cell]) if label_key(each) not in nothing]


def _split(text: str, separators: str) -> Any:
    # Lists, sets and tuples as Python prints them, and PostgreSQL's arrays.
    if text[0] + text[-1] in ("[]", "{}") or re.fullmatch(r"\((['\"].*|\d+,.*)?\)", text):
        text = f"[{text[1:-1]}]"
        # NumPy prints no commas, and Python would join the names into one.
        listed = re.sub(r"(?<=')\s+(?=')" if "'" in text or '"' in text else r"(?<=\d)\s+(?=\d)", ",", text)
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(listed)
        text, separators = text[1:-1], SEPARATORS
    mark = next((each for each in separators if each in text), separators[0])
    return [part.strip() for part in text.split(mark) if part.strip()]

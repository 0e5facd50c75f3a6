"""Labels keep the type they came with; spellings of one class become one."""

import numbers
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import MAX_WHOLE_NUMBER_CLASSES, spell
from learnmart.data.dataset import as_dataset
from learnmart.data.flags import sets_of_flags
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import (
    LARGEST_VALUE,
    Label,
    TaskName,
    by_number,
    case_twins,
    label_key,
    plain_number,
)
from learnmart.data.spellings import common_spellings, respellings
from learnmart.data.tasks import Classification, Multilabel, Regression
from learnmart.data.tasks.label_sets import SEPARATORS, LabelSet, as_column, holds_sets, names_in
from learnmart.errors import DataError

_SEVERAL = "add task='multilabel' if a row can have several"


def labels_for(
    X: Any, y: Any, allow_missing: bool = False, classes: Sequence[Label] = (), task: TaskName | None = None
) -> np.ndarray:
    """The label of each row of `X`, which is a Dataset or what the caller gave. See `data.pairing`."""
    rows = len(X) if isinstance(X, list | pd.DataFrame | pd.Series) else len(as_dataset(X))
    y = in_row_order(X, y, allow_missing=allow_missing)
    return as_labels(y, rows, allow_missing=allow_missing, classes=classes, task=task)


def as_labels(
    y: Any,
    rows: int,
    *,
    allow_missing: bool = False,
    classes: Sequence[Label] = (),
    task: TaskName | None = None,
) -> np.ndarray:
    """Labels that are in their rows' order: an array of numbers or booleans, or else of Python objects.

    Strings that differ only in case or spacing take their commonest spelling, unless both are common or are
    among the known `classes`. A code finds its class without its zeros. Gaps, where allowed, are None.
    For the `task` multilabel, each row has a `LabelSet`.
    """
    several = task == Multilabel.name
    values = _one_column(_unflagged(y, classes) if several else y)
    if len(values) != rows:
        raise DataError(f"There are {rows:,} rows but {len(values):,} labels. Give one label for each row.")
    if several or (task is None and holds_sets(values)):
        return _checked_for_gaps(_as_sets(values, classes), allow_missing)
    known = by_number({name: name for name in classes if isinstance(name, str)})
    if not known and values.dtype.kind in "biuf" and np.isfinite(values).all():
        return values
    try:
        codes, distinct = pd.factorize(values)
        if holds_sets(distinct):
            raise TypeError("the task takes one label")
    except TypeError as error:
        raise DataError(
            f"Some labels are lists or objects. Give one string or number for each row, or {_SEVERAL}."
        ) from error
    names = [
        name if name in classes else known.get(plain_number(str(name)), name)
        for name in map(_plain, distinct)
    ]
    labels = np.array([*_merge(names, np.bincount(codes + 1)[1:], classes), None], dtype=object)[codes]
    has_gaps = pd.isna(_checked_for_gaps(labels, allow_missing)).any()
    return labels if has_gaps or not rows or isinstance(labels[0], str) else np.array(labels.tolist())


def _checked_for_gaps(labels: np.ndarray, allow_missing: bool) -> np.ndarray:
    gaps = np.flatnonzero(pd.isna(labels))
    if len(gaps) and not allow_missing:
        raise DataError(
            f"{len(gaps):,} of {len(labels):,} labels are missing, the first at position {gaps[0]:,}. "
            "Fill them in or remove those rows."
        )
    return labels


def _as_sets(cells: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
    """A column has one separator, so that a name may hold any of the later ones."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    mark = next((each for each in SEPARATORS if any(each in text for text in texts)), SEPARATORS)
    split = {text: names_in(text, classes, mark) if text.strip() else None for text in texts}
    lists = [
        split[cell] if isinstance(cell, str) else None if pd.isna(cell) is True else names_in(cell)
        for cell in cells
    ]
    if any(len(names) > 2 and set(map(label_key, names)) == {"0", "1"} for names in filter(None, lists)):
        raise DataError("The labels are lists of 0 and 1. Give lists of names, or a named column for each.")
    flat = as_column(name for names in filter(None, lists) for name in names)
    spelt = iter(as_labels(flat, len(flat), classes=classes, task=Classification.name).tolist())
    return as_column(None if names is None else LabelSet(islice(spelt, len(names))) for names in lists)


def _unflagged(y: Any, classes: Sequence[Label]) -> Any:
    """A cell for each row, where `y` may have a column for each label."""
    if isinstance(y, list | tuple):
        return as_column(y)
    if np.ndim(y) != 2 or (isinstance(y, pd.DataFrame) and y.shape[1] == 1):
        return y
    if not isinstance(y, pd.DataFrame):
        if classes and (list(classes) != LabelSet(classes) or y.shape[1] != len(classes)):
            raise DataError("It is not clear which label each column is. Give a DataFrame that names them.")
        y = pd.DataFrame(y.toarray() if hasattr(y, "toarray") else y, columns=list(classes) or None)
    return sets_of_flags(y)


def as_amounts(labels: np.ndarray) -> np.ndarray:
    """A regression's labels as numbers, within what a model can hold."""
    try:
        values = labels.astype(np.float64)
    except ValueError as error:
        raise DataError(
            "A regression needs numbers as labels, but the labels are not numbers. Correct them, or name "
            "another column."
        ) from error
    if not (largest := np.abs(values).max(initial=0)) < LARGEST_VALUE:
        raise DataError(
            f"A label of size {largest:.3g} is over the limit of {LARGEST_VALUE:g} that a model can hold. "
            "Use a larger unit, or take logarithms."
        )
    return values


def infer_task(labels: np.ndarray) -> TaskName:
    """The task that these labels are for. Cells that may be lists or classes are refused."""
    if holds_sets(labels):
        return Multilabel.name
    distinct = pd.unique(labels).tolist() if labels.dtype.kind in "OU" else []
    words = {each for each in distinct if isinstance(each, str)}
    for word in sorted(words):
        parts = {part.strip() for part in re.split(f"[{SEPARATORS}]", word)}
        if (len(parts) > 1 and parts <= words) or re.fullmatch(r"[\[{(](['\"].*['\"],?|\d+, .*)[\]})]", word):
            raise DataError(
                f"The label {word[:60]!r} may be one class or a list of labels. Say which with "
                "--task classification or --task multilabel (task=)."
            )
    return Regression.name if holds_amounts(labels) else Classification.name


def holds_amounts(labels: np.ndarray) -> bool:
    """Whether they are fractions, or whole numbers that look like amounts."""
    known = np.array(labels[~pd.isna(labels)].tolist()) if labels.dtype == object else labels
    return known.dtype.kind in "iuf" and _are_amounts(known[~np.isnan(known)])


def _are_amounts(numbers: np.ndarray) -> bool:
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) <= 2 or (distinct % 1).any():
        return len(distinct) > 2
    if len(distinct) <= MAX_WHOLE_NUMBER_CLASSES:
        return len(distinct) >= max(len(numbers) * 0.75, 6)
    # Many classes are numbered from 0 or 1 without a gap, and unlike amounts they have no thin tail.
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return not numbered or counts.min() < max(2, counts.mean() / 5)


def classes_of(labels: np.ndarray) -> list[Label]:
    """The distinct labels, sorted, as plain Python values."""
    if holds_sets(labels):
        return list(LabelSet(chain.from_iterable(filter(None, labels))))
    distinct = [_plain(value) for value in pd.unique(np.asarray(labels))]
    return sorted((v for v in distinct if v is not None), key=lambda value: (isinstance(value, str), value))


def require_two_classes(labels: np.ndarray) -> None:
    """Refuse labels from which nothing can be learnt."""
    classes = classes_of(labels)
    if len(classes) < 2:
        found = f"Every label is {classes[0]!r}" if classes else "There are no labels"
        raise DataError(f"{found}. Give rows of at least two classes, or name another label column.")
    refuse_respelt_words(classes)


def refuse_respelt_words(classes: Sequence[Label]) -> None:
    """`Mb` and `MB`, or `MiB` and `Mib`, are two symbols. `spam` and `Spam` may come from two files."""
    words = [name for name in case_twins(classes) if name.islower() or name.istitle() or name.isupper()]
    require_distinct([word for word in words if len(word) > 2])


def require_distinct(classes: Sequence[Label]) -> None:
    """Refuse classes that would be taken for one where names match whatever their case."""
    if twins := sorted(case_twins(classes), key=label_key):
        raise DataError(
            f"The classes {twins[0]!r} and {twins[1]!r} differ only in case. "
            "Spell them alike if they are one class, or else rename one."
        )


def _one_column(y: Any) -> np.ndarray:
    if isinstance(y, str | bytes) or not (hasattr(y, "__iter__") or hasattr(y, "__array__")):
        raise DataError(
            f"Expected a label for each row, not one {type(y).__name__}. Give a list or a column."
        )
    if isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object)  # NumPy would turn whole numbers with gaps into floats
    values = np.asarray(y) if hasattr(y, "__array__") else np.array(list(y), dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(f"The labels have shape {values.shape}. Give one label for each row, or {_SEVERAL}.")
    return values


def _plain(value: Any) -> Label | None:
    if isinstance(value, np.generic) and value.dtype.kind != "M":
        value = value.item()
    if pd.isna(value) is True or (isinstance(value, str) and not value.strip()):
        return None
    if isinstance(value, bool | int | str):
        return value
    if isinstance(value, numbers.Number):
        if not np.isfinite(number := float(value)):  # type: ignore[arg-type]
            raise DataError("Some labels are infinite. Correct them or remove those rows.")
        return number
    return spell(value)


def _merge(distinct: list[Label | None], counts: np.ndarray, classes: Sequence[Label]) -> list[Label | None]:
    if not any(isinstance(value, str) for value in distinct):
        return distinct
    words, rows = [None if value is None else spell(value) for value in distinct], Counter[str]()
    for word, count in zip(words, counts.tolist(), strict=True):
        if word is not None:
            rows[word] += count
    usual = respellings(rows, classes or common_spellings(rows))
    return [word and usual.get(word, word) for word in words]

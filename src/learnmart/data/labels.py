"""Labels keep the type they came with; spellings of one class become one."""

import numbers
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import MAX_WHOLE_NUMBER_CLASSES, spell
from learnmart.data.dataset import as_dataset
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import LARGEST_VALUE, Label, TaskName, by_number, label_key, plain_number
from learnmart.data.spellings import common_spellings, respellings
from learnmart.data.tasks import Classification, Regression
from learnmart.errors import DataError


def labels_for(X: Any, y: Any, allow_missing: bool = False, classes: Sequence[Label] = ()) -> np.ndarray:
    """The label of each row of `X`, which is a Dataset or what the caller gave. See `data.pairing`."""
    rows = len(X) if isinstance(X, list | pd.DataFrame | pd.Series) else len(as_dataset(X))
    y = in_row_order(X, y, allow_missing=allow_missing)
    return as_labels(y, rows, allow_missing=allow_missing, classes=classes)


def as_labels(y: Any, rows: int, *, allow_missing: bool = False, classes: Sequence[Label] = ()) -> np.ndarray:
    """Labels that are in their rows' order: an array of numbers or booleans, or else of Python objects.

    Strings that differ only in case or spacing take their commonest spelling, unless both are common or are
    among the known `classes`. A code finds its class without its zeros. Gaps, where allowed, are None.
    """
    values = _one_column(y)
    if len(values) != rows:
        raise DataError(f"There are {rows:,} rows but {len(values):,} labels. Give one label for each row.")
    known = by_number({name: name for name in classes if isinstance(name, str)})
    if not known and values.dtype.kind in "biuf" and np.isfinite(values).all():
        return values
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise DataError(
            "Some labels are lists or objects. Give one string or number for each row."
        ) from error
    names = [
        name if name in classes else known.get(plain_number(str(name)), name)
        for name in map(_plain, distinct)
    ]
    labels = np.array([*_merge(names, np.bincount(codes + 1)[1:], classes), None], dtype=object)[codes]
    gaps = np.flatnonzero(pd.isna(labels))
    if len(gaps) and not allow_missing:
        raise DataError(
            f"{len(gaps):,} of {rows:,} labels are missing, the first at position {gaps[0]:,}. "
            "Fill them in or remove those rows."
        )
    return labels if len(gaps) or not rows or isinstance(labels[0], str) else np.array(labels.tolist())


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
    """Regression for fractions, and for whole numbers that look like amounts; otherwise classification."""
    known = np.array(labels[~pd.isna(labels)].tolist()) if labels.dtype == object else labels
    if known.dtype.kind in "iuf" and _are_amounts(known[~np.isnan(known)]):
        return Regression.name
    return Classification.name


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
    distinct = [_plain(value) for value in pd.unique(np.asarray(labels))]
    return sorted((v for v in distinct if v is not None), key=lambda value: (isinstance(value, str), value))


def require_two_classes(labels: np.ndarray) -> None:
    """Refuse labels from which nothing can be learnt."""
    classes = classes_of(labels)
    if len(classes) < 2:
        found = f"Every label is {classes[0]!r}" if classes else "There are no labels"
        raise DataError(f"{found}. Give rows of at least two classes, or name another label column.")
    # Mb and MB are two symbols, while a word in other capitals more likely comes from another export.
    require_distinct([name for name in classes if len(str(name)) > 2])


def require_distinct(classes: Sequence[Label]) -> None:
    """Refuse classes that would be taken for one where names match whatever their case."""
    seen: dict[str, Label] = {}
    for name in classes:
        if isinstance(name, str) and (twin := seen.setdefault(label_key(name), name)) != name:
            raise DataError(
                f"The classes {twin!r} and {name!r} differ only in case. "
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
        raise DataError(f"The labels have shape {values.shape}. Give one label for each row.")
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
    return value.decode(errors="replace") if isinstance(value, bytes) else spell(value)


def _merge(distinct: list[Label | None], counts: np.ndarray, classes: Sequence[Label]) -> list[Label | None]:
    if not any(isinstance(value, str) for value in distinct):
        return distinct
    words, rows = [None if value is None else spell(value) for value in distinct], Counter[str]()
    for word, count in zip(words, counts.tolist(), strict=True):
        if word is not None:
            rows[word] += count
    usual = respellings(rows, classes or common_spellings(rows))
    return [word and usual.get(word, word) for word in words]

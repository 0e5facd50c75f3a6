"""Columns that hold the answers, from which a model would learn nothing and score all but perfectly."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import Label, label_key, name_key
from learnmart.data.tasks.label_sets import LabelSet, holds_sets, names_in
from learnmart.errors import DataError

LABEL_NAMES, LIKELY_NAMES = ("label", "labels"), ("class", "target", "answer", "category")
FEWEST_ANSWERS, FEWEST_EXAMPLES, AGREEMENT = 20, 3, 0.95
FLAGS = {"0", "1", "no", "yes", "false", "true", "x"}


def without_labels(X: Any, labels: Any, keep: Collection[str]) -> Any:
    """A DataFrame without the columns that the `labels` were taken from."""
    if not (isinstance(X, pd.DataFrame) and isinstance(labels, pd.Series | pd.DataFrame)):
        return X
    given, kept = pd.DataFrame(in_row_order(X, labels, allow_missing=True)), set(map(name_key, keep))
    for name, values in given.items() if len(given) == len(X) else ():
        if name in X and name_key(name) not in kept:
            rows = values.notna().to_numpy()
            if list(map(str, values[rows])) == list(map(str, X[name][rows])):
                X = X.drop(columns=name)
    return X


def refuse_label_columns(
    data: Dataset, classes: Sequence[Label], keep: Collection[str], *, several: bool
) -> None:
    """Before any answer: a column that is called so, that holds the classes' names, or that flags a class."""
    keys, class_names = set(map(label_key, classes)), set(map(name_key, classes))
    for name, values in _columns(data, keep):
        cells = values.dropna().unique()[: len(keys) + 2]
        found = set(map(label_key, chain(*map(names_in, cells)) if several else cells)) - {""}
        only_classes = len(found) > 1 and found <= keys
        telling = name_key(name) in LIKELY_NAMES or are_telling(found)
        flags_class = name_key(name) in class_names and are_telling([name_key(name)]) and found <= FLAGS
        if name_key(name) in LABEL_NAMES or (only_classes and telling) or flags_class:
            raise DataError(_refusal(name, "seems to hold labels"))


def answering_column(data: Dataset, answers: Mapping[int, Any], keep: Collection[str]) -> str | None:
    """Why there can be no model or estimate, if some column says what the answers say, under any coding."""
    if len(answers) < FEWEST_ANSWERS or not isinstance(data, Table):
        return None
    said = pd.Series(list(answers.values())).map(label_key)
    counts = said.value_counts()
    if len(counts) < 2 or (counts.iloc[1] < FEWEST_EXAMPLES and len(counts) < FEWEST_ANSWERS // 2):
        return None
    for name, values in _columns(data.take(list(answers)), keep):
        if holds_sets(answers.values()) and values.dtype.kind == "O":
            values = values.fillna("").map(lambda cell: str(LabelSet(names_in(cell))))
        if not AGREEMENT * len(counts) <= values.nunique() <= len(counts):
            continue
        cells = values.reset_index(drop=True).map(label_key)
        # Values that seldom repeat pair off with any others, so they must be the answers themselves.
        recoded = counts.min() >= FEWEST_EXAMPLES and (said + "\0" + cells).nunique() == len(counts)
        if recoded or np.mean(cells == said) >= AGREEMENT:
            return _refusal(name, "says what your answers say")
    return None


def are_telling(values: Collection[str]) -> bool:
    """Many a feature holds flags, letters or numbers, so those do not show that a column holds labels."""
    return any(
        len(each) > 1 and not each.isdecimal() and each not in ("yes", "no", "true", "false")
        for each in values
    )


def _columns(data: Dataset, keep: Collection[str]) -> Iterator[tuple[str, pd.Series]]:
    kept = set(map(name_key, keep))
    if isinstance(data, Table):
        yield from ((name, values) for name, values in data.frame.items() if name_key(name) not in kept)


def _refusal(name: str, finding: str) -> str:
    return (
        f"The column {name!r} {finding}, so a model would only copy it. Name it with --label (labels=) or "
        "--oracle, or leave it out with --ignore. If new rows will have it too, add --keep (keep=)."
    )

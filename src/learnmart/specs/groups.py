"""Which rows share a mean, and the counts that may be shown of them."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnmart.data.labels import as_amounts
from learnmart.data.schema import MAX_NAME_LENGTH, Label, label_key
from learnmart.errors import DataError
from learnmart.specs.privacy import (
    CLASSES_SHARE,
    MIN_ROWS,
    ROWS_SHARE,
    SUMS_SHARE,
    Noise,
    deviation,
)
from learnmart.specs.summary import MAX_GROUPS

# A class of under ten rows reaches its threshold with a chance below a tenth of delta.
_CLASS_DEVIATIONS = 4.8
_REST_DEVIATIONS = 3


@dataclass(frozen=True)
class Groups:
    """Each row's group or -1, and each group's label and count. Only a group of one class has a label."""

    members: np.ndarray
    labels: list[Label | None]
    counts: np.ndarray
    sums_share: float = SUMS_SHARE  # what the counts have left of the budget


def one_group(rows: int, noise: Noise | None) -> Groups:
    counts = np.array([rows]) if noise is None else _whole(noise.add("only count", [rows], ROWS_SHARE))
    return Groups(np.zeros(rows, np.intp), [None], counts, SUMS_SHARE + CLASSES_SHARE)


def by_quartile(labels: np.ndarray, noise: Noise | None) -> Groups:
    """One row can move others across the edges, which noise does not cover, so noised data has one group."""
    amounts = as_amounts(labels)
    members = np.searchsorted(np.quantile(amounts, [0.25, 0.5, 0.75]), amounts)
    members = np.unique(members, return_inverse=True)[1]
    counts = np.bincount(members)
    if noise is not None or counts.min() < 2 * MIN_ROWS:
        return one_group(len(labels), noise)
    return Groups(members, [None] * len(counts), counts)


def by_label(sets: np.ndarray, noise: Noise | None) -> Groups:
    """The noise covers a row in one group, so it counts for one of its labels, chosen by those alone."""
    chosen = (each[zlib.crc32(label_key(each).encode()) % len(each)] if each else None for each in sets)
    return by_class(np.fromiter(chosen, object), noise)


def by_class(labels: np.ndarray, noise: Noise | None) -> Groups:
    """A group for each large class, and one without a name for all the others, unless they are too few.

    Under noise, only noised counts decide. True ones would let one row decide about a whole class.
    """
    codes, classes = _classes(labels)
    counts, class_noise = _counted(np.bincount(codes[codes >= 0]), noise, "classes", CLASSES_SHARE)
    largest = np.argsort(-counts, kind="stable")[: MAX_GROUPS - 1]
    named = np.sort(largest[counts[largest] >= MIN_ROWS + _CLASS_DEVIATIONS * class_noise])
    names: list[Label | None] = [classes[at] for at in named]
    for name in names:
        if isinstance(name, str) and len(name) > MAX_NAME_LENGTH:
            raise DataError(f"The label {name[:30]!r}... is over {MAX_NAME_LENGTH} characters. Shorten it.")
    members = pd.Index(named).get_indexer(codes)
    halves = np.bincount(members < 0, minlength=2)
    (in_named, rest), rows_noise = _counted(halves, noise, "rows", ROWS_SHARE)
    counts = counts[named]
    if names and noise is not None:
        # Least squares reconciles the two counts of the named classes' rows.
        counts += (in_named - counts.sum()) / (len(names) + CLASSES_SHARE / ROWS_SHARE)
    if names and rest < max(MIN_ROWS, _REST_DEVIATIONS * rows_noise):
        return Groups(members, names, _whole(counts))
    return Groups(np.where(members < 0, len(names), members), [*names, None], _whole(np.append(counts, rest)))


def _classes(labels: np.ndarray) -> tuple[np.ndarray, list[Label]]:
    """In an order that does not depend on that of the rows."""
    codes, distinct = pd.factorize(labels)
    classes = distinct.tolist()
    order = np.argsort([label_key(label) for label in classes])
    return np.append(np.argsort(order), -1)[codes], [classes[at] for at in order]


def _counted(counts: np.ndarray, noise: Noise | None, name: str, share: float) -> tuple[np.ndarray, float]:
    """The counts of disjoint sets of rows as they may be shown, and the deviation of their noise."""
    if noise is None:
        return counts, 0.0
    return noise.add(name, counts, share), deviation(noise.epsilon, share)


def _whole(counts: np.ndarray) -> np.ndarray:
    return np.maximum(np.rint(counts), MIN_ROWS).astype(np.int64)

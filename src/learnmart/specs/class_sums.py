"""Running sums per class, and which of them may be published."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from learnmart.data.dataset import list_names
from learnmart.data.schema import MAX_NAME_LENGTH, Label, label_key
from learnmart.errors import DataError, LearnmartWarning, LimitError, PrivacyError
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.summary import MAX_GROUPS

MAX_CLASSES = 20_000
_MAX_CELLS = 2**26
# Below this, one row is more than a twentieth of a mean.
COMFORTABLE_ROWS = 20


@dataclass(frozen=True)
class Groups:
    """Sums and counts of rows. A label is None where the group is not one class."""

    labels: Sequence[Label | None]
    sums: np.ndarray
    counts: np.ndarray

    def take(self, positions: np.ndarray) -> "Groups":
        return Groups([self.labels[at] for at in positions], self.sums[positions], self.counts[positions])

    def pooled(self) -> "Groups":
        return Groups([None], self.sums.sum(axis=0, keepdims=True), self.counts.sum(keepdims=True))

    def capped(self) -> "Groups":
        """At most `MAX_GROUPS` groups: the smallest classes become one."""
        if len(self.counts) <= MAX_GROUPS:
            return self
        order = np.argsort(-self.counts, kind="stable")
        kept, rest = self.take(np.sort(order[: MAX_GROUPS - 1])), self.take(order[MAX_GROUPS - 1 :]).pooled()
        return Groups(
            [*kept.labels, None], np.vstack([kept.sums, rest.sums]), np.append(kept.counts, rest.counts)
        )


class ClassSums:
    """The sum and the count of each class's rows, in memory that does not grow with the rows."""

    def __init__(self) -> None:
        self._codes: dict[str | None, int] = {}
        self._labels: list[Label | None] = []
        self._sums: list[np.ndarray] = []
        self.counts = np.zeros(0, np.int64)

    def add(self, features: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
        """Count these rows in, and return each one's class as a position in `counts`."""
        if labels is None:
            places, distinct = np.zeros(len(features), np.intp), [None]
        else:
            places, found = pd.factorize(labels)
            distinct = found.tolist()
        codes = np.array([self._code(label, features.shape[1]) for label in distinct])
        members = sparse.csr_array(
            (np.ones(len(places), features.dtype), (places, np.arange(len(places)))),
        )
        # For a few classes a dense product is several times faster.
        sums = (members.toarray() if len(distinct) <= 32 else members) @ features
        for code, total in zip(codes, sums, strict=True):
            self._sums[code] += total
        self.counts = np.pad(self.counts, (0, len(self._sums) - len(self.counts)))
        self.counts += np.bincount(codes[places], minlength=len(self.counts))
        return codes[places]

    def merge(self, other: "ClassSums") -> None:
        """Count in the rows that were added to `other`."""
        codes = [
            self._code(label, len(total)) for label, total in zip(other._labels, other._sums, strict=True)
        ]
        for code, total in zip(codes, other._sums, strict=True):
            self._sums[code] += total
        self.counts = np.pad(self.counts, (0, len(self._sums) - len(self.counts)))
        self.counts[codes] += other.counts

    def groups(self) -> Groups:
        """Every class, in an order that does not depend on the order of the rows."""
        order = np.array([self._codes[key] for key in sorted(self._codes, key=str)])
        return Groups(self._labels, np.array(self._sums), self.counts).take(order)

    def _code(self, label: Label | None, dimensions: int) -> int:
        key = None if label is None else label_key(label)
        if key not in self._codes:
            if len(self._codes) >= min(MAX_CLASSES, _MAX_CELLS // dimensions):
                raise LimitError(
                    f"The labels have over {len(self._codes):,} classes. For amounts, ask for regression."
                )
            if isinstance(label, str) and len(label) > MAX_NAME_LENGTH:
                raise DataError(
                    f"The label {label[:30]!r}... is over {MAX_NAME_LENGTH} characters. Shorten it."
                )
            self._codes[key] = len(self._codes)
            self._labels.append(label)
            self._sums.append(np.zeros(dimensions))
        return self._codes[key]


def large_enough(groups: Groups, row_norm: float) -> Groups:
    """The groups that hide their rows. Warns of what is left out or barely hidden; refuses if none does."""
    kept = groups.take(np.flatnonzero(groups.counts >= MIN_ROWS))
    if not len(kept.counts):
        found = "The data has" if groups.labels[0] is None else "The largest class has"
        raise PrivacyError(
            f"{found} only {groups.counts.max()} of the {MIN_ROWS} rows needed to hide each one in a "
            "specification. Give more rows."
        )
    small = [label for label, count in zip(groups.labels, groups.counts, strict=True) if count < MIN_ROWS]
    if small:
        _warn(f"Classes with fewer than {MIN_ROWS} rows stay out of the specification: {list_names(small)}.")
    if kept.counts.sum() < COMFORTABLE_ROWS:
        _warn(f"A specification of only {kept.counts.sum()} rows hides each of them poorly. More are safer.")
    elif (np.linalg.norm(kept.sums, axis=1) > kept.counts * row_norm * (1 - 1e-4)).any():
        _warn("Some rows are all alike, so their mean in the specification shows them. Remove repeated rows.")
    return kept


def _warn(message: str) -> None:
    warnings.warn(message, LearnmartWarning, stacklevel=5)

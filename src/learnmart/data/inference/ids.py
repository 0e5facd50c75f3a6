"""Whether a column only tells rows apart."""

import re
from collections.abc import Callable

import numpy as np

from learnmart.data.columns import column_key

WHOLE_NUMBER = r"^\d+(\.0)?$"
"""pandas writes 12 as `12.0` once its column has had a gap."""

# The last is what pandas calls an index that was saved and read back, once or several times.
_ID_NAME = re.compile(r"id|uuid|guid|unnamed: 0(\.\d+)*")
_ID_LIKE_NAME = re.compile(
    r"(?i:[\W_](id|uuid|guid)$|^id[\W_]|^(index|idx|level_0|row|row[ _]?(no|number|id|names?))$)"
    r"|[a-z](Id|ID)$"
)
_ONE_WORD = re.compile("[!-~]+")
_WHOLE = re.compile(WHOLE_NUMBER)
_UNIQUE_WORDS_FOR_AN_ID = 50
_YEARS = range(1800, 2200)


def has_id_name(name: str) -> bool:
    """Whether the name alone settles it."""
    return _ID_NAME.fullmatch(column_key(name)) is not None


def is_identifier(name: str, sampler: Callable[[], list[str]], *, measured: bool) -> bool:
    """Judge by the name and a sample of the values. `measured` says that they are numbers or dates."""
    if has_id_name(name):
        return True
    named = _ID_LIKE_NAME.search(name) is not None
    if measured and not named:
        return False
    sample = sampler()
    if len(sample) < (2 if named else _UNIQUE_WORDS_FOR_AN_ID) or len(set(sample)) < len(sample):
        return False
    return all(map(_WHOLE.fullmatch, sample)) if measured else named or all(map(_ONE_WORD.fullmatch, sample))


class RowCounter:
    """Watches whole numbers for a count of the rows, which may since have been shuffled or thinned."""

    KEPT = 100_000
    """How many numbers are compared for repeats."""
    THINNED = 10
    """A test split may hold as little as a tenth of the rows that were counted."""

    def __init__(self) -> None:
        self.possible = True
        self._count = 0
        self._seen = np.empty(0, np.int64)
        self._low, self._high = np.inf, -np.inf

    def add(self, numbers: np.ndarray) -> None:
        if not (abs(numbers) < 2**53).all() or (numbers % 1).any():
            self.rule_out()
            return
        self._count += len(numbers)
        self._low, self._high = min(self._low, int(numbers.min())), max(self._high, int(numbers.max()))
        if len(self._seen) < self.KEPT:
            self._seen = np.unique(np.concatenate([self._seen, numbers.astype(np.int64)]))
            if len(self._seen) < self._count:
                self.rule_out()

    def rule_out(self) -> None:
        self.possible, self._seen = False, np.empty(0, np.int64)

    def counts(self, rows: int, *, first: bool) -> bool:
        """Whether it counts these rows. A table's `first` column may start anywhere, and others near 0."""
        if not self.possible or self._count != rows or self._low < 0:
            return False
        span = self._high - self._low + 1
        # Measurements this close together would have some ten pairs of equal values.
        if span > self.THINNED * rows or len(self._seen) ** 2 < 20 * span:
            return False
        years = self._low in _YEARS and self._high in _YEARS
        return self._low <= 5 * span / rows or (first and not years)

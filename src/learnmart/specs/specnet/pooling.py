"""The order-independent step of SpecNet, for any number of rows.

A maximum over all rows grows with their number, and shows the most unusual row as it is. So the maximum
is taken over sets of one size, and averaged over every such set that the rows contain. That average has
a closed form in the number of rows below each level, so counts are all that need to be kept.
"""

import numpy as np

LEVELS = 256


class SetMaximum:
    """The mean, over all sets of `set_size` rows, of each trait's maximum. Traits lie in [0, 1]."""

    def __init__(self, width: int, set_size: int) -> None:
        self.rows = 0
        self._set_size = set_size
        self._counts = np.zeros((width, LEVELS + 1), dtype=np.int64)

    def add(self, traits: np.ndarray) -> None:
        cells = np.rint(traits * LEVELS).astype(np.intp) + np.arange(len(self._counts)) * (LEVELS + 1)
        self._counts += np.bincount(cells.ravel(), minlength=self._counts.size).reshape(self._counts.shape)
        self.rows += len(traits)

    def pooled(self) -> np.ndarray:
        at_or_below = np.cumsum(self._counts[:, :-1], axis=1) / self.rows
        whole_set_at_or_below = np.ones(at_or_below.shape)
        drawn_shares = np.arange(self._set_size) / self.rows
        for drawn in drawn_shares:
            whole_set_at_or_below *= at_or_below - drawn
        return 1 - whole_set_at_or_below.mean(axis=1) / np.prod(1 - drawn_shares)

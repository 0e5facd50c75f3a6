"""How far a data set lies from the classes that a generator was trained on."""

import numpy as np


class Novelty:
    """The gap between the rows' mean and the nearest mix of known class means, from 0 to 1.

    The squared gap, less what sampling alone would cause, is measured against the spread of the class
    means. It is therefore near 0 for known classes, in any shares and any number of rows.
    """

    def __init__(self, class_means: np.ndarray) -> None:
        self._class_means = class_means
        self._rows = 0
        self._sum = np.zeros(class_means.shape[1])
        self._sum_of_squares = 0.0

    def add(self, features: np.ndarray) -> None:
        precise = features.astype(float)
        self._rows += len(precise)
        self._sum += precise.sum(axis=0)
        self._sum_of_squares += float(np.vdot(precise, precise))

    def value(self) -> float:
        from scipy.optimize import nnls

        mean = self._sum / self._rows
        sampling = (self._sum_of_squares / self._rows - mean @ mean) / (self._rows - 1)
        # Least squares against a row of ones gives the nearest point of the hull, up to a scale.
        offsets = (self._class_means - mean).T
        system = np.vstack(
            [offsets / (np.linalg.norm(offsets, axis=0).max() or 1), np.ones(offsets.shape[1])]
        )
        shares, _ = nnls(system, np.append(np.zeros(len(mean)), 1))
        gap = max(float(np.square(offsets @ shares / shares.sum()).sum() - sampling), 0.0)
        return gap / (gap + float(self._class_means.var(axis=0).sum()) + 1e-12)

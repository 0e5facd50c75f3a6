"""The steps of SpecNet that depend on neither the order of the rows nor their number."""

import numpy as np

LEVELS = 256


def mean_maximum(traits: np.ndarray, set_size: int) -> np.ndarray:
    """The mean, over all sets of `set_size` rows, of each trait's maximum. Traits lie in [0, 1].

    A maximum over all rows would grow with their number, and show the most unusual row as it is.
    """
    rows, drawn = len(traits), np.arange(set_size)
    all_within = np.prod((np.arange(rows + 1)[:, None] - drawn) / (rows - drawn), axis=1)
    return np.diff(all_within) @ np.sort(np.rint(traits * LEVELS), axis=0) / LEVELS


def sampling_error(features: np.ndarray) -> float:
    """The expected squared error of the rows' mean."""
    return float(features.var(axis=0, dtype=float).sum()) / (len(features) - 1)


def novelty(class_means: np.ndarray, mean: np.ndarray, error: float) -> float:
    """The gap between `mean` and the nearest mix of known class means, from 0 to 1.

    The squared gap, less the mean's own `error`, is measured against the spread of the class means. It is
    therefore near 0 for known classes, in any shares and any number of rows.
    """
    from scipy.optimize import nnls

    # Least squares against a row of ones gives the nearest point of the hull, up to a scale.
    offsets = (class_means - mean).T
    system = np.vstack([offsets / (np.linalg.norm(offsets, axis=0).max() or 1), np.ones(offsets.shape[1])])
    shares, _ = nnls(system, np.append(np.zeros(len(mean)), 1))
    gap = max(float(np.square(offsets @ shares / shares.sum()).sum() - error), 0.0)
    return gap / (gap + float(class_means.var(axis=0).sum()) + 1e-12)

"""Dense views of the rows' features, fitted to the unlabelled pool, that let a few labels go further."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

Matrix = Any
"""Features: a float32 array, or a sparse one in CSR form."""

DIRECTIONS = 24
WAVES = 384
# Directions fitted to a handful of rows would span those rows, and so give them away.
ROWS_PER_DIRECTION = 10


@dataclass(frozen=True)
class View:
    """An affine map of the features, whose rows are then scaled to length one or put through a cosine."""

    weights: np.ndarray
    bias: np.ndarray
    finish: Literal["unit", "cosine"]

    def __call__(self, features: Matrix) -> np.ndarray:
        mapped = features @ self.weights + self.bias
        if self.finish == "cosine":
            return np.cos(mapped)
        return mapped / np.maximum(np.linalg.norm(mapped, axis=1, keepdims=True), 1e-12)


def fit_views(features: Matrix, mean: np.ndarray, rng: np.random.Generator) -> dict[str, View]:
    """The pool's leading directions; unless the rows are mostly words, also whitened and curved views.

    Topics and kinds of picture lie along the strongest directions, while a table's classes often lie along
    weaker ones or behind a bend. The labels decide later which view counts.
    """
    rows, width = features.shape
    views, dense = {}, not sparse.issparse(features)
    if count := min(DIRECTIONS, width, rows // ROWS_PER_DIRECTION):
        directions, strengths = _leading_directions(features, mean, count, rng)
        for name, power in {"leading": 0.5, "whitened": -0.7}.items():
            if dense or name == "leading":
                weights = (directions * strengths**power).astype(np.float32)
                views[name] = View(weights, -mean @ weights, "unit")
    if dense:
        distances = pdist(features[:300])
        bandwidth = np.median(distances[distances > 0]) / 2**0.5 if distances.any() else 1.0
        frequencies = (rng.standard_normal((width, WAVES // 2)) / bandwidth).astype(np.float32)
        # Each frequency gives a cosine and a sine, which halves the noise of the kernel they stand for.
        phases = np.repeat(np.array([0, np.pi / 2], np.float32), WAVES // 2)
        views["curved"] = View(np.tile(frequencies, 2), phases, "cosine")
    return views


def _leading_directions(
    features: Matrix, mean: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Randomised PCA that centres on the fly, which scikit-learn's does not do for sparse rows.

    Returns the directions and their standard deviations as shares of the first one's.
    """
    basis = rng.standard_normal((features.shape[0], count + 8), dtype=np.float32)
    for _ in range(5):
        loadings = features.T @ basis - np.outer(mean, basis.sum(axis=0))
        basis = np.linalg.qr(features @ loadings - mean @ loadings)[0]
    loadings = features.T @ basis - np.outer(mean, basis.sum(axis=0))
    variances, rotation = np.linalg.eigh((loadings.T @ loadings).astype(np.float64))
    variances, rotation = variances[::-1][:count], rotation[:, ::-1][:, :count]
    # Past the rank of the rows there is only rounding error, which whitening must not blow up.
    deviations = np.sqrt(np.maximum(variances, 1e-4 * variances[0] + 1e-12))
    return loadings @ (rotation / deviations), deviations / deviations[0]

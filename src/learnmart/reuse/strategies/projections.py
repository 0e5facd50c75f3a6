"""Dense views of the rows' features, fitted to the unlabelled pool, that let a few labels go further."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

Matrix = Any
"""Features: a float32 array, or a sparse one in CSR form."""

DIRECTIONS = 24
WAVES = 384
# Directions fitted to a handful of rows would span those rows, and so give them away.
ROWS_PER_DIRECTION = 10


@dataclass(frozen=True)
class Projection:
    """An affine map of the features, whose rows are then scaled to length one or put through a cosine."""

    weights: np.ndarray
    bias: np.ndarray
    finish: Literal["unit", "cosine"]

    def __call__(self, features: Matrix) -> np.ndarray:
        mapped = features @ self.weights + self.bias
        if self.finish == "cosine":
            return np.cos(mapped)
        return mapped / np.maximum(np.linalg.norm(mapped, axis=1, keepdims=True), 1e-12)


def fit_views(features: Matrix, mean: np.ndarray, rng: np.random.Generator) -> dict[str, Projection]:
    """The pool's leading directions; unless the rows are mostly words, also whitened and curved views.

    Topics and kinds of picture lie along the strongest directions, while a table's classes often lie along
    weaker ones or behind a bend. The labels decide later which view counts.
    """
    rows, width = features.shape
    views, dense = {}, not sparse.issparse(features)
    if count := min(DIRECTIONS, width - (not dense), rows // ROWS_PER_DIRECTION):
        directions, strengths = _leading_directions(features, count)
        for name, power in {"leading": 0.5, "whitened": -0.7}.items():
            if dense or name == "leading":
                weights = (directions * strengths**power).astype(np.float32)
                views[name] = Projection(weights, -mean @ weights, "unit")
    if dense:
        distances = pdist(features[:300])
        bandwidth = np.median(distances[distances > 0]) / 2**0.5 if distances.any() else 1.0
        frequencies = (rng.standard_normal((width, WAVES // 2)) / bandwidth).astype(np.float32)
        # Each frequency gives a cosine and a sine, which halves the noise of the kernel they stand for.
        phases = np.repeat(np.array([0, np.pi / 2], np.float32), WAVES // 2)
        views["curved"] = Projection(np.tile(frequencies, 2), phases, "cosine")
    return views


def _leading_directions(features: Matrix, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The principal directions, and their standard deviations as shares of the first one's."""
    with np.errstate(invalid="ignore"):  # rows that are all alike have no variance to share out
        fitted = PCA(count, random_state=0).fit(features)
    variances = fitted.explained_variance_
    # Past the rank of the rows there is only rounding error, which whitening must not blow up.
    deviations = np.sqrt(np.maximum(variances, 1e-4 * variances[0] + 1e-12))
    return fitted.components_.T, deviations / deviations[0]

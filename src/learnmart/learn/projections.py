"""Dense views of the rows, fitted to the unlabelled pool, that let a few labels go further."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

Matrix = Any
"""Features: a float32 array, or a sparse one in CSR form."""

DIRECTIONS = 24
"""Few enough that ten or twenty labels can find the classes among them."""
WAVES = 384
"""Random Fourier features (Rahimi and Recht, 2007). More would slow each step and gain little."""
ROWS_PER_DIRECTION = 10
"""Directions or centres fitted to a handful of rows would span those rows, and so give them away."""
MOST_CLUSTERS, SMALLEST_CLUSTER = 300, 5
"""A step's time grows with the clusters, and the centre of a smaller one would resemble its rows."""
CLUSTER_CONTRAST = 6.0
"""A typical row's logit for its nearest cluster, over that for an unrelated one, whatever the encoder."""
MOST_SQUASHED = 500
"""The squashed view takes a square matrix, which a wider table would make too large."""


@dataclass(frozen=True)
class Projection:
    """An affine map of the features or of the encoder's vectors, and what is then done to each row.

    `unit` scales it to length one, and `membership` does so to its softmax.
    """

    weights: np.ndarray
    bias: np.ndarray
    finish: Literal["unit", "cosine", "tanh", "membership"]
    of_vectors: bool = False

    def __call__(self, rows: Matrix) -> np.ndarray:
        mapped = rows @ self.weights + self.bias
        if self.finish in ("cosine", "tanh"):
            return np.cos(mapped) if self.finish == "cosine" else np.tanh(mapped)
        if self.finish == "membership":
            mapped = np.exp(mapped - mapped.max(axis=1, keepdims=True))
        return unit_rows(mapped)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at length one; a row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def fit_views(
    features: Matrix, vectors: np.ndarray | None, rng: np.random.Generator
) -> dict[str, Projection]:
    """The views that suit these rows. The labels decide later which of them count.

    Topics and kinds of picture lie along the strongest directions and in clusters, while a table's classes
    often lie along weaker directions or behind a bend.
    """
    views = _principal(features, {"leading": 0.5} | ({} if sparse.issparse(features) else {"whitened": -0.7}))
    if vectors is not None:
        identity = np.eye(vectors.shape[1], dtype=np.float32)
        of_vectors = {"vectors": Projection(identity, -vectors.mean(axis=0), "unit")}
        of_vectors |= _principal(vectors, {"topics": 0.5}) | _clusters(vectors)
        views |= {name: replace(view, of_vectors=True) for name, view in of_vectors.items()}
    if not sparse.issparse(features):
        views |= _curved(features, rng)
        views |= _clusters(features) if is_encoded(features) else _squashed(features)
    return views


def is_encoded(features: Matrix) -> bool:
    """Whether these are words or an encoder's vectors, which have length one, and not a table's columns."""
    lengths = np.asarray((features[:100] * features[:100]).sum(axis=1))
    return bool(np.allclose(lengths[lengths > 0], 1, atol=0.01))


def _principal(features: Matrix, powers: dict[str, float]) -> dict[str, Projection]:
    """The principal directions, each weighted by a power of its standard deviation."""
    rows, width = features.shape
    count = min(DIRECTIONS, width - sparse.issparse(features), rows // ROWS_PER_DIRECTION)
    if not count or not abs(features[1:] - features[:-1]).sum():
        return {}
    fitted = PCA(count, random_state=0).fit(features)
    variances = fitted.explained_variance_
    # Past the rank of the rows there is only rounding error, which whitening must not blow up.
    deviations = np.sqrt(np.maximum(variances / variances[0], 1e-4))
    scaled = {
        name: (fitted.components_.T * deviations**power).astype(np.float32) for name, power in powers.items()
    }
    return {name: Projection(weights, -fitted.mean_ @ weights, "unit") for name, weights in scaled.items()}


def _curved(features: np.ndarray, rng: np.random.Generator) -> dict[str, Projection]:
    distances = pdist(features[:300])
    bandwidth = np.median(distances[distances > 0]) / 2**0.5 if distances.any() else 1.0
    frequencies = (rng.standard_normal((features.shape[1], WAVES // 2)) / bandwidth).astype(np.float32)
    # Each frequency gives a cosine and a sine, which halves the noise of the kernel they stand for.
    phases = np.repeat(np.array([0, np.pi / 2], np.float32), WAVES // 2)
    return {"curved": Projection(np.tile(frequencies, 2), phases, "cosine")}


def _squashed(features: np.ndarray) -> dict[str, Projection]:
    """Each column about as its rank, so that the bulk of a skewed count or amount is not one point."""
    if features.shape[1] > MOST_SQUASHED or len(features) < 2 * ROWS_PER_DIRECTION:
        return {}
    low, middle, high = np.quantile(features, [0.25, 0.5, 0.75], axis=0).astype(np.float32)
    gains = 1 / np.where(high - low > 1e-3, high - low, 1)
    return {"squashed": Projection(np.diag(gains), -middle * gains, "tanh")}


def _clusters(vectors: np.ndarray) -> dict[str, Projection]:
    """Which of many small clusters a row is in, so that a label speaks for its cluster."""
    mean = vectors.mean(axis=0)
    centred = np.unique(vectors, axis=0) - mean
    count = min(MOST_CLUSTERS, len(centred) // ROWS_PER_DIRECTION)
    if count < 2:
        return {}
    with threadpool_limits(1, "openmp"):  # threads add up in no fixed order, and resuming must be exact
        fitted = KMeans(count, n_init=1, max_iter=10, random_state=0).fit(unit_rows(centred))
    large = np.bincount(fitted.labels_, minlength=count) >= SMALLEST_CLUSTER
    weights = unit_rows(fitted.cluster_centers_[large]).T
    weights *= CLUSTER_CONTRAST / max(np.median((centred @ weights).max(axis=1)), 1e-6)
    return {"clusters": Projection(weights, -mean @ weights, "membership")}

"""Views of the rows, fitted to the unlabelled pool, that let a few labels go further."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from learnmart.graphs.writer import GraphWriter

Matrix = Any
"""A float32 array, or a sparse one in CSR form."""

DIRECTIONS = 24
"""Few enough that ten or twenty labels can find the classes among them."""
FOURIER_FEATURES = 384
ROWS_PER_DIRECTION = 10
"""Directions or centres fitted to a handful of rows would span those rows, and so give them away."""
MOST_CLUSTERS = 300
CLUSTER_CONTRAST = 6.0
"""A typical row's logit for its nearest cluster, over that for an unrelated one, whatever the encoder."""
WIDEST_TANH = 500
"""That view takes a square matrix, which a wider table would make too large."""


@dataclass(frozen=True)
class View:
    """`finish(source @ weights + bias)`, where `source` names some features or a model's outputs."""

    source: str
    weights: np.ndarray | None = None
    bias: Any = 0.0
    finish: Literal["unit", "cos", "tanh", "log", "membership"] | None = None

    def __call__(self, rows: Matrix) -> Matrix:
        if sparse.issparse(rows) and self.weights is None:
            return rows
        mapped = (rows if self.weights is None else rows @ self.weights) + self.bias
        if self.finish == "membership":
            mapped = np.exp(mapped - mapped.max(axis=1, keepdims=True))
        return _FINISHES[self.finish](mapped).astype(np.float32, copy=False)

    def finished(self, graph: GraphWriter, mapped: str) -> str:
        """The last part of `__call__`, as ONNX."""
        if self.finish == "membership":
            return graph.unit_rows(graph.add("Softmax", mapped, axis=1))
        if self.finish == "unit":
            return graph.unit_rows(mapped)
        return graph.add(self.finish.capitalize(), mapped) if self.finish else mapped


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at length one; a row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


_FINISHES: dict[str | None, Callable[[np.ndarray], np.ndarray]] = {
    None: np.asarray,
    "unit": unit_rows,
    "membership": unit_rows,
    "cos": np.cos,
    "tanh": np.tanh,
    "log": np.log,
}


def principal_directions(rows: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The leading directions as columns, and the variance along each. None where the rows are all alike."""
    from sklearn.decomposition import PCA

    count = min(DIRECTIONS, rows.shape[1] - sparse.issparse(rows), rows.shape[0] // ROWS_PER_DIRECTION)
    if not count or not abs(rows[1:] - rows[:-1]).sum():
        return np.zeros((rows.shape[1], 0), np.float32), np.zeros(0)
    fitted = PCA(count, random_state=0).fit(rows)
    return fitted.components_.T, fitted.explained_variance_.clip(0)


def _plain(source: str, rows: Matrix, _: np.random.Generator) -> View:
    return View(source)


def _centred(source: str, rows: np.ndarray, _: np.random.Generator) -> View:
    return View(source, None, -rows.mean(axis=0), "unit")


def _leading(source: str, rows: Matrix, _: np.random.Generator) -> View | None:
    """The leading directions, each weighted by the root of its standard deviation."""
    directions, variances = principal_directions(rows)
    if not len(variances):
        return None
    weights = (directions * (variances / variances[0]) ** 0.25).astype(np.float32)
    return View(source, weights, -np.asarray(rows.mean(axis=0)) @ weights, "unit")


def _fourier(source: str, rows: np.ndarray, rng: np.random.Generator) -> View:
    """Random Fourier features (Rahimi and Recht, 2007)."""
    distances = pdist(rows[:300])
    bandwidth = np.median(distances[distances > 0]) / 2**0.5 if distances.any() else 1.0
    frequencies = (rng.standard_normal((rows.shape[1], FOURIER_FEATURES // 2)) / bandwidth).astype(np.float32)
    # Each frequency gives a cosine and a sine, which halves the noise of the kernel they stand for.
    phases = np.repeat(np.array([0, np.pi / 2], np.float32), FOURIER_FEATURES // 2)
    return View(source, np.tile(frequencies, 2), phases, "cos")


def _tanh(source: str, rows: np.ndarray, _: np.random.Generator) -> View | None:
    """Each column about as its rank, so that the bulk of a skewed count or amount is not one point."""
    if rows.shape[1] > WIDEST_TANH or len(rows) < 2 * ROWS_PER_DIRECTION:
        return None
    low, middle, high = np.quantile(rows, [0.25, 0.5, 0.75], axis=0).astype(np.float32)
    gains = 1 / np.where(high - low > 1e-3, high - low, 1)
    return View(source, np.diag(gains), -middle * gains, "tanh")


def _clusters(source: str, rows: np.ndarray, _: np.random.Generator) -> View | None:
    """Which of many small clusters a row is in, so that a label speaks for its cluster."""
    from sklearn.cluster import KMeans

    mean = rows.mean(axis=0)
    centred = np.unique(rows, axis=0) - mean
    count = min(MOST_CLUSTERS, len(centred) // ROWS_PER_DIRECTION)
    if count < 2:
        return None
    with threadpool_limits(1, "openmp"):  # threads add up in no fixed order, and resuming must be exact
        fitted = KMeans(count, n_init=1, max_iter=10, random_state=0).fit(unit_rows(centred))
    large = np.bincount(fitted.labels_, minlength=count) >= ROWS_PER_DIRECTION // 2
    weights = unit_rows(fitted.cluster_centers_[large]).T
    weights *= CLUSTER_CONTRAST / max(np.median((centred @ weights).max(axis=1)), 1e-6)
    return View(source, weights, -mean @ weights, "membership")


VIEWS: dict[str, Callable[[str, Matrix, np.random.Generator], View | None]] = {
    "plain": _plain,
    "centred": _centred,
    "leading": _leading,
    "fourier": _fourier,
    "tanh": _tanh,
    "clusters": _clusters,
}

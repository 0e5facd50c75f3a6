"""Fit an RKME in which no point rests on fewer than ten rows.

The rows are first gathered into disjoint groups of at least ten neighbours. Only each group's size, mean and
spread go on to the optimiser, and every point stays an affine combination of those means. However long the
optimiser runs, it has no row to move a point onto, and no point's weight falls below a group's.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import minimize

from learnmart.errors import DataError, PrivacyError, UsageError
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.rkme.embedding import MAX_MAGNITUDE, MAX_POINTS, Rkme, gaussian_kernel, shared_gamma

# Beyond these, groups grow instead of multiplying, so that only grouping takes longer with more rows.
_GROUPS_PER_POINT = 10
_MAX_GROUPS = 2 * MAX_POINTS
# The objective is far more curved along the weights than along the points.
_WEIGHT_STEP = 0.1


def fit_rkme(
    features: np.ndarray, space: str, *, gamma: float | None = None, size: int = 32, steps: int = 150
) -> Rkme:
    """Choose up to `size` points, and weights on the simplex, that minimise the MMD to the rows.

    There is at most one point per ten rows. The default `gamma` suits rows of length 1. `steps` caps the
    iterations of L-BFGS. Nothing is random.
    """
    gamma = shared_gamma() if gamma is None else gamma
    _check(features, gamma, size)
    rows = features.astype(np.float64)
    _pull_in_outliers(rows)
    groups = _Groups.of(rows, min(len(rows) // MIN_ROWS, size * _GROUPS_PER_POINT, _MAX_GROUPS))
    points, weights = _merge(groups, size)
    if steps and groups.axes.size:
        points, weights = _optimise(groups, points, weights, gamma, steps)
    precision = np.float32 if features.dtype == np.float32 else np.float64
    return Rkme.of(space, (groups.origin + points @ groups.axes).astype(precision), weights, gamma)


def _check(features: np.ndarray, gamma: float, size: int) -> None:
    if not (1 <= size <= MAX_POINTS and 0 < gamma <= MAX_MAGNITUDE):
        raise UsageError(f"An RKME needs a positive gamma and 1 to {MAX_POINTS:,} points.")
    if len(features) < MIN_ROWS:
        raise PrivacyError(
            f"An RKME of {len(features)} rows would give them away. Give at least {MIN_ROWS} rows."
        )
    if features.ndim != 2 or not features.size or not np.abs(features).max() <= MAX_MAGNITUDE:
        raise DataError("An RKME needs rows of numbers with no gaps or infinities. Fill or drop those first.")


def _pull_in_outliers(rows: np.ndarray) -> None:
    """Move the farthest rows in to the tenth farthest: a mean of ten would still point straight at them."""
    centre = np.median(rows, axis=0)
    distances = np.linalg.norm(rows - centre, axis=1)
    reach = np.sort(distances)[-min(MIN_ROWS, len(rows) // 2)]
    far = distances > reach
    rows[far] = centre + (rows[far] - centre) * (reach / distances[far, None])


@dataclass(frozen=True)
class _Groups:
    """All that the optimiser knows of the rows, along axes that span the groups' means."""

    origin: np.ndarray
    axes: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    variance_elsewhere: np.ndarray  # summed over the directions that the axes leave out

    @classmethod
    def of(cls, rows: np.ndarray, count: int) -> Self:
        members = _partition(rows, count)
        sizes = np.array([len(group) for group in members])

        def average(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, np.cumsum(sizes) - sizes) / sizes[:, None]

        ordered = rows[np.concatenate(members)]
        means = average(ordered)
        ordered -= np.repeat(means, sizes, axis=0)
        origin = means.mean(axis=0)
        axes = _choose_axes(means - origin, ordered)
        variances = average((ordered @ axes.T) ** 2)
        elsewhere = average(ordered**2).sum(axis=1) - variances.sum(axis=1)
        return cls(origin, axes, sizes / len(rows), (means - origin) @ axes.T, variances, elsewhere.clip(0))


def _choose_axes(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """A basis for the span of the centred means, turned so that one variance per axis suits the groups."""
    _, extents, axes = np.linalg.svd(means, full_matrices=False)
    span = axes[: min(len(means) - 1, np.count_nonzero(extents > 1e-9 * extents[0]))]
    directions = deviations @ span.T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return np.linalg.eigh(directions.T @ directions).eigenvectors.T @ span


def _partition(rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Cut the rows into `count` even groups of neighbours, always across their longest direction."""
    groups, pending = [], [(np.arange(len(rows)), count)]
    while pending:
        members, count = pending.pop()
        if count == 1:
            groups.append(members)
            continue
        along = _along_longest_direction(rows[members])
        order = np.argsort(along, kind="stable")
        # Of the cuts that leave whole groups on both sides, take the one that parts the rows best.
        choices = np.arange(1, count)
        cuts = len(members) * choices // count
        best = np.argmax(np.cumsum(along[order])[cuts - 1] ** 2 / (cuts * (len(members) - cuts)))
        left, right = np.split(members[order], [cuts[best]])
        pending += [(left, choices[best]), (right, count - choices[best])]
    return groups


def _along_longest_direction(rows: np.ndarray) -> np.ndarray:
    rows -= rows.mean(axis=0)
    along = rows @ rows[np.einsum("ij,ij->i", rows, rows).argmax()]
    for _ in range(2):  # power iteration; a rough direction is enough
        along = rows @ (along @ rows)
        along /= np.abs(along).max() or 1
    return along


def _merge(groups: _Groups, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The starting points and weights: the groups, merged by Ward's rule until `size` are left."""
    if not groups.axes.size:
        return groups.means[:1], np.ones(1)
    clusters = fcluster(linkage(groups.means, "ward"), size, "maxclust")
    shares = (clusters == np.unique(clusters)[:, None]) * groups.shares
    weights = shares.sum(axis=1)
    return shares @ groups.means / weights[:, None], weights


def _optimise(
    groups: _Groups, start: np.ndarray, start_weights: np.ndarray, gamma: float, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the squared MMD to the groups, each taken as a Gaussian, whose embedding has a closed form."""
    widening = 1 + 2 * gamma * groups.variances
    sharpness = gamma / widening
    pull = sharpness * groups.means
    offset = np.log(groups.shares) - gamma * groups.variance_elsewhere
    offset -= (np.log(widening) / 2 + pull * groups.means).sum(axis=1)
    # A light point barely moves the objective, so it takes longer strides.
    stride = 1 / (np.sqrt(gamma) * start_weights[:, None] * len(start))
    # Every point keeps one group's weight; the squares of `roots` share out what is spare.
    floor = groups.shares.min()
    spare = max(1 - floor * len(start), 0)

    def unpack(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = variables[start.size :] * _WEIGHT_STEP
        weights = floor + spare * roots**2 / (roots @ roots)
        return variables[: start.size].reshape(start.shape) * stride, weights, roots

    def objective(variables: np.ndarray) -> tuple[float, np.ndarray]:
        points, weights, roots = unpack(variables)
        to_points = gaussian_kernel(points, points, gamma) * weights
        exponents = offset + points @ (2 * pull.T) - points**2 @ sharpness.T
        to_groups = np.exp(np.minimum(exponents, 0))  # only rounding makes an exponent positive
        own, data = to_points.sum(axis=1), to_groups.sum(axis=1)
        repulsion = gamma * (to_points @ points - own[:, None] * points)
        attraction = to_groups @ pull - points * (to_groups @ sharpness)
        by_point = 4 * weights[:, None] * (repulsion - attraction) * stride
        by_share = 2 * spare * (own - data) / (roots @ roots)
        by_root = 2 * roots * (by_share - by_share @ roots**2 / (roots @ roots)) * _WEIGHT_STEP
        return weights @ (own - 2 * data), np.concatenate([by_point.ravel(), by_root])

    # A root of zero would have no gradient, so each starts a little above its place.
    roots = np.sqrt(start_weights - 0.9 * floor)
    variables = np.concatenate([(start / stride).ravel(), roots / _WEIGHT_STEP])
    options = {"maxiter": steps, "ftol": 1e-9, "gtol": 0}
    points, weights, _ = unpack(
        minimize(objective, variables, jac=True, method="L-BFGS-B", options=options).x
    )
    return points, weights

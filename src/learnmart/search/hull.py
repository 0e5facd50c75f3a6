"""The nearest point of a convex hull, for many small hulls at once."""

import numpy as np

# Keeps repeated or collinear means solvable, and is below the rounding of stored vectors.
_RIDGE = 1e-8
_BLOCK_PIVOTS = 12


def nearest_weights(grams: np.ndarray, real: np.ndarray) -> np.ndarray:
    """For each Gram matrix G of (vertex - target) differences, the w on the simplex that minimises wᵀGw.

    Hulls are padded to one size, and `real` marks their own vertices. The method is block principal pivoting
    on min ½xᵀ(G + 11ᵀ)x - 1ᵀx for x ≥ 0, whose solution is a multiple of w.
    """
    identity = np.eye(grams.shape[1])
    scale = 1 + np.abs(np.trace(grams, axis1=1, axis2=2))[:, None, None]
    grams = definite(grams + 1 + _RIDGE * scale * identity)
    solution = np.zeros(real.shape)
    todo, used = np.arange(len(grams)), real
    for step in range(_BLOCK_PIVOTS + 4 * grams.shape[1]):
        system = np.where(used[:, :, None] & used[:, None, :], grams, identity)
        solution[todo] = x = np.linalg.solve(system, used[:, :, None].astype(float))[:, :, 0]
        wrong = np.where(used, x < 0, real & (np.vecdot(grams, x[:, None, :]) < 1 - 1e-10))
        if step >= _BLOCK_PIVOTS:
            # Swapping all wrong vertices can cycle; swapping only the first cannot.
            wrong &= wrong.cumsum(axis=1) == 1
        left = wrong.any(axis=1)
        if not left.any():
            break
        todo, grams, real, used = todo[left], grams[left], real[left], (used ^ wrong)[left]
    solution = np.maximum(solution, 0)
    return solution / solution.sum(axis=1, keepdims=True)


def definite(matrices: np.ndarray) -> np.ndarray:
    """With any negative eigenvalue turned positive. Taking noise off a Gram matrix can leave one."""
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrices)
        return vectors * (np.abs(values) + _RIDGE)[:, None, :] @ vectors.mT
    return matrices


def vertices(sizes: np.ndarray) -> np.ndarray:
    """The `real` mask of hulls with these numbers of vertices."""
    return np.arange(sizes.max()) < sizes[:, None]

"""The nearest point of a convex hull, for many small hulls at once."""

from collections.abc import Sequence

import numpy as np

# Keeps repeated or collinear means solvable, and is below the rounding of stored vectors.
RIDGE = 1e-7
_BLOCK_PIVOTS = 12
_SMALL_HULL = 16


def nearest_weights(grams: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each Gram matrix G of (vertex - target) differences, the w on the simplex that minimises wᵀGw."""
    weights: dict[int, np.ndarray] = {}
    batches: dict[int, list[int]] = {}
    for place, gram in enumerate(grams):
        # Hulls are padded to one size, so a large one must not share a batch with small ones.
        batches.setdefault(((len(gram) - 1) // _SMALL_HULL).bit_length(), []).append(place)
    for places in batches.values():
        sizes = np.array([len(grams[place]) for place in places])
        padded = np.zeros((len(places), sizes.max(), sizes.max()))
        for square, place, size in zip(padded, places, sizes.tolist(), strict=True):
            square[:size, :size] = grams[place]
        solved = _solve(padded, np.arange(sizes.max()) < sizes[:, None])
        weights.update((place, row[: len(grams[place])]) for place, row in zip(places, solved, strict=True))
    return [weights[place] for place in range(len(grams))]


def _solve(grams: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Block principal pivoting on min ½xᵀ(G + 11ᵀ)x - 1ᵀx for x ≥ 0, whose solution is a multiple of w."""
    identity = np.eye(grams.shape[1])
    scale = 1 + np.trace(grams, axis1=1, axis2=2)[:, None, None]
    grams = grams + 1 + RIDGE * scale * identity
    solution = np.zeros(real.shape)
    todo, used = np.arange(len(grams)), real
    for step in range(_BLOCK_PIVOTS + 4 * grams.shape[1]):
        system = np.where(used[:, :, None] & used[:, None, :], grams, identity)
        solution[todo] = x = np.linalg.solve(system, used[:, :, None].astype(float))[:, :, 0]
        wrong = np.where(used, x < 0, real & ((grams @ x[:, :, None])[:, :, 0] < 1 - 1e-10))
        if step >= _BLOCK_PIVOTS:
            # Swapping all wrong vertices can cycle; swapping only the first cannot.
            wrong &= wrong.cumsum(axis=1) == 1
        left = wrong.any(axis=1)
        if not left.any():
            break
        todo, grams, real, used = todo[left], grams[left], real[left], (used ^ wrong)[left]
    solution = np.maximum(solution, 0)
    return solution / solution.sum(axis=1, keepdims=True)

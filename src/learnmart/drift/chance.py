"""How large a squared distance chance alone can give."""

import numpy as np

CHANCE = 0.005
"""The most often that one test may raise a false alarm. A table has those of codes and of values."""


def most_by_chance(variances: np.ndarray, chance: float, largest: float | None = None) -> np.ndarray:
    """What a sum of squared normals with these variances, along the last axis, passes only so often.

    This is the bound of Laurent and Massart (2000). `largest` stands in for the largest variance.
    """
    rarity, largest = -np.log(chance), largest or variances.max()
    return (
        variances.sum(axis=-1)
        + 2 * np.sqrt(rarity * np.square(variances).sum(axis=-1))
        + 2 * rarity * largest
    )

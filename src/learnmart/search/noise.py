"""What sampling and privacy noise add to the distances between means. Light to import.

Rows are made of blocks of length one: one for each column of a table, else a single one. All that is here is
a squared length per block, and `width` is the number of coordinates in a block.
"""

import math

import numpy as np

from learnmart.encoders.spaces import BLOCK
from learnmart.specs.specification import Specification

# Privacy noise comes off a distance less this many of its own deviations, or the noisiest would win by luck.
# The nearest mix of an owner's classes can pick among the noise between them, so more of that stays.
_KEPT, _KEPT_BETWEEN_CLASSES = 1, 8
# The user's noise is in every distance alike. Were too much taken off, the nearest would fall under zero.
_KEPT_OF_QUERY = 3


def privacy_products(counts: np.ndarray, levels: np.ndarray, width: int) -> np.ndarray:
    """The expected products of the noise on each two means, for summaries with these `NoiseLevels`.

    The last axis of `counts` runs over a summary's groups, and is padded with zeros.
    """
    real = counts > 0
    shared, contrast = np.square(levels[..., 0, None, None]), np.square(levels[..., 1, None, None])
    of_sums = contrast * np.eye(counts.shape[-1]) + (shared - contrast) / real.sum(axis=-1)[..., None, None]
    scales = real / np.maximum(counts, 1)
    return width * of_sums * scales[..., :, None] * scales[..., None, :]


def added_and_forgiven(counts: np.ndarray, levels: np.ndarray, width: int, dimensions: int) -> np.ndarray:
    """The `privacy_products`, and then the part of them that comes off a distance over so many dimensions."""
    scales = np.sqrt([forgiven_share(dimensions, kept) for kept in (_KEPT, _KEPT_BETWEEN_CLASSES, math.inf)])
    return privacy_products(counts, np.array([levels, levels * scales]), width)


def forgiven_share(dimensions: int, kept: float = _KEPT_OF_QUERY) -> float:
    """The share of some privacy noise, by default the user's, that comes off a distance."""
    return max(1 - kept * wobble(dimensions), 0)


def wobble(dimensions: int) -> float:
    """The deviation of the squared length of noise in so many dimensions, as a share of that length."""
    return math.sqrt(2 / dimensions)


def sampling_errors(squared_lengths: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """The expected squared error of means whose squared lengths, without privacy noise, are these.

    Rows of length one vary by one less their mean's squared length, so no variance need be published.
    """
    return np.where(counts == 1, 1, np.clip(1 - squared_lengths, 0, 1) / np.maximum(counts - 1, 1))


class Errors:
    """Those of a specification's `means`, which are in one of its spaces and may lack some columns."""

    def __init__(self, specification: Specification, means: np.ndarray) -> None:
        assert specification.summary is not None
        counts, levels = np.array(specification.summary.counts), np.array(specification.noise)
        width = BLOCK if specification.inputs.columns else means.shape[1]
        self.blocks = means.shape[1] // width
        self.privacy, self.forgiven = added_and_forgiven(counts, levels, width, means.shape[1])
        self.sampling = sampling_errors(
            np.vecdot(means, means) / self.blocks - self.privacy.diagonal(), counts
        )

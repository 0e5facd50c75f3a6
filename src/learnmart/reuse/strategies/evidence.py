"""Gaussian-process regression whose mean and kernel are chosen by the evidence of a few labels."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from learnmart.reuse.strategies.hypotheses import Hypotheses

ITERATIONS = 5
TAIL = 3
"""The degrees of freedom of the noise in values: Student's t, so that one wild answer bends little."""


@dataclass(frozen=True)
class Settings:
    """What the labels favour."""

    mix: np.ndarray
    """A weight for each expert."""
    variances: np.ndarray
    """A variance for each kernel."""
    energies: np.ndarray
    """The squared length of the weights fitted to each kernel, for one output."""
    noise: np.ndarray
    """Each labelled row's noise, as a multiple of the last variance."""
    left_out: np.ndarray
    """Each labelled row's scores had its own label been left out of the remainder."""


def weigh_evidence(
    hypotheses: Hypotheses,
    opinions: np.ndarray,
    kernels: np.ndarray,
    usual: np.ndarray,
    firmness: np.ndarray,
    targets: np.ndarray,
    heavy_tails: bool,
) -> Settings:
    """Alternate between weighing the hypotheses and MacKay's update of the kernels' variances.

    `opinions` is (experts, rows, outputs) and `kernels` (kernels, rows, rows), the last being the identity.
    Each variance is drawn towards its `usual` value as if by `firmness` labels.
    """
    rows, outputs = targets.shape
    kernels, flat = kernels.reshape(len(kernels), -1).copy(), opinions.reshape(len(opinions), targets.size)
    free_outputs, updated = max(outputs - 1, 1), usual
    errors = np.zeros(targets.shape)
    for _ in range(ITERATIONS):
        variances, noise = updated, np.ones(rows)
        if heavy_tails and (typical := np.median(errors**2) / 0.45):  # the median of a squared normal
            noise = (TAIL + errors[:, 0] ** 2 / typical) / (TAIL + 1)
        kernels[-1, :: rows + 1] = noise
        inverse = invert((variances @ kernels).reshape(rows, rows))
        whitened = (inverse @ opinions).reshape(flat.shape)
        mix = hypotheses.mix(whitened @ flat.T, whitened @ targets.ravel())
        dual = inverse @ (targets - (mix @ flat).reshape(targets.shape))
        errors = dual / inverse.diagonal()[:, None]
        found = variances * (kernels @ (dual @ dual.T).ravel())
        expected = variances * (kernels @ inverse.ravel()) * free_outputs
        excess = np.sqrt(variances / usual)
        updated = variances * (found + firmness / excess) / (expected + firmness * excess)
    return Settings(mix, variances, variances * found / free_outputs, noise, targets - errors)


def invert(kernel: np.ndarray) -> np.ndarray:
    """The inverse of a positive definite matrix, in a third of the time of a general one."""
    root, _ = lapack.dtrtri(np.linalg.cholesky(kernel), lower=True)
    return root.T @ root

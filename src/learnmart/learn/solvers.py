"""The likeliest remainder under a Gaussian prior. The kernel is only multiplied by, so labels may be many."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from learnmart.errors import LearnmartWarning

Kernel = Callable[[np.ndarray], np.ndarray]
"""The kernel among the labelled rows, times a matrix."""

MOST_STEPS = 2_000
TOLERANCE = 1e-3
"""The gradient's length at which to stop, as a share of its first. Predictions change little from there."""


def fit_logits(kernel: Kernel, offsets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The dual weights of softmax regression with these offsets.

    Conjugate gradients in the kernel's metric take one product a step; SciPy's minimisers cannot work in it.
    """
    truth = np.eye(offsets.shape[1])[labels]
    logits, dual = offsets.copy(), np.zeros_like(offsets)
    direction = moved = previous = dual
    first = last = 0.0
    for _ in range(MOST_STEPS):
        said = softmax(logits, axis=1)
        gradient = truth - said - dual
        lifted = kernel(gradient)
        size = np.vdot(gradient, lifted)
        first = first or size
        if size <= TOLERANCE**2 * first + 1e-8:
            return dual
        memory = max((size - np.vdot(previous, lifted)) / last, 0) if last else 0.0
        direction, moved = gradient + memory * direction, lifted + memory * moved
        # Newton's step along that line, cut short where the curvature could change much on the way.
        bend = np.vdot(said, moved**2) - np.square(np.einsum("rc,rc->r", said, moved)).sum()
        step = np.vdot(gradient, moved) / (bend + np.vdot(direction, moved))
        step /= 1 + abs(step) * np.abs(moved).max() / 4
        logits, dual, previous, last = logits + step * moved, dual + step * direction, gradient, size
    _warn(len(labels))
    return dual


def fit_values(kernel: Kernel, misses: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The dual weights of ridge regression on what the prior misses, with a noise variance for each row."""
    unit = np.abs(misses).max() or 1.0
    system = LinearOperator(
        (len(noise),) * 2, lambda dual: kernel(dual[:, None])[:, 0] + noise * dual, dtype=float
    )
    dual, unfinished = cg(system, misses / unit, rtol=TOLERANCE / 10, maxiter=MOST_STEPS)
    if unfinished:
        _warn(len(noise))
    return unit * dual[:, None]


def _warn(labels: int) -> None:
    warnings.warn(
        f"The fit to {labels:,} labels had not converged after {MOST_STEPS:,} steps, so the model may be "
        "less accurate. Check its estimate.",
        LearnmartWarning,
        stacklevel=3,
    )

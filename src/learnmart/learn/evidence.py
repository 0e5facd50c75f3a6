"""How well a setting would have predicted each label from the labels before it.

This is prequential evidence (Dawid, 1984). It never asks how a row came to be labelled, so rows that were
chosen for being doubtful or likely to be rare do not bias it, as they would cross-validation.

Both functions take `priors` as (hypotheses, rows, outputs) and `kernels` as (settings, rows, rows), and give
a log-likelihood for each pair: (settings, hypotheses).
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

CURVATURE = 0.7
"""A typical label's information about its row's logits, summed over the classes."""
GROWTH = 6
"""Labels are learnt from in groups of this fraction of those before, which saves time and loses little."""
SLIP = 0.01
"""The share of labels taken to be slips, so that no single one can overturn a prior."""
TAIL = 3
"""The degrees of freedom of the noise in values: Student's t, so that one wild answer bends little."""


def class_evidence(priors: np.ndarray, kernels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """That of a kernel logistic regression that starts from the prior and learns in turn."""
    hypotheses, rows, classes = priors.shape
    noise = classes / CURVATURE
    roots = cholesky(kernels + noise * np.eye(rows, dtype=np.float32), lower=True, check_finite=False)
    pivots = roots.diagonal(axis1=1, axis2=2)
    # Given the rows before it, how far each row's label moves the later rows' logits, and its own.
    reach, own = roots * pivots[:, None], pivots**2 - noise
    # Hypotheses lie last and classes before them, unless classes are more: NumPy wants a long last axis.
    axis = 2 if hypotheses > classes else 3
    offsets = np.ascontiguousarray(np.moveaxis(priors, 0, 4 - axis), np.float32)
    truth = np.expand_dims(np.eye(classes, dtype=np.float32)[labels], 4 - axis)
    pulls = np.zeros((len(kernels), rows, hypotheses * classes), np.float32)
    total, start = np.zeros((len(kernels), hypotheses)), 0
    while start < rows:
        group = slice(start, min(start + 1 + start // GROWTH, rows))
        said = (reach[:, group, :start] @ pulls[:, :start]).reshape(len(kernels), *offsets[group].shape)
        said += offsets[group]
        said -= said.max(axis=axis, keepdims=True)
        # Smaller probabilities change nothing, and near the least float they make arithmetic very slow.
        np.exp(np.maximum(said, -30, out=said), out=said)
        said /= said.sum(axis=axis, keepdims=True)
        right = np.take_along_axis(said, labels[None, group, None, None], axis)
        total += np.log((1 - SLIP) * right + SLIP / classes).sum(axis=(1, axis))
        # A gradient step would overshoot under a wide prior. This one stops about where the loss is least.
        gap = 2 + np.log(np.maximum((1 - right) / (right + 1e-6), 1))
        damping = 1 + classes / max(classes - 1, 1) * own[:, group, None, None] * (1 - right) / gap
        pulls[:, group] = ((truth[group] - said) / damping).reshape(len(kernels), -1, hypotheses * classes)
        start = group.stop
    return total


def value_evidence(
    priors: np.ndarray, kernels: np.ndarray, values: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """That of a Gaussian process's one-step errors, at their own scale, so that units do not count."""
    roots = np.linalg.cholesky(kernels + np.diag(noise))
    misses = (values - priors[:, :, 0]).T
    errors = np.abs([solve_triangular(root, misses, lower=True, check_finite=False) for root in roots])
    scales = np.maximum(errors.mean(axis=1), 1e-9 * np.abs(misses).max() + np.finfo(float).tiny)
    surprise = (TAIL + 1) / 2 * np.log1p((errors / scales[:, None]) ** 2 / TAIL).sum(axis=1)
    widths = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return -surprise - len(values) * np.log(scales) - widths

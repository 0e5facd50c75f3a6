"""Scores over a pool's views that say what a teacher said: kernel ridge regression, then calibration.

Ridge regression gives each row's leave-one-out score exactly, from one fit. Those scores choose the penalty
and the calibration, and show how the student does on rows that it was not taught.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from learnmart.data.tasks import Task
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, Rows

PENALTIES = np.geomspace(0.03, 300, 9)
"""Beside a kernel of variance one. The more a teacher errs at random, the larger the best."""
LEAST_PENALTY = 8.0
"""Over the number of outputs, if they are classes. A student that follows a rule to the letter learns its
faults too, and held-out opinions cannot show those."""
DOUBT = 0.1
"""Of each opinion, so that a few labels can overrule a teacher that the student follows perfectly."""
TRIAL_ROWS = 800
"""The best penalty hardly depends on the number of rows, so it is chosen on so many."""


def distil(pool: Pool, task: Task, rows: Rows, said: np.ndarray) -> tuple[Linear, np.ndarray]:
    """The student's scores, and those for each of these rows had it been left out."""
    kernels = Kernels(pool, task, dict.fromkeys(pool.kernels, 1 / len(pool.kernels)))
    kernel, mean = kernels.matrix(rows), said.mean(axis=0)
    unit = said.std(axis=0).max() or 1.0
    wanted = (said - mean) / unit
    penalty = _best_penalty(kernel[:TRIAL_ROWS, :TRIAL_ROWS], wanted[:TRIAL_ROWS])
    kernel[np.diag_indices(len(said))] += max(penalty, LEAST_PENALTY / task.width if task.has_classes else 0)
    root = cholesky(kernel.astype(np.float32), lower=True, check_finite=False)
    dual = cho_solve((root, True), wanted.astype(np.float32))
    left_out = wanted - dual / np.square(lapack.strtri(root, lower=True)[0]).sum(axis=0)[:, None]
    gain, bias = (
        _calibration(task, left_out, said + DOUBT * (mean - said)) if task.has_classes else (unit, mean)
    )
    scores = kernels.function(rows, dual) * np.float64(gain) + Linear({}, bias)
    return scores, left_out * gain + bias


def _best_penalty(kernel: np.ndarray, wanted: np.ndarray) -> float:
    variances, directions = np.linalg.eigh(kernel)
    along, errors = directions.T @ wanted, []
    for penalty in PENALTIES:
        inverse = 1 / (variances + penalty)
        misses = directions @ (inverse[:, None] * along) / (directions**2 @ inverse)[:, None]
        errors.append(np.square(misses).sum())
    return float(PENALTIES[np.argmin(errors)])


def _calibration(task: Task, scores: np.ndarray, said: np.ndarray) -> tuple[float, np.ndarray]:
    """The gain and the intercepts that make the scores logits. A slight penalty keeps them finite."""

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point[0] * scores + point[1:]
        logs = log_expit(logits) if task.independent else log_softmax(logits, axis=1)
        against = np.vdot(1 - said, logs - logits) if task.independent else 0.0
        misses = np.exp(logs) - said
        gradient = np.r_[np.vdot(misses, scores), misses.sum(axis=0)]
        return point @ point / 20 - np.vdot(said, logs) - against, point / 10 + gradient

    bounds = [(0, None), *[(None, None)] * said.shape[1]]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return float(best[0]), best[1:]

"""How labels follow from scores: for probabilities, and for values.

`evidence` is prequential (Dawid, 1984): how well a setting would have predicted each label from the labels
before it. It never asks how a row came to be labelled, so rows that were chosen for being doubtful or likely
to be rare do not bias it, as they would cross-validation.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from learnmart.data.tasks import Task
from learnmart.errors import LearnmartWarning

Times = Callable[[np.ndarray], np.ndarray]
"""The kernel among the labelled rows, times a matrix."""

GROWTH = 6
"""Labels are learnt from in groups of this fraction of those before, which saves time and loses little."""
SLIP = 0.01
"""The share of labels taken to be slips, so that no single one can overturn a prior."""
TAIL = 3
"""The degrees of freedom of the noise in values: Student's t, so that one wild answer bends little."""
WILD, WILD_FROM = 3.0, 12
"""A value is wild if it lies so many spans beyond the others, among at least so many."""
MOST_STEPS, TOLERANCE = 2_000, 1e-3


class Likelihood(ABC):
    """The tables hold what the labels choose among, each with its odds."""

    widths: ClassVar[Mapping[float, tuple[float, float]]]
    """Factors on the kernels' usual variances, narrowest first, with their odds beside a prior and alone."""
    shifts: ClassVar[Mapping[float, float]]
    """Variances of the intercepts."""
    slopes: ClassVar[Mapping[float, float]]
    """Factors on a prior's scores."""

    def __init__(self, task: Task) -> None:
        self.task = task
        # The more rivals a class has, the further its logit must move to beat them.
        self.scale = float(1 + np.log(task.width)) ** 2

    @abstractmethod
    def evidence(self, priors: np.ndarray, kernels: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """For each of `kernels` (settings, rows, rows) and `priors` (hypotheses, rows, width), in nats."""

    @abstractmethod
    def fit_of(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The log-likelihood of each set of `outputs` (sets, rows, width)."""

    @abstractmethod
    def solve(
        self, times: Times, offsets: np.ndarray, wanted: np.ndarray, whole: np.ndarray | None
    ) -> np.ndarray:
        """The dual weights of the likeliest remainder. `whole` is the kernel, if it was formed."""


class Probabilities(Likelihood):
    widths: ClassVar = {0.01: (0.1, 0.0), 0.1: (0.3, 0.0), 1.0: (0.4, 0.4), 10.0: (0.2, 0.6)}
    shifts: ClassVar = {1.0: 1.0}
    slopes: ClassVar = {1.0: 0.6, 0.5: 0.2, 2.0: 0.2}

    def evidence(self, priors: np.ndarray, kernels: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """That of a kernel logistic regression that starts from the prior and learns in turn."""
        hypotheses, rows, classes = priors.shape
        # A label has about one unit of information, shared among the classes.
        reach, own = _reach(kernels, float(classes))
        # Hypotheses lie last and classes before them, unless classes are more: NumPy wants a long last axis.
        axis = 2 if hypotheses > classes else 3
        offsets = np.ascontiguousarray(np.moveaxis(priors, 0, 4 - axis), np.float32)
        wanted = np.expand_dims(self.task.as_outputs(truth), 4 - axis)
        pulls = np.zeros((len(kernels), rows, hypotheses * classes), np.float32)
        total = np.zeros((len(kernels), hypotheses))
        for group in groups(rows):
            moved = reach[:, group, : group.start] @ pulls[:, : group.start]
            said = self.task.link(moved.reshape(len(kernels), *offsets[group].shape) + offsets[group], axis)
            right = (said * wanted[group]).sum(axis=axis, keepdims=True)
            total += np.log((1 - SLIP) * right + SLIP / classes).sum(axis=(1, axis))
            # A gradient step would overshoot under a wide prior. This one stops near the least loss.
            gap = 2 + np.log(np.maximum((1 - right) / (right + 1e-6), 1))
            damping = 1 + classes / max(classes - 1, 1) * own[:, group, None, None] * (1 - right) / gap
            pulls[:, group] = ((wanted[group] - said) / damping).reshape(
                len(kernels), -1, hypotheses * classes
            )
        return total

    def fit_of(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -self.task.loss((1 - SLIP) * outputs + SLIP / self.task.width, truth).sum(axis=1)

    def solve(
        self, times: Times, offsets: np.ndarray, wanted: np.ndarray, whole: np.ndarray | None
    ) -> np.ndarray:
        """Conjugate gradients in the kernel's metric take one product a step; SciPy's cannot work in it."""
        logits, dual = offsets.copy(), np.zeros_like(offsets)
        direction = moved = previous = dual
        first = last = 0.0
        for _ in range(MOST_STEPS):
            said = self.task.link(logits)
            gradient = wanted - said - dual
            lifted = times(gradient)
            size = np.vdot(gradient, lifted)
            first = first or size
            if size <= TOLERANCE**2 * first + 1e-8:
                return dual
            memory = max((size - np.vdot(previous, lifted)) / last, 0) if last else 0.0
            direction, moved = gradient + memory * direction, lifted + memory * moved
            # Newton's step along that line, cut short where the curvature could change much on the way.
            step = np.vdot(gradient, moved) / (self._bend(said, moved) + np.vdot(direction, moved))
            step /= 1 + abs(step) * np.abs(moved).max() / 4
            logits, dual, previous, last = logits + step * moved, dual + step * direction, gradient, size
        _warn(len(wanted))
        return dual

    def _bend(self, said: np.ndarray, moved: np.ndarray) -> float:
        """The loss's second derivative along a move of the logits."""
        return float(np.vdot(said, moved**2) - np.square(np.einsum("rc,rc->r", said, moved)).sum())


class IndependentProbabilities(Probabilities):
    """A yes or no for each label, with one kernel for all."""

    widths: ClassVar = {
        0.03: (0.1, 0.0),
        0.3: (0.3, 0.2),
        1.0: (0.4, 0.4),
        3.0: (0.2, 0.3),
        10.0: (0.05, 0.1),
    }

    def __init__(self, task: Task) -> None:
        self.task, self.scale = task, 4.0

    def evidence(self, priors: np.ndarray, kernels: np.ndarray, truth: np.ndarray) -> np.ndarray:
        hypotheses, rows, labels = priors.shape
        reach, own = _reach(kernels, 4.0 + labels / 4)  # the rarer a label, the less one answer says of it
        offsets = priors.transpose(1, 0, 2).reshape(rows, -1).astype(np.float32)
        wanted = np.tile(self.task.as_outputs(truth), hypotheses)
        pulls, total = (
            np.zeros((len(kernels), *offsets.shape), np.float32),
            np.zeros((len(kernels), hypotheses)),
        )
        for group in groups(rows):
            miss = wanted[group] - self.task.link(
                reach[:, group, : group.start] @ pulls[:, : group.start] + offsets[group]
            )
            wrong = np.abs(miss)
            total += (
                np.log(1 - wrong + SLIP / labels)
                .reshape(len(kernels), -1, hypotheses, labels)
                .sum(axis=(1, 3))
            )
            gap = 2 + np.log(np.maximum(wrong / (1 - wrong + 1e-6), 1))
            pulls[:, group] = miss / (1 + own[:, group, None] * wrong / gap)
        return total

    def _bend(self, said: np.ndarray, moved: np.ndarray) -> float:
        return float(np.vdot(said * (1 - said), moved**2))


class Values(Likelihood):
    """Variances count in multiples of the noise's. The widest are for a model in other units."""

    widths: ClassVar = {
        0.01: (0.7, 0.0),
        0.1: (0.2, 0.05),
        1.0: (0.07, 0.35),
        10.0: (0.02, 0.4),
        300.0: (0.01, 0.2),
    }
    shifts: ClassVar = {0.01: 0.9, 1e3: 0.1}
    slopes: ClassVar = {1.0: 1.0}

    def evidence(self, priors: np.ndarray, kernels: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """That of a Gaussian process's one-step errors, at their own scale, so that units do not count."""
        misses = (truth - priors[:, :, 0]).T
        noise = _reweighted(kernels.mean(axis=0), misses[:, 0])
        roots = np.linalg.cholesky(kernels + np.diag(noise))
        errors = np.abs([solve_triangular(root, misses, lower=True, check_finite=False) for root in roots])
        scales = np.maximum(errors.mean(axis=1), 1e-9 * np.abs(misses).max() + np.finfo(float).tiny)
        surprise = (TAIL + 1) / 2 * np.log1p((errors / scales[:, None]) ** 2 / TAIL).sum(axis=1)
        widths = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return -surprise - len(truth) * np.log(scales) - widths

    def fit_of(self, outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Between Laplace's and Gauss's at their own scale, since users go by both errors."""
        errors = np.abs(outputs[..., 0] - truth) + np.finfo(float).tiny
        errors = errors / errors.max() + 1e-9
        return -len(truth) / 2 * np.log(errors.mean(axis=1) * np.sqrt(np.square(errors).mean(axis=1)))

    def solve(
        self, times: Times, offsets: np.ndarray, wanted: np.ndarray, whole: np.ndarray | None
    ) -> np.ndarray:
        """Ridge regression, in which a row that the others predict badly counts for less."""
        misses, noise = (wanted - offsets)[:, 0], np.ones(len(wanted))
        unit = np.abs(misses).max() or 1.0
        if whole is not None:
            noise = _reweighted(whole, misses)
        system = LinearOperator(
            (len(noise),) * 2, lambda dual: times(dual[:, None])[:, 0] + noise * dual, dtype=float
        )
        dual, unfinished = cg(system, misses / unit, rtol=TOLERANCE / 10, maxiter=MOST_STEPS)
        if unfinished:
            _warn(len(noise))
        return unit * dual[:, None]


def likelihood_of(task: Task) -> Likelihood:
    return {"class": Probabilities, "labels": IndependentProbabilities, "number": Values}[task.answer](task)


def groups(labels: int) -> Iterator[slice]:
    """The groups of labels that are learnt from at once. More labels change no group but the last."""
    start = 0
    while start < labels:
        yield slice(start, start := min(start + 1 + start // GROWTH, labels))


def tamed(values: np.ndarray) -> np.ndarray:
    """With the few wildest pulled in. One that lost its decimal point would set the scale of every error."""
    if len(values) < WILD_FROM:
        return values
    few = 1 + int(np.log10(len(values)))
    low, high = np.sort(values)[[few, -few - 1]]
    return values.clip(low - WILD * (high - low), high + WILD * (high - low)) if low < high else values


def _reach(kernels: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Given the rows before it, how far each row's label moves the later rows' logits, and its own."""
    noisy = kernels.astype(np.float32) + noise * np.eye(kernels.shape[1], dtype=np.float32)
    roots = cholesky(noisy, lower=True, check_finite=False)
    pivots = roots.diagonal(axis1=1, axis2=2)
    return roots * pivots[:, None], pivots**2 - noise


def _reweighted(kernel: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Each row's noise. A wild value spoils its neighbours' errors too, so finding it takes a few rounds."""
    noise = np.ones(len(misses))
    for _ in range(3):
        noise = _noise(kernel, misses, noise)
    return noise


def _noise(kernel: np.ndarray, misses: np.ndarray, noise: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(kernel + np.diag(noise))
    # A row far from the others is hard to predict without being wrong, so its error is set against its doubt.
    doubts = np.sqrt(np.maximum(1 / inverse.diagonal() - noise, 0) + 1)
    errors = np.abs(inverse @ misses / inverse.diagonal()) / doubts
    typical = np.median(errors) / 0.67  # the median size of a standard normal
    return (TAIL + np.minimum(errors / typical, 1e3) ** 2) / (TAIL + 1) if typical else noise


def _warn(labels: int) -> None:
    warnings.warn(
        f"The fit to {labels:,} labels had not converged after {MOST_STEPS:,} steps, so the model may be "
        "less accurate. Check its estimate.",
        LearnmartWarning,
        stacklevel=3,
    )

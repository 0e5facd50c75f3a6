"""A Gaussian process on what the priors leave, with a kernel for each view."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from learnmart.data.tasks import Task
from learnmart.learn.likelihoods import likelihood_of
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, Rows, count

WHOLE_KERNEL = 500
"""The kernel of more labels is never formed, so that time and memory stay linear."""


@dataclass(frozen=True)
class Kernels:
    """A view's kernel is the inner product of its centred rows, scaled to its entry in `variances`.

    `shift` is the variance of the intercepts.
    """

    pool: Pool
    task: Task
    variances: Mapping[str, float]
    shift: float = 0.0

    @classmethod
    def usual(cls, pool: Pool, task: Task, width: float = 1.0) -> Self:
        """The features' kernels, each with the same share."""
        return cls(
            pool,
            task,
            dict.fromkeys(pool.kernels, width * likelihood_of(task).scale / len(pool.kernels)),
            1.0,
        )

    def parts(self) -> list[Self]:
        """One for each view."""
        return [replace(self, variances={name: each}, shift=0.0) for name, each in self.variances.items()]

    def fit(self, rows: Rows, wanted: np.ndarray, offset: Linear, hold: np.ndarray | None = None) -> Linear:
        """`offset` plus the likeliest remainder, for `wanted` outputs.

        With `hold`, each row was labelled by a function that has only that correlation with the one sought.
        """
        whole = self.matrix(rows) if count(rows) <= WHOLE_KERNEL else None

        def times(dual: np.ndarray) -> np.ndarray:
            return self.function(rows, dual).scores(rows) if whole is None else whole @ dual

        def loosened(dual: np.ndarray) -> np.ndarray:
            assert hold is not None
            own = np.sqrt(1 - hold**2)
            return hold * times(hold * dual) + own * times(own * dual)

        likelihood, offsets = likelihood_of(self.task), offset.scores(rows)
        dual = likelihood.solve(times if hold is None else loosened, offsets, wanted, whole)
        return offset + self.function(rows, dual if hold is None else hold * dual)

    def matrix(self, rows: Rows) -> np.ndarray:
        """The kernel among these rows."""
        total = np.full((count(rows),) * 2, self.shift, np.float64)
        for name, variance in self._weights().items():
            centre = self.pool.means[name]
            if sparse.issparse(rows[name]):
                along = rows[name] @ centre
                products = (rows[name] @ rows[name].T).toarray() - along[:, None] - along + centre @ centre
            else:
                centred = rows[name] - centre.astype(np.float32)
                products = centred @ centred.T
            total += variance * products
        return total

    def function(self, rows: Rows, dual: np.ndarray) -> Linear:
        """The function that is `dual` times the kernel with these rows."""
        weights, summed = {}, dual.sum(axis=0, dtype=np.float64)
        bias, single = self.shift * summed, dual.astype(np.float32)
        for name, variance in self._weights().items():
            centre = self.pool.means[name].astype(np.float32)
            weights[name] = np.float32(variance) * (
                rows[name].T @ single - np.outer(centre, single.sum(axis=0))
            )
            bias = bias - centre @ weights[name]
        return Linear(weights, bias)

    def _weights(self) -> dict[str, float]:
        # A view that is constant over the pool teaches nothing, and scaling it would blow up new rows.
        spreads = self.pool.spreads
        return {
            name: each / spreads[name]
            for name, each in self.variances.items()
            if each and spreads[name] > 1e-6
        }

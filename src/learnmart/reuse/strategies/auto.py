"""The default strategy: the models are a prior that the labels reweigh, and a kernel learns the rest."""

import functools
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logsumexp

from learnmart.data.schema import Label
from learnmart.errors import LearnmartWarning
from learnmart.reuse.strategies import questions
from learnmart.reuse.strategies.evidence import Settings, weigh_evidence
from learnmart.reuse.strategies.hypotheses import Hypotheses
from learnmart.reuse.strategies.pool import Pool, Rows
from learnmart.reuse.strategies.predictor import Predictor
from learnmart.reuse.strategies.strategy import Answers

# The usual variance of each part of the remainder, for targets of variance one.
VARIANCES = {
    "bias": 0.015,
    "leading": 0.35,
    "whitened": 0.2,
    "curved": 0.25,
    "maps": 0.03,
    "features": 0.8,
    "noise": 0.45,
}
VIEWS_FOR_VALUES = 0.35
"""Values follow the plain features more than classes do, so the views start with less."""
FIRMNESS, NOISE_FIRMNESS = 0.3, 1.0
UNNAMED_MAP_FACTOR = 4
LEAST_WEIGHT, LEAST_MAP = 0.03, 0.05
"""A model is let go unless it has this much weight, or its learnt class map moves the scores this much."""
EVENING = 0.2
"""Least squares underrates rare classes, so this much of each class's mean score is taken away."""
TUNING_LABELS = 300
SOLVER_STEPS = 300


class Auto:
    """Scores are the models' weighted opinion plus a Gaussian process on what that leaves unexplained.

    The process has a kernel for each view, for the features, and for each model's outputs. The last learn
    output-to-class maps, so that models with other class names still help.
    """

    draws_random_rows = True

    def __init__(self, pool: Pool, classes: Sequence[Label] | None, at_start: int = 0) -> None:
        self._pool, self._classes = pool, len(classes) if classes else 0
        self._hypotheses = rivals = Hypotheses(pool, classes)
        self._blocks = [slice(0, 1), *pool.view_blocks.values(), *pool.model_blocks]
        self._maps = slice(1 + len(pool.views), len(self._blocks))
        sizes = np.array([1, *(pool.variances[block].sum() for block in self._blocks[1:])])
        # A block that is constant over the pool teaches nothing, and scaling it up would blow up new rows.
        self._scales = np.where(sizes > 1e-6, 1 / np.maximum(sizes, 1e-6), 0)
        lacks_map = (rivals.overlap < 1) & (self._classes != 2)
        self._usual = np.array(
            [
                VARIANCES["bias"],
                *(VARIANCES[name] * (1 if classes else VIEWS_FOR_VALUES) for name in pool.views),
                *VARIANCES["maps"] * rivals.chances * np.where(lacks_map, UNNAMED_MAP_FACTOR, 1),
                VARIANCES["features"] / (4 if "curved" in pool.views else 1),
                VARIANCES["noise"],
            ]
        )
        self._firmness = np.append(np.full(len(self._usual) - 1, FIRMNESS), NOISE_FIRMNESS)
        self._fit = functools.lru_cache(maxsize=4)(self._posterior)

    def fit(self, answers: Answers) -> Predictor:
        predictor, left_out = self._fit(tuple(answers.items()))
        if not self._classes:
            return predictor
        return predictor.times(_sharpness(left_out, self._classes))

    def choose(self, answers: Answers, skipped: Collection[int], count: int) -> list[int]:
        return questions.choose(
            self._pool, lambda known: self._fit(tuple(known.items()))[0], answers, skipped, count
        )

    def _posterior(self, items: tuple[tuple[int, float], ...]) -> tuple[Predictor, np.ndarray]:
        """A predictor of values or shifted probabilities, and left-out scores, the true class's first."""
        pool, values = self._pool, np.array([label for _, label in items])
        rows = pool.at([row for row, _ in items])
        targets, experts, origin, unit = self._standardised(values)
        tuning = np.unique(np.linspace(0, len(items) - 1, min(len(items), TUNING_LABELS)).astype(int))
        tuned_on = rows if len(tuning) == len(items) else pool.at([items[place][0] for place in tuning])
        kernels = self._kernels(tuned_on)
        settings = self._without_idle_models(self._tune(tuned_on, kernels, experts, targets[tuning]))

        prior = np.tensordot(settings.mix, experts, 1)
        spreads = np.zeros(len(pool.centre))
        for block, variance in zip(self._blocks, settings.variances[:-2] * self._scales, strict=True):
            spreads[block] = variance
        remainder = targets - rows.dense @ prior
        noise = np.full(len(items), settings.variances[-1])
        noise[tuning] *= settings.noise
        if tuned_on is rows:
            kernel = np.tensordot(settings.variances[:-1], kernels[:-1], 1) + np.diag(noise)
            dual = np.linalg.solve(kernel, remainder)
        else:
            dual = self._solve_many(rows, spreads, settings.variances[-2], noise, remainder)
        weights = prior + spreads[:, None] * (rows.dense.T @ dual)
        weights[0] = weights[0] * (1 - EVENING) if self._classes else weights[0] + origin / unit
        predictor = Predictor(pool, rows, settings.variances[-2] * dual, weights, prior).times(unit)
        truth_first = np.argsort(-targets[tuning], axis=1, kind="stable")
        return predictor, unit * np.take_along_axis(settings.left_out, truth_first, axis=1)

    def _standardised(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Targets of variance one, the experts on that scale, and the origin and unit that lead back."""
        experts = self._hypotheses.experts
        if classes := self._classes:
            return (
                (np.eye(classes)[values.astype(int)] - 1 / classes) * classes**0.5,
                experts,
                0,
                classes**-0.5,
            )
        origin = float(values.mean()) if len(values) else 0.0
        unit = float(values.std()) if len(values) > 2 else 0.0
        if not unit:
            vote = self._pool.sample.dense @ np.tensordot(self._hypotheses.first_mix, experts, 1)
            unit = max(float(vote.std()), float(np.ptp(values)) / 2 if len(values) else 0) or 1.0
        experts = experts.copy()
        experts[: len(experts) // 2, 0] -= origin
        return (values[:, None] - origin) / unit, experts / unit, origin, unit

    def _kernels(self, rows: Rows) -> np.ndarray:
        dense = rows.dense.astype(np.float64)
        kernels = [
            scale * (dense[:, block] @ dense[:, block].T)
            for block, scale in zip(self._blocks, self._scales, strict=True)
        ]
        return np.stack([*kernels, self._pool.kernel(rows), np.eye(len(dense))])

    def _tune(self, rows: Rows, kernels: np.ndarray, experts: np.ndarray, targets: np.ndarray) -> Settings:
        if not len(targets):
            return Settings(
                self._hypotheses.first_mix, self._usual, np.zeros(len(kernels)), np.ones(0), targets
            )
        opinions = rows.dense.astype(np.float64) @ experts
        return weigh_evidence(
            self._hypotheses,
            opinions,
            kernels,
            self._usual,
            self._firmness,
            targets,
            heavy_tails=not self._classes,
        )

    def _without_idle_models(self, settings: Settings) -> Settings:
        mix, variances = settings.mix.reshape(2, -1), settings.variances.copy()
        ranks = [max(len(theirs) - 1, 1) for theirs in self._pool.model_classes]
        kept = (np.abs(mix).max(axis=0) >= LEAST_WEIGHT) | (
            settings.energies[self._maps] / ranks >= LEAST_MAP**2
        )
        variances[self._maps] *= kept
        # The weight of those let go passes to the others, or values would shrink towards zero.
        freed = np.abs(mix[0]).sum() / max(np.abs(mix[0, kept]).sum(), LEAST_WEIGHT)
        return replace(settings, mix=(mix * kept * min(freed, 1.5)).ravel(), variances=variances)

    def _solve_many(
        self, rows: Rows, spreads: np.ndarray, variance: float, noise: np.ndarray, remainder: np.ndarray
    ) -> np.ndarray:
        """The dual weights by conjugate gradients, in time and memory linear in the number of labels."""

        def times_kernel(flat: np.ndarray) -> np.ndarray:
            dual = flat.reshape(remainder.shape)
            along_dense = spreads[:, None] * (rows.dense.T @ dual.astype(np.float32))
            from_features = variance * self._pool.kernel_times(rows, rows, dual)
            from_dense = rows.dense @ along_dense.astype(np.float32)
            return (from_dense + from_features + noise[:, None] * dual).ravel()

        kernel = LinearOperator((remainder.size,) * 2, times_kernel, dtype=np.float64)
        dual, unfinished = cg(kernel, remainder.ravel(), rtol=1e-3, maxiter=SOLVER_STEPS)
        if unfinished:
            warnings.warn(
                f"The fit to {len(remainder):,} labels had not converged after {SOLVER_STEPS} steps, so the "
                "model may be less accurate. Check its estimate.",
                LearnmartWarning,
                stacklevel=2,
            )
        return dual.reshape(remainder.shape)


def _sharpness(left_out: np.ndarray, classes: int) -> float:
    """The factor that turns scores into logits: the likeliest for the left-out labels, near a usual value."""
    offsets = np.linspace(-1.5, 1.5, 25)
    factors = (2 + 2 * np.log(classes)) * np.exp(offsets)
    logits = factors[:, None, None] * left_out
    belief = (logits[:, :, 0] - logsumexp(logits, axis=2)).sum(axis=1) - (offsets / 0.4) ** 2 / 2
    return float(factors[belief.argmax()])

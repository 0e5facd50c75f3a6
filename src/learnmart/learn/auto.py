"""The default strategy: the models, the class names and the pool's structure are priors that labels weigh."""

import functools
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import softmax

from learnmart.data.schema import Label
from learnmart.learn import earlier, questions
from learnmart.learn.hypotheses import Hypotheses
from learnmart.learn.pool import Pool, Rows
from learnmart.learn.predictor import Predictor, variation
from learnmart.learn.settings import weigh
from learnmart.learn.solvers import Kernel, fit_logits, fit_values
from learnmart.learn.strategy import Answers

SHARES = {
    "features": 0.8,
    "leading": 0.7,
    "whitened": 0.2,
    "curved": 0.25,
    "squashed": 0.3,
    "vectors": 1.6,
    "topics": 0.3,
    "clusters": 0.3,
    "maps": 0.05,
}
"""Each kernel's usual share of the remainder, chosen on the benchmark's tuning tasks."""
DENSE_FEATURES = 0.25
"""Dense features get this much of their share, since their views repeat most of what they say."""
WHOLE_VECTORS, HALFWAY = 0.9, 3.0
"""Many labels find what a picture's few leading directions leave out. So up to this much of the views' shares
passes to the whole vectors, half of it by so many labels for each class."""
UNNAMED_MAP_FACTOR = 4
"""A model's outputs get this much more room where its classes must be learnt."""
LEAST_WEIGHT, LEAST_SHARE = 0.03, 0.05
"""A model is let go unless it has this much weight, or moves the scores by this share of their spread."""
TABLE_CAUTION, MOST_CAUTION = 0.3, 0.8
"""Labels teach less about a table's columns than about an encoder's space, so its prior holds longer."""
LEAST_TRUST = 0.15
"""Priors with less weight than this, half the gentlest slope, count as refuted."""
WEIGHING_LABELS, WEIGHING_LOGITS = (100, 300), 45_000
"""Weighing takes most of a step's time, so it sees about so many logits, within this range of labels. With
under two labels a class, it judges the kernels by chance."""
WHOLE_KERNEL = 500
"""The kernels of more labels are never formed, so that time and memory stay linear."""
WIDEST_SHIFT = 100.0
"""An intercept with more variance than this is free, and is fitted apart so as not to upset the solver."""


class Auto:
    """Logits or values are the priors' weighted opinion plus a Gaussian process on what that leaves.

    The process has a kernel for the features, for each view, and for the models' outputs. The last learns
    output-to-class maps, so that models with other class names still help.
    """

    draws_random_rows = True

    def __init__(
        self,
        pool: Pool,
        classes: Sequence[Label] | None,
        at_start: int = 0,
        current: int | None = None,
        drifted: bool = False,
    ) -> None:
        """The pool's rows from position `current` on are labelled ones from earlier months.

        If the rows have `drifted` from those that the first model learnt from, it is held only loosely.
        """
        self._current, self._drifted = pool.size if current is None else current, drifted
        self._pool, self._classes, self._at_start = pool, len(classes) if classes else 0, at_start
        self._hypotheses = rivals = Hypotheses(pool, classes)
        if drifted and classes:
            rivals.mixes, rivals.log_odds = earlier.softened(rivals.mixes, rivals.log_odds)

        def scaled(block: slice) -> np.ndarray:
            # A block that is constant over the pool teaches nothing, and scaling it would blow up new rows.
            spreads, size = np.zeros(len(pool.centre)), pool.variances[block].sum()
            spreads[block] = 1 / size if size > 1e-6 else 0
            return spreads

        spreads = {name: scaled(block) for name, block in pool.view_blocks.items()}
        if pool.outputs:
            room = rivals.chances * np.where(
                (rivals.overlap < 1) & (self._classes != 2), UNNAMED_MAP_FACTOR, 1
            )
            spreads["maps"] = room @ [scaled(block) for block in pool.model_blocks]
        self._spreads = np.array([np.eye(1, len(pool.centre))[0], *spreads.values()])
        """For the intercept and each dense kernel, the variance of each dense weight."""
        features = SHARES["features"] * (DENSE_FEATURES if "curved" in pool.views else 1)
        usual = np.array([*(SHARES[name] for name in spreads), features])
        # The more rivals a class has, the further its logit must move to beat them.
        self._usual = usual / usual.sum() * (1 + np.log(self._classes or 1)) ** 2
        pictures = pool.encoded and pool.vectors is None and "curved" in pool.views
        self._passing = np.array([*(pictures and name in pool.views for name in spreads), False])
        """Which kernels pass their share to the features' as labels come in."""
        first = pool.sample.dense[:1_000] @ np.tensordot(rivals.mixes[0], rivals.experts, 1)
        self._shares = softmax(first, axis=1).mean(axis=0)
        self._fit = functools.lru_cache(maxsize=4)(self._posterior)

    def fit(self, answers: Answers) -> Predictor:
        return self._fit(tuple(answers.items()))[0]

    def choose(
        self, answers: Answers, skipped: Collection[int], count: int, pending: Sequence[int] = ()
    ) -> list[int]:
        predictor, trust = self._fit(tuple(answers.items()))
        return questions.choose(
            predictor, answers, skipped, count, trust >= LEAST_TRUST, pending, self._current
        )

    def _posterior(self, items: tuple[tuple[int, float], ...]) -> tuple[Predictor, float]:
        """The predictor, and how much weight the priors have in it."""
        pool, rivals = self._pool, self._hypotheses
        # Labels that came with the data may be sorted, which would mislead a learner that takes them in turn.
        given = min(self._at_start, len(items))
        order = [*np.random.default_rng(pool.seed).permutation(given), *range(given, len(items))]
        order.sort(key=lambda place: items[place][0] < self._current)
        rows = pool.at(positions := np.array([items[place][0] for place in order], int))
        answers = np.array([items[place][1] for place in order], int if self._classes else float)
        if not items:
            prior = np.tensordot(rivals.mixes[0], rivals.experts, 1)
            return self._predictor(rows, np.zeros((0, prior.shape[1])), prior, rivals.mixes[0])

        most = np.clip(WEIGHING_LOGITS // max(self._classes, 1), *WEIGHING_LABELS)
        old = positions >= self._current
        weighed = _evenly(np.flatnonzero(~old), most - min(old.sum(), most // 3))
        weighed = np.append(_evenly(np.flatnonzero(old), most - len(weighed)), weighed)
        some = rows if len(weighed) == len(items) else pool.at(positions[weighed])
        experts, origin = self._centred(answers)
        kernels, opinions = self._kernels(some), rivals.opinions(some)
        opinions += (experts - rivals.experts)[:, None, 0]
        settings = weigh(
            rivals,
            opinions,
            kernels,
            self._usual_at(len(items)),
            answers[weighed] - origin,
            self._caution(answers),
            self._drifted,
        )

        weights = np.tensordot(settings.mix, experts, 1)
        weights[0] += origin
        variances, offsets = settings.variances.copy(), rows.dense @ weights
        if variances[0] > WIDEST_SHIFT:
            shift = np.median(answers - offsets[:, 0])
            weights[0], offsets, variances[0] = weights[0] + shift, offsets + shift, WIDEST_SHIFT
        spreads = (variances[:-1] @ self._spreads)[:, None]

        def times_kernel(dual: np.ndarray) -> np.ndarray:
            from_dense = rows.dense @ (spreads * (rows.dense.T @ dual.astype(np.float32))).astype(np.float32)
            return from_dense + variances[-1] * pool.kernel_times(rows, rows, dual)

        kernel: Kernel = times_kernel
        if len(items) <= WHOLE_KERNEL:
            whole = kernels if some is rows else self._kernels(rows)
            kernel = _times(np.tensordot(variances, whole, 1), self._classes)
        hold = np.ones((len(items), 1))
        if old.any() and not old.all():
            summed = np.tensordot(variances, kernels, 1)
            hold[old] = earlier.correlation(
                summed, offsets[weighed], answers[weighed], old[weighed], settings.noise
            )
            kernel = earlier.loosened(kernel, hold)
        if self._classes:
            dual = fit_logits(kernel, offsets, answers)
        else:
            noise = np.ones(len(items))
            noise[weighed] = settings.noise
            dual = fit_values(kernel, answers - offsets[:, 0], noise)
        dual = dual * hold.astype(dual.dtype)
        weights += spreads * (rows.dense.T @ dual)
        return self._predictor(rows, variances[-1] * dual, weights, settings.mix)

    def _usual_at(self, labels: int) -> np.ndarray:
        """Each kernel's usual variance with this many labels."""
        progress = labels**2 / (labels**2 + (HALFWAY * self._classes) ** 2) if self._classes else 0
        passed = WHOLE_VECTORS * progress * self._usual * self._passing
        return self._usual - passed + passed.sum() * np.eye(len(passed))[-1]

    def _caution(self, answers: np.ndarray) -> float:
        """How firmly to hold the prior: the rarer a class, the more one label could upset its ranking."""
        if self._classes < 2:
            return 0.0
        counts = np.bincount(answers, minlength=self._classes) + 4  # so that the first labels say little
        mixed = 1 - max(np.square(shares).sum() for shares in (self._shares, counts / counts.sum()))
        evenness = mixed / (1 - 1 / self._classes)
        return min(1 - evenness + TABLE_CAUTION * (not self._pool.encoded), MOST_CAUTION)

    def _centred(self, answers: np.ndarray) -> tuple[np.ndarray, float]:
        """The experts less an origin, which is what the value is taken to be where no model is right."""
        rivals = self._hypotheses
        if self._classes:
            return rivals.experts, 0
        if not rivals.overlap.any():
            return rivals.experts, float(np.median(answers))
        experts, origin = rivals.experts.copy(), float(rivals.mixes[0] @ rivals.experts[:, 0, 0])
        experts[: len(experts) // 2, 0, 0] -= origin * rivals.overlap
        return experts, origin

    def _kernels(self, rows: Rows) -> np.ndarray:
        scaled = (rows.dense[:, spreads > 0] * np.sqrt(spreads[spreads > 0]) for spreads in self._spreads)
        return np.stack([*(each @ each.T for each in scaled), self._pool.kernel(rows)])

    def _predictor(
        self, rows: Rows, dual: np.ndarray, weights: np.ndarray, mix: np.ndarray
    ) -> tuple[Predictor, float]:
        """As `_posterior`, from these weights less the models that they hardly use."""
        pool, rivals = self._pool, self._hypotheses
        borrowed = np.tensordot(mix * rivals.models, rivals.experts, 1)
        some = pool.sample.dense[:300]
        for model, columns in enumerate(map(pool.columns_of, range(len(pool.outputs)))):
            idle = abs(mix[model]) < LEAST_WEIGHT and (
                variation(some[:, columns] @ weights[columns])
                <= LEAST_SHARE * variation(some[:, 1:] @ weights[1:])
            )
            if idle or pool.variances[columns].sum() < 1e-12:
                weights[columns] = 0
        return Predictor(pool, rows, dual, weights, borrowed), float(np.abs(mix[: len(mix) // 2]).sum())


def _evenly(places: np.ndarray, most: int) -> np.ndarray:
    return places[np.linspace(0, len(places) - 1, min(len(places), most)).round().astype(int)]


def _times(kernel: np.ndarray, classes: int) -> Kernel:
    """Single precision is twice as fast, and enough for logits."""
    kernel = kernel.astype(np.float32 if classes else np.float64)
    return lambda dual: kernel @ dual.astype(kernel.dtype)

"""The labels weigh the priors, and a Gaussian process learns what those leave."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from learnmart.learn.experts import Experts
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.learners.keywords import Keywords
from learnmart.learn.likelihoods import groups, likelihood_of
from learnmart.learn.linear import Linear, variation
from learnmart.learn.pool import take
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.models import source_of
from learnmart.learn.strategy import Items, Problem
from learnmart.learn.weighing import Hypothesis, Weights, weigh

OUTPUTS_SHARE = 0.1
"""Of the kernel on the priors' own outputs, which learns a map from any classes to the user's."""
LEAST_WEIGHT = 0.03
"""A model that brings a smaller share of how the scores vary is let go."""
MOST_CAUTION = 0.8
WEIGHED_LABELS = 300
"""Weighing takes most of a step's time, so it sees only so many given labels, and so many asked ones."""
CORRELATIONS = np.array([1.0, 0.9, 0.7, 0.4, 0.0])
"""Those that there may be between what labelled the rows of earlier months and what labels this month's."""
STALE = 0.7
FADED, FADED_ODDS = 0.5, 10.0
"""What an earlier model's scores are worth if the data has moved, and the odds of that. They are high since
the first questions go to typical rows, which such a model still gets right."""


class Corrected(NamedTuple):
    predictor: Predictor
    start: Linear
    """The mix of the experts, from which other learners can start too."""
    stale: bool
    """Whether this month's labels contradict those of earlier months."""


class Correction:
    """Scores are a mix of the experts plus a Gaussian process, and one weighing chooses both."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._pool, self._task = problem, problem.pool, problem.task
        self._experts, self._likelihood = Experts(problem), likelihood_of(problem.task)
        self._kernels = Kernels.usual(self._pool, self._task).parts()
        if outputs := [each.view for each in self._experts.opinions.values() if each.view]:
            variance = OUTPUTS_SHARE * self._likelihood.scale / len(outputs)
            self._kernels.append(Kernels(self._pool, self._task, dict.fromkeys(outputs, variance)))
        self._groups = _alike([name for each in self._kernels for name in list(each.variances)[:1]])
        self._rough = all(each.rough for each in self._experts.opinions.values())
        self._keywords = Keywords.of(self._pool, self._task)
        self._foreseen = functools.lru_cache(maxsize=256)(self._foresee)
        self._weighed = functools.lru_cache(maxsize=64)(self._weigh)
        first = self.fit((), 0, frozenset()).predictor
        self._shares = first.outputs(take(self._pool.sample, slice(1_000))).mean(axis=0)

    def fit(self, items: Items, settled: int, without: frozenset[int]) -> Corrected:
        """Only the first `settled` labels choose the weights and move the centres."""
        given, current = items[: min(self._problem.at_start, settled)], self._problem.current
        earlier = [item for item in given if item[0] >= current][: WEIGHED_LABELS // 3]
        own = [item for item in given if item[0] < current][:WEIGHED_LABELS]
        weights = self._weighed((*earlier, *own, *items[len(given) : settled][:WEIGHED_LABELS]), without)
        offset, borrowed = self._experts.mixed(
            tuple(each for each in items[:settled] if each[0] not in without), weights.mix
        )
        if not (kept := [each for each in items if each[0] not in without]):
            return self._pruned(offset, offset, borrowed, False)
        positions, truth = map(np.array, zip(*kept, strict=True))
        factors = zip(self._kernels, weights.variances, strict=True)
        variances = {name: factor * each for one, factor in factors for name, each in one.variances.items()}
        learner = Kernels(self._pool, self._task, variances, weights.shift)
        rows, wanted = self._pool.at(positions), self._task.as_outputs(truth)
        if self._keywords and weights.keywords > LEAST_WEIGHT:
            offset += self._keywords.fit(rows, wanted) * weights.keywords
        hold = self._hold(learner, positions, truth, offset)
        fitted = learner.fit(rows, wanted, offset, hold)
        return self._pruned(fitted, offset, borrowed, hold is not None and hold.min() < STALE)

    def _weigh(self, items: Items, without: frozenset[int]) -> Weights:
        hypotheses = self._experts.hypotheses
        kept = np.array([row not in without for row, _ in items], bool)
        if not kept.any():
            return Weights(hypotheses[0].mix, np.ones(len(self._kernels)), 1.0)
        rows, truth = self._pool.at([row for row, _ in items]), np.array([each for _, each in items])[kept]
        scores, rows = self._experts.scores_in_turn(items, rows)[:, kept], take(rows, kept)
        kernels = np.stack([each.matrix(rows) for each in self._kernels])
        keywords = np.vstack([self._foreseen(items[: each.stop], each.start) for each in groups(len(items))])
        if self._problem.aged and not self._task.independent:
            faded = [Hypothesis(FADED * each.mix, FADED_ODDS * each.odds, False) for each in hypotheses]
            hypotheses = [*hypotheses, *faded]
        elif self._rough:
            hypotheses = [each._replace(informed=False) for each in hypotheses]
        caution = self._caution(truth)
        return weigh(
            self._likelihood, hypotheses, scores, keywords[kept], kernels, self._groups, truth, caution
        )

    def _foresee(self, items: Items, known: int) -> np.ndarray:
        """What the keywords of the `known` labels say of the later rows."""
        if self._keywords is None or not known:
            return np.zeros((len(items) - known, self._task.width))
        positions, truth = map(np.array, zip(*items, strict=True))
        fitted = self._keywords.fit(self._pool.at(positions[:known]), self._task.as_outputs(truth[:known]))
        return fitted.scores(self._pool.at(positions[known:]))

    def _caution(self, truth: np.ndarray) -> float:
        """How firmly to hold the priors: the rarer a class, the more one label could upset its ranking."""
        if self._task.answer != "class" or self._task.width < 2:
            return 0.0
        counts = self._task.as_outputs(truth).sum(axis=0) + 4  # so that the first labels say little
        mixed = 1 - max(np.square(shares).sum() for shares in (self._shares, counts / counts.sum()))
        return float(np.clip(1 - mixed / (1 - 1 / self._task.width), 0, MOST_CAUTION))

    def _hold(
        self, learner: Kernels, positions: np.ndarray, truth: np.ndarray, offset: Linear
    ) -> np.ndarray | None:
        """How far each row's label still holds. The new labels judge the earlier months'."""
        old = positions >= self._problem.current
        if old.all() or not old.any():
            return None
        some = np.concatenate([np.flatnonzero(each)[: WEIGHED_LABELS // 2] for each in (old, ~old)])
        rows, across = self._pool.at(positions[some]), old[some, None] != old[some]
        kernels = learner.matrix(rows) * np.where(across, CORRELATIONS[:, None, None], 1)
        evidence = self._likelihood.evidence(offset.scores(rows)[None], kernels, truth[some])[:, 0]
        return np.where(old, softmax(evidence + CORRELATIONS) @ CORRELATIONS, 1)[:, None]

    def _pruned(self, fitted: Linear, start: Linear, borrowed: dict[int, Linear], stale: bool) -> Corrected:
        """The result less the models that it hardly uses, which need then not ship."""
        some, unused = take(self._pool.sample, slice(300)), list[str]()
        least = LEAST_WEIGHT * variation(fitted.scores(some)) if borrowed else 0
        for place in list(borrowed):
            names = [name for name in fitted.weights if self._pool.views[name].source == source_of(place)]
            own = {name: fitted.weights[name] for name in names}
            borrowed[place] = replace(borrowed[place], weights={**borrowed[place].weights, **own})
            if own and variation(Linear(own, 0 * fitted.bias).scores(some)) <= least:
                unused += names
                borrowed[place] = borrowed[place].at_means(names, self._pool.means)
                if variation(borrowed[place].scores(some)) <= least:  # it may still have placed the centres
                    del borrowed[place]
        fitted, start = (each.at_means(unused, self._pool.means) for each in (fitted, start))
        return Corrected(Predictor.of(self._task, fitted, borrowed), start, stale)


def _alike(views: Sequence[str]) -> np.ndarray:
    """Masks of the views that may deserve more weight together: those of one sort, or of one source."""
    sorts, sources = np.array([name.split(" ", 1) for name in views]).T
    return np.unique(np.vstack([sorts[:, None] == sorts, sources[:, None] == sources]), axis=0)

"""The default strategy: the labels weigh the priors, and a Gaussian process learns what those leave."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from learnmart.learn import questions
from learnmart.learn.experts import Experts
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.likelihoods import groups, likelihood_of
from learnmart.learn.linear import Linear, variation
from learnmart.learn.pool import take
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.models import source_of
from learnmart.learn.strategy import Answers, Items, Problem
from learnmart.learn.weighing import Weights, weigh

OUTPUTS_SHARE = 0.1
"""Of the kernel on the priors' own outputs, which learns a map from any classes to the user's."""
LEAST_WEIGHT = 0.03
"""A model that brings a smaller share of how the scores vary is let go."""
MOST_CAUTION = 0.8
WEIGHED_LABELS = 300
"""Weighing takes most of a step's time, so it sees only so many given labels, and so many asked ones."""
CORRELATIONS = np.array([1.0, 0.9, 0.7, 0.4, 0.0])
"""Those that there may be between what labelled the rows of earlier months and what labels this month's."""


class Auto:
    """Scores are a mix of the experts plus a Gaussian process, and one weighing chooses both."""

    draws_random_rows: ClassVar[bool] = True

    def __init__(self, problem: Problem) -> None:
        self._problem, self._pool, self._task = problem, problem.pool, problem.task
        self._experts, self._likelihood = Experts(problem), likelihood_of(problem.task)
        self._kernels = Kernels.usual(self._pool, self._task).parts()
        if outputs := [each.view for each in self._experts.opinions.values() if each.view]:
            variance = OUTPUTS_SHARE * self._likelihood.scale / len(outputs)
            self._kernels.append(Kernels(self._pool, self._task, dict.fromkeys(outputs, variance)))
        self._groups = _alike([name for each in self._kernels for name in list(each.variances)[:1]])
        self._weighed = functools.lru_cache(maxsize=64)(self._weigh)
        self._fitted = functools.lru_cache(maxsize=8)(self._fit)
        self._shares = self.fit({}).outputs(take(self._pool.sample, slice(1_000))).mean(axis=0)

    def fit(self, answers: Answers, without: Collection[int] = (), *, quick: bool = False) -> Predictor:
        """The slow parts of a quick fit wait for a whole group of labels, so most questions come at once."""
        items = self._in_turn(answers)
        settled = max([*groups(len(items) + 1)][-1].start, self._problem.at_start) if quick else len(items)
        return self._fitted(items, min(settled, len(items)), frozenset(without))

    def choose(
        self, answers: Answers, closed: Collection[int], count: int, pending: Sequence[int] = ()
    ) -> list[int]:
        return questions.choose(self._problem, self.fit(answers, quick=True), answers, closed, count, pending)

    def _in_turn(self, answers: Answers) -> Items:
        """Labels that came with the data may be sorted, which would mislead learning in turn."""
        items = list(answers.items())
        given = items[: self._problem.at_start]
        given = [given[place] for place in np.random.default_rng(self._pool.seed).permutation(len(given))]
        given.sort(key=lambda item: item[0] < self._problem.current)
        return (*given, *items[len(given) :])

    def _fit(self, items: Items, settled: int, without: frozenset[int]) -> Predictor:
        """Only the first `settled` labels choose the weights and move the centres."""
        given, current = items[: min(self._problem.at_start, settled)], self._problem.current
        earlier = [item for item in given if item[0] >= current][: WEIGHED_LABELS // 3]
        own = [item for item in given if item[0] < current][:WEIGHED_LABELS]
        weights = self._weighed((*earlier, *own, *items[len(given) : settled][:WEIGHED_LABELS]), without)
        offset, borrowed = self._experts.mixed(
            tuple(each for each in items[:settled] if each[0] not in without), weights.mix
        )
        if not (kept := [each for each in items if each[0] not in without]):
            return self._pruned(offset, borrowed)
        positions, truth = map(np.array, zip(*kept, strict=True))
        factors = zip(self._kernels, weights.variances, strict=True)
        variances = {name: factor * each for one, factor in factors for name, each in one.variances.items()}
        learner = Kernels(self._pool, self._task, variances, weights.shift)
        hold = self._hold(learner, positions, truth, offset)
        return self._pruned(
            learner.fit(self._pool.at(positions), self._task.as_outputs(truth), offset, hold), borrowed
        )

    def _weigh(self, items: Items, without: frozenset[int]) -> Weights:
        hypotheses = self._experts.hypotheses
        kept = np.array([row not in without for row, _ in items], bool)
        if not kept.any():
            return Weights(hypotheses[0].mix, np.ones(len(self._kernels)), 1.0)
        rows, truth = self._pool.at([row for row, _ in items]), np.array([each for _, each in items])[kept]
        scores, rows = self._experts.scores_in_turn(items, rows)[:, kept], take(rows, kept)
        kernels = np.stack([each.matrix(rows) for each in self._kernels])
        if self._problem.drifted:
            hypotheses = [each._replace(informed=False) for each in hypotheses]
        return weigh(self._likelihood, hypotheses, scores, kernels, self._groups, truth, self._caution(truth))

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

    def _pruned(self, fitted: Linear, borrowed: dict[int, Linear]) -> Predictor:
        """The predictor less the models that it hardly uses, which need then not ship."""
        some, weights, bias = take(self._pool.sample, slice(300)), dict(fitted.weights), fitted.bias
        least = LEAST_WEIGHT * variation(fitted.scores(some)) if borrowed else 0
        for place in list(borrowed):
            own = {
                name: each
                for name, each in weights.items()
                if self._pool.views[name].source == source_of(place)
            }
            borrowed[place] = replace(borrowed[place], weights={**borrowed[place].weights, **own})
            if own and variation(Linear(own, 0 * bias).scores(some)) <= least:
                bias = bias + sum(self._pool.means[name] @ weights.pop(name) for name in own)
                del borrowed[place]
        return Predictor.of(self._task, Linear(weights, bias), borrowed)


def _alike(views: Sequence[str]) -> np.ndarray:
    """Masks of the views that may deserve more weight together: those of one sort, or of one source."""
    sorts, sources = np.array([name.split(" ", 1) for name in views]).T
    return np.unique(np.vstack([sorts[:, None] == sorts, sources[:, None] == sources]), axis=0)

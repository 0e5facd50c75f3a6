"""The default strategy: a mean of learners that start from the priors, weighted by how each has predicted."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from learnmart.learn import questions
from learnmart.learn.correction import Correction
from learnmart.learn.learners.lines import fit_line
from learnmart.learn.learners.logarithms import LogScale, Unlogged
from learnmart.learn.learners.trees import Trees
from learnmart.learn.likelihoods import groups, likelihood_of, tamed
from learnmart.learn.linear import Linear
from learnmart.learn.predictor import Fitted, Predictor
from learnmart.learn.strategy import Answers, Items, Problem
from learnmart.learn.weighing import stack

FEWEST_LABELS = 12
"""With fewer, trees can hardly split, and no skew shows."""
JUDGED_SHARE, JUDGED_LABELS = 0.7, 200
"""Learners are judged on the latest labels, since which is best changes as labels come."""
HEAD_START = 2.0
"""The log odds of the first learner alone, where the priors do all the work."""


class Auto:
    """Its learners are the kernels, and trees for a table. Values also get a line, and perhaps logarithms."""

    draws_random_rows: ClassVar[bool] = True

    def __init__(self, problem: Problem) -> None:
        self._problem, self._pool, self._task = problem, problem.pool, problem.task
        self._correction, self._trees = Correction(problem), Trees.of(self._pool, self._task)
        self._logged = None if self._task.has_classes else Correction(replace(problem, priors=()))
        self._learnt = functools.lru_cache(maxsize=8)(self._learn)
        self._foreseen = functools.lru_cache(maxsize=64)(self._foresee)
        self._fitted = functools.lru_cache(maxsize=8)(self._fit)

    def fit(self, answers: Answers, without: Collection[int] = (), *, quick: bool = False) -> Predictor:
        """The slow parts of a quick fit wait for a whole group of labels, so most questions come at once."""
        items = self._in_turn(answers)
        return self._fitted(items, self._settled(items) if quick else len(items), frozenset(without))

    def choose(
        self, answers: Answers, closed: Collection[int], count: int, pending: Sequence[int] = ()
    ) -> list[int]:
        predictor = self.fit(answers, quick=True) if self._task.has_classes else self._values_guide(answers)
        return questions.choose(self._problem, predictor, answers, closed, count, pending)

    def _values_guide(self, answers: Answers) -> Predictor:
        """The kernels alone show which values are unusual, in a tenth of the time.

        Where models already predict the values, unusual rows would mislead the correction, so none is.
        """
        items = self._in_turn(answers)
        predictor = self._correction.fit(items, self._settled(items), frozenset()).predictor
        if sum(predictor.reliance(self._pool).values()) > questions.INFORMED:
            return Predictor.of(self._task, Linear({}, np.zeros(1)))
        return predictor

    def _settled(self, items: Items) -> int:
        """How many of the labels are in whole groups."""
        return min(max([*groups(len(items) + 1)][-1].start, self._problem.at_start), len(items))

    def _in_turn(self, answers: Answers) -> Items:
        """Labels that came with the data may be sorted, which would mislead learning in turn."""
        items = list(answers.items())
        if not self._task.has_classes:
            items = list(zip(answers, tamed(np.array([*answers.values()], float)).tolist(), strict=True))
        given = items[: self._problem.at_start]
        given = [given[place] for place in np.random.default_rng(self._pool.seed).permutation(len(given))]
        given.sort(key=lambda item: item[0] < self._problem.current)
        return (*given, *items[len(given) :])

    def _fit(self, items: Items, settled: int, without: frozenset[int]) -> Predictor:
        first, *others = self._learnt(items, settled, without)
        assert isinstance(first, Predictor)
        if not others:
            return first
        earlier = {row for row, _ in items if row >= self._problem.current}
        passed = without | earlier if len(items) - len(earlier) >= FEWEST_LABELS else without
        outputs, truth = [], []
        for group in _judged(len(items)):
            foreseen = self._foreseen(items[: group.stop], group.start)
            # Where no skew had shown yet, a learner of logarithms is judged as its plain twin.
            foreseen = foreseen[:, np.arange(1 + len(others)) % foreseen.shape[1]]
            for (row, label), said in zip(items[group], foreseen, strict=True):
                if row not in passed:
                    outputs.append(said)
                    truth.append(label)
        said = np.reshape(outputs, (-1, 1 + len(others), self._task.width))
        odds = HEAD_START * sum(first.reliance(self._pool).values())
        weights = stack(likelihood_of(self._task), said, np.array(truth), odds)
        return replace(
            first, members=[pair for pair in zip(weights, [first, *others], strict=True) if pair[0]]
        )

    def _learn(self, items: Items, settled: int, without: frozenset[int]) -> list[Fitted]:
        """Each learner's fit."""
        learnt = self._on_scale(self._correction, items, settled, without)
        kept = np.array([truth for row, truth in items if row not in without])
        if self._logged and len(kept) >= FEWEST_LABELS and (scale := LogScale.suiting(kept)):
            logarithms = tuple((row, scale(value)) for row, value in items)
            learnt += [
                Unlogged(each, scale) for each in self._on_scale(self._logged, logarithms, settled, without)
            ]
        return learnt

    def _on_scale(
        self, correction: Correction, items: Items, settled: int, without: frozenset[int]
    ) -> list[Fitted]:
        predictor, start, stale = correction.fit(items, settled, without)
        kept = [each for each in items if each[0] not in without]
        if stale:
            kept = [each for each in kept if each[0] < self._problem.current]
        if self._trees is None or len(kept) < FEWEST_LABELS:
            return [predictor]
        positions, truth = map(np.array, zip(*kept, strict=True))
        rows = self._pool.at(positions)
        learnt: list[Fitted] = [predictor, self._trees.fit(rows, self._task.as_outputs(truth), start)]
        # A line in logarithms overshoots on unusual rows.
        if not self._task.has_classes and correction is self._correction:
            learnt.append(fit_line(self._task, self._trees.views, rows, truth, start))
        return learnt

    def _foresee(self, items: Items, known: int) -> np.ndarray:
        """What each learner says of the later rows, having seen the `known` ones: (rows, learners, width)."""
        rows = self._pool.at([row for row, _ in items[known:]])
        return np.stack(
            [each.outputs(rows) for each in self._learnt(items[:known], known, frozenset())], axis=1
        )


def _judged(labels: int) -> list[slice]:
    """The latest whole groups of labels."""
    whole = [group for group in groups(labels + 1) if group.stop <= labels and group.start >= FEWEST_LABELS]
    stop = whole[-1].stop if whole else 0
    return [group for group in whole if stop - group.stop < min(JUDGED_SHARE * stop, JUDGED_LABELS)]

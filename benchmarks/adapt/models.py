"""A market's models and a few labels, on the ACMR paper's tasks, pictures, tables, rare classes and numbers.

The score is AUC for rare classes, RMSE for numbers and accuracy otherwise. Text is read as words and pictures
by ResNet-18, and the class names are not used.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks import common
from benchmarks.adapt import tasks
from benchmarks.environment import use_light_encoders
from learnmart.learn.acmr import Acmr, RandomAcmr
from learnmart.learn.auto import Auto
from learnmart.learn.features import fit_features
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Rows
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.class_maps import class_map
from learnmart.learn.strategy import Problem
from tests.harness.learning import pool_of, problem_of, viewed

TASKS = [f"{family}: {name}" for family, name in tasks.reported(Path())]
NUMBERS, BUDGETS = ("Regression",), (0, 10, 30, 100)
RANKED = {"Defects": 0.5, "Rare classes": 0.25}
"""With the pool's share of their rows, since a rare class needs a large test set."""


class Margins:
    """One kernel regression, which starts from any models' vote and asks where it doubts."""

    def __init__(self, problem) -> None:
        self._pool, self._task = problem.pool, problem.task
        self._start = Auto(problem).fit({}).linear

    def fit(self, answers) -> Predictor:
        if not answers:
            return Predictor.of(self._task, self._start)
        wanted = self._task.as_outputs(np.array(list(answers.values())))
        start = self._start if self._start.weights or self._task.classes else Linear({}, wanted.mean(axis=0))
        fitted = Kernels.usual(self._pool, self._task).fit(self._pool.at(list(answers)), wanted, start)
        return Predictor.of(self._task, fitted)

    def choose(self, answers, closed, count) -> list[int]:
        positions, rows, is_open = self._pool.open_rows(list(answers))
        margins = np.zeros(len(positions))
        if self._task.classes and (self._start.weights or len(set(answers.values())) > 1):
            margins = np.diff(np.sort(self.fit(answers).outputs(rows))[:, -2:])[:, 0]
        return positions[is_open][np.argsort(margins[is_open], kind="stable")[:count]].tolist()


class Trial:
    """One split of a task. The features and views are fitted on the pool alone, as in the product."""

    def __init__(self, family: str, task: tasks.Task, seed: int) -> None:
        self.family, self.task = family, task
        data, labels = self.task.data, self.task.labels
        self._pool, self._test = train_test_split(
            np.arange(len(labels)),
            train_size=RANKED.get(self.family, 0.75),
            stratify=labels if self.family in RANKED else None,
            random_state=seed,
        )
        pictures = isinstance(data, np.ndarray)
        self._features = data if pictures else fit_features(data.take(self._pool)).transform(data)
        self._viewed = pool_of(self._features[self._pool], "image" if pictures else "table", seed)

    def problem(self, models: bool = True) -> tuple[Problem, Rows]:
        """What a strategy starts from, and the test rows as it sees them."""
        outputs, classes = (self.task.outputs, self.task.model_classes) if models else ([], [])
        problem = problem_of(self._viewed, self.task.classes, [each[self._pool] for each in outputs], classes)
        return problem, viewed(problem, self._features[self._test], [each[self._test] for each in outputs])

    def label(self, learner) -> Iterator[tuple[int, dict]]:
        """The answers to its questions, at each budget."""
        answers, truth = {}, self.task.labels[self._pool].tolist()
        for budget in BUDGETS:
            while len(answers) < budget:
                # ACMR's gate draws once for each answer, so it cannot be asked ahead.
                count = 1 if isinstance(learner, Acmr) else common.batch(len(answers), budget)
                if not (rows := learner.choose(answers, (), count)):  # the pool is spent
                    break
                answers |= {row: truth[row] for row in rows}
            yield budget, answers

    def run(self, title: str, strategy: type, models: bool = True) -> Iterator[tuple[str, int, float]]:
        problem, test = self.problem(models)
        for budget, answers in self.label(learner := strategy(problem)):
            if budget or models:
                yield title, budget, self.score(learner.fit(answers).outputs(test))

    def unadapted(self) -> Iterator[tuple[str, int, float]]:
        said = [each[self._test] for each in self.task.outputs]
        if self.task.classes:
            maps = (class_map(each, self.task.classes) for each in self.task.model_classes)
            said = [each @ mapping for each, mapping in zip(said, maps, strict=True)]
        for budget in BUDGETS:
            yield "first hit", budget, self.score(said[0])
            yield "mean of the hits", budget, self.score(np.mean(said, axis=0))

    def score(self, outputs: np.ndarray) -> float:
        truth = self.task.labels[self._test]
        if self.task.classes is None:
            return float(np.sqrt(np.mean((outputs[:, 0] - truth) ** 2)))
        if self.family in RANKED:
            return float(roc_auc_score(truth, outputs[:, 1]))
        return float(np.mean(outputs.argmax(axis=1) == truth))


def ours(folder: Path, name: str, seed: int) -> Iterator[tuple[str, int, float]]:
    return Trial(name.split(": ")[0], _built(folder, name), seed).run("learnmart", Auto)


def rivals(folder: Path, name: str, seed: int) -> Iterator[tuple[str, int, float]]:
    trial = Trial(name.split(": ")[0], _built(folder, name), seed)
    yield from trial.unadapted()
    yield from trial.run("margins, from the vote", Margins)
    yield from trial.run("margins, from scratch", Margins, models=False)
    if trial.family in tasks.PAPER_FAMILIES:
        yield from trial.run("ACMR", Acmr)
        yield from trial.run("ACMR, random", RandomAcmr)


@cache
def _built(folder: Path, name: str) -> tasks.Task:
    use_light_encoders()
    return tasks.reported(folder)[tuple(name.split(": "))]()

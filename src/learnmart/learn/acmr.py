"""ACMR: Algorithm 1 of "Rapid Performance Gain through Active Model Reuse" (IJCAI 2019)."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from learnmart.errors import LimitError, UsageError
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.linear import Linear, mixed
from learnmart.learn.pool import Rows, count
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.class_maps import class_map
from learnmart.learn.priors.models import source_of
from learnmart.learn.strategy import Answers, Problem

SMOOTHING = 1.0
"""The paper's λ: the larger, the less one mistake moves the weights."""
VOTE_LOGIT, OUTPUT_VARIANCE, WIDTH = 4.0, 4.0, 4.0
MEMBERS, BAG_SHARE = 5, 0.7
MAX_LABELS = 3_000


def vote(weights: np.ndarray, opinions: np.ndarray) -> int:
    """The class with the most weight behind it, given each model's probabilities (models, classes)."""
    return int(np.bincount(opinions.argmax(axis=1), weights, opinions.shape[1]).argmax())


def ask_probability(weights: np.ndarray, opinions: np.ndarray, learner_says: int, scale: float = 1) -> float:
    """θ = 1 / (1 + α), where α is the models' confidence in their vote if the learner shares it, else 0."""
    voted = vote(weights, opinions)
    return 1 / (1 + scale * (learner_says == voted) * float(weights @ opinions[:, voted]))


def updated_weights(
    weights: np.ndarray, opinions: np.ndarray, truth: int, smoothing: float = SMOOTHING
) -> np.ndarray:
    """Eq. 12: after a wrong vote, each weight shrinks with its model's hinge loss."""
    if vote(weights, opinions) == truth:
        return weights
    margins = opinions[:, truth] - np.delete(opinions, truth, axis=1).max(axis=1)
    shrunk = weights * np.exp(-np.maximum(0, 1 - margins) / smoothing)
    return shrunk / shrunk.sum()


@dataclass(frozen=True, eq=False)
class Progress:
    """Algorithm 1 after some true labels: η, and the labelled set, which includes the free labels."""

    answers: tuple[tuple[int, float], ...]
    weights: np.ndarray
    labelled: dict[int, int]


class Acmr:
    """ACMR with query by committee."""

    draws_random_rows: ClassVar[bool] = False

    def __init__(self, problem: Problem) -> None:
        if problem.task.answer != "class":
            raise UsageError(f"ACMR only classifies. Use the strategy 'auto' for {problem.task.name}.")
        self.pool, self.task, self._at_start = problem.pool, problem.task, problem.at_start
        voters = {
            at: each for at, each in enumerate(problem.priors) if each.ships and each.classes and each.trust
        }
        self._opinions = {
            at: Linear({source_of(at): class_map(each.classes, self.task.classes)}, np.zeros(self.task.width))
            for at, each in voters.items()
        }
        self._start = self._latest = Progress((), np.full(len(voters), 1 / max(len(voters), 1)), {})
        self._next_question = functools.lru_cache(maxsize=2)(self._advance)

    def fit(self, answers: Answers, without: Collection[int] = (), *, quick: bool = False) -> Predictor:
        progress = self.progress(answers)
        fitted = self.learn(
            progress.weights, {row: at for row, at in progress.labelled.items() if row not in without}
        )
        used = {at: source_of(at) for at in self._opinions}
        return Predictor.of(
            self.task,
            fitted,
            {
                at: Linear({name: fitted.weights[name]}, 0 * fitted.bias)
                for at, name in used.items()
                if name in fitted.weights
            },
        )

    def choose(
        self, answers: Answers, closed: Collection[int], count: int, pending: Sequence[int] = ()
    ) -> list[int]:
        progress, chosen = self.progress(answers), list[int]()
        while len(chosen) < count:
            progress, row = self._next_question(progress, (*closed, *chosen))
            if row is None:
                break
            chosen.append(row)
        # Once the pool is used up, a person can still check the labels that came free.
        free = (row for row in progress.labelled if row not in answers and row not in closed)
        return [*chosen, *free][:count]

    def progress(self, answers: Answers) -> Progress:
        """Replay the algorithm over `answers`, from where it last stood if they only add to that."""
        items, progress = tuple(answers.items()), self._latest
        if items[: len(progress.answers)] != progress.answers:
            progress = self._start
        for row, label in items[len(progress.answers) :]:
            progress = self._learn(progress, row, int(label))
        self._latest = progress
        return progress

    def learn(self, weights: np.ndarray, labelled: Mapping[int, int]) -> Linear:
        """Eq. 1: logistic regression over the features and the models' outputs, shrunk towards their vote."""
        if len(labelled) > MAX_LABELS:
            raise LimitError(
                f"ACMR takes at most {MAX_LABELS:,} labels. Use the strategy 'auto', which has no limit."
            )
        learner = Kernels.usual(self.pool, self.task, WIDTH)
        outputs = dict(zip(map(source_of, self._opinions), OUTPUT_VARIANCE * weights, strict=True))
        voted = mixed(self._opinions.values(), VOTE_LOGIT * weights, self.task.width)
        if not labelled:
            return voted
        wanted = self.task.as_outputs(np.array(list(labelled.values())))
        return replace(learner, variances={**learner.variances, **outputs}).fit(
            self.pool.at(list(labelled)), wanted, voted
        )

    def opinions(self, row: Rows) -> np.ndarray:
        """Each model's probabilities of the user's classes for one row."""
        return np.array([each.scores(row)[0] for each in self._opinions.values()])

    def select(self, progress: Progress, candidates: Rows, rng: np.random.Generator) -> np.ndarray:
        """Line 3, by committee (Seung et al., 1992): how far bagged learners' votes are split."""
        bags = (
            {row: at for row, at in progress.labelled.items() if rng.random() < BAG_SHARE}
            for _ in range(MEMBERS)
        )
        scores = np.array([self.learn(progress.weights, bag).scores(candidates) for bag in bags])
        votes = (scores == scores.max(axis=2, keepdims=True)).sum(axis=0)
        # Five votes tie often; the committee's mean confidence, which stays within one vote, breaks the ties.
        return -votes.max(axis=1) - self.task.link(scores.mean(axis=0)).max(axis=1)

    def free_label(self, progress: Progress, row: Rows, draw: float) -> int | None:
        """Lines 4 to 6: the models' vote, if the gate lets it stand in for an answer."""
        if draw <= 0.5 or not len(progress.weights):  # θ is never under a half
            return None
        learner_says = int(self.learn(progress.weights, progress.labelled).scores(row).argmax())
        return (
            learner_says
            if draw > ask_probability(progress.weights, self.opinions(row), learner_says)
            else None
        )

    def reweigh(self, weights: np.ndarray, row: Rows, truth: int) -> np.ndarray:
        """Lines 9 to 13."""
        return updated_weights(weights, self.opinions(row), truth) if len(weights) else weights

    def _advance(self, progress: Progress, closed: tuple[int, ...]) -> tuple[Progress, int | None]:
        """Take free labels until a row needs a person."""
        while True:
            positions, candidates, is_open = self.pool.open_rows([*progress.labelled, *closed])
            if not is_open.any():
                return progress, None
            rng = np.random.default_rng([self.pool.seed, len(progress.labelled), len(closed)])
            row = int(positions[np.where(is_open, self.select(progress, candidates, rng), -np.inf).argmax()])
            label = self.free_label(progress, self.pool.at([row]), rng.random())
            if label is None:
                return progress, row
            progress = replace(progress, labelled=progress.labelled | {row: label})

    def _learn(self, progress: Progress, row: int, label: int) -> Progress:
        if len(progress.answers) >= self._at_start:
            progress, _ = self._next_question(progress, ())
        weights = self.reweigh(progress.weights, self.pool.at([row]), label)
        return Progress((*progress.answers, (row, label)), weights, progress.labelled | {row: label})


class RandomAcmr(Acmr):
    """ACMR with random selection."""

    def select(self, progress: Progress, candidates: Rows, rng: np.random.Generator) -> np.ndarray:
        return np.zeros(count(candidates))  # ties go to the first, and the candidates come shuffled

"""ACMR: Algorithm 1 of "Rapid Performance Gain through Active Model Reuse" (IJCAI 2019)."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from learnmart.data.schema import Label
from learnmart.learn.logistic import Logistic
from learnmart.learn.pool import Pool, Rows
from learnmart.learn.predictor import Predictor
from learnmart.learn.prior import opinion_weights
from learnmart.learn.strategy import Answers

SMOOTHING = 1.0
"""The paper's λ: the larger, the less one mistake moves the weights."""
VOTE_LOGIT = 4.0
OUTPUT_VARIANCE = 4.0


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

    draws_random_rows = False

    def __init__(self, pool: Pool, classes: Sequence[Label] | None, at_start: int = 0) -> None:
        assert classes is not None
        self.pool, self._at_start = pool, at_start
        self.scratch = Logistic.from_scratch(pool, len(classes))
        models = len(pool.outputs)
        opinions = [opinion_weights(pool, model, classes) for model in range(models)]
        self._opinions = np.reshape(opinions, (models, len(pool.centre), len(classes)))
        self._start = Progress((), pool.voters / max(pool.voters.sum(), 1), {})
        self._latest = self._start
        self._next_question = functools.lru_cache(maxsize=2)(self._advance)

    def fit(self, answers: Answers) -> Predictor:
        progress = self.progress(answers)
        return self.learner(progress.weights).fit(*self.training_set(progress))

    def choose(self, answers: Answers, skipped: Collection[int], count: int) -> list[int]:
        progress, chosen = self.progress(answers), list[int]()
        while len(chosen) < count:
            progress, row = self._next_question(progress, (*skipped, *chosen))
            if row is None:
                break
            chosen.append(row)
        # Once the pool is used up, a person can still check the labels that came free.
        free = (row for row in progress.labelled if row not in answers and row not in skipped)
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

    def learner(self, weights: np.ndarray) -> Logistic:
        """Eq. 1: logistic regression over the features and the models' outputs, shrunk towards their vote."""
        variances = self.scratch.variances.copy()
        for block, weight in zip(self.pool.model_blocks, weights, strict=True):
            variances[block] = OUTPUT_VARIANCE * weight / max(self.pool.variances[block].sum(), 0.05)
        return Logistic(self.pool, variances, VOTE_LOGIT * np.tensordot(weights, self._opinions, 1))

    def training_set(self, progress: Progress) -> tuple[Rows, np.ndarray]:
        return self.pool.at(list(progress.labelled)), np.array(list(progress.labelled.values()), int)

    def opinions(self, row: Rows) -> np.ndarray:
        """Each model's probabilities of the user's classes for one row."""
        return row.dense[0] @ self._opinions

    def select(self, progress: Progress, candidates: Rows, rng: np.random.Generator) -> np.ndarray:
        """Line 3: a score for each candidate. Ties go to the first, and the candidates come shuffled."""
        return self.learner(progress.weights).disagreement(*self.training_set(progress), candidates, rng)

    def free_label(self, progress: Progress, row: Rows, draw: float) -> int | None:
        """Lines 4 to 6: the models' vote, if the gate lets it stand in for an answer."""
        if draw <= 0.5 or not len(progress.weights):  # θ is never under a half
            return None
        opinions = self.opinions(row)
        learner_says = int(
            self.learner(progress.weights).fit(*self.training_set(progress)).scores(row).argmax()
        )
        return learner_says if draw > ask_probability(progress.weights, opinions, learner_says) else None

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
        return np.zeros(len(candidates.dense))

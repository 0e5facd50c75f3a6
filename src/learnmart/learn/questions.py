"""Which rows the default strategy asks about: doubtful ones that stand for many, and some at random."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from learnmart.learn.pool import Pool, Rows, take
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.class_maps import class_map
from learnmart.learn.strategy import Answers, Problem
from learnmart.learn.teachers.students import Student

FIRST_RANDOM, RANDOM_EVERY = 7, 4
"""The eighth question, and every fourth after it, is drawn at random for the estimate."""
INFORMED = 0.3
"""Where the priors count for less, no question is random before each class could have had one."""
TYPICAL_QUESTIONS = 3
"""The first questions ignore doubt: only a row of which a model is sure can show it to be flipped."""
WIDEST, NARROWEST, HALF_LIFE = 500, 30, 3
"""The shortlist of doubtful rows narrows from covering the pool to refining a boundary, by half in so many
labels for each class."""
ROWS_PER_CLASS, MOST_ROWS = 15, 1_500
MANY_CLASSES = 12
"""More do not fit in the leading directions, so rows are then compared by their whole vectors."""
LOPSIDED, LOPSIDED_FROM = 0.7, 5
"""When one class has this share of at least so many labels, the questions look for the others."""
REACH = 0.5
"""The fall in cosine over which a label's hold on another row falls by a factor of e."""
DOUBT_DECAY = 3.0
"""A row of which the learner is sure counts a twentieth as much as one of which it is not."""
DISPUTE = 0.25
"""How far a teacher's own opinion of a row counts towards the doubt, if the model relies on it alone."""
VALUE_SHARE, VALUE_ANGLE, VALUE_DOUBT = 0.4, 0.7, 0.5
"""For numbers: the prediction's share in a row's place, the radians that one standard deviation turns it,
and how much an unusual prediction adds to the doubt."""


class _Doubts(NamedTuple):
    """The smaller a row's margin, the more it is worth asking. Up to `widest` are shortlisted, in `order`."""

    margins: np.ndarray
    order: np.ndarray
    widest: int
    narrows: bool

    @classmethod
    def by(cls, margins: np.ndarray, widest: int) -> Self:
        return cls(margins, np.argsort(margins, kind="stable"), widest, bool(margins.any()))


def choose(
    problem: Problem,
    predictor: Predictor,
    answers: Answers,
    closed: Collection[int],
    count: int,
    pending: Sequence[int],
) -> list[int]:
    """`pending` rows are being answered, so they take their turns and cover their ground.

    Rows from earlier months do neither: the data may have moved.
    """
    pool, classes, chosen = problem.pool, problem.task.width, list[int]()
    informed = sum(predictor.reliance(pool).values()) > INFORMED if classes > FIRST_RANDOM else True
    first_random = FIRST_RANDOM if informed else classes
    asked = [row for row in (*answers, *pending) if row < problem.current]
    while len(chosen) < count:
        positions, rows, is_open = pool.open_rows([*answers, *pending, *closed, *chosen])
        if not is_open.any():
            break
        doubts = _DOUBTS[problem.task.answer](_disputed(problem, predictor, positions, rows), answers)
        directions, covering = (
            _placed(problem, predictor, each) for each in (rows, pool.at([*asked, *chosen]))
        )
        while len(chosen) < count and is_open.any():
            turn = len(asked) + len(chosen)
            if turn >= first_random and (turn - first_random) % RANDOM_EVERY == 0:
                best = is_open.argmax()
            else:
                size = doubts.widest
                if doubts.narrows:
                    size = NARROWEST + int((size - NARROWEST) * 0.5 ** (turn / (HALF_LIFE * classes)))
                shortlist = doubts.order[is_open[doubts.order]][:size]
                best = shortlist[most_covering(doubts.margins[shortlist], directions[shortlist], covering)]
            chosen.append(int(positions[best]))
            is_open[best] = False
            covering = np.vstack([covering, directions[best]])
    return chosen


def _placed(problem: Problem, predictor: Predictor, rows: Rows) -> np.ndarray:
    """The rows' `embedding`. For numbers, rows are also apart if their predictions are (Wu et al., 2019)."""
    directions = embedding(problem.pool, rows, problem.task.width)
    if problem.task.has_classes or not predictor.linear.weights:
        return directions
    usual = predictor.outputs(take(problem.pool.sample, slice(1_000)))
    angles = VALUE_ANGLE * _deviations(predictor.outputs(rows), usual)
    parts = [directions * (1 - VALUE_SHARE) ** 0.5, np.c_[np.cos(angles), np.sin(angles)] * VALUE_SHARE**0.5]
    return np.hstack(parts, dtype=np.float32)


def embedding(pool: Pool, rows: Rows, classes: int) -> np.ndarray:
    """The rows at length one, in the views in which near rows tend to share a class."""
    names = (pool.named("centred") if classes > MANY_CLASSES else []) or pool.named("leading")
    if not names:
        return np.ones((next(iter(rows.values())).shape[0], 1), np.float32)
    return np.hstack([rows[name] for name in names]) / np.float32(len(names) ** 0.5)


def most_covering(margins: np.ndarray, directions: np.ndarray, covering: np.ndarray) -> int:
    """Uncertainty herding (Bae et al., 2025): the row that brings a label nearest to the doubtful ones."""
    closeness = (directions / REACH) @ directions.T
    np.exp(closeness, out=closeness)
    closeness -= np.exp((directions @ covering.T).max(axis=1, initial=-np.inf) / REACH)
    doubt = np.exp(-DOUBT_DECAY * (margins - margins.min())).astype(np.float32)
    return int((np.maximum(closeness, 0, out=closeness) @ doubt).argmax())


def _disputed(problem: Problem, predictor: Predictor, positions: np.ndarray, rows: Rows) -> np.ndarray:
    """The outputs, drawn towards what the teachers said. Where one disagrees, the margin narrows."""
    said = predictor.outputs(rows)
    if not problem.task.has_classes:
        return said
    said = said.astype(np.float32)
    for place, prior in enumerate(problem.priors):
        if isinstance(prior, Student):
            mapping = class_map(prior.classes, problem.task.classes)[: len(prior.teacher.classes)]
            share = DISPUTE * predictor.reliance(problem.pool).get(place, 0.0)
            said += share * np.nan_to_num(prior.heard(positions) @ mapping - said)
    return said


def _class_doubts(said: np.ndarray, answers: Answers) -> _Doubts:
    count, classes = said.shape
    widest = int(np.clip(ROWS_PER_CLASS * classes, WIDEST, MOST_ROWS))
    if classes < 2 or len(answers) < TYPICAL_QUESTIONS:
        return _Doubts.by(np.zeros(count), widest)
    counts = np.bincount(np.array(list(answers.values()), int))
    if counts.max() < LOPSIDED * len(answers):
        second, first = np.partition(said, -2, axis=1)[:, -2:].T
        return _Doubts.by(first - second, widest)
    lead = said[:, counts.argmax()] - np.delete(said, counts.argmax(), axis=1).max(axis=1)
    return _Doubts.by(lead, NARROWEST if len(answers) >= LOPSIDED_FROM else widest)


def _label_doubts(said: np.ndarray, answers: Answers) -> _Doubts:
    """Doubt of a label counts for more the fewer examples it has."""
    examples = np.reshape(list(answers.values()), (-1, said.shape[1])).sum(axis=0)
    doubt = (said * (1 - said)) @ (1 + examples) ** -0.5
    return _Doubts.by(1 - doubt / (doubt.max() or 1), WIDEST)


def _value_doubts(said: np.ndarray, answers: Answers) -> _Doubts:
    """Errors are largest where the prediction is far from the usual. Every row stays a candidate."""
    margins = -VALUE_DOUBT * np.log1p(np.abs(_deviations(said, said)))
    return _Doubts(margins, np.arange(len(said)), WIDEST, narrows=False)


def _deviations(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """From the median of the `usual` values, in standard deviations, up to three."""
    return np.clip((values[:, 0] - np.median(usual)) / (usual.std() or 1), -3, 3)


_DOUBTS = {"class": _class_doubts, "labels": _label_doubts, "number": _value_doubts}

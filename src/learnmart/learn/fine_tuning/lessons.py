"""What a network learns from: the answers, and the priors' opinions as far as the labels trust them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.class_maps import class_map
from learnmart.learn.priors.models import source_of
from learnmart.learn.strategy import Answers, Problem
from learnmart.learn.teachers.students import Student

MOST_OPINIONS = 2_000
"""The unlabelled rows that are learnt from where the frozen model rests on its priors alone."""


class Lessons(NamedTuple):
    """Rows of the pool, the `answered` ones first, with the outputs that are wanted for them."""

    positions: np.ndarray
    wanted: np.ndarray
    answered: int


def lessons_for(problem: Problem, frozen: Predictor, answers: Answers, closed: Collection[int]) -> Lessons:
    """`frozen` has learnt the `answers`. No opinion is taken on those rows or the `closed` ones."""
    pool, task = problem.pool, problem.task
    # Class names say nothing of a row that its frozen vector does not.
    shares = {place: share for place, share in frozen.reliance(pool).items() if source_of(place) in pool.said}
    # The frozen model holds only as much of a teacher as frozen vectors can, so a teacher speaks for itself.
    said, heard = np.zeros((len(pool.sampled), task.width)), np.zeros((len(pool.sampled), 1))
    for place, share in shares.items():
        if isinstance(student := problem.priors[place], Student) and task.answer == "class":
            own = student.said.reindex(pool.sampled).fillna(0).to_numpy(float)
            said += share * own @ class_map(student.classes, task.classes)[: own.shape[1]]
            heard += share * own.any(axis=1, keepdims=True)
    places = np.argsort(heard[:, 0] == 0, kind="stable")
    places = places[~np.isin(pool.sampled[places], pool.duplicate_of[[*answers, *closed]])]
    places = places[: round(MOST_OPINIONS * sum(shares.values()))]
    opinions = (said + (1 - heard) * frozen.outputs(pool.sample))[places]
    truth = task.as_outputs(np.array(list(answers.values())))
    return Lessons(np.append(list(answers), pool.sampled[places]), np.vstack([truth, opinions]), len(answers))

"""What a network learns from: the answers, and the priors' opinions as far as the labels trust them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.class_maps import class_map
from learnmart.learn.priors.models import source_of
from learnmart.learn.strategy import Answers, Problem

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
    is_open = ~np.isin(pool.sampled, pool.duplicate_of[[*answers, *closed]])
    places = np.flatnonzero(is_open)[: round(MOST_OPINIONS * sum(shares.values()))]
    believed = opinions = frozen.outputs(pool.sample)[places]
    # The frozen model holds only as much of a teacher as frozen vectors can, so a teacher speaks for itself.
    for place, share in shares.items():
        prior, source = problem.priors[place], source_of(place)
        if task.answer == "class" and prior.classes and not prior.ships and source in pool.said:
            said = np.nan_to_num(pool.said[source][places]) @ class_map(prior.classes, task.classes)
            opinions = opinions + share * (said - said.sum(axis=1, keepdims=True) * believed)
    truth = task.as_outputs(np.array(list(answers.values())))
    return Lessons(np.append(list(answers), pool.sampled[places]), np.vstack([truth, opinions]), len(answers))

"""A student of a prior that does not ship: scores over the pool's views that say what it said."""

import numpy as np

from learnmart.data.tasks import Task
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, take

STUDENT_WIDTH = 1.0


def distilled(pool: Pool, task: Task, said: np.ndarray) -> Linear | None:
    """`said` has outputs for each row of the sample. Rows of NaN are gaps, and teach nothing."""
    known = np.flatnonzero(~np.isnan(said).any(axis=1))
    if not len(known):
        return None
    learner = Kernels.usual(pool, task, STUDENT_WIDTH)
    start = np.zeros(task.width) if task.has_classes else said[known].mean(axis=0)
    return learner.fit(take(pool.sample, known), said[known], Linear({}, start))

"""The learner on plain arrays, where any outputs can stand for a model. For tests and benchmarks."""

import numpy as np
from scipy import sparse

from learnmart.adapt.models import RANK_DECAY
from learnmart.data.tasks import task_named
from learnmart.learn.pool import SAMPLE_ROWS, Pool
from learnmart.learn.priors.base import Prior
from learnmart.learn.priors.models import source_of, with_priors
from learnmart.learn.settings import SETTINGS
from learnmart.learn.strategy import Problem

SORTS = {"table": "columns", "text": "words", "image": "vectors"}


class Outputs(Prior):
    ships = True

    def __init__(self, outputs, classes, rank=0):
        self.outputs, self.classes, self.trust = outputs, tuple(classes), RANK_DECAY**rank

    def scores(self, rows, positions):
        return self.outputs[positions]


def pool_of(features, kind="table", seed=0, sample_rows=SAMPLE_ROWS, duplicate_of=None):
    features, kind = features.astype(np.float32), "text" if sparse.issparse(features) else kind
    equal = np.arange(features.shape[0]) if duplicate_of is None else duplicate_of
    pool = Pool(equal, SETTINGS[kind], seed, sample_rows)
    return pool.with_features(lambda at: {"features": features[at]}, lambda *_: SORTS[kind])


def problem_of(pool, classes, outputs=(), model_classes=(), at_start=0):
    """`pool` may be features. With no classes, the task is regression."""
    pool = pool if isinstance(pool, Pool) else pool_of(pool)
    priors = [Outputs(*each, rank) for rank, each in enumerate(zip(outputs, model_classes, strict=True))]
    task = task_named("classification" if classes else "regression", classes or ())
    return Problem(with_priors(pool, priors, lambda _: None), task, priors, at_start)


def viewed(problem, features, outputs=()):
    """Other rows, as that problem's learner takes them."""
    return problem.pool.viewed(
        {"features": features} | {source_of(at): each for at, each in enumerate(outputs)}
    )

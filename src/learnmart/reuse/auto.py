"""The default strategy: the models as a prior, which the labels reweigh and correct."""

from collections.abc import Collection, Sequence

import numpy as np

from learnmart.data.schema import Label
from learnmart.reuse.pool import Pool
from learnmart.reuse.predictor import Predictor
from learnmart.reuse.prior import first_weights, opinion_weights
from learnmart.reuse.strategy import Answers


class Auto:
    draws_random_rows = True

    def __init__(self, pool: Pool, classes: Sequence[Label] | None, at_start: int = 0) -> None:
        self._pool, self._classes = pool, classes
        self._prior = np.zeros((len(pool.centre), len(classes) if classes else 1))
        for model, weight in enumerate(first_weights(pool, classes)):
            self._prior += weight * opinion_weights(pool, model, classes)

    def fit(self, answers: Answers) -> Predictor:
        rows, values = self._pool.at(list(answers)), np.array(list(answers.values()))
        targets = np.eye(len(self._classes))[values.astype(int)] if self._classes else values[:, None]
        kernel = self._pool.kernel(rows) + 0.1 + 0.3 * np.eye(len(values))
        dual = np.linalg.solve(kernel, targets - rows.dense @ self._prior)
        dense = self._prior.copy()
        dense[0] += 0.1 * dual.sum(axis=0)
        scale = 5 if self._classes else 1
        return Predictor(self._pool, rows, scale * dual, scale * dense)

    def choose(self, answers: Answers, skipped: Collection[int], count: int) -> list[int]:
        positions, rows, is_open = self._pool.open_rows([*answers, *skipped])
        scores = np.sort(self.fit(answers).scores(rows), axis=1)[:, -2:]
        doubt = np.argsort(scores[:, -1] - scores[:, 0], kind="stable")
        ranked = positions[doubt[is_open[doubt]]].tolist()
        return positions[is_open][:count].tolist() if len(answers) % 5 == 4 else ranked[:count]

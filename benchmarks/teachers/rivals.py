"""What else one could do with a teacher's labels, on the vectors that learnmart reads."""

import contextlib
import io
import logging
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from benchmarks.teachers import tasks
from learnmart.learn.features import fit_features

C_OF_VECTORS, C_OF_COLUMNS = (1, 10, 100), (0.01, 0.1, 1)
LABEL_WEIGHTS = (1, 5, 25)
"""A person's label counts as so many of the teacher's. The best on the test is reported."""
MOST_SNORKEL_CELLS = 600
"""Its matrices have a row and a column for each pair of a rule and a class, so more rules are merged."""


class Rivals:
    """`votes` have a column for each rule or teacher, and a row for each of the pool and then of the test."""

    def __init__(
        self, vectors: np.ndarray, votes: np.ndarray, pool: int, classes: int, is_text: bool
    ) -> None:
        self.pool, self.test, self.classes = vectors[:pool], vectors[pool:], classes
        counts = (votes[:, :, None] == np.arange(classes)).sum(axis=1)
        said = np.where(counts.any(axis=1), (counts + 1e-6 * counts.mean(axis=0)).argmax(axis=1), -1)
        self.alone = np.where(said < 0, np.bincount(said[said >= 0]).argmax(), said)[pool:]
        said = said[:pool]
        self.C, held_out = self._validated(said, C_OF_VECTORS if is_text else C_OF_COLUMNS)
        self.labels = {"Regression": said, "cleanlab": _cleaned(said, held_out)}
        if votes.shape[1] >= 3:
            self.labels["Snorkel"] = _snorkel(votes[:pool], classes)
        self.first = {name: self._fit(each, self.C) for name, each in self.labels.items()}

    def predictions(self, answers: dict[int, int]) -> dict[str, np.ndarray]:
        """For the test, by the rival's name."""
        found, rows, truth = {"Teacher": self.alone}, list(answers), list(answers.values())
        for name, labels in self.labels.items():
            model = self.first[name]
            if not answers:
                found[name] = model.predict(self.test)
            for weight in LABEL_WEIGHTS if answers else ():
                mended, weights = labels.copy(), np.ones(len(labels))
                mended[rows], weights[rows] = truth, weight
                model = self._fit(mended, self.C, weights, model)
                found[f"{name} {weight}"] = model.predict(self.test)
        if len(set(truth)) > 1:
            model = LogisticRegression(C=10, max_iter=300).fit(self.pool[rows], truth)
            found["Labels alone"] = model.predict(self.test)
        return found

    def _fit(self, labels: np.ndarray, C: float, weights=None, near=None) -> LogisticRegression:
        """It starts from the model `near`, which saves most of the time."""
        known = labels >= 0
        model, classes = (
            LogisticRegression(C=C, max_iter=200, tol=3e-4, warm_start=True),
            np.unique(labels[known]),
        )
        if near is not None and min(len(classes), len(near.classes_)) > 2:
            same = (classes[:, None] == near.classes_).astype(near.coef_.dtype)
            model.coef_, model.intercept_ = same @ near.coef_, same @ near.intercept_
        return model.fit(self.pool[known], labels[known], None if weights is None else weights[known])

    def _validated(self, said: np.ndarray, choices: tuple[float, ...]) -> tuple[float, np.ndarray]:
        """The penalty that predicts the teacher best, and its held-out probabilities."""
        known, tried = said >= 0, {}
        for C in choices:
            tried[C] = held_out = np.full((len(said), self.classes), 1e-9)
            for _, hidden in KFold(3).split(said):
                labels = said.copy()
                labels[hidden] = -1
                model = self._fit(labels, C)
                held_out[np.ix_(hidden, model.classes_)] = model.predict_proba(self.pool[hidden])
        every = range(self.classes)
        best = min(choices, key=lambda C: log_loss(said[known], tried[C][known], labels=every))
        return best, tried[best]


@tasks.kept
def rivals_of(data: Path, task: str, seed: int, kind: str) -> Rivals:
    split, votes = tasks.split_of(data, task, seed), tasks.teacher_of(data, task, seed, kind)[1]
    vectors = fit_features(split.data.take(range(tasks.POOL)), encoder=split.encoder).transform(split.data)
    vectors = vectors.toarray() if hasattr(vectors, "toarray") else vectors
    return Rivals(vectors, votes, tasks.POOL, len(split.names), split.is_text)


def _cleaned(said: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Less the rows that confident learning flags, as `CleanLearning` drops them."""
    from cleanlab.filter import find_label_issues

    known = np.flatnonzero(said >= 0)
    present, codes = np.unique(said[known], return_inverse=True)
    chances = held_out[np.ix_(known, present)]
    flagged = find_label_issues(codes, chances / chances.sum(axis=1, keepdims=True), n_jobs=1)
    return np.where(np.isin(np.arange(len(said)), known[flagged]), -1, said)


def _snorkel(votes: np.ndarray, classes: int) -> np.ndarray:
    from snorkel.labeling.model import LabelModel

    most = min(MOST_SNORKEL_CELLS // classes, votes.shape[1])
    votes = np.transpose([votes[:, start::most].max(axis=1) for start in range(most)])
    logging.disable(logging.INFO)
    model = LabelModel(classes, verbose=False)
    with contextlib.redirect_stderr(io.StringIO()):
        model.fit(votes, n_epochs=200, seed=0)
    return np.where((votes >= 0).any(axis=1), model.predict_proba(votes).argmax(axis=1), -1)

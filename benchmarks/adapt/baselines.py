"""The models as they are, the paper's baselines and scikit-activeml's, with ACMR's features and learner."""

from dataclasses import dataclass, replace

import numpy as np
from learnmart.learn.logistic import Logistic
from learnmart.learn.prior import opinion_weights
from scipy.optimize import nnls
from scipy.special import softmax
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import TypiClust, UncertaintySampling

from learnmart.learn.acmr import Acmr, ask_probability
from learnmart.learn.auto import Auto
from learnmart.learn.pool import Pool, Rows


class Random:
    """Random rows, and a learner that ignores the models."""

    batch = 10
    """How many rows it is asked for at once. More than one only where the answers would not change them."""

    def __init__(self, pool: Pool, classes) -> None:
        self.pool, self.classes = pool, classes
        self.learner = Logistic.from_scratch(pool, len(classes)) if classes else None

    def fit(self, answers):
        if self.learner is None:
            # For values the learner is auto's, on the columns that come before the models' outputs.
            plain = Auto(self.pool.with_models([], []), None).fit(answers)
            return Blend(
                lambda rows: plain.scores(replace(rows, dense=rows.dense[:, : len(plain.pool.centre)]))
            )
        return self.learner.fit(*self.training_set(answers))

    def training_set(self, answers):
        return self.pool.at(list(answers)), np.array(list(answers.values()), int)

    def choose(self, answers, skipped, count):
        positions, _, is_open = self.pool.open_rows(list(answers))
        return positions[is_open][:count].tolist()


class Qbc(Random):
    """Query by committee, from scratch. Rows are random until two classes have turned up."""

    batch = 1

    def choose(self, answers, skipped, count):
        if len(set(answers.values())) < 2:
            return super().choose(answers, skipped, count)
        positions, rows, is_open = self.pool.open_rows(list(answers))
        rng = np.random.default_rng([self.pool.seed, len(answers)])
        split = self.learner.disagreement(*self.training_set(answers), rows, rng)
        return [int(positions[np.where(is_open, split, -np.inf).argmax()])]


@dataclass
class Blend:
    """A predictor given by a function of the rows."""

    scores: callable


class Safer(Random):
    """Li et al. (2017): the mix of the models that lies nearest to the supervised learner on the pool."""

    def fit(self, answers):
        pool = self.pool
        opinions = np.array([opinion_weights(pool, j, self.classes) for j in range(len(pool.outputs))])
        weights = np.ones(len(opinions))
        if answers:
            supervised = super().fit(answers).scores(pool.sample)
            target = (softmax(supervised, axis=1) if self.classes else supervised).ravel()
            gaps = (pool.sample.dense @ opinions).reshape(len(opinions), -1).T - target[:, None]
            # The least-norm point of a hull is a non-negative least-squares solution, rescaled.
            system = np.vstack([gaps / np.linalg.norm(gaps), weights])
            weights = nnls(system, np.append(np.zeros(len(gaps)), 1))[0]
        mixed = np.tensordot(weights / weights.sum(), opinions, 1)
        return Blend(lambda rows: rows.dense @ mixed)


class Actrak(Acmr):
    """After Shi et al. (2008): a transfer classifier, not the models, offers the free labels.

    It splits the labelled rows by the models' vote, fits a learner to each part, and mixes them by the
    models' probabilities. The gate's confidence is scaled by exp(-1 / labels), and the weights stay equal.
    """

    def learner(self, weights):
        return self.scratch

    def fit(self, answers):
        progress = self.progress(answers)
        return Blend(lambda rows: self._transfer(progress, rows))

    def reweigh(self, weights, row, truth):
        return weights

    def free_label(self, progress, row, draw):
        if draw <= 0.5 or not progress.labelled:
            return None
        transfer = self._transfer(progress, row)
        learner_says = int(self.scratch.fit(*self.training_set(progress)).scores(row).argmax())
        scale = np.exp(-1 / len(progress.labelled))
        return learner_says if draw > ask_probability(np.ones(1), transfer, learner_says, scale) else None

    def _transfer(self, progress, rows: Rows) -> np.ndarray:
        # Each part's learner starts from the models' vote, so that a part with few rows is still sound.
        learner = super().learner(progress.weights)
        labelled, labels = self.training_set(progress)
        classes = learner.centre.shape[1]
        parts = (labelled.dense @ learner.centre).argmax(axis=1)[:, None] == np.arange(classes)
        scores = learner.fit(labelled, labels, parts).scores(rows).reshape(-1, classes, classes)
        source = rows.dense @ learner.centre
        return np.einsum("rp,rpc->rc", source / source.sum(axis=1, keepdims=True), softmax(scores, axis=2))


class _ByPosition(SkactivemlClassifier):
    """Shows our learner to scikit-activeml. A row of its `X` is a position in the pool."""

    def __init__(
        self, probabilities=None, classes=None, missing_label=np.nan, cost_matrix=None, random_state=None
    ):
        super().__init__(classes, missing_label, cost_matrix, random_state)
        self.probabilities = probabilities

    def fit(self, X, y, sample_weight=None):
        return self

    def predict_proba(self, X):
        return self.probabilities[X[:, 0].astype(int)]


class Uncertainty(Random):
    """scikit-activeml's margin sampling, with a refit after every answer."""

    batch = 1

    def choose(self, answers, skipped, count):
        if len(set(answers.values())) < 2:
            return super().choose(answers, skipped, count)
        positions, rows, is_open = self.pool.open_rows(list(answers))
        learner = _ByPosition(softmax(self.fit(answers).scores(rows).astype(float), axis=1))
        sampler = UncertaintySampling(method="margin_sampling", random_state=self.pool.seed)
        places, known = np.arange(len(positions))[:, None], np.where(is_open, np.nan, 0)
        return positions[sampler.query(places, known, learner, fit_clf=False)].tolist()


class WithPrior(Random):
    """Margin sampling and logistic regression, with what `auto` says before any label as the offset."""

    batch = 1

    def __init__(self, pool: Pool, classes) -> None:
        super().__init__(pool, classes)
        self.learner = replace(self.learner, centre=Auto(pool, classes).fit({}).dense_weights)

    def choose(self, answers, skipped, count):
        positions, rows, is_open = self.pool.open_rows(list(answers))
        second, first = np.sort(softmax(self.fit(answers).scores(rows), axis=1))[is_open, -2:].T
        return positions[is_open][np.argsort(first - second, kind="stable")[:count]].tolist()


class Unadapted(Random):
    """The mean of the models' predictions, whatever the labels say."""

    batch, hits = 200, None

    def fit(self, answers):
        models = range(len(self.pool.outputs))[: self.hits]
        mean = np.mean([opinion_weights(self.pool, model, self.classes) for model in models], axis=0)
        if self.classes:
            return Blend(lambda rows: np.log(np.maximum(rows.dense @ mean, 1e-9)))
        return Blend(lambda rows: rows.dense @ mean)


class FirstHit(Unadapted):
    hits = 1


class Typical(Random):
    """scikit-activeml's TypiClust. It takes no sparse rows, so it clusters the leading view."""

    batch = 30

    def choose(self, answers, skipped, count):
        positions, rows, is_open = self.pool.open_rows(list(answers))
        sampler = TypiClust(random_state=self.pool.seed, cluster_algo_dict={"n_init": 1, "max_iter": 30})
        embedded = rows.dense[:, self.pool.view_blocks["leading"]]
        return positions[sampler.query(embedded, np.where(is_open, np.nan, 0), batch_size=count)].tolist()

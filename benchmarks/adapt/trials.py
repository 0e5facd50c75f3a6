"""One random split of a task into a pool and a test set, and the runs of every method on it."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.adapt import baselines
from benchmarks.adapt.tasks import PAPER_FAMILIES, Task
from learnmart.learn.acmr import Acmr, RandomAcmr
from learnmart.learn.auto import Auto
from learnmart.learn.features import fit_features
from learnmart.learn.pool import Pool, Rows

POOL_SHARE = 0.75
SHARES = {"Defects": 0.5, "Rare classes": 0.25}
"""The pool's share where a rare class needs a larger test set."""
CHECKPOINTS = (0, 10, 20, 30, 50, 100, 200)
BATCHING = 10
"""To save time, a method is asked for one more row at once for every so many labels."""
EVEN = (*PAPER_FAMILIES, "Images", "Tables", "No models")


@dataclass(frozen=True)
class Method:
    """A strategy and its shortlist. `brief` ones run only in the first repeats of `EVEN` tasks."""

    strategy: type
    shortlist: str = "found"
    brief: bool = False
    regression: bool = False


METHODS = {
    "auto": Method(Auto, regression=True),
    "First hit, unadapted": Method(baselines.FirstHit, regression=True),
    "Mean of the hits, unadapted": Method(baselines.Unadapted, regression=True),
    "Uncertainty, with auto's prior": Method(baselines.WithPrior),
    "Safer": Method(baselines.Safer, regression=True),
    "Random, from scratch": Method(baselines.Random, "none", regression=True),
    "ACMR, QBC": Method(Acmr, brief=True),
    "ACMR, random": Method(RandomAcmr, brief=True),
    "AcTraK-style": Method(baselines.Actrak, brief=True),
    "Uncertainty, from scratch": Method(baselines.Uncertainty, "none", brief=True),
    "QBC, from scratch": Method(baselines.Qbc, "none", brief=True),
    "TypiClust, from scratch": Method(baselines.Typical, "none", brief=True),
    "auto, no models": Method(Auto, "none", brief=True),
    "auto, flipped, random and irrelevant models": Method(Auto, "misleading", brief=True),
    "auto, random and irrelevant models": Method(Auto, "useless", brief=True),
    "auto, two found models and eight useless": Method(Auto, "diluted", brief=True),
}


class SmallPool(Pool):
    """A pool that looks its kernel up instead of computing it: the same results, but faster."""

    @cached_property
    def whole_kernel(self) -> np.ndarray:
        return super().kernel(self.at(range(self.size))).astype(np.float32)

    def kernel(self, rows: Rows) -> np.ndarray:
        return self.whole_kernel[rows.positions][:, rows.positions].astype(np.float64)

    def kernel_times(self, rows: Rows, support: Rows, dual: np.ndarray) -> np.ndarray:
        if rows.positions is None:
            return super().kernel_times(rows, support, dual)
        return (dual.T.astype(np.float32) @ self.whole_kernel[support.positions]).T[rows.positions]


class Trial:
    """The features and views are fitted on the pool alone, as in the product."""

    def __init__(self, family: str, task: Task, repeat: int) -> None:
        self.task, self._repeat, self._most = task, repeat, 200 if family == "Defects" else 100
        self._pool, self._test = train_test_split(
            np.arange(len(task.labels)),
            train_size=SHARES.get(family, POOL_SHARE),
            stratify=task.labels if family in SHARES else None,
            random_state=repeat,
        )
        self._features = task.data
        if not isinstance(task.data, np.ndarray):
            self._features = fit_features(task.data.take(self._pool)).transform(task.data)
        outputs = [output[self._pool] for output in task.outputs]
        self._shared = SmallPool(self._features[self._pool], outputs, task.model_classes, repeat)
        self._shared.whole_kernel  # noqa: B018 (computed now, so that every shortlist shares it)

    def run(self, method: Method) -> dict:
        """The test scores at each checkpoint, and what the method did on the way."""
        outputs, model_classes = self._shortlist(method.shortlist)
        pool = self._shared.with_models([output[self._pool] for output in outputs], model_classes)
        test = pool.describe(self._features[self._test], [output[self._test] for output in outputs])
        truth, started = self.task.labels[self._pool], time.process_time()
        strategy, answers, scores = method.strategy(pool, self.task.classes), {}, []
        for checkpoint in (count for count in CHECKPOINTS if count <= self._most):
            while len(answers) < checkpoint:
                batch = getattr(strategy, "batch", 1) + len(answers) // BATCHING
                # ACMR's gate draws once for each answer, so it cannot be asked ahead.
                count = 1 if isinstance(strategy, Acmr) else min(batch, checkpoint - len(answers))
                if not (rows := strategy.choose(answers, (), count)):
                    break
                answers |= {row: truth[row] for row in rows}
            predictor = strategy.fit(answers)
            scores.append({"labels": checkpoint, **self._scores(predictor.scores(test))})
            if len(self.task.classes or ()) == 2:
                scores[-1] |= {"found": int(sum(answers.values())), "by chance": len(answers) * truth.mean()}
        record = {"scores": scores, "seconds": time.process_time() - started}
        if isinstance(strategy, Acmr):
            labelled = strategy.progress(answers).labelled
            free = [label != truth[row] for row, label in labelled.items() if row not in answers]
            record["free"], record["wrong"] = len(free), int(sum(free))
        return record

    def _scores(self, scores: np.ndarray) -> dict[str, float]:
        truth = self.task.labels[self._test]
        if self.task.classes is None:
            errors = scores[:, 0] - truth
            return {"MAE": float(np.abs(errors).mean()), "RMSE": float(np.sqrt(np.mean(errors**2)))}
        said = softmax(scores.astype(float), axis=1)
        wanted = truth[:, None] == np.arange(said.shape[1])
        ranked = [1] if said.shape[1] == 2 else np.flatnonzero(wanted.any(axis=0))
        return {
            "accuracy": float(np.mean(scores.argmax(axis=1) == truth)),
            "AUC": float(np.mean([roc_auc_score(wanted[:, each], said[:, each]) for each in ranked])),
            "Brier score": float(np.square(said - wanted).sum(axis=1).mean() / 2),
        }

    def _shortlist(self, kind: str) -> tuple[list[np.ndarray], list[tuple]]:
        task, ours = self.task, tuple(self.task.classes or ())
        if kind in ("found", "none"):
            return (task.outputs, task.model_classes) if kind == "found" else ([], [])
        # Useless models carry the user's own class names, so that only the labels can unmask them.
        rng = np.random.default_rng([self._repeat, 1])
        useless = [
            self._useless(rng, random=place % 3 == 1) for place in range(8 if kind == "diluted" else 3)
        ]
        if kind == "misleading":
            flipped = (*task.model_classes[0][1:], task.model_classes[0][0])
            return [task.outputs[0], *useless[:2]], [flipped, ours, ours]
        kept = 2 if kind == "diluted" else 0
        return [*task.outputs[:kept], *useless], [*task.model_classes[:kept], *[ours] * len(useless)]

    def _useless(self, rng: np.random.Generator, random: bool) -> np.ndarray:
        """A confident model of noise, or of a random linear function of the rows."""
        rows, width = self._features.shape
        scores = rng.standard_normal((rows if random else width, len(self.task.classes)), np.float32)
        scores = scores if random else self._features @ scores
        return softmax(1.5 * (scores - scores.mean(axis=0)) / scores.std(axis=0), axis=1)

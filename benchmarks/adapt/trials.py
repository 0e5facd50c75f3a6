"""One random split of a task into a pool and a test set, and the runs of every method on it."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from benchmarks.adapt import baselines
from benchmarks.adapt.tasks import Task
from learnmart.models.training.features import fit_features
from learnmart.reuse.session.assessment import Assessor, advise
from learnmart.reuse.strategies.acmr import Acmr, RandomAcmr
from learnmart.reuse.strategies.auto import Auto
from learnmart.reuse.strategies.pool import Pool, Rows

POOL_SHARE = 0.75
CHECKPOINTS = (0, 5, 10, 20, 30, 40, 50, 60, 75, 90)
ASSESSED = (30, 60, 90)


@dataclass(frozen=True)
class Method:
    """A strategy, the shortlist that it is given, and the most labels that it takes."""

    strategy: type
    shortlist: str = "found"
    labels: int = 90
    regression: bool = False


COMPARED = {
    "auto": Method(Auto, regression=True),
    "ACMR, QBC": Method(Acmr),
    "ACMR, random": Method(RandomAcmr),
    "AcTraK-style": Method(baselines.Actrak),
    "Safer": Method(baselines.Safer, regression=True),
    "Random": Method(baselines.Random, "none", regression=True),
    "QBC": Method(baselines.Qbc, "none"),
    "Uncertainty": Method(baselines.Uncertainty, "none"),
    "TypiClust": Method(baselines.Typical, "none", regression=True),
}
VARIANTS = {
    "ACMR without the gate": Method(baselines.AcmrWithoutGate),
    "ACMR without the weight update": Method(baselines.AcmrWithoutUpdate),
    "auto, no models": Method(Auto, "none", regression=True),
    "auto, flipped, random and irrelevant models": Method(Auto, "misleading", 60),
    "auto, random and irrelevant models": Method(Auto, "useless", 60),
    "auto, two found models and eight useless": Method(Auto, "diluted", 60),
}
METHODS = COMPARED | VARIANTS


class SmallPool(Pool):
    """A pool that looks its rows and kernel up instead of computing them: the same results, but faster."""

    def _lay_out(self, outputs, model_classes) -> None:
        self._all = None
        super()._lay_out(outputs, model_classes)
        self._all = super().at(np.arange(self.size))

    @cached_property
    def whole_kernel(self) -> np.ndarray:
        return super().kernel(self._all).astype(np.float32)

    def at(self, positions) -> Rows:
        if self._all is None:
            return super().at(positions)
        index = np.asarray(positions, np.intp)
        return Rows(None, self._all.dense[index], index)

    def kernel(self, rows: Rows) -> np.ndarray:
        return self.whole_kernel[rows.positions][:, rows.positions].astype(np.float64)

    def kernel_times(self, rows: Rows, support: Rows, dual: np.ndarray) -> np.ndarray:
        if rows.positions is None:
            return super().kernel_times(rows, super().at(support.positions), dual)
        return (dual.T.astype(np.float32) @ self.whole_kernel[support.positions]).T[rows.positions]


class Trial:
    """The features and views are fitted on the pool alone, as in the product."""

    def __init__(self, task: Task, repeat: int) -> None:
        self.task, self._repeat = task, repeat
        order = np.random.default_rng(repeat).permutation(len(task.labels))
        self._pool, self._test = np.split(order, [int(POOL_SHARE * len(order))])
        self._features = task.data
        if not isinstance(task.data, np.ndarray):
            self._features = fit_features(task.data.take(self._pool)).transform(task.data)
        outputs = [output[self._pool] for output in task.outputs]
        self._shared = SmallPool(self._features[self._pool], outputs, task.model_classes, repeat)
        self._shared.whole_kernel  # noqa: B018 (computed now, so that every shortlist shares it)

    def run(self, method: Method) -> dict:
        """The test score at each checkpoint, and what the method says of itself on the way."""
        outputs, model_classes = self._shortlist(method.shortlist)
        pool = self._shared.with_models([output[self._pool] for output in outputs], model_classes)
        test = pool.describe(self._features[self._test], [output[self._test] for output in outputs])
        truth, regression = self.task.labels[self._pool], self.task.classes is None
        started, strategy, answers = time.process_time(), method.strategy(pool, self.task.classes), {}
        assessor = Assessor(strategy, pool, regression)
        record = {"scores": [], "estimates": {}, "settled": None}
        for checkpoint in (count for count in CHECKPOINTS if count <= method.labels):
            while len(answers) < checkpoint:
                count = min(getattr(strategy, "batch", 1), checkpoint - len(answers))
                answers |= {row: truth[row] for row in strategy.choose(answers, (), count)}
            predictor = strategy.fit(answers)
            record["scores"].append(self._score(predictor.scores(test)))
            if method is METHODS["auto"]:
                if checkpoint in ASSESSED:
                    estimate = assessor.estimate(answers)
                    record["estimates"][checkpoint] = (estimate.value, estimate.low, estimate.high)
                change = assessor.recent_change(answers)
                if not record["settled"] and advise(answers, change, False, regression=regression)[0]:
                    record["settled"] = checkpoint
        if isinstance(strategy, Auto):
            record["reliance"] = predictor.reliance().tolist()
        if isinstance(strategy, Acmr):
            labelled = strategy.progress(answers).labelled
            free = [label != truth[row] for row, label in labelled.items() if row not in answers]
            record["free"], record["wrong"] = len(free), int(sum(free))
        return record | {"seconds": time.process_time() - started}

    def _score(self, scores: np.ndarray) -> float:
        """Accuracy, or for values the mean absolute error."""
        truth = self.task.labels[self._test]
        regression = self.task.classes is None
        return float(np.mean(np.abs(scores[:, 0] - truth) if regression else scores.argmax(axis=1) == truth))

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

"""Train a sound model for any kind of data, and score it on rows whose labels it has not seen."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_amounts, classes_of, infer_task, labels_for, require_two_classes
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import LARGEST_VALUE, TaskName
from learnmart.data.tasks import TASKS, Task, task_named
from learnmart.encoders.registry import Choice
from learnmart.errors import DataError
from learnmart.evaluation.metrics import score
from learnmart.evaluation.repeats import cases_of
from learnmart.learn.features import MIN_ROWS, fit_features, with_words
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.learners.trees import Trees
from learnmart.learn.likelihoods import tamed
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, Rows, take
from learnmart.learn.predictor import Fitted, Linked, write_mean
from learnmart.learn.settings import SETTINGS
from learnmart.learn.views import View
from learnmart.models.blueprint import Blueprint
from learnmart.models.decisions import fit_margins, label_thresholds
from learnmart.models.features import Features
from learnmart.models.format.manifest import Score
from learnmart.models.model import Model
from learnmart.models.training_rows import remember_rows
from learnmart.progress import track

FOLDS = 5
MIN_TRAINING_ROWS = 2 * MIN_ROWS
MIN_SCORED_ROWS = 400
MIN_TREE_ROWS = 200
MAX_TRAINED_CLASSES = 1_000
MAX_WEIGHTS = 2_000_000
WORDS_GAIN = 0.015
"""Words join a sentence encoder only for a clear gain: they publish a vocabulary, and do not
carry over to other languages."""
C_OF_COLUMNS, C_OF_VECTORS, C_OF_VALUES = (0.01, 0.1, 1, 10, 100), (3, 30, 300), (0.1, 1, 10)
"""The inverse penalties that are tried: on a table, and on rows of length one for classes and for values."""
FEATURES = "features"

Learner = Callable[[Rows, np.ndarray], Fitted]


class _Choice(NamedTuple):
    """The learners to average, the score of choosing them so, and the held-out outputs with their truth."""

    learners: Sequence[Learner]
    score: Score
    outputs: np.ndarray
    truth: np.ndarray


def train_model(
    data: Dataset, labels: Any, *, task: TaskName | None = None, encoder: Choice = None, seed: int = 0
) -> Model:
    """A linear model on `fit_features` or, where a table does better so, boosted trees or an average of both.

    Held-out rows choose the model and score it; it is then fitted to all rows. The same call gives the
    same bytes.
    """
    labels = labels_for(data, labels, task=task)
    target, truth = _checked(labels, task or infer_task(labels))
    splits = _splits(target, truth, cases_of(data, labels), seed)
    # Sums split over threads differ in their last bits, and a model that differs is a new version.
    with threadpool_limits(1):
        features = _fewer(fit_features(data, encoder=encoder), data, target)
        pool, choice = _choose(features, data, target, truth, splits, seed)
        if choice.score.value + WORDS_GAIN <= 1 and (worded := with_words(features, data)):
            trial = _choose(worded := _fewer(worded, data, target), data, target, truth, splits, seed)
            if trial[1].score.value >= choice.score.value + WORDS_GAIN:
                features, (pool, choice) = worded, trial
        members = [(1 / len(choice.learners), learner(pool.sample, truth)) for learner in choice.learners]
    blueprint = Blueprint()
    output = write_mean(members, blueprint, pool, lambda _: blueprint.features(features))
    model = blueprint.build(
        output, task=target.name, classes=target.classes, rows=len(data), score=choice.score
    )
    distinct = np.unique(row_digests(data), return_index=True)[1]
    margins = None if target.has_classes else fit_margins(choice.outputs[:, 0], choice.truth)
    model = model.replace(
        threshold=_thresholds(target, choice.outputs),
        margins=margins,
        smallest_class=target.smallest_class(truth[distinct]),
    )
    remember_rows(model, data)
    return model


def _checked(labels: np.ndarray, name: TaskName) -> tuple[Task, np.ndarray]:
    if TASKS[name].has_classes:
        require_two_classes(labels)
        task = task_named(name, classes_of(labels))
        if task.width > min(MAX_TRAINED_CLASSES, max(len(labels) // 2, 2)):
            raise DataError(
                f"There are {task.width:,} classes in {len(labels):,} rows, too many to learn. "
                "Check the label column, or merge classes."
            )
        truth = task.encode(labels.tolist())
    else:
        task, truth = task_named(name), as_amounts(labels)
        if 0 < np.ptp(truth) < 1 / LARGEST_VALUE:
            raise DataError(
                f"The labels differ by under {1 / LARGEST_VALUE:g}. Use a smaller unit, or take logarithms."
            )
        if truth.min() == truth.max():
            raise DataError(
                f"Every label is {truth[0]:g}. Give rows that differ, or name another label column."
            )
    if len(labels) < MIN_TRAINING_ROWS:
        raise DataError(
            f"There are only {len(labels)} rows. Give at least {MIN_TRAINING_ROWS} to train a model."
        )
    return task, truth


def _fewer(features: Features, data: Dataset, task: Task) -> Features:
    """The commonest of the features, if they are too many to weigh for each class."""
    if features.dimensions <= (most := MAX_WEIGHTS // task.width):
        return features
    blueprint, used = Blueprint(), (features.transform(data) != 0).sum(axis=0)
    output = blueprint.select(blueprint.features(features), np.sort(np.argsort(-used, kind="stable")[:most]))
    return Features(features.inputs, blueprint.program(output))


def _choose(
    features: Features, data: Dataset, task: Task, truth: np.ndarray, splits: Sequence[np.ndarray], seed: int
) -> tuple[Pool, _Choice]:
    matrix, settings = features.transform(data), SETTINGS[data.kind]
    if not abs(matrix).sum():
        raise DataError(
            f"No word or value sets {MIN_ROWS} rows apart, so nothing can be learnt. Give more rows."
        )
    pool = Pool(np.arange(len(data)), settings, seed, len(data)).with_views(
        lambda _: {FEATURES: matrix}, lambda _: {FEATURES: View(FEATURES)}
    )
    scored = np.concatenate(splits)

    def linear(C: float) -> Learner:
        def learner(rows: Rows, known: np.ndarray) -> Linked:
            kernels = Kernels(pool, task, {FEATURES: C * pool.spreads[FEATURES]}, 1.0)
            return Linked(task, kernels.fit(rows, *_goal(task, known)))

        return learner

    def trees(rows: Rows, known: np.ndarray) -> Linked:
        return Trees(pool, task, [FEATURES]).fit(rows, *_goal(task, known))

    def held_out(learner: Learner) -> np.ndarray:
        rests = (np.delete(np.arange(len(truth)), split) for split in splits)
        fits = (learner(take(pool.sample, rest), truth[rest]) for rest in rests)
        return np.concatenate(
            [fit.outputs(take(pool.sample, split)) for fit, split in zip(fits, splits, strict=True)]
        )

    def losses(outputs: list[np.ndarray]) -> np.ndarray:
        return np.array([np.square(each - task.as_outputs(truth[scored])).sum(axis=1) for each in outputs])

    options = [
        [linear(C)]
        for C in (C_OF_COLUMNS if data.kind == "table" else C_OF_VECTORS if task.has_classes else C_OF_VALUES)
    ]
    outputs = [held_out(learner) for (learner,) in track(options, "Training")]
    best = losses(outputs).mean(axis=1).argmin()
    left = losses(outputs)[best].mean() / (1 if task.has_classes else truth.var())
    if data.kind == "table" and Trees.suit(task, matrix) and len(truth) >= MIN_TREE_ROWS and left > 0.02:
        outputs.append(held_out(trees))
        outputs.append((outputs[-1] + outputs[best]) / 2)
        options += [[trees], [*options[best], trees]]

    # Each row is scored by the option that the other rows prefer, so the choice does not flatter the score.
    loss = losses(outputs)
    fair = np.array(outputs)[(loss.sum(axis=1, keepdims=True) - loss).argmin(axis=0), np.arange(len(scored))]
    metric, decided = task.listed_metric, task.decide(fair, _thresholds(task, fair))
    value = float(np.nan_to_num(score(task, fair, decided, truth[scored], metric)))
    found = Score(metric=metric, value=round(value, 4), rows=len(scored))
    return pool, _Choice(options[loss.sum(axis=1).argmin()], found, fair, truth[scored])


def _thresholds(task: Task, outputs: np.ndarray) -> tuple[float, ...] | None:
    """They come from held-out outputs alone, so they do not flatter the score."""
    return label_thresholds(outputs, None) if task.independent else None


def _goal(task: Task, truth: np.ndarray) -> tuple[np.ndarray, Linear]:
    """The wanted outputs, and the constant scores to start from."""
    wanted = task.as_outputs(truth if task.has_classes else tamed(truth))
    mean = wanted.mean(axis=0)
    return wanted, Linear({}, np.log(mean + 1e-6) if task.has_classes else mean)


def _splits(task: Task, truth: np.ndarray, cases: np.ndarray, seed: int) -> list[np.ndarray]:
    """Stratified fifths of the cases, as many as it takes to score a few hundred. Copies stay together.

    StratifiedGroupKFold would do for large classes, but it refuses small ones and cannot stratify numbers.
    """
    rng, (case_of, _) = np.random.default_rng(seed), pd.factorize(cases)
    firsts = rng.permutation(np.unique(case_of, return_index=True)[1])
    if task.answer == "class":
        # The only case of a class must stay among the training rows.
        firsts = firsts[np.bincount(truth[firsts])[truth[firsts]] > 1]
    if len(firsts) < 2:
        raise DataError("Hardly any rows differ, so nothing can be learnt. Give more rows of each class.")
    ordered = firsts[np.lexsort(np.atleast_2d(truth[firsts].T))]
    folds = rng.permutation(min(FOLDS, len(ordered)))[: -(-MIN_SCORED_ROWS * FOLDS // len(ordered))]
    return [np.flatnonzero(np.isin(case_of, case_of[ordered[fold::FOLDS]])) for fold in folds]

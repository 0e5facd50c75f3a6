"""Train a sound model for any kind of data, and score it on rows whose labels it has not seen."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from learnmart.data.dataset import Dataset, list_names
from learnmart.data.labels import as_amounts, as_labels, classes_of, infer_task, require_two_classes
from learnmart.data.schema import LARGEST_VALUE, Label, TaskName
from learnmart.encoders.registry import Choice
from learnmart.errors import DataError, LearnmartWarning
from learnmart.learn.features import MIN_ROWS, fit_features, with_words
from learnmart.learn.learners import MAX_ITERATIONS, LinearFit, TreeFit
from learnmart.models.blueprint import Blueprint
from learnmart.models.decisions import fit_margins
from learnmart.models.features import Features
from learnmart.models.format.manifest import Score
from learnmart.models.model import Model
from learnmart.progress import track

FOLDS = 5
MIN_TRAINING_ROWS = 2 * MIN_ROWS
MIN_SCORED_ROWS = 400
MIN_TREE_ROWS = 200
MAX_TREE_CLASSES = 30
MAX_TRAINED_CLASSES = 1_000
MAX_WEIGHTS = 2_000_000
SMALL_CLASS = 10
# Words join a sentence encoder only for a gain beyond the score's noise: they publish a vocabulary, and do
# not carry over to other languages.
WORDS_GAIN = 0.015

Learner = Callable[[Any, np.ndarray], LinearFit | TreeFit]


def train_model(
    data: Dataset, labels: Any, *, task: TaskName | None = None, encoder: Choice = None, seed: int = 0
) -> Model:
    """A linear model on `fit_features` or, where a table does better so, boosted trees or an average of both.

    Held-out rows choose the model and score it; it is then fitted to all rows. The same call gives the
    same bytes.
    """
    labels = as_labels(labels, len(data))
    task = task or infer_task(labels)
    classes, targets = _classes(labels) if task == "classification" else ([], _amounts(labels))
    if len(data) < MIN_TRAINING_ROWS:
        raise DataError(
            f"There are only {len(data)} rows. Give at least {MIN_TRAINING_ROWS} to train a model."
        )
    # Standardised targets make one set of penalties, and single precision, suit any unit.
    centre, spread = (0, 1) if classes else (targets.mean(), targets.std())
    targets = targets if classes else (targets - centre) / spread
    features, most = fit_features(data, encoder=encoder), MAX_WEIGHTS // max(len(classes), 1)

    # Sums split over threads differ in their last bits, and a model that differs is a new version.
    with threadpool_limits(1), warnings.catch_warnings():
        # A candidate that stops short is judged by its score; only the chosen one is worth a warning.
        warnings.simplefilter("ignore", ConvergenceWarning)
        blueprint, source, rows = _prepared(features, data, most)
        chosen, score, held_out = _choose(rows, targets, data.kind == "table", seed)
        if score.value + WORDS_GAIN <= 1 and (worded := with_words(features, data)):
            prepared = _prepared(worded, data, most)
            trial = _choose(prepared[2], targets, False, seed)
            if trial[1].value >= score.value + WORDS_GAIN:
                (blueprint, source, rows), (chosen, score, held_out) = prepared, trial
        fits = [learner(rows, targets) for learner in chosen]
    if any(isinstance(fit, LinearFit) and not fit.converged for fit in fits):
        warnings.warn(
            f"Training stopped after {MAX_ITERATIONS} steps, before it had converged. Check the score.",
            LearnmartWarning,
            stacklevel=2,
        )
    outputs = [fit.write(blueprint, source) for fit in fits]
    output = outputs[0]
    if len(outputs) > 1 or not classes:
        average = np.tile(np.eye(blueprint.size(output)), (len(outputs), 1)) / len(outputs)
        output = blueprint.linear(blueprint.join(outputs), average * spread, centre, dtype=np.float64)
    model = blueprint.build(output, task=task, classes=classes, rows=len(data), score=score)
    return model if classes else model.replace(margins=fit_margins(*held_out * spread + centre))


def _prepared(features: Features, data: Dataset, most: int) -> tuple[Blueprint, int, Any]:
    """A blueprint that computes the `most` commonest features, its handle to them, and their values."""
    rows, blueprint = features.transform(data), Blueprint()
    if not abs(rows).sum():
        raise DataError(
            f"No word or value sets {MIN_ROWS} rows apart, so nothing can be learnt. Give more rows."
        )
    source = blueprint.features(features)
    if rows.shape[1] > most:
        commonest = np.sort(np.argsort(-(rows != 0).sum(axis=0), kind="stable")[:most])
        rows, source = rows[:, commonest], blueprint.select(source, commonest)
    return blueprint, source, rows


def _classes(labels: np.ndarray) -> tuple[list[Label], np.ndarray]:
    require_two_classes(labels)
    classes = classes_of(labels)
    if len(classes) > min(MAX_TRAINED_CLASSES, max(len(labels) // 2, 2)):
        raise DataError(
            f"There are {len(classes):,} classes in {len(labels):,} rows, too many to learn. "
            "Check the label column, or merge classes."
        )
    numbers = {label: number for number, label in enumerate(classes)}
    targets = np.array([numbers[label] for label in labels.tolist()])
    if small := [classes[number] for number in np.flatnonzero(np.bincount(targets) < SMALL_CLASS)]:
        warnings.warn(
            f"Fewer than {SMALL_CLASS} rows are labelled {list_names(small)}, so the model's weights may "
            "resemble those rows. Remove them if they are private.",
            LearnmartWarning,
            stacklevel=3,
        )
    return classes, targets


def _amounts(labels: np.ndarray) -> np.ndarray:
    values = as_amounts(labels)
    if 0 < np.ptp(values) < 1 / LARGEST_VALUE:
        raise DataError(
            f"The labels differ by under {1 / LARGEST_VALUE:g}. Use a smaller unit, or take logarithms."
        )
    if values.min() == values.max():
        raise DataError(f"Every label is {values[0]:g}. Give rows that differ, or name another label column.")
    return values


def _choose(
    rows: Any, targets: np.ndarray, table: bool, seed: int
) -> tuple[list[Learner], Score, np.ndarray]:
    """The learners to average, the score of choosing them in this way, and the held-out outputs and truth."""
    classifies = targets.dtype.kind == "i"
    freedoms = (0.01, 0.1, 1, 10, 100) if table else (3, 30, 300) if classifies else (0.1, 1, 10)
    options: list[list[Learner]] = [[partial(LinearFit, freedom=freedom)] for freedom in freedoms]
    splits = _splits(targets, seed)
    truth = targets[np.concatenate(splits)]

    def held_out(learner: Learner) -> np.ndarray:
        rests = (np.delete(np.arange(len(targets)), split) for split in splits)
        fits = (learner(rows[rest], targets[rest]) for rest in rests)
        return np.concatenate([fit.predict(rows[split]) for fit, split in zip(fits, splits, strict=True)])

    def losses(predictions: list[np.ndarray]) -> np.ndarray:
        wanted = np.eye(predictions[0].shape[1])[truth] if classifies else truth[:, None]
        return np.array([((each - wanted) ** 2).sum(axis=1) for each in predictions])

    predictions = [held_out(learner) for (learner,) in track(options, "Training")]
    linear = losses(predictions).mean(axis=1)
    suits_trees = (
        table and isinstance(rows, np.ndarray) and (not classifies or targets.max() < MAX_TREE_CLASSES)
    )
    if suits_trees and len(targets) >= MIN_TREE_ROWS and linear.min() > 0.02:
        trees: Learner = partial(TreeFit, seed=seed)
        predictions.append(held_out(trees))
        predictions.append((predictions[-1] + predictions[linear.argmin()]) / 2)
        options += [[trees], [*options[linear.argmin()], trees]]

    # Each row is scored by the option that the other rows prefer, so the choice does not flatter the score.
    loss = losses(predictions)
    preferred = (loss.sum(axis=1, keepdims=True) - loss).argmin(axis=0)
    fair = np.array(predictions)[preferred, np.arange(len(truth))]
    value = (
        np.mean(fair.argmax(axis=1) == truth)
        if classifies
        else 1 - np.mean((fair[:, 0] - truth) ** 2) / (truth.var() or 1)
    )
    score = Score(metric="accuracy" if classifies else "r2", value=round(float(value), 4), rows=len(truth))
    return options[loss.sum(axis=1).argmin()], score, np.array([fair[:, 0], truth])


def _splits(targets: np.ndarray, seed: int) -> list[np.ndarray]:
    """Stratified fifths of the rows: as many of them as it takes to score a few hundred rows.

    StratifiedKFold would do for large classes, but it refuses small ones and cannot stratify numbers.
    """
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    if targets.dtype.kind == "i":
        # The only row of a class must stay among the training rows.
        shuffled = shuffled[np.bincount(targets)[targets[shuffled]] > 1]
    ordered = shuffled[np.argsort(targets[shuffled], kind="stable")]
    needed = -(-MIN_SCORED_ROWS * FOLDS // len(ordered))
    return [
        ordered[fold::FOLDS]
        for fold in np.random.default_rng(seed).permutation(min(FOLDS, len(ordered)))[:needed]
    ]

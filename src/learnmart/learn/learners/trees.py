"""Gradient boosting over scikit-learn's regression trees, for truths that are made of thresholds.

scikit-learn's own boosters cannot start from a prior's scores, and grow a tree for each class.

No row shows in a tree: a leaf rests on several labelled rows, and a threshold lies between the means of two
bins of the pool.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from learnmart.data.tasks import Task
from learnmart.learn.features import MIN_ROWS
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool, Rows, by_view, joined
from learnmart.learn.predictor import Linked, Source
from learnmart.models.blueprint import Blueprint
from learnmart.models.trees import Tree, add_trees

MOST_CLASSES, MOST_COLUMNS = 30, 2_000
MOST_BINS, BIN_ROWS = 255, 5
ROW_SHARE, MOST_ROWS = 0.7, 3_000
MOST_CELLS = 110_000
"""Each tree chooses its splits on a sample of the labelled rows and, if they are many, of the columns."""
MOST_INDICATORS, KEPT_INDICATORS = 128, 16
"""Trees pay for every column at every split, and seldom split on a rare category."""
CATEGORY_PENALTY = 10
HUBER = 4.0
"""An error counts up to this many times the mean one."""


class Trees:
    """Boosting on these `views`, side by side."""

    def __init__(self, pool: Pool, task: Task, views: Sequence[str]) -> None:
        self._task, self.views = task, views
        sample = joined(pool.sample, views)
        self._rare = _rare_indicators(sample)
        self._kept = np.delete(np.arange(sample.shape[1]), self._rare)
        self._bins = [_bins(sample[:, column]) for column in self._kept]

    @staticmethod
    def suit(task: Task, features: Any) -> bool:
        return not sparse.issparse(features) and task.width <= MOST_CLASSES

    @classmethod
    def of(cls, pool: Pool, task: Task) -> Self | None:
        """Trees on a table's columns and its texts' leading directions. None where they do not suit."""
        plain = [name for name in pool.named("plain") if cls.suit(task, pool.sample[name])]
        if not (pool.settings.trees and plain) or sum(len(pool.means[name]) for name in plain) > MOST_COLUMNS:
            return None
        texts = [name for name in pool.named("leading") if name.replace("leading", "plain", 1) not in plain]
        return cls(pool, task, [*plain, *texts])

    def fit(self, rows: Rows, wanted: np.ndarray, offset: Linear) -> Linked:
        """`offset` plus trees, for `wanted` outputs."""
        features = joined(rows, self.views)
        binned = [
            means[np.searchsorted(edges, features[:, column])]
            for column, (edges, means) in zip(self._kept, self._bins, strict=True)
        ]
        reads = (np.arange(features.shape[1])[:, None] == self._kept).astype(np.float32)
        if len(self._rare):
            held_out, weights = _category_scores(features, self._rare, wanted)
            binned, reads = [*binned, held_out], np.hstack([reads, weights])
        trees = _boost(self._task, np.column_stack(binned).astype(np.float32), wanted, offset.scores(rows))
        inputs = Linear(by_view(reads, rows, self.views), np.zeros(reads.shape[1]))
        return Linked(self._task, offset, Boosted(inputs, trees))


@dataclass(frozen=True)
class Boosted:
    """The sum of trees over `inputs`. Each is scikit-learn's structure, with the scores of its nodes."""

    inputs: Linear
    trees: Sequence[tuple[Any, np.ndarray]]

    def scores(self, rows: Rows) -> np.ndarray:
        features = self.inputs.scores(rows).astype(np.float32)
        return np.asarray(sum(values[tree.apply(features)] for tree, values in self.trees))

    def write(self, blueprint: Blueprint, pool: Pool, source: Source) -> int:
        trees = [
            Tree(
                each.feature,
                each.threshold,
                each.children_left,
                each.children_right,
                0 * each.feature,
                values,
            )
            for each, values in self.trees
        ]
        inputs = self.inputs.write(blueprint, pool.views, source)
        return add_trees(blueprint, inputs, trees, np.zeros(trees[0].values.shape[1]), rounded=True)


def _boost(
    task: Task, features: np.ndarray, wanted: np.ndarray, scores: np.ndarray
) -> list[tuple[Any, np.ndarray]]:
    """More labels get more and larger trees. Every other tree draws its thresholds, which smooths the sum."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    count, random, trees = len(wanted), np.random.RandomState(0), []
    rounds, leaves = int(np.clip(2.5 * count**0.5, 40, 160)), int(np.clip(0.75 * count**0.5, 8, 48))
    rate, drawn = 1.25 * rounds**-0.5, int(np.clip(ROW_SHARE * count, min(count, 20), MOST_ROWS))
    columns = min(1.0, MOST_CELLS / (drawn * features.shape[1]))
    for turn in range(rounds):
        said = task.link(scores)
        gradient, curvature = wanted - said, 2 * said * (1 - said)
        unit = np.abs(gradient).mean() or 1.0  # scikit-learn takes a tiny variance for none
        if not task.has_classes:
            gradient, curvature = gradient.clip(-HUBER * unit, HUBER * unit), np.ones_like(said)
        tree = DecisionTreeRegressor(
            splitter="random" if turn % 2 else "best",
            max_features=columns if turn % 2 else columns / 2,
            max_leaf_nodes=leaves,
            min_samples_leaf=int(np.clip(count // 400, MIN_ROWS, 10)),
            random_state=random,
        )
        some = random.permutation(count)[:drawn]
        with config_context(skip_parameter_validation=True):  # which would take most of a small tree's time
            tree.fit(features[some], gradient[some] / unit, check_input=False)
        reached = tree.tree_.apply(features)
        members = sparse.csc_array(
            (np.ones(count), reached, np.arange(count + 1)), (tree.tree_.node_count, count)
        )
        values = rate * (members @ gradient) / (members @ curvature + 1)  # Newton's step, with a penalty
        scores = scores + values[reached]
        trees.append((tree.tree_, values))
    return trees


def _bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The upper edges of a column's bins but the last, and their means. The extremes are pulled in first."""
    ordered, few = np.sort(values), min(MIN_ROWS - 1, len(values) // 2)
    ordered, step = ordered.clip(ordered[few], ordered[-few - 1]), max(BIN_ROWS, len(values) // MOST_BINS)
    edges = np.unique([*ordered[step - 1 : -step : step], ordered[min(step, len(ordered)) // 2]])
    edges = edges[edges < ordered[-1]]
    places = np.searchsorted(edges, ordered)
    return edges, np.bincount(places, ordered) / np.bincount(places)


def _rare_indicators(features: np.ndarray) -> np.ndarray:
    """The columns of zeros and ones, less the commonest. None unless there are too many for trees."""
    ones = (features == 1).sum(axis=0)
    indicators = np.flatnonzero(ones == np.count_nonzero(features, axis=0))
    if len(indicators) <= MOST_INDICATORS:
        return indicators[:0]
    return np.sort(indicators[np.argsort(-ones[indicators], kind="stable")[KEPT_INDICATORS:]])


def _category_scores(
    features: np.ndarray, rare: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Target encoding: a ridge regression on the `rare` columns, as held-out scores and as weights."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import KFold, cross_val_predict

    indicators, ridge = sparse.csr_array(features[:, rare]), Ridge(CATEGORY_PENALTY, fit_intercept=False)
    targets = (wanted - wanted.mean(axis=0)) / (wanted.std() or 1)
    # Scores that have seen a row's own target would look better to the trees than they are.
    held_out = cross_val_predict(ridge, indicators, targets, cv=KFold(shuffle=True, random_state=0))
    weights = np.zeros((features.shape[1], wanted.shape[1]), np.float32)
    weights[rare] = np.atleast_2d(ridge.fit(indicators, targets).coef_).T
    return held_out, weights

"""What has been learnt: a weighted mean of members, each of which adds up scores and links them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from learnmart.data.tasks import Task
from learnmart.learn.linear import Linear, variation
from learnmart.learn.pool import Pool, Rows, take
from learnmart.models.blueprint import Blueprint

Source = Callable[[str], int]
"""Adds the steps that give a view's source."""


class Fitted(Protocol):
    def outputs(self, rows: Rows) -> np.ndarray:
        """Probabilities or values."""

    def write(self, blueprint: Blueprint, pool: Pool, source: Source) -> int:
        """Add the steps that give `outputs`."""


class Scores(Protocol):
    def scores(self, rows: Rows) -> np.ndarray: ...

    def write(self, blueprint: Blueprint, pool: Pool, source: Source) -> int: ...


@dataclass(frozen=True)
class Linked:
    """Linear scores, and any `trees` on top, through a task's link."""

    task: Task
    linear: Linear
    trees: Scores | None = None

    def outputs(self, rows: Rows) -> np.ndarray:
        scores = self.linear.scores(rows)
        return self.task.link(scores + self.trees.scores(rows) if self.trees else scores)

    def write(self, blueprint: Blueprint, pool: Pool, source: Source) -> int:
        linear, width = self.linear, self.task.width
        if not linear.weights:  # a model must read something, even if every row gets the same answer
            view = next(iter(pool.views))
            linear = replace(linear, weights={view: np.zeros((len(pool.means[view]), width))})
        scores = linear.write(blueprint, pool.views, source)
        if self.trees:
            scores = _weighted_sum(blueprint, [scores, self.trees.write(blueprint, pool, source)], [1, 1])
        if not self.task.has_classes:
            return scores
        if self.task.independent:
            return blueprint.probabilities(scores, "independent")
        return blueprint.probabilities(scores) if width > 1 else blueprint.linear(scores, np.zeros(1), 1.0)


@dataclass(frozen=True)
class Predictor:
    """A weighted mean of fitted learners. `borrowed` is each prior's part of the `linear` scores."""

    task: Task
    members: Sequence[tuple[float, Fitted]]
    linear: Linear
    borrowed: Mapping[int, Linear] = field(default_factory=dict)

    @classmethod
    def of(cls, task: Task, linear: Linear, borrowed: Mapping[int, Linear] | None = None) -> Self:
        return cls(task, [(1.0, Linked(task, linear))], linear, borrowed or {})

    def outputs(self, rows: Rows) -> np.ndarray:
        return np.sum([weight * each.outputs(rows) for weight, each in self.members], axis=0)

    def write(self, blueprint: Blueprint, pool: Pool, source: Source) -> int:
        return write_mean(self.members, blueprint, pool, source)

    def reliance(self, pool: Pool) -> dict[int, float]:
        """Each prior's share of how much the scores vary over the pool, by its place."""
        rows = take(pool.sample, slice(1_000))
        parts = {place: each.scores(rows) for place, each in self.borrowed.items()}
        total = self.linear.scores(rows)
        together = sum(parts.values(), 0 * total)
        share = variation(together) / max(variation(together) + variation(total - together), 1e-300)
        sizes = {place: variation(part) for place, part in parts.items()}
        return {place: share * size / max(sum(sizes.values()), 1e-300) for place, size in sizes.items()}


def write_mean(
    members: Sequence[tuple[float, Fitted]], blueprint: Blueprint, pool: Pool, source: Source
) -> int:
    outputs = [each.write(blueprint, pool, source) for _, each in members]
    return _weighted_sum(blueprint, outputs, [weight for weight, _ in members])


def _weighted_sum(blueprint: Blueprint, handles: Sequence[int], weights: Sequence[float]) -> int:
    if len(handles) == 1:
        return handles[0]
    stacked = np.vstack([weight * np.eye(blueprint.size(handles[0])) for weight in weights])
    return blueprint.linear(blueprint.join(handles), stacked, dtype=np.float64)

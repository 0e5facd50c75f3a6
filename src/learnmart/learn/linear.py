"""Scores that are linear in a pool's views. The priors and the kernels all come to this, and so add up."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from learnmart.graphs.writer import GraphWriter
from learnmart.learn.pool import Rows, count, take
from learnmart.learn.views import View
from learnmart.models.blueprint import Blueprint


@dataclass(frozen=True)
class Linear:
    """`bias` plus each view times its `weights`. The bias has double precision, for large values."""

    weights: Mapping[str, np.ndarray]
    bias: np.ndarray

    def scores(self, rows: Rows) -> np.ndarray:
        varying = np.zeros((count(rows), len(self.bias)), np.float32)
        for name, weights in self.weights.items():
            varying += rows[name] @ weights.astype(np.float32, copy=False)
        return varying + self.bias.astype(np.float64, copy=False)

    def __add__(self, other: "Linear") -> "Linear":
        names = dict.fromkeys([*self.weights, *other.weights])
        weights = {name: self.weights.get(name, 0) + other.weights.get(name, 0) for name in names}
        return Linear({name: np.asarray(each) for name, each in weights.items()}, self.bias + other.bias)

    def __mul__(self, factor: float | np.ndarray) -> "Linear":
        return Linear({name: each * factor for name, each in self.weights.items()}, self.bias * factor)

    def __matmul__(self, matrix: np.ndarray) -> "Linear":
        return Linear({name: each @ matrix for name, each in self.weights.items()}, self.bias @ matrix)

    def at_means(self, views: Collection[str], means: Mapping[str, np.ndarray]) -> "Linear":
        """These scores with some views fixed at their means, so that they need not be computed."""
        fixed = sum(means[name] @ each for name, each in self.weights.items() if name in views)
        return Linear(
            {name: each for name, each in self.weights.items() if name not in views}, self.bias + fixed
        )

    def write(self, blueprint: Blueprint, views: Mapping[str, View], source: Callable[[str], int]) -> int:
        """The steps that give these scores. `source` adds those of a view's source."""
        graph, inputs, terms = GraphWriter(), dict[str, int](), list[str]()
        for name, weights in self.weights.items():
            view, given = views[name], f"input{len(inputs)}"
            inputs[given] = source(view.source)
            if view.weights is None and view.finish is None:  # such as words, which a graph would make dense
                if len(self.weights) == 1:
                    return blueprint.linear(inputs[given], weights, self.bias, dtype=self._precision)
                inputs[given] = blueprint.linear(inputs[given], weights)
                terms.append(given)
                continue
            if view.weights is None:
                given = graph.add("Add", given, np.asarray(view.bias, np.float32))
            else:
                precision = view.weights.dtype.type
                inputs[given] = blueprint.linear(inputs[given], view.weights, view.bias, dtype=precision)
            terms.append(graph.add("MatMul", view.finished(graph, given), weights.astype(np.float32)))
        shapes = {name: [blueprint.size(handle)] for name, handle in inputs.items()}
        total = graph.add(
            "Add", graph.cast(graph.add("Sum", *terms), np.float64), self.bias.astype(np.float64)
        )
        return blueprint.graph(
            graph.finish(shapes, total, len(self.bias), gives=np.float64), list(inputs.values())
        )

    @property
    def _precision(self) -> type:
        return np.float64 if len(self.bias) == 1 else np.float32


def mixed(parts: Iterable[Linear], weights: Iterable[float], width: int) -> Linear:
    """The weighted sum."""
    terms = (part * weight for part, weight in zip(parts, weights, strict=True) if weight)
    return sum(terms, Linear({}, np.zeros(width)))


def variation(scores: np.ndarray) -> float:
    """How much scores vary from row to row, apart from what all classes share."""
    contrasts = scores - scores.mean(axis=1, keepdims=True) if scores.shape[1] > 1 else scores
    return float(np.sqrt(contrasts.var(axis=0, dtype=np.float64).sum()))


def correlation(one: Linear, other: Linear, rows: Rows) -> float:
    """Of how two sets of scores vary from row to row; 0 if they do not, or go opposite ways."""
    ours, theirs = (each.scores(take(rows, slice(1_000))) for each in (one, other))
    first, second = variation(ours), variation(theirs)
    if min(first, second) < 1e-9:
        return 0.0
    return max(1 - variation(ours / first - theirs / second) ** 2 / 2, 0.0)

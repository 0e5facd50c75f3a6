"""Learning the logarithm of skewed amounts, such as prices and claims, whose causes multiply."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from learnmart.graphs.writer import GraphWriter
from learnmart.learn.pool import Pool, Rows
from learnmart.learn.predictor import Fitted, Source
from learnmart.models.blueprint import Blueprint

LEAST_SKEW = 0.5


@dataclass(frozen=True)
class LogScale:
    """log(value + `shift`), up to `top`. Both are rounded, so neither is a row's own value."""

    shift: float
    top: float

    @classmethod
    def suiting(cls, values: np.ndarray) -> Self | None:
        """None unless these are amounts with a long tail upwards."""
        deviations = values - values.mean()
        if values.min() < 0 or np.mean(deviations**3) <= LEAST_SKEW * deviations.std() ** 3:
            return None
        shift = 2 ** np.round(np.log2(np.median(values[values > 0]) / 10))
        return cls(float(shift), float(np.log(2) * np.ceil(np.log2(values.max() + shift))))

    def __call__(self, value: float) -> float:
        return float(np.log(max(value, 0) + self.shift))


@dataclass(frozen=True)
class Unlogged:
    """Amounts from a learner of their logarithms."""

    fitted: Fitted
    scale: LogScale

    def outputs(self, rows: Rows) -> np.ndarray:
        logarithms = np.minimum(self.fitted.outputs(rows), self.scale.top)
        return np.maximum(np.exp(logarithms) - self.scale.shift, 0)

    def write(self, blueprint: Blueprint, pool: Pool, source: Source) -> int:
        graph, shift, top = GraphWriter(), np.float64(self.scale.shift), np.float64(self.scale.top)
        shifted = graph.add("Exp", graph.add("Min", "x", top))
        amounts = graph.add("Max", graph.add("Sub", shifted, shift), np.float64(0))
        finished = graph.finish({"x": [1]}, amounts, 1, takes=np.float64, gives=np.float64)
        return blueprint.graph(finished, [self.fitted.write(blueprint, pool, source)])

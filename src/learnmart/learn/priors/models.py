"""Models as priors, and how any priors join a pool."""

from collections.abc import Callable, Sequence

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.learn.pool import Pool, Rows
from learnmart.learn.predictor import Source
from learnmart.learn.priors.base import Prior
from learnmart.learn.views import View
from learnmart.models.blueprint import Blueprint
from learnmart.models.model import Model, run_all


class ModelPrior(Prior):
    """A model that becomes part of the result, if the labels leave it any weight."""

    ships = True

    def __init__(self, model: Model, name: str) -> None:
        self.model, self.name, self.classes = model, name, model.manifest.classes

    def scores(self, rows: Dataset, positions: np.ndarray) -> np.ndarray:
        return run_all([self.model], rows)[0]

    def write(self, blueprint: Blueprint, source: Source) -> int:
        return blueprint.model(self.model)


def source_of(place: int) -> str:
    """The name under which a pool has the prior at this place."""
    return f"prior {place}"


def with_priors(pool: Pool, priors: Sequence[Prior], rows_at: Callable[[np.ndarray], Dataset]) -> Pool:
    """The pool with the outputs of the priors that ship."""
    shipped = {source_of(place): prior for place, prior in enumerate(priors) if prior.ships}
    models = {source: prior.model for source, prior in shipped.items() if isinstance(prior, ModelPrior)}
    said: dict[str, np.ndarray] = {}

    def read(positions: np.ndarray) -> Rows:
        rows = rows_at(positions)
        # Models that share an encoder run it once.
        outputs = dict(zip(models, run_all(list(models.values()), rows), strict=True))
        return outputs | {
            name: each.scores(rows, positions) for name, each in shipped.items() if name not in models
        }

    def fit(outputs: Rows) -> dict[str, View]:
        said.update(outputs)
        return {
            name: view for at, prior in shipped.items() for name, view in prior.views(at, outputs[at]).items()
        }

    pool = pool.with_views(read, fit)
    pool.said = said
    return pool

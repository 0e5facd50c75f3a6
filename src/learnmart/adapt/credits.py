"""What a model records of the models inside it and of its teachers: names, licences and weights."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from learnmart.learn.teachers.base import Teacher
from learnmart.models.format.manifest import Source
from learnmart.models.model import Model

TEACHER, LONGEST_NAME = "teacher ", 500


def credits(
    models: Sequence[Model],
    weights: np.ndarray,
    names: Sequence[str] | None = None,
    teachers: Sequence[tuple[Teacher, float]] = (),
) -> dict[str, Any]:
    """The manifest's `sources` and `source_weights`. A source's own sources count too."""
    names = names or [model.ref or f"model {position}" for position, model in enumerate(models, 1)]
    sources, totals = [], defaultdict[str, float](float)
    for model, name, weight in zip(models, names, weights.tolist(), strict=True):
        sources += [Source(name=name, license=model.license), *model.manifest.sources]
        totals[name] += weight
    for teacher, weight in teachers:
        name = (TEACHER + teacher.name)[:LONGEST_NAME]
        sources.append(Source(name=name, license=teacher.license))
        totals[name] += weight
    shares = {name: min(round(total, 3), 1.0) for name, total in totals.items()}
    return {"sources": tuple(dict.fromkeys(sources)), "source_weights": shares}

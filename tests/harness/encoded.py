"""Specifying and routing rows that are encoded already."""

from typing import Any

import numpy as np

from learnmart.data.labels import as_labels, infer_task
from learnmart.data.schema import Schema, TaskName
from learnmart.encoders.base import Encoder
from learnmart.search.routing import Router
from learnmart.specs.privacy import Noise
from learnmart.specs.specification import Specification
from learnmart.specs.specify import checked_epsilon, group_rows, with_classes, with_optional_parts
from learnmart.specs.sums import GroupSums


def specify_features(
    features: np.ndarray,
    labels: Any = None,
    *,
    space: Encoder | str = "features",
    inputs: Schema | None = None,
    task: TaskName | None = None,
    specnet: dict[str, np.ndarray] | None = None,
    rkme: bool = False,
    epsilon: float | None = None,
    exact: bool = False,
) -> Specification:
    """As `specify`, for distinct rows that are encoded already. A bare name of a `space` means pictures."""
    epsilon = checked_epsilon(epsilon, exact, rkme or bool(specnet))
    encoder = space if isinstance(space, Encoder) else Encoder()
    inputs = inputs or Schema(kind=getattr(encoder, "kind", "image"))
    if isinstance(space, str):
        encoder.name, encoder.kind, encoder.space = space, inputs.kind, space
        encoder.dimensions, encoder.row_norm = features.shape[1], max(len(inputs.columns), 1) ** 0.5
    if labels is not None:
        labels = as_labels(labels, len(features), task=task)
    task = None if labels is None else task or infer_task(labels)
    noise = None
    if epsilon is not None:
        classes = with_classes(np.zeros(len(features), np.uint64), labels, task)
        noise = Noise(epsilon, repr((encoder.space, task)).encode() + classes.tobytes() + features.tobytes())
    groups = group_rows(len(features), labels, task, noise, local=False)
    sums = GroupSums([encoder], groups, noise)
    sums.add([features], groups.members)
    specification = sums.specification(inputs, task, [groups.sums_share])
    return with_optional_parts(
        specification, specnet or {}, features[groups.members >= 0] if rkme else None, encoder
    )


def claims_on(router: Router, rows: np.ndarray) -> np.ndarray:
    """How well each member's classes explain each row: log-likelihoods, up to a constant."""
    slopes, bias, owners = router.linear_claims()
    return np.logaddexp.reduceat(rows @ slopes + bias, np.unique(owners, return_index=True)[1], axis=1)

"""Which models are near-identical, judged by what they say of the same rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from learnmart.data.schema import Label, label_key
from learnmart.errors import FormatError
from learnmart.search.chance import class_noise
from learnmart.specs.specification import Specification

ANY_ROWS, SAME_ROWS = 0.995, 0.95
"""The correlation from which two models are copies, and that which is enough if they learnt the same rows.

Good models of different data reach 0.99, and that they agree is worth a second vote.
"""
LEAST_AGREEMENT = 0.87
SHARED_NOISE = 0.5
"""Class means that differ by under this share of their noise rest on mostly the same rows."""
FEWEST_ROWS = 30
"""Unlike models can agree on fewer rows by luck, so there only equal outputs count."""
_FLOOR = 0.01


class Behaviour:
    """A model's outputs on some rows, and the specification of the rows that it learnt from."""

    def __init__(self, outputs: np.ndarray, classes: Sequence[Label], specification: bytes | None) -> None:
        keys = list(map(label_key, classes))
        self._classes, self._specification = sorted(keys), specification
        scores = self._outputs = np.asarray(outputs, float)[
            :, np.argsort(keys, kind="stable") if keys else [0]
        ]
        if keys:
            scores = np.log(scores + _FLOOR / len(keys))
            scores -= scores.mean(axis=1, keepdims=True)
        varying = (scores - scores.mean(axis=0)).ravel()
        self._direction = varying / (np.linalg.norm(varying) or 1)

    def copies(self, other: "Behaviour") -> bool:
        """Whether the two make nearly the same predictions, and are sure and unsure of the same rows."""
        if self._classes != other._classes:
            return False
        ours, theirs = self._outputs, other._outputs
        if not self._classes:
            likeness = 1 - np.mean((ours - theirs) ** 2) / (ours.var() + theirs.var() or 1e-300)
        elif np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)) >= LEAST_AGREEMENT:
            likeness = self._direction @ other._direction
        else:
            return False
        if len(ours) < FEWEST_ROWS or likeness < SAME_ROWS:
            return np.array_equal(ours, theirs)
        return bool(likeness >= ANY_ROWS) or self._learnt_same_rows(other)

    def _learnt_same_rows(self, other: "Behaviour") -> bool:
        if not (shared := self._groups.keys() & other._groups.keys()):
            return False
        pairs = [(self._groups[key], other._groups[key]) for key in shared]
        gap = sum(np.square(one[0] - another[0]).sum() for one, another in pairs)
        return bool(gap <= SHARED_NOISE * sum(one[1] + another[1] for one, another in pairs))

    @cached_property
    def _groups(self) -> dict[object, tuple[np.ndarray, float]]:
        """The mean and the noise of each class, under a key that only a comparable one shares."""
        try:
            specification = Specification.from_bytes(self._specification or b"")
        except FormatError:
            return {}
        if (summary := specification.summary) is None:
            return {}
        groups = enumerate(zip(summary.labels, summary.means, class_noise(specification), strict=True))
        return {
            (summary.space, len(mean), place if label is None else label_key(label)): (mean, noise)
            for place, (label, mean, noise) in groups
        }

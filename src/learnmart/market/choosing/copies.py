"""Which models are near-identical, judged by what they say of the same rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from learnmart.data.schema import Label, label_key
from learnmart.errors import FormatError
from learnmart.search.noise import Errors, wobble
from learnmart.specs.specification import Specification

ANY_ROWS, SAME_ROWS = 0.995, 0.95
"""The correlation from which two models are copies, and that which is enough if they learnt the same rows.

Good models of different data reach 0.99, and that they agree is worth a second vote.
"""
LEAST_AGREEMENT = 0.87
SHARED_NOISE = 0.5
"""Means that differ by under this share of their sampling error rest on mostly the same rows."""
FEWEST_ROWS = 30
"""Unlike models can agree on fewer rows by luck, so there only equal outputs count."""
_FLOOR = 0.01


class _Mean(NamedTuple):
    """Of all the rows that a model learnt from, with its expected squared errors."""

    space: tuple[str, int]
    vector: np.ndarray
    sampling: float
    privacy: float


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
        """Where privacy noise leaves that in doubt, they may have."""
        if self._mean is None or other._mean is None or self._mean.space != other._mean.space:
            return False
        ours, theirs = self._mean, other._mean
        hidden = (ours.privacy + theirs.privacy) * (1 + 3 * wobble(len(ours.vector)))
        gap = np.square(ours.vector - theirs.vector).sum()
        return bool(gap <= SHARED_NOISE * (ours.sampling + theirs.sampling) + hidden)

    @cached_property
    def _mean(self) -> _Mean | None:
        try:
            specification = Specification.from_bytes(self._specification or b"")
        except FormatError:
            return None
        if (summary := specification.summary) is None:
            return None
        errors, shares = Errors(specification, summary.means), summary.shares
        sampling, privacy = errors.blocks * np.array(
            [shares**2 @ errors.sampling, shares @ errors.privacy @ shares]
        )
        return _Mean((summary.space, summary.dimensions), summary.mean, sampling, privacy)

"""Add up each group's encoded rows, and make summaries of the sums, with their noise."""

import math
from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Schema, TaskName
from learnmart.encoders.base import Encoder
from learnmart.specs.groups import Groups
from learnmart.specs.privacy import DELTA, TOTAL_SHARE, Noise, Privacy, deviation
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary


class GroupSums:
    """The sums in each encoder's space. With no `noise` they are exact."""

    def __init__(self, encoders: Sequence[Encoder], groups: Groups, noise: Noise | None) -> None:
        self._encoders, self._groups, self._noise = encoders, groups, noise
        self._bound = max(each.row_norm for each in encoders)
        self._sums = [np.zeros((len(groups.counts), each.dimensions)) for each in encoders]

    def add(self, encoded: Sequence[np.ndarray], members: np.ndarray) -> None:
        """Some rows as each encoder gives them, and their groups."""
        in_group = members == np.arange(len(self._groups.counts))[:, None]
        for total, vectors in zip(self._sums, encoded, strict=True):
            rows = _shortened(vectors, self._bound) if self._noise else vectors
            total += in_group.astype(rows.dtype) @ rows

    def specification(self, inputs: Schema, task: TaskName | None, shares: Sequence[float]) -> Specification:
        """Each encoder's sums take its share of the budget, and the first's is the largest."""
        counts, summaries, privacy = self._groups.counts, [], None
        for encoder, sums, share in zip(self._encoders, self._sums, shares, strict=True):
            factor = 1.0
            if self._noise:
                sums, spent = noised_sums(encoder.space, sums, self._noise, share, self._bound)
                privacy = privacy or spent
                factor = spent.noise / privacy.noise
            summary = Summary.of(encoder.space, sums / counts[:, None], counts, self._groups.labels)
            summaries.append(summary.made_with(encoder).model_copy(update={"noise_factor": factor}))
        return Specification(
            inputs=inputs,
            task=task,
            rows=int(counts.sum()),
            summary=summaries[0],
            other_summaries=tuple(summaries[1:]),
            privacy=privacy,
        )

    def exact_summaries(self) -> list[Summary]:
        """With the true counts. A noised one may be of a group that has no row."""
        members = self._groups.members
        real, counts = np.unique(members[members >= 0], return_counts=True)
        labels = [self._groups.labels[at] for at in real]
        return [
            Summary.of(encoder.space, sums[real] / counts[:, None], counts, labels).made_with(encoder)
            for encoder, sums in zip(self._encoders, self._sums, strict=True)
        ]


def _shortened(vectors: np.ndarray, bound: float) -> np.ndarray:
    """The noise covers only rows no longer than `bound`."""
    rows = vectors.astype(float)
    lengths = np.sqrt(np.vecdot(rows, rows))
    broken = ~np.isfinite(lengths)
    rows[broken] = lengths[broken] = 0
    rows *= (bound / np.maximum(lengths, bound))[:, None]
    return rows


def noised_sums(
    name: str, sums: np.ndarray, noise: Noise, share: float, bound: float
) -> tuple[np.ndarray, Privacy]:
    """`sums` has a row for each group. One row of the data moves one of them, by at most `bound`.

    That move has 1/k of its squared length along the groups' total and the rest across it. Each of the two
    gets the noise that spends its part of this `share`.
    """
    shared = bound * deviation(noise.epsilon, share) / math.sqrt(1 + TOTAL_SHARE * (len(sums) - 1))
    privacy = Privacy(epsilon=noise.epsilon, delta=DELTA, noise=shared)
    draws = noise.normal(f"sums {name}", sums.shape)
    common = draws.mean(axis=0)
    return sums + shared * common + privacy.levels(len(sums)).contrast * (draws - common), privacy

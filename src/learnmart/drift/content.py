"""Drift in text and pictures: how far their mean vector is from any mix of the model's classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.drift.chance import CHANCE, most_by_chance
from learnmart.drift.findings import TOO_NOISY, ClassShare
from learnmart.search.hull import nearest_weights
from learnmart.search.noise import Errors
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary

FAR = 0.01
"""As a share of the rows' own variance."""

# With fewer rows their variance is itself too uncertain.
_FEWEST_ROWS = 20
_KINDS = {"text": "texts", "image": "pictures"}


@dataclass(frozen=True)
class Encoded:
    """Rows as `vectors` in the space of a model's `summary`, and the `weights` of its nearest mix."""

    rows: Dataset
    vectors: np.ndarray
    summary: Summary
    weights: np.ndarray
    privacy: float  # the expected squared length of the privacy noise on that mix
    miscount: float  # the deviation of the noise on the owner's count of rows, as a share of it

    @classmethod
    def of(cls, rows: Dataset, vectors: np.ndarray, own: Specification) -> Self:
        summary = own.summary
        assert summary is not None
        offsets, errors = (summary.means - vectors.mean(axis=0)).astype(float), Errors(own, summary.means)
        gram = offsets @ offsets.T - errors.forgiven
        (weights,) = nearest_weights(gram[None], np.ones((1, len(gram)), bool))
        return cls(
            rows, vectors, summary, weights, weights @ errors.privacy @ weights, own.noise.rows / own.rows
        )

    @property
    def residual(self) -> np.ndarray:
        return self.vectors.mean(axis=0) - self.weights @ self.summary.means

    def findings(self) -> dict[str, Any]:
        """The fields of a `Drift`. Another mix of the same classes is reported, and is no alarm."""
        kind = _KINDS[self.rows.kind]
        if len(self.vectors) < _FEWEST_ROWS:
            return {"notes": [f"It takes {_FEWEST_ROWS} {kind} to tell whether they have drifted."]}
        rows, counts = len(self.vectors), np.array(self.summary.counts)
        centred = self.vectors - self.vectors.mean(axis=0)
        variances = np.zeros(self.summary.dimensions)
        variances[: min(centred.shape)] = np.linalg.svd(centred, compute_uv=False) ** 2 / (rows - 1)
        length = max(float(np.square(self.weights @ self.summary.means).sum()) - self.privacy, 0)
        # A class that the rows lack still spreads the owner's mean, so rows that are all alike get a floor.
        spread = max(float(variances.sum()), 0.1 * (1 - length), 1e-9)
        sampling = 1 / rows + np.square(self.weights) @ (1 / counts)
        expected = variances * sampling + self.privacy / len(variances)
        expected[0] += self.miscount**2 * length
        bar = most_by_chance(expected, CHANCE)
        apart = float(np.square(self.residual).sum())
        distance = max(apart - expected.sum(), 0) / spread
        drifted = distance > FAR and apart > bar
        # Unrelated rows would lie about as far from the model's mean as both means do from the origin.
        unrelated = length + np.square(self.vectors.mean(axis=0)).sum()
        if self.privacy and not drifted and bar - expected.sum() > unrelated:
            return {"notes": [TOO_NOISY]}
        shares = zip(self.summary.labels, self.summary.shares.tolist(), self.weights.tolist(), strict=True)
        reason = (
            f"The {kind} are unlike those that the model learnt from: "
            f"a distance of {distance:.3f}, where the same source stays under {FAR:g}."
        )
        return {
            "reasons": [reason] if drifted else [],
            "distance": round(distance, 4),
            "classes": [
                ClassShare(label=str(label), before=round(before, 3), now=round(now, 3))
                for label, before, now in shares
                if label is not None and not drifted
            ],
        }

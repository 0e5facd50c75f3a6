"""Drift in text and pictures: how far their mean vector is from any mix of the model's classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from learnmart.data.dataset import Dataset
from learnmart.drift.chance import CHANCE, most_by_chance
from learnmart.drift.findings import ClassShare
from learnmart.encoders.registry import encoder_in
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.models.model import Model, encoders_of
from learnmart.search.hull import nearest_weights
from learnmart.specs.privacy import CONTRAST_NOISE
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

    kind: str
    vectors: np.ndarray
    summary: Summary
    weights: np.ndarray
    privacy_noise: float

    @classmethod
    def of(cls, model: Model, rows: Dataset, *, quick: bool = False) -> Self | None:
        """None if the model has no summary whose encoder is at hand. The one inside it is preferred."""
        own = Specification.from_bytes(model.specification) if model.specification else None
        held = encoders_of([model])
        inside = {encoder.space for encoder in held}
        for summary in sorted(own.summaries if own else (), key=lambda each: each.space not in inside):
            affordable = not quick or summary.space in (*inside, TEXT_SPACE)
            if own and affordable and (encoder := encoder_in(summary.space, held)):
                vectors = encoder.encode(rows)
                offsets = (summary.means - vectors.mean(axis=0)).astype(float)
                (weights,) = nearest_weights((offsets @ offsets.T)[None], np.ones((1, len(offsets)), bool))
                return cls(rows.kind, vectors, summary, weights, own.privacy.noise if own.privacy else 0)
        return None

    @property
    def residual(self) -> np.ndarray:
        return self.vectors.mean(axis=0) - self.weights @ self.summary.means

    def findings(self) -> dict[str, Any]:
        """The fields of a `Drift`. Another mix of the same classes is reported, and is no alarm."""
        if len(self.vectors) < _FEWEST_ROWS:
            return {
                "notes": [f"It takes {_FEWEST_ROWS} {_KINDS[self.kind]} to tell whether they have drifted."]
            }
        rows, counts = len(self.vectors), np.array(self.summary.counts)
        centred = self.vectors - self.vectors.mean(axis=0)
        variances = np.maximum(np.linalg.eigvalsh(centred @ centred.T), 0) / (rows - 1)
        # A class that the rows lack still spreads the owner's mean, so rows that are all alike get a floor.
        spread = max(float(variances.sum()), 0.1 * (1 - float(np.square(self.summary.mean).sum())), 1e-9)
        sampled = variances * (1 / rows + np.square(self.weights) @ (1 / counts))
        private = (1 + CONTRAST_NOISE * len(counts)) * np.square(
            self.weights * self.privacy_noise / counts
        ).sum()
        expected = np.r_[sampled, np.full(self.summary.dimensions, private)]
        apart = float(np.square(self.residual).sum())
        distance = max(apart - expected.sum(), 0) / spread
        drifted = distance > FAR and apart > most_by_chance(expected, CHANCE)
        shares = zip(self.summary.labels, self.summary.shares.tolist(), self.weights.tolist(), strict=True)
        reason = (
            f"The {_KINDS[self.kind]} are unlike those that the model learnt from: "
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

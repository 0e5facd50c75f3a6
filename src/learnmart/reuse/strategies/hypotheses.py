"""Rival accounts of which models are right, and their weights once some labels are known."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from learnmart.data.schema import Label
from learnmart.reuse.strategies import prior
from learnmart.reuse.strategies.pool import Pool

# Prior odds that the weighted vote is right, that no model is, and that a single one is.
VOTE, NONE, SINGLE = 0.6, 0.07, 0.06
FLIPPED = 0.1
"""The odds that two named classes are the wrong way round."""
SCALE_SPREAD = 0.2
SMOOTHING, SMOOTHING_SPREAD = 0.25, 0.4
"""How far, and give or take how much, an opinion moves towards its fit on the pool's leading directions."""


class Hypotheses:
    """Each hypothesis is a mix of `experts`: the models' opinions, then what smoothing would add to each.

    An expert is a matrix of dense weights. Its class scores sum to zero and are on the targets' scale.
    """

    def __init__(self, pool: Pool, classes: Sequence[Label] | None) -> None:
        count, width = len(pool.outputs), len(classes) if classes else 1
        opinions = [prior.opinion_weights(pool, model, classes) for model in range(count)]
        experts = np.reshape(opinions, (count, len(pool.centre), width))
        self.overlap = np.array([prior.name_overlap(theirs, classes) for theirs in pool.model_classes])
        self.vote = prior.first_weights(pool, experts, self.overlap) if count else np.zeros(0)
        if classes and count:
            experts = prior.evened(pool, experts, self.vote, classes)
            experts = (experts - experts.mean(axis=2, keepdims=True)) * width**0.5
        self.experts = np.concatenate([experts, _smoothing(pool, experts)])
        # Search ranks imperfectly, so even the last model keeps a fair chance of being the right one.
        named = np.maximum(self.overlap**2, prior.UNNAMED_TRUST)
        self.chances = 0.7 * self.vote + 0.3 * named / max(named.sum(), 1e-12)

        mixes, odds = self._rivals(binary=width == 2)
        self._log_odds = np.log(odds)
        self._means = np.hstack([mixes, mixes * (SMOOTHING if classes else 0)])
        # Within a hypothesis two numbers stay free: its scale and its smoothing.
        self._freedoms = np.zeros((len(mixes), 2, 2 * count))
        self._freedoms[:, 0, :count] = SCALE_SPREAD * mixes
        self._freedoms[:, 1, count:] = SMOOTHING_SPREAD * mixes

    @property
    def first_mix(self) -> np.ndarray:
        """The experts' weights before any label."""
        return self._means[0].copy()

    def mix(self, products: np.ndarray, with_targets: np.ndarray) -> np.ndarray:
        """The experts' posterior mean, from their whitened products with each other and the targets."""
        explained = self._means @ products
        pull = self._freedoms @ (with_targets - explained)[:, :, None]
        precision = np.eye(2) + self._freedoms @ products @ self._freedoms.mT
        shift = np.linalg.solve(precision, pull)
        evidence = ((with_targets - explained / 2) * self._means).sum(axis=1)
        evidence += ((pull * shift).sum(axis=(1, 2)) - np.linalg.slogdet(precision)[1]) / 2
        return softmax(self._log_odds + evidence) @ (self._means + (shift * self._freedoms).sum(axis=1))

    def _rivals(self, binary: bool) -> tuple[np.ndarray, np.ndarray]:
        named = self.overlap > 0
        vote = VOTE if named.any() else VOTE / 20
        mixes = np.vstack([self.vote, np.zeros_like(self.vote), np.eye(len(named))])
        odds = np.array([vote, NONE, *SINGLE * self.chances])
        if not binary:
            # Other maps of many classes are too many to list, and are learnt as part of the remainder.
            return mixes, odds
        flipped = np.array([FLIPPED / 2, 1e-9, *np.where(named, FLIPPED, 0.8)])
        return np.vstack([mixes, -mixes]), np.concatenate([odds, odds * flipped])


def _smoothing(pool: Pool, opinions: np.ndarray) -> np.ndarray:
    """What turns each opinion into its least-squares fit on the leading view.

    A model from another domain errs row by row, and the pool's own clusters can outvote those errors.
    """
    change = np.zeros_like(opinions)
    if len(opinions) and (leading := pool.view_blocks.get("leading")):
        dense, outputs = pool.sample.dense, slice(pool.model_blocks[0].start, None)
        fit = np.linalg.pinv(dense[:, leading].astype(np.float64), rcond=1e-3) @ dense[:, outputs]
        change[:, leading], change[:, outputs] = fit @ opinions[:, outputs], -opinions[:, outputs]
    return change

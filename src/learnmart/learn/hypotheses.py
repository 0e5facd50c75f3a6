"""Rival accounts of which priors are right: the models' vote, one model, the class names, or none."""

from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Label
from learnmart.learn import prior
from learnmart.learn.class_maps import name_overlap
from learnmart.learn.names import name_logits
from learnmart.learn.pool import Pool, Rows

VOTE, NONE, SINGLE = 0.6, 0.03, 0.06
"""The odds that the weighted vote is right, that no prior is, and that a single one is."""
FLIPPED, FLIPPED_UNNAMED = 0.03, 0.8
"""The odds that two classes are the wrong way round: if they match by name, and if only by position."""
SLOPES = {0.3: 0.05, 0.6: 0.2, 1.0: 0.6, 1.5: 0.15}
"""Factors on the logits, with their odds. A model from elsewhere is more often too sure than too shy."""
VALUE_SLOPES = {0.9: 0.05, 1.0: 0.9, 1.1: 0.05}
SMOOTHING = {0.3: 0.5, 0.0: 0.3, 0.7: 0.2}
"""How far an opinion moves towards its fit on the leading directions, with the odds; the usual first."""
TABLE_SMOOTHING = {0.0: 0.9, 0.3: 0.1}
"""A table's leading directions need not be its classes."""
NAMES_BESIDE_MODELS = 0.3
"""The weight that the names may have on top of models that know the classes."""


class Hypotheses:
    """Each hypothesis is a mix of experts: the priors' opinions, then what smoothing would add to each.

    An expert is a matrix of dense weights that gives logits or values. The priors are the models and then,
    if they say anything, the class names. The first hypothesis is the one held before any label.
    """

    def __init__(self, pool: Pool, classes: Sequence[Label] | None) -> None:
        count, width = len(pool.outputs), len(classes) if classes else 1
        self.overlap = np.array([name_overlap(theirs, classes) for theirs in pool.model_classes])
        vote = prior.first_weights(pool, classes, self.overlap) if count else np.zeros(0)
        if classes and count:
            opinions = prior.logit_weights(pool, vote, classes)
        else:
            values = [prior.opinion_weights(pool, model, None) for model in range(count)]
            opinions = np.reshape(values, (count, len(pool.centre), width))
        changes = _smoothing(pool, opinions)
        # Search ranks imperfectly, so even the last model keeps a fair chance of being the right one.
        trust = pool.voters * np.maximum(self.overlap**2, prior.UNNAMED_TRUST)
        self.chances = 0.7 * vote + 0.3 * trust / max(trust.sum(), 1e-12)

        named, chances, votes = self.overlap > 0, self.chances, [vote]
        if classes and (names := name_logits(pool, classes)) is not None:
            opinions, changes = np.vstack([opinions, [names]]), np.vstack([changes, [0 * names]])
            known = self.overlap.max(initial=0)
            votes = [np.append(vote * named.any(), 1 - known)]
            votes += [np.append(vote, NAMES_BESIDE_MODELS)] * bool(named.any())
            named, chances = np.append(named, True), np.append(chances, 1 / (1 + pool.voters.sum()))
        self.experts = np.concatenate([opinions, changes])
        self.models = np.tile(np.arange(len(opinions)) < count, 2)
        """Which experts are a model's."""
        self._used = [np.flatnonzero(expert.any(axis=1)) for expert in self.experts]

        smoothing = SMOOTHING if classes and pool.encoded else TABLE_SMOOTHING
        smoothing = smoothing if count else {0.0: 1.0}
        slopes = SLOPES if classes else VALUE_SLOPES
        plain = {next(iter(smoothing)): 1.0}
        odds = VOTE if named.any() else SINGLE / 2
        rivals = [(each, odds / 3**place, smoothing, named.any()) for place, each in enumerate(votes)]
        if len(heard := np.flatnonzero(chances)) > 1:
            rivals += [(np.eye(len(named))[one], SINGLE * chances[one], plain, named[one]) for one in heard]
        listed = [
            (sign * slope * np.append(mix, share * mix), chance * slope_odds * share_odds * sign_odds)
            for mix, chance, shares, by_name in rivals * bool(len(named))
            for sign, sign_odds in signs(width, bool(by_name))
            for slope, slope_odds in sorted(slopes.items(), key=lambda pair: -pair[1])
            for share, share_odds in shares.items()
        ]
        listed.append((np.zeros(len(self.experts)), NONE))
        self.mixes = np.array([mix for mix, _ in listed])
        self.log_odds = np.log([chance for _, chance in listed])

    def opinions(self, rows: Rows) -> np.ndarray:
        """What each expert says of these rows: (experts, rows, outputs)."""
        said = [
            rows.dense[:, used] @ expert[used] for expert, used in zip(self.experts, self._used, strict=True)
        ]
        return np.reshape(said, (len(said), len(rows.dense), self.experts.shape[2]))


def signs(classes: int, by_name: bool) -> list[tuple[int, float]]:
    # The maps of more classes are too many to list, and are learnt as part of the remainder.
    return [(1, 1.0)] + [(-1, FLIPPED if by_name else FLIPPED_UNNAMED)] * (classes == 2)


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

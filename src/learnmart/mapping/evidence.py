"""What the values say for pairs of columns, one of a model's and one of the user's. Light to import."""

import numpy as np

from learnmart.mapping.amounts import SHIFTS, Amounts
from learnmart.mapping.profiles import WAVES, Profile
from learnmart.mapping.spellings import Spellings, match_codes

IMPOSSIBLE = -100.0
# Values alone can make a match sure, but only just: two columns can be spread alike by design.
_STRONGEST = 9.0
# The squared distance at which two blocks of words have about half their categories in common.
_HALF_SHARED = 0.15
# In variances of the noise, the squared distance that two blocks of one column pass once in 10,000.
_MOST_BY_NOISE = 43
_DEVIATIONS = 3


class ColumnEvidence:
    """Log likelihood ratios for the pairs at places `ours` in `owner` and `theirs` in `user`."""

    def __init__(
        self, owner: Profile, user: Profile, ours: np.ndarray, theirs: np.ndarray, trusted: np.ndarray
    ) -> None:
        """The `trusted` pairs show how far the user's population has shifted."""
        self.owner, self.user, self.ours, self.theirs = owner, user, ours, theirs
        types = [
            np.array([each.type for each in side.columns])[at] for side, at in ((owner, ours), (user, theirs))
        ]
        dated, prose = ([each == kind for each in types] for kind in ("date", "text"))
        worded = owner.worded[ours], user.worded[theirs]
        silent = owner.empty[ours] | user.empty[theirs] | dated[0] | dated[1]
        self.numeric = ~(silent | worded[0] | worded[1])
        self.coded = (
            ~(self.numeric | dated[0] | dated[1])
            & np.isin(ours, list(owner.codes))
            & np.isin(theirs, list(user.codes))
        )

        # Where the codes are not at hand, the blocks still show whether they are spelled alike.
        noise = owner.noise**2 + user.noise**2
        apart = np.square(owner.bodies[ours] - user.bodies[theirs]).sum(axis=1)
        self.within_noise = (apart < _MOST_BY_NOISE * noise) & (types[0] == types[1])
        apart = np.maximum(apart - 2 * WAVES * noise, 0)
        # A column's noise is the larger the fewer of its rows have a value.
        known = np.minimum(owner.known[ours], user.known[theirs]).clip(0.01)
        beyond_noise = np.sqrt(apart) - _DEVIATIONS * np.sqrt(noise) / known
        self._maybe_alike = (types[0] == types[1]) & (beyond_noise < _HALF_SHARED**0.5)
        self._plain = np.where(worded[0] & worded[1], -1 + 6 * 0.5 ** (apart / _HALF_SHARED), IMPOSSIBLE)
        self._plain[prose[0] & prose[1]] = np.maximum(self._plain[prose[0] & prose[1]], 1)
        if not user.quantiles and not user.codes:
            counts = np.where(worded[0], _is_small(user)[theirs], _is_small(owner)[ours])
            self._plain[(worded[0] != worded[1]) & counts] = -1
        self._plain[(types[0] != "number") & (worded[0] != worded[1])] = -2
        self._plain[silent] = 0
        self._plain[dated[0] & dated[1]] = 1
        self._plain[(dated[0] != dated[1]) & ~user.empty[theirs]] = IMPOSSIBLE

        self.shift = np.full(len(SHIFTS), 1 / len(SHIFTS))
        if self.numeric.any():
            amounts = Amounts.of(owner, user, ours[self.numeric], theirs[self.numeric])
            self.shift = amounts.shift(trusted[self.numeric])
            self._conversions = amounts.by_conversion(self.shift)
            self._plain[self.numeric] = np.log(self._conversions.sum(axis=1))
        self._plain[self.within_noise & trusted] = self._plain[self.within_noise & trusted].clip(0)

    def scores(self) -> np.ndarray:
        scores = self._plain.copy()
        for pair in np.flatnonzero(self.coded).tolist():
            found = self.spellings(pair)
            takes_numbers = self.owner.columns[self.ours[pair]].type == "number"
            scores[pair] = IMPOSSIBLE if takes_numbers and found.covered < 0.5 else found.evidence
        return np.minimum(scores, _STRONGEST)

    def seems_respelled(self, pair: int) -> bool:
        """For categories whose codes are not at hand, whether they have little in common."""
        ours, theirs = self.ours[pair], self.theirs[pair]
        silent = self.owner.empty[ours] or self.user.empty[theirs] or self._maybe_alike[pair]
        has_codes = self.owner.columns[ours].type in ("number", "category")
        return has_codes and not silent and self._plain[pair] < 1

    def conversions(self, pair: int) -> np.ndarray:
        """For a pair of columns of numbers, the chance of each conversion."""
        parts = self._conversions[self.numeric[:pair].sum()]
        return parts / parts.sum()

    def spellings(self, pair: int) -> Spellings:
        owner, user = self.owner, self.user
        # Shares are read from a rounded summary, and those of other populations differ anyway.
        errors = (
            1 / owner.rows + 1 / user.rows + (6 * owner.noise) ** 2 + 0.02**2 + (self.shift @ SHIFTS / 2) ** 2
        )
        return match_codes(owner.codes[self.ours[pair]], user.codes[self.theirs[pair]], errors**0.5)


def _is_small(profile: Profile) -> np.ndarray:
    """Whether each column could be codes such as 0 and 1."""
    _, centres, spreads = profile.shape
    return (centres > -0.1) & (centres < 2.5) & (spreads < 1)

"""Whether two columns of numbers hold the same thing, and in which units. Light to import.

Evidence is the log of how much likelier a column's centre and spread are if it is the model's column than if
it is any other. Populations differ, so that allows for a shift, whose size the table's other columns show.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from learnmart.mapping import units
from learnmart.mapping.profiles import FREQUENCIES, WAVES, Profile, decode, waves_of

SHIFTS = np.array([0.02, 0.15, 0.6])
"""How far a population may be from the owner's, in standard deviations: the same, a near one, another."""

# The density of the centre and log spread of an unrelated column, which vary by about 3.5 and 1.5.
_UNRELATED = 1 / (2 * np.pi * 3.5 * 1.5)
# Even in the owner's own population one column may have moved, or hold something like 0 for a gap.
_MOVED, _WILD = 0.15, 0.015
# Faster waves than these see how a converted value was rounded.
_SHAPE_WAVES = 3
# Beyond these a column is taken to be in some unit that is not listed, such as another currency.
_LEAST_RATIO, _MOST_SPREAD_CHANGE = 2.0, 0.3


@dataclass(frozen=True)
class Amounts:
    """For some pairs of columns, the likelihood ratio under each conversion and each of `SHIFTS`."""

    ratios: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, owner: Profile, user: Profile, ours: np.ndarray, theirs: np.ndarray) -> "Amounts":
        """`ours` are places in `owner`, and `theirs` the places in `user` that they are paired with."""
        level, centre, spread = (each[ours] for each in owner.shape)
        waves, converted = map(
            np.array, zip(*(_converted(user, place) for place in theirs.tolist()), strict=True)
        )
        centres, spreads = converted[np.arange(len(theirs)), :, :, level].transpose(1, 0, 2)
        moved = (centres - centre[:, None]) / spread[:, None]
        widened = np.log(spreads / spread[:, None])

        sampling = 1 / (owner.rows * owner.known[ours] + 1) + 1 / (user.rows * user.known[theirs] + 1)
        radians = FREQUENCIES[level] * spread
        private = WAVES * (owner.noise**2 + user.noise**2) / radians**2
        moves = np.sqrt((sampling + private)[:, None] + SHIFTS**2)[:, None]
        widens = np.sqrt((2 * sampling + private / radians**2)[:, None] + (0.7 * SHIFTS) ** 2)[:, None]
        # Student's t with three degrees of freedom, in two dimensions.
        distance = (moved[..., None] / moves) ** 2 + (widened[..., None] / widens) ** 2
        density = (1 + distance / 3) ** -2.5 / (2 * np.pi * moves * widens)
        if user.quantiles:
            # In one population the whole shape agrees, which shows the unit even of a column of mostly zeros.
            owners = owner.waves[ours, None, :_SHAPE_WAVES]
            chance = (sampling[:, None] + 0.002) * (1.02 - np.square(np.abs(owners)).mean(axis=2))
            chance += 2 * WAVES * (owner.noise**2 + user.noise**2)
            misfit = 1 + np.square(np.abs(waves - owners)).mean(axis=2) / (3 * chance)
            density[..., 0] *= (misfit.min(axis=1, keepdims=True) / misfit) ** 4
            density[..., 0] *= np.where(owner.mostly_one_value[ours, None], misfit[:, :1] / misfit, 1)
        # In another population the share of zeros differs too, and centre and spread then show no unit.
        density[owner.mostly_one_value[ours] | user.mostly_one_value[theirs], 1:, 1:] = 0
        unit = np.maximum(user.shape[2][theirs], 0.05)[:, None, None]

        names = [owner.columns[at].name for at in ours], [user.columns[at].name for at in theirs]
        chances = units.chances(*names)
        # Numbers that are codes have no unit, and a column of one value shows none.
        amounts = np.array([owner.columns[at].type == "number" for at in ours]) & (level < WAVES - 1)
        chances[~amounts, 1:] = 0
        return cls(density / unit / _UNRELATED, chances)

    def by_conversion(self, shift: np.ndarray) -> np.ndarray:
        """Each conversion's part of each pair's likelihood ratio, given the chance of each of `SHIFTS`.

        A conversion has to make a column agree as well as the others do, while a column left as it is may be
        far off. That is what keeps a shifted population from being taken for a changed unit.
        """
        parts = self.ratios @ shift
        parts[:, 0] = (1 - _MOVED - _WILD) * parts[:, 0] + _MOVED * self.ratios[:, 0, -1] + _WILD
        return parts * self.chances

    def shift(self, paired: np.ndarray) -> np.ndarray:
        """The chance of each of `SHIFTS`, given that these pairs are right."""
        totals = [np.log(self.by_conversion(each)[paired].sum(axis=1)).sum() for each in np.eye(len(SHIFTS))]
        # Columns move together, so each is less than a whole piece of evidence.
        odds = np.exp((totals - np.max(totals)) / 2)
        return odds / odds.sum()


def fitted_scale(owner: Profile, user: Profile, ours: int, theirs: int) -> float | None:
    """The factor that puts a column on the owner's, if it is large and the two differ in nothing else."""
    if owner.columns[ours].type != "number":
        return None
    level, centre, spread = (each[ours] for each in owner.shape)
    # Near zero, asinh(x) does not move with log(x).
    if min(centre, user.shape[1][theirs]) < 2 * spread or min(owner.typical(ours), user.typical(theirs)) <= 0:
        return None
    scale = float(f"{owner.typical(ours) / user.typical(theirs):.3g}")
    widened = np.log(decode(waves_of(user.plausible(theirs) * scale))[1][level] / spread)
    large = abs(np.log(scale)) > max(np.log(_LEAST_RATIO), 3 * spread)
    return scale if large and abs(widened) < _MOST_SPREAD_CHANGE else None


# A search compares one query with many learnwares. This lets go of the query when the search ends.
_known: WeakKeyDictionary[Profile, dict[int, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()


def _converted(user: Profile, place: int) -> tuple[np.ndarray, np.ndarray]:
    """A column's slower waves, and its centres and spreads, by conversion and wave."""
    known = _known.setdefault(user, {})
    if place not in known:
        waves = waves_of(user.plausible(place) * units.SCALES[:, None] + units.OFFSETS[:, None])
        waves[0] = user.waves[place]
        known[place] = waves[:, :_SHAPE_WAVES], np.array(decode(waves))
    return known[place]

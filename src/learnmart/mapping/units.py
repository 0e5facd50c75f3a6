"""The conversions between units that tables commonly differ by. Light to import."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from learnmart.mapping.names import words_of

# The chance of one conversion, before any value is seen: when nothing in the names speaks for it, when they
# name its quantity or one of its units, and when they name both units.
_UNHINTED, _HINTED, _STATED = 0.001, 0.03, 20.0
# Hundreds and thousands, as in cents and grams, need no hint.
_USUAL_POWER = 0.005
# A unit that something is counted per converts the other way round.
_RATE = re.compile(r"(?<![a-z])per(?![a-z])|Per[A-Z]|PER")


@dataclass(frozen=True)
class UnitChange:
    """A value in the user's unit, times `scale` plus `offset`, is one in the model's."""

    name: str
    scale: float = 1.0
    offset: float = 0.0
    users_words: frozenset[str] = frozenset()
    models_words: frozenset[str] = frozenset()
    quantity_words: frozenset[str] = frozenset()

    def is_named(self, model: str, user: str) -> bool:
        """Whether the names say so: the user's states this unit, and the model's does not."""
        ours, theirs = set(words_of(model)), set(words_of(user))
        if not self.users_words & theirs or self.users_words & ours or _RATE.search(user):
            return False
        # Most amounts are in whole units anyway, so to name those says nothing of the model's.
        return "dollar" not in self.users_words or bool(self.models_words & ours)


# Words for a quantity, and then each of its units: the name and other words for it, its size, and its zero.
_QUANTITIES: dict[str, dict[str, tuple[float, float]]] = {
    "temperature temp dew dewp": {
        "Celsius c degc": (1, 0),
        "Fahrenheit f degf": (5 / 9, -160 / 9),
        "kelvin k": (1, -273.15),
    },
    "age tenure duration term period": {
        "years year yr yrs": (365.25, 0),
        "months month mo": (365.25 / 12, 0),
        "days day": (1, 0),
    },
    "income salary rent": {"yearly annual": (1, 0), "monthly": (12, 0), "weekly": (365.25 / 7, 0)},
    "duration period": {"weeks week wk": (7, 0), "days day": (1, 0)},
    "time duration delay wait": {
        "days day": (24, 0),
        "hours hour hr hrs h": (1, 0),
        "minutes minute min": (1 / 60, 0),
        "seconds second sec s": (1 / 3600, 0),
    },
    "weight mass": {"kilograms kg": (1, 0), "pounds lb lbs": (0.45359237, 0)},
    "weight": {"grams g": (1, 0), "ounces oz": (28.349523, 0)},
    "distance mileage speed": {"kilometres km kmh kph": (1, 0), "miles mi mph": (1.609344, 0)},
    "height length width depth": {"centimetres cm": (1, 0), "inches inch": (2.54, 0)},
    "rain rainfall precipitation": {"millimetres mm": (1, 0), "inches inch": (25.4, 0)},
    "height altitude elevation": {"metres meter m": (1, 0), "feet ft foot": (0.3048, 0)},
    "area": {"square_metres sqm": (1, 0), "square_feet sqft": (0.09290304, 0)},
    "speed wind": {"m/s ms mps": (1, 0), "km/h kmh kph": (1 / 3.6, 0), "mph": (0.44704, 0)},
    "volume fuel": {"litres liter l": (1, 0), "gallons gal": (3.785411784, 0)},
    "pressure pres bp": {"hPa mbar": (1, 0), "mmHg torr": (1.333224, 0), "inHg": (33.86389, 0)},
    "pressure bp": {"kPa": (1, 0), "mmHg torr": (0.1333224, 0), "psi": (6.894757, 0)},
    "cholesterol chol ldl hdl": {"mg/dL dl": (1, 0), "mmol/L mmol": (38.67, 0)},
    "glucose sugar": {"mg/dL dl": (1, 0), "mmol/L mmol": (18.016, 0)},
    "price cost charge fee amount income salary wage balance revenue payment profit gain loss": {
        "whole_units dollar usd euro eur gbp": (1, 0),
        "cents cent pence": (0.01, 0),
        "thousands k": (1000, 0),
    },
    "rate ratio share": {"fractions": (1, 0), "percent pct percentage": (0.01, 0)},
}


def _conversions() -> list[UnitChange]:
    # Metric prefixes come first, so that a tie with a named unit does not claim more than is known.
    found = [UnitChange("the same unit")]
    found += [UnitChange("a power of ten", 10.0**power) for power in (-6, -3, -2, -1, 1, 2, 3, 6)]
    found += [
        UnitChange("codes that start one higher", 1, -1),
        UnitChange("codes that start one lower", 1, 1),
    ]
    for quantity, units in _QUANTITIES.items():
        for users, (size, zero) in units.items():
            for models, (other_size, other_zero) in units.items():
                name = " to ".join(words.split()[0].replace("_", " ") for words in (users, models))
                scale, offset = (float(f"{x / other_size:.7g}") for x in (size, zero - other_zero))
                hints = (
                    frozenset(words_of(word)[-1] for word in each.split())
                    for each in (users, models, quantity)
                )
                if users != models:
                    found.append(UnitChange(name, scale, offset, *hints))
    return found


_NAMED = _conversions()
_HAS_UNITS = np.array([bool(each.quantity_words) for each in _NAMED])
_USUAL_POWERS = np.array(
    [not each.quantity_words and each.scale in (0.001, 0.01, 100, 1000) for each in _NAMED]
)
_TELLING = {word for each in _NAMED for word in each.users_words | each.quantity_words}
_DISTINCT = list(dict.fromkeys((each.scale, each.offset) for each in _NAMED))
_PLACES = np.array([_DISTINCT.index((each.scale, each.offset)) for each in _NAMED])
SCALES, OFFSETS = np.array(_DISTINCT).T
"""Each distinct conversion. The first changes nothing."""


def chances(models: list[str], users: list[str]) -> np.ndarray:
    """For each model's name and the user's name beside it, the chance of each distinct conversion."""
    odds = np.zeros((len(SCALES), len(models)))
    np.maximum.at(odds, _PLACES, _odds(models, users).T)
    return (odds / odds.sum(axis=0)).T


def conversion_at(place: int, model: str, user: str) -> UnitChange:
    """The distinct conversion at `place`, under the name that suits these columns best."""
    if not place:
        return _NAMED[0]
    return _NAMED[int(np.where(place == _PLACES, _odds([model], [user])[0], 0).argmax())]


def _odds(models: list[str], users: list[str]) -> np.ndarray:
    ours, theirs = (
        np.array([_hints(frozenset(words_of(name)) & _TELLING) for name in names])
        for names in (models, users)
    )
    # A unit that both names state is no sign of a change.
    users_unit, models_unit = theirs[:, 0] & ~ours[:, 0], ours[:, 1] & ~theirs[:, 1]
    hinted = users_unit | models_unit | ours[:, 2] | theirs[:, 2]
    odds = np.where(users_unit & models_unit, _STATED, np.where(hinted, _HINTED, _UNHINTED))
    # The name of one quantity speaks against the units of all others.
    odds[hinted.any(axis=1, keepdims=True) & ~hinted & _HAS_UNITS] /= 10
    odds[:, _USUAL_POWERS] = _USUAL_POWER
    odds[:, 0] = 1
    return odds


@lru_cache(maxsize=2**12)
def _hints(words: frozenset[str]) -> np.ndarray:
    """For each conversion, whether the words name the user's unit, the model's, and their quantity."""
    kinds = [(each.users_words, each.models_words, each.quantity_words) for each in _NAMED]
    return np.array([[not words.isdisjoint(hints) for hints in kind] for kind in kinds]).T

"""Names that share no word but mean the same, such as `carrier` and `airline`, by a sentence encoder."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from learnmart.data.dataset import Texts
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import open_encoder, preferred_encoder
from learnmart.errors import NotFoundError, UnavailableError
from learnmart.mapping.names import words_of
from learnmart.progress import announce

# Of the cosines between unrelated names, nine in ten are under the first, and hardly any passes the second.
_COSINES, _LIKENESS = (0.25, 0.45, 0.7), (0, 0.5, 0.75)


def name_meanings(ours: Sequence[str], theirs: Sequence[str]) -> np.ndarray:
    """How alike each pair of names is, or zeros where the encoder can tell nothing or is not to be had."""
    words = [[words_of(name) for name in names] for names in (ours, theirs)]
    # To an encoder `min temp` is much like `max temp`, and `x1` like `x2`. Their words tell those apart.
    spoken = [[all(map(str.isalpha, each)) and len("".join(each)) > 2 for each in side] for side in words]
    apart = np.array([[set(one).isdisjoint(other) for other in words[1]] for one in words[0]]) & np.outer(
        spoken[0], spoken[1]
    )
    name = preferred_encoder("text") or "english"
    if not apart.any() or name == "words" or (encoder := _opened(name)) is None:
        return np.zeros(apart.shape)
    left, right = (encoder.encode(Texts(map(" ".join, side))) for side in words)
    return np.interp(left @ right.T, _COSINES, _LIKENESS) * apart


@cache
def _opened(name: str) -> Encoder | None:
    try:
        return open_encoder(name)
    except (UnavailableError, NotFoundError) as error:
        announce(f"{error} Column names are compared by their words alone.")
        return None

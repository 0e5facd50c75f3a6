"""The noise that hides each row: the Gaussian mechanism, under one budget. Light to import.

Two data sets are neighbours when one is the other with a row added. Each release takes a share of the budget,
and Gaussian releases whose shares add up to 1 cost what a single one does (Dong, Roth and Su, 2022).
Whatever is worked out from released numbers alone is covered too.
"""

import hashlib
import math
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from learnmart.data.schema import Record
from learnmart.errors import StorageError, UsageError
from learnmart.storage import cache_folder, write_whole

DEFAULT_EPSILON = 2.1
"""It holds any attack on the membership of a row to an AUC of 0.643, a margin under the 0.65 promised."""
DELTA = 1e-5
MIN_EPSILON, MAX_EPSILON = 0.001, 100.0
MIN_ROWS = 10
"""No specification that is shared, and no class of a published model, rests on fewer rows."""

# The shares of the budget: the size of the sample, the classes' counts, the count of all rows, and the sums.
# Where there are no classes to count, the sums get their share too.
SAMPLE_SHARE, CLASSES_SHARE, ROWS_SHARE, SUMS_SHARE = 0.01, 0.06, 0.08, 0.85
TOTAL_SHARE = 0.75
"""This much of the sums' share goes to their total alone, since search leans most on the overall mean."""

_SECRET_LENGTH = 32


class NoiseLevels(NamedTuple):
    """Standard deviations, which are zero for an exact specification.

    The noise on the groups' sums has a part that they share and parts that cancel in their total. These are
    each coordinate's along unit directions, so the total of k sums has `shared` times the root of k.
    """

    shared: float = 0.0
    contrast: float = 0.0
    rows: float = 0.0

    def on_mean(self, counts: Sequence[int]) -> float:
        """The deviation on each coordinate of the mean of all rows, given the groups' counts."""
        return self.shared * math.sqrt(len(counts)) / sum(counts)


class Privacy(Record):
    """The guarantee of a noised specification, and its `NoiseLevels.shared`."""

    epsilon: float = Field(ge=MIN_EPSILON, le=MAX_EPSILON)
    delta: float = Field(gt=0, lt=1)
    noise: float = Field(gt=0, le=1e12)

    def levels(self, groups: int) -> NoiseLevels:
        contrast = self.noise * math.sqrt(1 + groups * TOTAL_SHARE / (1 - TOTAL_SHARE))
        return NoiseLevels(self.noise, contrast, deviation(self.epsilon, ROWS_SHARE))

    def plus(self, other: "Privacy") -> Self:
        """The guarantee once `other` has been released about the same rows."""
        shift = math.hypot(_largest_shift(self.epsilon), _largest_shift(other.epsilon))
        epsilon = round(_least_epsilon(shift), 4)
        return type(self)(**dict(self) | {"epsilon": epsilon, "delta": self.delta + other.delta})


def chosen_epsilon(epsilon: float | None, exact: bool) -> float | None:
    """The budget that these options ask for, or None for no noise."""
    if exact and epsilon is not None:
        raise UsageError("--exact adds no noise, so it cannot go with --epsilon. Give one of them.")
    if epsilon is None:
        return None if exact else DEFAULT_EPSILON
    if not MIN_EPSILON <= epsilon <= MAX_EPSILON:
        raise UsageError(
            f"Epsilon must be between {MIN_EPSILON:g} and {MAX_EPSILON:g}, not {epsilon:g}. "
            f"Smaller is more private; the default is {DEFAULT_EPSILON:g}."
        )
    return float(epsilon)


def deviation(epsilon: float, share: float = 1.0) -> float:
    """The noise that spends this share of the budget on numbers that one row moves by a length of 1."""
    return 1 / (_largest_shift(epsilon) * math.sqrt(share))


def part_of_budget(epsilon: float, share: float) -> float:
    """The epsilon of a whole specification that takes this share of the budget `epsilon`."""
    return _least_epsilon(1 / deviation(epsilon, share))


@lru_cache(maxsize=256)
def _largest_shift(epsilon: float) -> float:
    """By how many deviations one row may move the output."""
    return _bisect(lambda shift: _is_private(epsilon, shift), holds=0, fails=20)


def _least_epsilon(shift: float) -> float:
    return _bisect(lambda epsilon: _is_private(epsilon, shift), holds=4 * MAX_EPSILON, fails=0)


def _is_private(epsilon: float, shift: float) -> bool:
    """Balle and Wang (2018), Theorem 8. A tenth of delta is left for the name of a tiny class getting out."""

    def tail(value: float) -> float:
        return math.erfc(value / math.sqrt(2)) / 2

    delta = tail(epsilon / shift - shift / 2) - math.exp(epsilon) * tail(epsilon / shift + shift / 2)
    return delta <= 0.9 * DELTA


def _bisect(condition: Callable[[float], bool], holds: float, fails: float) -> float:
    """The last value on the way from `holds` to `fails` that meets the condition."""
    for _ in range(50):
        middle = (holds + fails) / 2
        if condition(middle):
            holds = middle
        else:
            fails = middle
    return holds


class Noise:
    """Draws that depend only on this machine's secret, the budget and `subject`.

    The same rows then get the same noise, so repeating a search does not average it out. `subject` must fix
    every number that is noised: the same noise on other numbers would cancel in their difference.
    """

    def __init__(self, epsilon: float, subject: bytes) -> None:
        self.epsilon = epsilon
        self._key = hashlib.sha256(_secret() + f"{epsilon:.17e}".encode() + subject).digest()

    def add(self, name: str, values: ArrayLike, share: float, bound: float = 1.0) -> np.ndarray:
        """`values`, which one row moves by a length of at most `bound`, for this share of the budget."""
        return values + bound * deviation(self.epsilon, share) * self.normal(name, np.shape(values))

    def normal(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Standard normals by Box and Muller. NumPy's generators can be predicted from what they gave."""
        stream = hashlib.shake_256(self._key + f"{name} {shape}".encode()).digest(16 * math.prod(shape))
        radius, angle = ((np.frombuffer(stream, "<u8") + 0.5) / 2**64).reshape(2, *shape)
        return np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)

    def seed(self, name: str) -> int:
        """For a NumPy generator whose draws are never shown."""
        return int.from_bytes(hashlib.shake_256(self._key + name.encode()).digest(16))


def _secret() -> bytes:
    secret = os.environ.get("LEARNMART_SECRET") or _kept_secret(cache_folder() / "secret")
    if len(secret) < _SECRET_LENGTH:
        raise UsageError(
            f"LEARNMART_SECRET is under {_SECRET_LENGTH} characters, and whoever guesses it can take the "
            "noise off. Set a longer, random one, or unset it."
        )
    return hashlib.sha256(os.fsencode(secret)).digest()


@cache
def _kept_secret(path: Path) -> str:
    """Made on first use. Where it cannot be kept, it lasts as long as the process."""
    with suppress(OSError):
        if len(kept := path.read_bytes().hex()) >= 2 * _SECRET_LENGTH:
            return kept
    secret = secrets.token_bytes(_SECRET_LENGTH)
    with suppress(StorageError):
        write_whole(path, secret, private=True)
    return secret.hex()

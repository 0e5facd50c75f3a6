"""The rows that a specification rests on: an even sample of a stream, less the copies of any one row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.row_digests import row_digests
from learnmart.encoders.base import Encoder
from learnmart.specs.privacy import DEFAULT_EPSILON, MIN_ROWS, SAMPLE_SHARE, Noise, deviation

Labelled = tuple[Dataset, np.ndarray | None]

# Enough for the means of an owner's small classes. A user's one mean needs fewer, where encoding is costly.
MOST_ROWS, FEWEST_ROWS = 20_000, 1_000
_MOST_NUMBERS = 2**27
# A noised size passes this multiple of the one that was asked for less than once in a billion times.
_SPARE = 1.25
# Rows repeat by nature if a usual one would have this many equals, were the columns independent.
_EQUALS_BY_CHANCE = 0.02


@dataclass(frozen=True)
class Sampling:
    """Takes about `size` rows: those with the least random draws, however the stream is cut.

    Under a budget each row is taken independently, at a rate that rests on a noised count. Were the size
    fixed, adding one row could push out another, which the noise does not cover.
    """

    size: int
    epsilon: float | None = None

    @classmethod
    def of(cls, encoders: Sequence[Encoder], labelled: bool, epsilon: float | None) -> "Sampling":
        size = min(MOST_ROWS, max(_MOST_NUMBERS // sum(each.dimensions for each in encoders), FEWEST_ROWS))
        if not labelled and any(each.costly for each in encoders):
            size = FEWEST_ROWS
        if epsilon is not None and epsilon < DEFAULT_EPSILON:
            size = round(size * deviation(epsilon) / deviation(DEFAULT_EPSILON))
        return cls(size, epsilon)

    @property
    def seed(self) -> int:
        return 0 if self.epsilon is None else Noise(self.epsilon, b"").seed("sample")

    def count(self, total: int) -> int:
        """How many of `total` rows to take."""
        if self.epsilon is None:
            return min(total, self.size)
        noise = Noise(self.epsilon, f"{total} {self.size}".encode())
        rate = self.size / max(float(noise.add("total", total, SAMPLE_SHARE)), self.size)
        return int(np.random.default_rng(noise.seed("count")).binomial(total, rate))

    def take(self, pieces: Iterable[Labelled]) -> list[Labelled]:
        """The sample, in memory that does not grow with the stream."""
        random, spare = np.random.default_rng(self.seed), round(_SPARE * self.size)
        held: list[Labelled] = []
        draws: list[np.ndarray] = []
        total, count, limit = 0, 0, 1.0
        for piece in pieces:
            drawn = random.random(len(piece[0]))
            held += only([piece], drawn < limit)
            draws.append(drawn[drawn < limit])
            total, count = total + len(drawn), count + len(draws[-1])
            if count > 2 * spare:
                joined = np.concatenate(draws)
                limit, count = _limit(joined, spare), spare
                held, draws = only(held, joined < limit), [joined[joined < limit]]
        joined = np.concatenate(draws)
        return only(held, joined < _limit(joined, self.count(total)))


def _limit(draws: np.ndarray, count: int) -> float:
    """What the least `count` draws lie under."""
    return 1.0 if len(draws) <= count else float(np.partition(draws, count)[count])


def only(pieces: Sequence[Labelled], wanted: np.ndarray) -> list[Labelled]:
    """The rows that a mask over all the pieces marks."""
    kept = []
    masks = np.split(wanted, np.cumsum([len(rows) for rows, _ in pieces])[:-1])
    for (rows, labels), mask in zip(pieces, masks, strict=True):
        if mask.all():
            kept.append((rows, labels))
        elif mask.any():
            # Until a table has a schema, its parts keep all of it in memory to ask for one.
            _ = rows.schema
            kept.append((rows.take(np.flatnonzero(mask)), None if labels is None else labels[mask]))
    return kept


def counted_once(pieces: Sequence[Dataset], digests: np.ndarray) -> np.ndarray:
    """Marks the rows that count. The noise hides one row, so the copies of a row must count as one.

    Equal rows of a table can be different people. So there, copies past the tenth count again, and all do
    if the columns have so few values that rows are often equal by chance.
    """
    earlier = pd.Series(digests).groupby(digests, sort=False).cumcount().to_numpy()
    first = earlier == 0
    if pieces[0].kind != "table" or first.all():
        return first
    equals = np.full(np.count_nonzero(first), len(digests) - 1.0)
    for column in pieces[0].schema.columns:
        values = pd.factorize(np.concatenate([row_digests(piece, [column]) for piece in pieces]))[0]
        equals *= (np.bincount(values)[values[first]] - 1) / (len(digests) - 1)
        if np.median(equals) < _EQUALS_BY_CHANCE:
            return first | (earlier >= MIN_ROWS)
    return np.ones(len(digests), bool)

"""What a summary tells of each column of a table. Light to import.

The table encoder turns a number x into waves of asinh(x), so a column's mean holds the characteristic
function of asinh(x) at seven frequencies. A wave's phase gives the centre, and its length the spread.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from learnmart.data.schema import Column
from learnmart.encoders.spaces import BLOCK, GAP, WORD, WORD_MARK
from learnmart.specs.privacy import NoiseLevels
from learnmart.specs.specification import Specification

FREQUENCIES = 4.0 ** np.arange(-1, 6)
WAVES = len(FREQUENCIES)

# A wave shorter than the first has lost its phase to the spread; one longer than the second hardly shows it.
_CLEAR, _TOO_SLOW = 0.55, 0.93
# The slowest wave repeats every 8π, so centres are taken to lie between about -200 and 100 million.
_LOWEST_CENTRE = -6.0
# Half precision hides spreads below this many radians of the fastest clear wave.
_FINEST = 0.03
_BELL = np.array([NormalDist().inv_cdf((place + 0.5) / 32) for place in range(32)])
# Every column counts for something, since a model can use what the classes' means do not show.
_EVEN_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Profile:
    """A table's columns, each with its block of the mean. `noise` is the privacy noise on a coordinate.

    The rest is known only on the user's machine: the `codes` of columns with few distinct values, each with
    its share of the rows that have one, and evenly spaced `quantiles` of the columns of numbers.
    """

    columns: tuple[Column, ...]
    blocks: np.ndarray
    rows: int
    noise: float = 0.0
    importance: np.ndarray = field(default_factory=lambda: np.zeros(0))
    codes: dict[int, dict[str, float]] = field(default_factory=dict)
    quantiles: dict[int, np.ndarray] = field(default_factory=dict)
    takes_gaps: bool = True

    @classmethod
    def of(cls, specification: Specification) -> "Profile":
        summary = specification.summary
        assert summary is not None
        columns = tuple(sorted(specification.inputs.columns, key=lambda column: column.key))
        return cls.of_means(columns, summary.means, summary.counts, specification.noise)

    @classmethod
    def of_means(
        cls, columns: tuple[Column, ...], means: np.ndarray, counts: tuple[int, ...], levels: NoiseLevels
    ) -> "Profile":
        """From the means of groups of rows, whose sums had this noise added."""
        rows, groups = sum(counts), len(counts)
        shares, blocks = np.array(counts) / rows, means.reshape(groups, -1, BLOCK).astype(float)
        mean = np.einsum("g,gcb->cb", shares, blocks)
        noise = levels.on_mean(counts)
        # How much of a column's variance lies between the classes, beyond what chance and noise put there.
        by_noise = BLOCK * (groups - 1) * groups * (levels.contrast / rows) ** 2
        variance = np.maximum(1 - np.square(mean).sum(axis=1), 0.01) + 2 * noise
        between = (shares @ np.square(blocks - mean).sum(axis=2) - by_noise) / variance
        # The more noise there is, the more the columns count alike.
        telling = np.maximum(between - (groups - 1) / rows, 0) + by_noise / 2
        importance = _EVEN_SHARE / len(columns) + (1 - _EVEN_SHARE) * telling / max(telling.sum(), 1e-12)
        return cls(columns, mean, rows, noise, importance / importance.sum())

    def over(self, columns: tuple[Column, ...]) -> "Profile":
        """The profile of these columns. One that the summary lacks counts as empty."""
        taken = [self.places.get(column.key, -1) for column in columns]
        importance = np.append(self.importance, 0.0)[taken] + 1e-9
        blocks = np.vstack([self.blocks, np.eye(BLOCK)[GAP]])[taken]
        return replace(self, columns=columns, blocks=blocks, importance=importance / importance.sum())

    @cached_property
    def places(self) -> dict[str, int]:
        """Where each column is, by its key."""
        return {column.key: place for place, column in enumerate(self.columns)}

    @cached_property
    def known(self) -> np.ndarray:
        """Each column's share of rows without a gap. Gaps that noise or rounding could give do not count."""
        gaps = self.blocks[:, GAP]
        return np.where(gaps > 0.002 + 3 * self.noise, 1 - gaps, 1).clip(0)

    @cached_property
    def empty(self) -> np.ndarray:
        return self.known < min(0.002 + 4 * self.noise, 0.5)

    @cached_property
    def bodies(self) -> np.ndarray:
        """The blocks over the rows without a gap."""
        return self.blocks[:, -2 * WAVES :] / np.maximum(self.known, 0.002)[:, None]

    @cached_property
    def worded(self) -> np.ndarray:
        """Whether a column holds mostly words, and not codes that read as numbers."""
        numbers = np.array([column.type == "number" for column in self.columns])
        return ~numbers & (self.blocks[:, WORD] > WORD_MARK / 2 * np.maximum(self.known, 0.002))

    @cached_property
    def waves(self) -> np.ndarray:
        return (self.bodies[:, :WAVES] + 1j * self.bodies[:, WAVES:]) * WAVES**0.5

    @cached_property
    def shape(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column the wave that suits it, and the centre and spread of asinh(x) by that wave."""
        lengths, noise = np.abs(self.waves), self.noise * WAVES**0.5
        level = np.logical_and.accumulate(lengths[:, :-1] > _TOO_SLOW - 2.5 * noise, axis=1).sum(axis=1)
        level = np.maximum(level - (lengths[np.arange(len(level)), level] < _CLEAR), 0)
        centres, spreads = (each[np.arange(len(level)), level] for each in decode(self.waves))
        # A spread that shortens its wave by less than the noise cannot be told from none.
        return level, centres, np.maximum(spreads, np.sqrt(2 * noise) / FREQUENCIES[level])

    def plausible(self, place: int) -> np.ndarray:
        """Values spread as the column's are: its quantiles, or else a bell curve in asinh(x)."""
        if place in self.quantiles:
            return self.quantiles[place]
        return np.sinh(self.shape[1][place] + self.shape[2][place] * _BELL)

    @cached_property
    def mostly_one_value(self) -> np.ndarray:
        """Whether most rows hold one value, such as 0, and some do not. Then no wave fades altogether."""
        return (np.abs(self.waves) > _CLEAR).all(axis=1) & (self.shape[0] < WAVES - 2)

    def typical(self, place: int) -> float:
        """About the median of a column of numbers."""
        if self.mostly_one_value[place]:
            return float(f"{round(np.sinh(decode(self.waves[place])[0][-1]), 2) + 0:.3g}")
        return float(f"{np.sinh(self.shape[1][place]):.4g}")


def waves_of(values: np.ndarray) -> np.ndarray:
    """The mean waves of the numbers along the last axis."""
    angles = (np.arcsinh(values)[..., None, :] * FREQUENCIES[:, None]).astype(np.float32)
    return np.cos(angles).mean(axis=-1) + 1j * np.sin(angles).mean(axis=-1)


def decode(waves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the spread of asinh(x) by each wave. A slower wave counts a faster one's turns."""
    phases, centres = np.angle(waves), np.empty(waves.shape)
    centre = np.full(waves.shape[:-1], _LOWEST_CENTRE + np.pi / FREQUENCIES[0])
    for level, frequency in enumerate(FREQUENCIES):
        centre = (
            centre + ((phases[..., level] - frequency * centre + np.pi) % (2 * np.pi) - np.pi) / frequency
        )
        centres[..., level] = centre
    lengths = np.clip(np.abs(waves), 0.02, 1)
    return centres, np.sqrt(_FINEST**2 - 2 * np.log(lengths)) / FREQUENCIES

"""The geometry of every plot and map, which the `drawing` macro in pieces.html draws as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

MOST_STEPS = 5
CELL = 18
"""The room that a named dot takes, and the height of its name."""
_PLANE_MARGIN = 2 * CELL
_LETTER_WIDTH = 7.4  # a generous estimate, at the style sheet's 12 px
_DIGIT_WIDTH = 9  # at the ticks' 14 px
_UNITS = {3: "thousands", 6: "millions", 9: "billions"}


@dataclass(frozen=True)
class Axis:
    """By default, a share from 0 to 1."""

    title: str
    low: float = 0.0
    high: float = 1.0
    step: float = 0.25

    @classmethod
    def around(cls, title: str, values: Iterable[float]) -> Self:
        """An axis that holds `values` and ends on round numbers."""
        low, high = np.quantile(list(values), [0, 1]).tolist()
        least = max((high - low) / MOST_STEPS, abs(high) * 1e-12) or 1
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        first = math.floor(low / step)
        return cls(title, first * step, max(math.ceil(high / step), first + 1) * step, step)

    @property
    def origin(self) -> float:
        """What the ticks count from: zero, unless they would differ only in their last digits."""
        return self.low if max(abs(self.low), abs(self.high)) > 1e4 * self.step else 0.0

    @property
    def power(self) -> int:
        """The ticks are in units of ten to this, which keeps them short and all in one notation."""
        largest = max(abs(self.low - self.origin), abs(self.high - self.origin))
        return 0 if 0.01 <= largest < 10_000 else 3 * math.floor(math.log10(largest or 1) / 3)

    @property
    def caption(self) -> str:
        parts = [self.title]
        if self.power:
            parts.append(f"in {_UNITS[self.power]}" if self.power in _UNITS else f"× 1e{self.power}")
        if self.origin:
            parts.append(f"above {self.origin:,.15g}")
        return ", ".join(parts)

    def ticks(self) -> dict[float, str]:
        values = np.linspace(self.low, self.high, round((self.high - self.low) / self.step) + 1)
        shown = np.round((values - self.origin) / self.step) * self.step / 10.0**self.power + 0.0
        return {value: f"{each:,.10g}" for value, each in zip(values.tolist(), shown, strict=True)}

    @property
    def tick_width(self) -> int:
        return _DIGIT_WIDTH * max(map(len, self.ticks().values()))


class Dot(NamedTuple):
    """`label` is where the dot's name goes, as SVG's x, y and text-anchor; None if there is no room."""

    x: float
    y: float
    label: tuple[float, float, str] | None


@dataclass
class Plot:
    """Each method takes marks in the axes' units. `paths` holds the style and the SVG path of each set."""

    title: str
    caption: str
    x: Axis
    y: Axis
    width: int = 320
    height: int = 280
    paths: list[tuple[str, str]] = field(default_factory=list)

    @cached_property
    def margins(self) -> tuple[int, int, int, int]:
        """Top, right, bottom and left, as in CSS, with room for the ticks of any axes that have a title."""
        if not self.x.title:
            return (_PLANE_MARGIN,) * 4
        return 10, 4 + self.x.tick_width // 2, 44, 24 + self.y.tick_width

    @classmethod
    def plane(cls, title: str, points: np.ndarray, width: int, height: int) -> Self:
        """A plot around `points` with one scale in both directions, and so with no axes to draw."""
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        room = np.array([width, height]) - 2 * _PLANE_MARGIN
        reach = room / 2 * max((np.ptp(points, axis=0) / room).max(), 1e-9)
        x, y = (Axis("", low, high) for low, high in zip(middle - reach, middle + reach, strict=True))
        return cls(title, "", x, y, width, height)

    def across(self, x: float) -> float:
        _, right, _, left = self.margins
        return round(float(np.interp(x, (self.x.low, self.x.high), (left, self.width - right))), 1)

    def down(self, y: float) -> float:
        top, _, bottom, _ = self.margins
        return round(float(np.interp(y, (self.y.low, self.y.high), (self.height - bottom, top))), 1)

    def line(self, x: Iterable[float], y: Iterable[float], style: str = "line") -> Self:
        return self._add(style, "M" + "L".join(self._points(x, y)))

    def guide(self, x: Iterable[float], y: Iterable[float]) -> Self:
        """A dashed line to compare with."""
        return self.line(x, y, "guide")

    def dots(self, x: Iterable[float], y: Iterable[float], style: str = "dots") -> Self:
        return self._add(style, "".join(f"M{point}h0" for point in self._points(x, y)))

    def cloud(self, x: Iterable[float], y: Iterable[float]) -> Self:
        """Many small dots."""
        return self.dots(x, y, "cloud")

    def ranges(self, x: Iterable[float], spans: Iterable[tuple[float, float]]) -> Self:
        """An upright bar from low to high at each `x`."""
        bars = zip(x, spans, strict=True)
        path = "".join(f"M{self.across(at)},{self.down(low)}V{self.down(high)}" for at, (low, high) in bars)
        return self._add("ranges", path)

    def band(self, x: Sequence[float], low: Sequence[float], high: Sequence[float]) -> Self:
        """The area between two lines."""
        return self.line([*x, *reversed(x)], [*high, *reversed(low)], "band")

    def named_dots(self, points: np.ndarray, names: Sequence[str]) -> list[Dot]:
        """Each point in the nearest free cell of a grid, so that none covers another dot or a name."""
        free, dots = np.ones((self.height // CELL, self.width // CELL), bool), []
        # The first dot's name is placed before the other dots can crowd it out.
        for part in (slice(0, 1), slice(1, None)):
            cells = [_take_cell(free, self.across(x), self.down(y)) for x, y in points[part]]
            for (row, column), name in zip(cells, names[part], strict=True):
                label = _take_label(free, row, column, name)
                dots.append(Dot((column + 0.5) * CELL, (row + 0.5) * CELL, label))
        return dots

    def _points(self, x: Iterable[float], y: Iterable[float]) -> list[str]:
        return [f"{self.across(at)},{self.down(value)}" for at, value in zip(x, y, strict=True)]

    def _add(self, style: str, path: str) -> Self:
        self.paths.append((style, path))
        return self


def _take_cell(free: np.ndarray, x: float, y: float) -> tuple[int, int]:
    cells = np.argwhere(free)
    row, column = cells[np.linalg.norm((cells + 0.5) * CELL - (y, x), axis=1).argmin()].tolist()
    free[row, column] = False
    return row, column


def _take_label(free: np.ndarray, row: int, column: int, name: str) -> tuple[float, float, str] | None:
    """Free cells for a name: to the right of its dot, to the left, above or below."""
    length = math.ceil(_LETTER_WIDTH * sum(1.7 if letter in "mw@…" else 1 for letter in name) / CELL)
    centred = max(min(column - length // 2, free.shape[1] - length), 0)
    places = [(row, column + 1, "start"), (row, column - length, "end")]
    for line, first, anchor in [*places, (row - 1, centred, "middle"), (row + 1, centred, "middle")]:
        cells = free[line : line + 1, first : first + length]
        if min(line, first) >= 0 and cells.sum() == length:
            cells[:] = False
            x = {"start": first + 0.1, "middle": first + length / 2, "end": first + length - 0.1}[anchor]
            return x * CELL, (line + 0.75) * CELL, anchor
    return None

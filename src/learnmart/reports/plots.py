"""The geometry of a plot, which the `plot` macro in pieces.html draws as SVG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

MOST_STEPS = 5
LONGEST_TICK = 7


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
    def caption(self) -> str:
        return f"{self.title}, above {self.origin:,.15g}" if self.origin else self.title

    def ticks(self) -> dict[float, str]:
        values = np.linspace(self.low, self.high, round((self.high - self.low) / self.step) + 1)
        steps = np.round((values - self.origin) / self.step) + 0.0
        return {value: _short(count * self.step) for value, count in zip(values.tolist(), steps, strict=True)}


@dataclass
class Plot:
    """Each method adds marks in the axes' units, and returns the plot."""

    title: str
    caption: str
    x: Axis
    y: Axis
    paths: list[tuple[str, str]] = field(default_factory=list)
    """The style and the SVG path of each set of marks."""

    WIDTH: ClassVar = 320
    HEIGHT: ClassVar = 280
    LEFT: ClassVar = 62
    RIGHT: ClassVar = 300
    TOP: ClassVar = 10
    BOTTOM: ClassVar = 236

    def across(self, x: float) -> float:
        return round(float(np.interp(x, (self.x.low, self.x.high), (self.LEFT, self.RIGHT))), 1)

    def down(self, y: float) -> float:
        return round(float(np.interp(y, (self.y.low, self.y.high), (self.BOTTOM, self.TOP))), 1)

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

    def _points(self, x: Iterable[float], y: Iterable[float]) -> list[str]:
        return [f"{self.across(at)},{self.down(value)}" for at, value in zip(x, y, strict=True)]

    def _add(self, style: str, path: str) -> Self:
        self.paths.append((style, path))
        return self


def _short(value: float) -> str:
    plain = f"{value:,.10g}"
    return (
        plain if len(plain) <= LONGEST_TICK else np.format_float_scientific(value, 4, trim="-", exp_digits=1)
    )

"""The geometry of the chart of estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnmart.learn.estimates import Estimate

LEFT, RIGHT, TOP, BOTTOM = 42, 288, 8, 104


@dataclass(frozen=True)
class Chart:
    """SVG coordinates for the estimate by number of labels, the band of its interval, and the axes' marks."""

    line: list[tuple[float, float]]
    band: list[tuple[float, float]]
    levels: list[tuple[float, float]]
    counts: list[tuple[float, int]]


def chart(history: Sequence[Estimate]) -> Chart | None:
    """None until there are two estimates to join."""
    if len(history) < 2:
        return None
    first, last = history[0].labels, history[-1].labels
    # The first intervals of an error are so wide that fitting them in would flatten the line.
    largest = max(1.2 * max(each.value for each in history), history[-1].high, 1e-9)
    top = float(f"{1.05 * largest:.2g}") if history[0].is_error else 1.0

    def place(labels: int, value: float) -> tuple[float, float]:
        x, y = np.interp(labels, (first, last), (LEFT, RIGHT)), np.interp(value, (0, top), (BOTTOM, TOP))
        return round(float(x), 1), round(float(y), 1)

    return Chart(
        line=[place(each.labels, each.value) for each in history],
        band=[place(each.labels, each.high) for each in history]
        + [place(each.labels, each.low) for each in reversed(history)],
        levels=[(place(first, value)[1], value) for value in (0, top / 2, top)],
        counts=[(LEFT, first), (RIGHT, last)],
    )

"""Fits a map into a frame, and names as many of its dots as there is room for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from learnmart.server.pages.maps import Map, Place

_MARGIN = 34
_DOT, _GAP = 7, 13
# At the style sheet's 12 px. The width is an estimate, on the generous side.
_LETTER_WIDTH, _LINE_HEIGHT = 7.4, 15
_LONGEST_NAME = 28
_MOST_NAMED = 40


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True)
class Dot:
    """A place in the frame's coordinates. `box` is where its name goes, if anywhere."""

    place: Place
    x: float
    y: float
    name: str
    box: Box | None


def draw(chart: Map, width: int, height: int, mark: str | None = None) -> list[Dot]:
    """The dots, at one scale on both axes. The query and `mark` come first and get the first pick of room."""
    places = sorted(chart.places, key=lambda place: place.ref not in (None, mark))
    points = np.array([(place.x, place.y) for place in places])[:, :: 1 if width >= height else -1]
    low, high = points.min(axis=0), points.max(axis=0)
    frame = np.array([width, height])
    scale = ((frame - 2 * _MARGIN) / np.maximum(high - low, 1e-6)).min()
    centres = _apart((points - (low + high) / 2) * scale + frame / 2, frame).round(1).tolist()

    dots: list[Dot] = []
    names: list[Box] = []
    circles = [Box(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in centres]
    for place, (x, y) in zip(places, centres, strict=True):
        name = _short(place.ref or "Your data")
        options = [
            box
            for box in _boxes_around(x, y, _width(name))
            if len(names) < _MOST_NAMED
            and min(box.left, box.top) >= 0
            and box.right <= width
            and box.bottom <= height
            and not any(map(box.overlaps, names))
        ]
        clear = (box for box in options if not any(map(box.overlaps, circles)))
        box = next(clear, options[0] if options and place.ref in (None, mark) else None)
        names += [box] if box else []
        dots.append(Dot(place, x, y, name, box))
    return dots


def _apart(centres: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Each dot at the nearest place where it covers no earlier one, so that every dot can be clicked."""
    # A sunflower's spiral tries the places around a point in order of their distance from it.
    turns = np.arange(4_000)
    spiral = 4 * np.sqrt(turns)[:, None] * np.column_stack([np.cos(2.39996 * turns), np.sin(2.39996 * turns)])
    for count in range(1, len(centres)):
        for places in np.array_split(centres[count] + spiral, 20):
            free = cdist(places, centres[:count]).min(axis=1) >= 2 * _DOT + 0.2
            free &= ((places >= _DOT) & (places <= frame - _DOT)).all(axis=1)
            if free.any():
                centres[count] = places[free.argmax()]
                break
    return centres


def _boxes_around(x: float, y: float, length: float) -> list[Box]:
    middle, above, below = y - _LINE_HEIGHT / 2, y - _GAP - _LINE_HEIGHT, y + _GAP
    corners = [(x + _GAP, middle), (x - _GAP - length, middle)]
    corners += [
        (left, top) for left in (x - length / 2, x - _DOT, x + _DOT - length) for top in (above, below)
    ]
    return [Box(left, top, left + length, top + _LINE_HEIGHT) for left, top in corners]


def _width(name: str) -> float:
    return _LETTER_WIDTH * sum(1.7 if letter in "mw@…" else 1 for letter in name)


def _short(ref: str) -> str:
    name = ref.removesuffix("@1")
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"

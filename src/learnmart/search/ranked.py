"""Put compared learnwares in order, within one space and across several. Light to import."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from learnmart.encoders.tolerance import USUAL
from learnmart.search.comparison import Comparison, break_ties, compare
from learnmart.search.entries import Entry, Query
from learnmart.search.sharpening import sharpened
from learnmart.search.single_part import by_specnet
from learnmart.search.verdict import remoteness
from learnmart.specs.specnet.fusion import fuse

# A SpecNet space, the query's vector in it, and its weight.
Trust = tuple[str, np.ndarray, float]
# Keeps the order of learnwares whose distance is all explained by noise, and so is 0.
_STEP = 1e-7


class Ranked(NamedTuple):
    """A learnware, compared in one of the user's spaces."""

    user: Query
    comparison: Comparison
    distance: float


def rank(user: Query, entries: Sequence[Entry], trust: Trust | None) -> list[Ranked]:
    """The entries of one space, nearest first."""
    compared = compare(user, entries)
    compared = _sorted(compared, np.array([each.distance for each in compared]))[0]
    distances = sharpened(user, compared)
    if trust is not None:
        space, vector, weight = trust
        distances = fuse(distances, by_specnet([each.entry for each in compared], space, vector), weight)
    compared, distances = _sorted(compared, distances)
    return [Ranked(user, *each) for each in zip(compared, distances.tolist(), strict=True)]


def merge(
    rankings: Sequence[Sequence[Ranked]], entries: Mapping[int, Sequence[Entry]], trust: Trust | None
) -> list[Ranked]:
    """Several spaces' rankings as one, on the scale that they share. Each keeps its own order.

    That scale is too rough to order the learnwares that fit. So those are also compared in the other spaces
    that their `entries` have, side by side with the learnwares there, and take the places that they win.
    """
    own = [_scaled(ranking) for ranking in rankings]
    limit = USUAL[rankings[0][0].user.specification.kind].drift
    fitting = [key for scaled in own for key, distance in scaled.items() if distance <= limit]
    distances = {key: distance for scaled in own for key, distance in scaled.items()}
    for ranking, scaled in zip(rankings, own, strict=True):
        user = ranking[0].user
        others = [
            each for key in fitting if key not in scaled for each in entries[key] if each.space == user.space
        ]
        if others:
            together = _scaled(rank(user, [*(each.comparison.entry for each in ranking), *others], trust))
            distances |= {key: at if key in scaled else min(at, limit) for key, at in together.items()}
    merged = [
        each._replace(distance=distance)
        for ranking, keys in zip(rankings, own, strict=True)
        for each, distance in zip(ranking, sorted(distances[key] for key in keys), strict=True)
    ]
    return sorted(merged, key=lambda each: each.distance)


def _scaled(ranking: Sequence[Ranked]) -> dict[int, float]:
    """Each key's distance on the shared scale, rising in the order of the ranking."""
    entries = [each.comparison.entry for each in ranking]
    scaled = np.array([remoteness(each.user, each.comparison) for each in ranking])
    scaled = np.sort(break_ties(scaled, np.array([entry.handicap for entry in entries])))
    return {entry.key: float(scaled[place]) + _STEP * place for place, entry in enumerate(entries)}


def _sorted(compared: Sequence[Comparison], distances: np.ndarray) -> tuple[list[Comparison], np.ndarray]:
    distances = break_ties(distances, np.array([each.entry.handicap for each in compared]))
    order = np.lexsort((np.array([each.entry.key for each in compared]), distances))
    return [compared[at] for at in order.tolist()], distances[order]

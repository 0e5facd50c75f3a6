"""The summary distance between a query and learnwares. Light to import.

The user's mean is compared with the nearest mix of the owner's class means, so class shares do not matter.
All squared distances are per block: for a table, the average over its columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnmart.specs.entries import Entry, Query, mean_noise
from learnmart.specs.hull import nearest_weights

# Needing other class shares than the owner's costs at most this fraction of the distance.
SHIFT_COST = 0.2
# The rest of an owner's noise stays in the distance, since a noisy summary can also be near by luck.
NOISE_FORGIVEN = 0.8
# The worst score on the fewest rows costs this fraction of the distance.
TIE_BREAK = 0.3


@dataclass(frozen=True)
class Comparison:
    """How one learnware relates to the query."""

    entry: Entry
    weights: np.ndarray  # of the owner's class means, in the nearest mix
    hull: float  # squared distance to that mix
    noise: float  # that mix's expected squared error
    distance: float  # squared, before ties are broken


def compare(query: Query, entries: Sequence[Entry]) -> list[Comparison]:
    """Compare exactly. Each entry must share a column with the query."""
    if not entries:
        return []
    grams, lengths, widths = [], [], []
    for entry in entries:
        view = query.view(entry.layout)
        means = view.means_of(entry)
        offsets = means - view.mean
        grams.append(offsets @ offsets.T / view.blocks)
        lengths.append(np.vecdot(means, means) / view.blocks)
        widths.append(len(view.mean) // view.blocks)
    weights = nearest_weights(grams)

    sizes = [len(entry.counts) for entry in entries]
    starts = np.cumsum([0, *sizes[:-1]])
    counts = np.array([count for entry in entries for count in entry.counts], dtype=float)
    privacy = np.repeat([entry.privacy_noise for entry in entries], sizes)
    errors = mean_noise(np.concatenate(lengths), counts, privacy, widths[0])
    shares = counts / np.repeat(np.add.reduceat(counts, starts), sizes)
    own = [shares[start : start + size] for start, size in zip(starts.tolist(), sizes, strict=True)]
    hull, plain = (
        np.array([mix @ gram @ mix for mix, gram in zip(mixes, grams, strict=True)])
        for mixes in (weights, own)
    )
    hull_noise = np.add.reduceat(np.concatenate(weights) ** 2 * errors, starts)
    distances = summary_distance(hull, hull_noise, plain, np.add.reduceat(shares**2 * errors, starts))
    columns = entries, weights, hull.tolist(), hull_noise.tolist(), distances.tolist()
    return [Comparison(*values) for values in zip(*columns, strict=True)]


def summary_distance(
    hull: np.ndarray, hull_noise: np.ndarray, plain: np.ndarray, plain_noise: np.ndarray
) -> np.ndarray:
    """The squared distance to the owner's own mean, or to the nearest mix where that is clearly nearer."""
    shifted = (hull - NOISE_FORGIVEN * hull_noise) + SHIFT_COST * hull
    return np.maximum(np.minimum(plain - NOISE_FORGIVEN * plain_noise, shifted), 0)


def break_ties(distances: np.ndarray, handicaps: np.ndarray) -> np.ndarray:
    """Squared distances, a little longer for models with a poor score or few rows."""
    return (distances + 1e-8) * (1 + TIE_BREAK * handicaps)

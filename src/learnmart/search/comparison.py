"""The summary distance between a query and learnwares. Light to import.

The user's mean is compared with the nearest mix of the owner's class means, so class shares do not matter.
All squared distances are per block: for a table, the average over its columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from learnmart.search.entries import Entry, Layout, Query, privacy_of
from learnmart.search.hull import nearest_weights, vertices
from learnmart.search.noise import sampling_errors

# Needing other class shares than the owner's costs at most this fraction of the distance.
SHIFT_COST = 0.1
# The rest of an owner's sampling error stays in the distance, since a noisy summary can also be near by luck.
NOISE_FORGIVEN = 0.5
# The worst score on the fewest rows costs this fraction of the distance.
TIE_BREAK = 0.3

_SMALL_HULL = 16


class Comparison(NamedTuple):
    """How one learnware relates to the query."""

    entry: Entry
    errors: np.ndarray  # each class mean's expected squared error from sampling
    weights: np.ndarray  # of the class means, in the nearest mix
    privacy: float  # the expected squared length of the privacy noise on that mix
    privacy_kept: float  # the part of that which `hull` still holds
    hull: float  # squared distance to that mix, less most of the privacy noise of both sides
    distance: float  # squared, before ties are broken
    signed: float  # the same, but under zero where more noise came off than it held


class Measured(NamedTuple):
    """Those fields of a `Comparison`, for each of several hulls."""

    weights: np.ndarray
    hull: np.ndarray
    distance: np.ndarray
    signed: np.ndarray


def compare(query: Query, entries: Sequence[Entry]) -> list[Comparison]:
    """Compare exactly. Each entry must share a column with the query."""
    # Hulls are padded to one size, so a large one must not share a batch with small ones.
    batches: dict[int, list[Entry]] = {}
    for entry in entries:
        batches.setdefault(((len(entry.counts) - 1) // _SMALL_HULL).bit_length(), []).append(entry)
    compared = {each.entry.key: each for batch in batches.values() for each in _compare_batch(query, batch)}
    return [compared[entry.key] for entry in entries]


def summary_distance(hull: np.ndarray, plain: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The squared distance to the owner's own mean, or to the nearest mix where that is clearly nearer.

    A distance below zero has had more privacy noise taken off than it held, so a false claim of noise costs.
    """
    return np.maximum(np.abs(np.minimum(plain, (1 + SHIFT_COST) * hull)) - NOISE_FORGIVEN * noise, 0)


def break_ties(distances: np.ndarray, handicaps: np.ndarray) -> np.ndarray:
    """Squared distances, a little longer for models with a poor score or few rows."""
    return (distances + 1e-8) * (1 + TIE_BREAK * handicaps)


def _compare_batch(query: Query, entries: Sequence[Entry]) -> list[Comparison]:
    counts, real = padded_counts(entries)
    grams, lengths = np.zeros((*real.shape, real.shape[1])), np.zeros(real.shape)
    privacy, forgiven = np.zeros_like(grams), np.zeros_like(grams)
    alike: dict[tuple[Layout, int], list[int]] = {}
    for place, entry in enumerate(entries):
        alike.setdefault((entry.layout, len(entry.counts)), []).append(place)
    for (layout, size), places in alike.items():
        view = query.view(layout)
        means = view.shared_part(np.concatenate([entries[place].means for place in places]))
        means = means.reshape(len(places), size, -1)
        lengths[places, :size] = np.vecdot(means, means) / view.blocks
        means -= view.mean
        grams[places, :size, :size] = means @ means.mT / view.blocks - view.forgiven
        own = [entries[place] for place in places]
        privacy[places], forgiven[places] = privacy_of(own, counts[places], len(view.mean))
    errors = sampling_errors(lengths - privacy.diagonal(axis1=1, axis2=2), np.maximum(counts, 1))
    found = measure_hulls(grams - forgiven, counts, errors, real)
    added, kept = (_quadratic(found.weights, each) for each in (privacy, privacy - forgiven))
    numbers = np.column_stack([added, kept, found.hull, found.distance, found.signed]).tolist()
    return [
        Comparison(entry, error[: len(entry.counts)], mix[: len(entry.counts)], *own)
        for entry, error, mix, own in zip(entries, errors, found.weights, numbers, strict=True)
    ]


def padded_counts(entries: Sequence[Entry]) -> tuple[np.ndarray, np.ndarray]:
    """A row of counts for each entry, and the mask of those that are real."""
    real = vertices(np.array([len(entry.counts) for entry in entries]))
    counts = np.zeros(real.shape)
    counts[real] = [count for entry in entries for count in entry.counts]
    return counts, real


def measure_hulls(grams: np.ndarray, counts: np.ndarray, errors: np.ndarray, real: np.ndarray) -> Measured:
    """Given the products of each hull's offsets from the query."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    weights = nearest_weights(grams, real)
    hull, plain = _quadratic(weights, grams), _quadratic(shares, grams)
    sampling = np.vecdot(shares**2, errors)
    signed = np.minimum(plain, hull + SHIFT_COST * np.abs(hull)) - NOISE_FORGIVEN * sampling
    return Measured(weights, hull, summary_distance(hull, plain, sampling), signed)


def _quadratic(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return np.einsum("na,nab,nb->n", weights, matrices, weights)

"""The summary distance between a query and learnwares. Light to import.

The user's mean is compared with the nearest mix of the owner's class means, so class shares do not matter.
All squared distances are per block: for a table, the average over its columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from learnmart.search.entries import Entry, Layout, Query, mean_noise
from learnmart.search.hull import nearest_weights, vertices

# Needing other class shares than the owner's costs at most this fraction of the distance.
SHIFT_COST = 0.1
# The rest of an owner's noise stays in the distance, since a noisy summary can also be near by luck.
NOISE_FORGIVEN = 0.5
# The worst score on the fewest rows costs this fraction of the distance.
TIE_BREAK = 0.3

POOLED_MEANS = 128
_OWN_SHARE = 0.05
_SMALL_HULL = 16


class Comparison(NamedTuple):
    """How one learnware relates to the query."""

    entry: Entry
    errors: np.ndarray  # each class mean's expected squared error
    weights: np.ndarray  # of the class means, in the nearest mix
    hull: float  # squared distance to that mix
    distance: float  # squared, before ties are broken


class Pool(NamedTuple):
    """Several learnwares' class means, end to end, and which of them are of one class."""

    owners: np.ndarray  # each mean's learnware, by its place
    gram: np.ndarray  # of their differences from the user's mean
    errors: np.ndarray
    same: np.ndarray
    mixing: np.ndarray  # each row averages the means of one class


def compare(query: Query, entries: Sequence[Entry]) -> list[Comparison]:
    """Compare exactly. Each entry must share a column with the query."""
    # Hulls are padded to one size, so a large one must not share a batch with small ones.
    batches: dict[int, list[Entry]] = {}
    for entry in entries:
        batches.setdefault(((len(entry.counts) - 1) // _SMALL_HULL).bit_length(), []).append(entry)
    compared = {each.entry.key: each for batch in batches.values() for each in _compare_batch(query, batch)}
    return [compared[entry.key] for entry in entries]


def pooled_distances(query: Query, ranked: Sequence[Comparison]) -> np.ndarray:
    """The distances, with the first ones sharpened by what those learnwares tell about each other.

    One owner's class mean is too noisy to show a class that makes up a tenth of the user's rows. Where
    several owners have the same class, the average of their means is not.
    """
    distances = np.array([each.distance for each in ranked])
    head = pooled_head(ranked)
    if (pool := pool_means(query, head)) is None:
        return distances
    counts, real = _counts([each.entry for each in head])
    gram, errors, mixing = pool.gram, pool.errors, pool.mixing
    places = np.cumsum(real).reshape(real.shape) - 1
    grams = (mixing @ gram @ mixing.T)[places[:, :, None], places[:, None, :]].astype(float)
    pooled = _measure(grams, counts, (mixing**2 @ errors)[places], real)[2]
    distances[: len(head)] = _OWN_SHARE * distances[: len(head)] + (1 - _OWN_SHARE) * pooled
    return distances


def pooled_head(ranked: Sequence[Comparison]) -> Sequence[Comparison]:
    """As many of the first as have `POOLED_MEANS` class means between them."""
    return ranked[: (np.cumsum([len(each.errors) for each in ranked]) <= POOLED_MEANS).sum()]


def pool_means(query: Query, head: Sequence[Comparison]) -> Pool | None:
    """None if no two of these learnwares have a class in common."""
    limit = query.tolerance.same_class
    if not limit or len(head) < 2:
        return None
    offsets = np.concatenate([each.entry.means for each in head]) - query.view(head[0].entry.layout).mean
    errors = np.maximum(np.concatenate([each.errors for each in head]), 1e-9).astype(np.float32)
    owners = np.repeat(np.arange(len(head)), [len(each.errors) for each in head])
    gram = offsets @ offsets.T
    slack = limit * errors - gram.diagonal()
    same = (slack[:, None] + slack + 2 * gram > 0) & (owners[:, None] != owners)
    if not same.any():
        return None
    np.fill_diagonal(same, True)
    mixing = same / errors
    return Pool(owners, gram, errors, same, mixing / mixing.sum(axis=1, keepdims=True))


def summary_distance(hull: np.ndarray, plain: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The squared distance to the owner's own mean, or to the nearest mix where that is clearly nearer."""
    return np.maximum(np.minimum(plain, (1 + SHIFT_COST) * hull) - NOISE_FORGIVEN * noise, 0)


def break_ties(distances: np.ndarray, handicaps: np.ndarray) -> np.ndarray:
    """Squared distances, a little longer for models with a poor score or few rows."""
    return (distances + 1e-8) * (1 + TIE_BREAK * handicaps)


def _compare_batch(query: Query, entries: Sequence[Entry]) -> list[Comparison]:
    counts, real = _counts(entries)
    grams, lengths = np.zeros((*real.shape, real.shape[1])), np.zeros(real.shape)
    alike: dict[tuple[Layout, int], list[int]] = {}
    for place, entry in enumerate(entries):
        alike.setdefault((entry.layout, len(entry.counts)), []).append(place)
    for (layout, size), places in alike.items():
        view = query.view(layout)
        means = view.shared_part(np.concatenate([entries[place].means for place in places]))
        means = means.reshape(len(places), size, -1)
        lengths[places, :size] = np.vecdot(means, means) / view.blocks
        means -= view.mean
        grams[places, :size, :size] = means @ means.mT / view.blocks
    privacy = np.array([entry.privacy_noise for entry in entries])[:, None]
    errors = mean_noise(lengths, np.maximum(counts, 1), privacy, query.space[1])
    weights, hull, distances = _measure(grams, counts, errors, real)
    measured = zip(entries, errors, weights, hull.tolist(), distances.tolist(), strict=True)
    return [
        Comparison(entry, error[: len(entry.counts)], mix[: len(entry.counts)], nearest, distance)
        for entry, error, mix, nearest, distance in measured
    ]


def _counts(entries: Sequence[Entry]) -> tuple[np.ndarray, np.ndarray]:
    real = vertices(np.array([len(entry.counts) for entry in entries]))
    counts = np.zeros(real.shape)
    counts[real] = [count for entry in entries for count in entry.counts]
    return counts, real


def _measure(
    grams: np.ndarray, counts: np.ndarray, errors: np.ndarray, real: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hull: the nearest mix, the squared distance to it, and the summary distance."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    weights = nearest_weights(grams, real)
    hull, plain = (np.einsum("na,nab,nb->n", mix, grams, mix) for mix in (weights, shares))
    return weights, hull, summary_distance(hull, plain, np.vecdot(shares**2, errors))

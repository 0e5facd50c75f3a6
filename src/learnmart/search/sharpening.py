"""Sharpen the distances of the nearest learnwares by what they tell about each other. Light to import."""

from collections.abc import Sequence

import numpy as np

from learnmart.search.comparison import Comparison, measure_hulls, padded_counts
from learnmart.search.entries import Query
from learnmart.search.noise import wobble

POOLED_MEANS = 128
_OWN_SHARE = 0.05
# Learnwares contend for the first place while they are within so many deviations of the privacy noise.
_CONTENDING = 4
# The user's noise meets each owner's, so the noisiest would win by luck. That costs so many deviations.
_LUCK = 1.5
# The contenders' true squared distances from their centre are taken to vary by at least this share.
_LEAST_SPREAD = 0.2


def sharpened(query: Query, ranked: Sequence[Comparison]) -> np.ndarray:
    """The squared distances of learnwares that come nearest first."""
    distances = np.array([each.distance for each in ranked])
    noised = np.array([each.entry.noise.shared > 0 for each in ranked], bool)
    means = np.array([len(each.errors) for each in ranked])
    head = np.flatnonzero(~noised & (np.cumsum(means) <= POOLED_MEANS)).tolist()
    if query.tolerance.same_class and len(head) > 1:
        distances[head] = _pooled(query, [ranked[at] for at in head])
    if noised.any() and len(contenders := _contenders(query, ranked)) > 1:
        shrunk = _shrunk(query, [ranked[at] for at in contenders])
        distances[contenders] = np.where(noised[contenders], shrunk, distances[contenders])
    return distances


def _pooled(query: Query, head: Sequence[Comparison]) -> np.ndarray:
    """With each class mean averaged with those of other owners that have the same class.

    One owner's mean has too much sampling error to show a class that makes up a tenth of the user's rows.
    """
    distances = np.array([each.distance for each in head])
    entries, view = [each.entry for each in head], query.view(head[0].entry.layout)
    counts, real = padded_counts(entries)
    places, owners = np.cumsum(real).reshape(real.shape) - 1, np.nonzero(real)[0]
    offsets = np.concatenate([entry.means for entry in entries]) - view.mean
    gram = offsets @ offsets.T - view.forgiven
    errors = np.maximum(np.concatenate([each.errors for each in head]), 1e-9).astype(np.float32)
    apart = np.abs(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram)
    same = (apart < query.tolerance.same_class * (errors[:, None] + errors)) & (owners[:, None] != owners)
    if not same.any():
        return distances
    np.fill_diagonal(same, True)
    mixing = same / errors
    mixing /= mixing.sum(axis=1, keepdims=True)
    grams = (mixing @ gram @ mixing.T)[places[:, :, None], places[:, None, :]].astype(float)
    pooled = measure_hulls(grams, counts, (mixing**2 @ errors)[places], real).distance
    return _OWN_SHARE * distances + (1 - _OWN_SHARE) * pooled


def _contenders(query: Query, ranked: Sequence[Comparison]) -> np.ndarray:
    """The places of those that could be the nearest but for the noise, over the columns of the first."""
    layout = ranked[0].entry.layout
    distances = np.array([each.distance for each in ranked])
    privacy = np.array([each.entry.privacy for each in ranked])
    reach = _CONTENDING * _deviations(query, privacy, len(query.view(layout).mean))
    comparable = np.array([each.entry.layout.compared == layout.compared for each in ranked])
    return np.flatnonzero(comparable & (distances - reach <= np.min(distances + reach)))


def _shrunk(query: Query, contenders: Sequence[Comparison]) -> np.ndarray:
    """With less of the chance in the length of each one's privacy noise.

    About any centre, a squared distance is two squared lengths less twice a product. The noise hardly moves
    the product, but its own length enters the owner's, and varies by more than near owners differ. So the
    owners' lengths are drawn towards their average, as far as noise explains their spread (empirical Bayes).
    """
    view, entries = query.view(contenders[0].entry.layout), [each.entry for each in contenders]
    means = view.shared_part(np.array([np.average(each.means, 0, each.counts) for each in entries]))
    privacy, dimensions = np.array([each.privacy for each in entries]), len(view.mean)
    weights = 1 / (privacy + np.array([1 / sum(each.counts) for each in entries]))
    weights /= weights.sum()
    # Each one's noise is in the centre too.
    added = privacy * (1 - 2 * weights) + weights**2 @ privacy
    lengths = np.square(means - weights @ means).sum(axis=1) / view.blocks - added
    usual = max(weights @ lengths, 1e-9)
    by_noise = (2 * privacy**2 + 4 * privacy * usual) / dimensions
    least = (_LEAST_SPREAD * usual) ** 2
    by_nature = max(np.average((lengths - usual) ** 2 - by_noise, weights=(by_noise + least) ** -2), least)
    chance = (lengths - usual) * by_noise / (by_noise + by_nature)
    estimates = np.array([each.signed for each in contenders]) - chance
    estimates += _LUCK * wobble(dimensions) * np.sqrt(privacy * query.privacy)
    # An estimate may be under zero. This smooth floor keeps the order there.
    floor = _deviations(query, privacy, dimensions).min()
    return (estimates + np.hypot(estimates, 2 * floor)) / 2


def _deviations(query: Query, privacy: np.ndarray, dimensions: int) -> np.ndarray:
    """About how far the noise of owners with this much `privacy` moves their distances."""
    return wobble(dimensions) * (privacy + np.sqrt(privacy * query.privacy)) + 1e-9

"""The summary distance between a query and learnwares. Light to import.

The user's mean is compared with the nearest mix of the owner's class means, so class shares do not matter.
All squared distances are per block: for a table, the average over its columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from learnmart.specs.entries import Entry, Query, mean_noise
from learnmart.specs.hull import nearest_weights

# Needing other class shares than the owner's costs at most this fraction of the distance.
SHIFT_COST = 0.1
# The rest of an owner's noise stays in the distance, since a noisy summary can also be near by luck.
NOISE_FORGIVEN = 0.5
# The worst score on the fewest rows costs this fraction of the distance.
TIE_BREAK = 0.3

# Two class means count as samples of one class when they are within this many times their noise.
SAME_CLASS = {"text": 1.15, "image": 1.5}
_POOLED_MEANS = 128
_OWN_SHARE = 0.05


@dataclass(frozen=True)
class Comparison:
    """How one learnware relates to the query."""

    entry: Entry
    errors: np.ndarray  # each class mean's expected squared error
    weights: np.ndarray  # of the class means, in the nearest mix
    hull: float  # squared distance to that mix
    distance: float  # squared, before ties are broken


def compare(query: Query, entries: Sequence[Entry]) -> list[Comparison]:
    """Compare exactly. Each entry must share a column with the query."""
    if not entries:
        return []
    grams, lengths = [], []
    for entry in entries:
        view = query.view(entry.layout)
        means = view.means_of(entry)
        offsets = means - view.mean
        grams.append(offsets @ offsets.T / view.blocks)
        lengths.append(np.vecdot(means, means) / view.blocks)
    counts = np.array([count for entry in entries for count in entry.counts], dtype=float)
    privacy = np.repeat([entry.privacy_noise for entry in entries], [len(gram) for gram in grams])
    errors = mean_noise(np.concatenate(lengths), counts, privacy, query.space[1])
    spans = _spans(entries)
    return [
        Comparison(entry, errors[span], *measured)
        for entry, span, measured in zip(entries, spans, _measure(grams, counts, errors, spans), strict=True)
    ]


def pool_classes(query: Query, ranked: Sequence[Comparison]) -> list[Comparison]:
    """The same comparisons, with the first ones' distances sharpened by what they tell about each other.

    One owner's class mean is too noisy to show a class that makes up a tenth of the user's rows. Where
    several owners have the same class, the average of their means is not.
    """
    limit = SAME_CLASS.get(query.specification.kind)
    head = ranked[: (np.cumsum([len(each.errors) for each in ranked]) <= _POOLED_MEANS).sum()]
    if limit is None or len(head) < 2:
        return list(ranked)
    entries = [each.entry for each in head]
    offsets = np.concatenate([entry.means for entry in entries]) - query.view(entries[0].layout).mean
    errors = np.maximum(np.concatenate([each.errors for each in head]), 1e-9)
    owners = np.repeat(np.arange(len(head)), [len(each.errors) for each in head])
    gram = (offsets @ offsets.T).astype(float)
    apart = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    same = (apart < limit * (errors[:, None] + errors)) & (owners[:, None] != owners)
    if not same.any():
        return list(ranked)
    mixing = (same | np.eye(len(gram), dtype=bool)) / errors
    mixing /= mixing.sum(axis=1, keepdims=True)
    gram, spans = mixing @ gram @ mixing.T, _spans(entries)
    counts = np.array([count for entry in entries for count in entry.counts], dtype=float)
    pooled = _measure([gram[span, span] for span in spans], counts, mixing**2 @ errors, spans)
    sharpened = [
        replace(each, distance=_OWN_SHARE * each.distance + (1 - _OWN_SHARE) * distance)
        for each, (_, _, distance) in zip(head, pooled, strict=True)
    ]
    return [*sharpened, *ranked[len(head) :]]


def summary_distance(hull: np.ndarray, plain: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The squared distance to the owner's own mean, or to the nearest mix where that is clearly nearer."""
    return np.maximum(np.minimum(plain, (1 + SHIFT_COST) * hull) - NOISE_FORGIVEN * noise, 0)


def break_ties(distances: np.ndarray, handicaps: np.ndarray) -> np.ndarray:
    """Squared distances, a little longer for models with a poor score or few rows."""
    return (distances + 1e-8) * (1 + TIE_BREAK * handicaps)


def _spans(entries: Sequence[Entry]) -> list[slice]:
    ends = np.cumsum([len(entry.counts) for entry in entries]).tolist()
    return [slice(end - len(entry.counts), end) for entry, end in zip(entries, ends, strict=True)]


def _measure(
    grams: Sequence[np.ndarray], counts: np.ndarray, errors: np.ndarray, spans: Sequence[slice]
) -> list[tuple[np.ndarray, float, float]]:
    """For each hull: the nearest mix, the squared distance to it, and the summary distance."""
    starts = [span.start for span in spans]
    shares = counts / np.repeat(np.add.reduceat(counts, starts), [len(gram) for gram in grams])
    weights = nearest_weights(grams)
    hull = np.array([mix @ gram @ mix for mix, gram in zip(weights, grams, strict=True)])
    plain = np.array([shares[span] @ gram @ shares[span] for span, gram in zip(spans, grams, strict=True)])
    distances = summary_distance(hull, plain, np.add.reduceat(shares**2 * errors, starts))
    return list(zip(weights, hull.tolist(), distances.tolist(), strict=True))

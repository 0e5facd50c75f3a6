"""Pass over a first hit that would call the user's classes the other way round from other owners.

Many owners use the same few names, such as 0 and 1. When none has the user's very data, the nearest may have
its names the wrong way round, which no distance shows. The other owners' class means do: they say which
classes the user's mean is made of, and what those are usually called. Light to import.
"""

from collections.abc import Sequence

import numpy as np

from learnmart.search.comparison import Comparison, Pool, pool_means, pooled_head
from learnmart.search.entries import Query
from learnmart.search.verdict import judge

# A hit within this many times the user's sampling noise may have the user's very data.
_EXPLAINED = 1.5
# The hit that takes its place may leave this many times as much unexplained.
_REACH = 5
# Agreement lies between -1 and 1, and less than this either way shows nothing.
_CLEAR = 0.01


def first_hit(query: Query, ranked: Sequence[Comparison], distances: np.ndarray) -> int:
    """The place of the hit that should come first: 0, unless that neither fits nor agrees with others."""
    head = pooled_head(ranked)
    if not query.tolerance.same_class or len(head) < 2:
        return 0
    explained, names = _EXPLAINED * query.view(head[0].entry.layout).noise, {*head[0].entry.classes} - {None}
    if distances[0] <= explained or not any(len(names & {*each.entry.classes}) > 1 for each in head[1:]):
        return 0
    if judge(query, head[0])[0]:
        return 0
    pool = pool_means(query, head)
    labels = np.array([name for each in head for name in each.entry.classes], object)
    if pool is None or not _disputed(pool, labels, names):
        return 0
    agreement = _agreement(pool, labels)
    within_reach = distances[: len(head)] - explained < _REACH * (distances[0] - explained)
    return int(np.argmax(within_reach & (agreement > _CLEAR))) if agreement[0] < -_CLEAR else 0


def _disputed(pool: Pool, labels: np.ndarray, names: set[str | None]) -> bool:
    """Whether another owner gives one of the first learnware's classes the name of another of them."""
    own, other = np.nonzero(pool.same[pool.owners == 0])
    return any(
        theirs != ours and theirs in names for ours, theirs in zip(labels[own], labels[other], strict=True)
    )


def _agreement(pool: Pool, labels: np.ndarray) -> np.ndarray:
    """For each learnware, the covariance over the user's classes of what it would say and their usual names.

    A model is taken to name the nearest of its own class means.
    """
    shares = _nearest_mix(pool.mixing @ pool.gram @ pool.mixing.T)
    present = np.flatnonzero(shares)
    same, shares = pool.same[present], shares[present]
    alike = (labels[:, None] == labels) & np.array([name is not None for name in labels])
    # Adding one keeps the word of a lone owner from counting as much as that of many.
    usual = same.astype(float) @ alike / (same.sum(axis=1, keepdims=True) + 1)
    usual -= shares @ usual
    nearness = 2 * pool.mixing[present] @ pool.gram - pool.gram.diagonal()
    agreement = np.zeros(pool.owners[-1] + 1)
    for owner in range(len(agreement)):
        own = np.flatnonzero(pool.owners == owner)
        gram = pool.gram[np.ix_(own, own)]
        # Half the mean squared distance between its classes.
        spread = (gram.trace() - gram.sum() / len(own)) / max(len(own) - 1, 1)
        said = np.exp((nearness[:, own] - nearness[:, own].max(axis=1, keepdims=True)) / max(spread, 1e-9))
        agreement[owner] = shares @ (np.vecdot(said, usual[:, own]) / said.sum(axis=1))
    return agreement


def _nearest_mix(gram: np.ndarray) -> np.ndarray:
    """As `hull.nearest_weights`, whose pivoting is slow where most vertices nearly coincide."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(gram.astype(float))
    system = np.vstack([np.sqrt(values.clip(0))[:, None] * vectors.T, np.ones(len(gram))])
    weights, _ = nnls(system, np.append(np.zeros(len(gram)), 1), maxiter=50 * len(gram))
    return weights / weights.sum()

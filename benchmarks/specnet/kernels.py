"""Squared MMDs between all users and all owners at once; a search for each would take most of the time."""

from collections.abc import Sequence

import numpy as np

from benchmarks.specnet.protocol import Task
from learnmart.specs.rkme.embedding import Rkme, inner_product


def rkme_distances(users: Sequence[Rkme], owners: Sequence[Rkme]) -> np.ndarray:
    """What `--method rkme` ranks by, as (users, owners)."""
    points = np.concatenate([each.points for each in owners])
    weights = np.concatenate([each.weights for each in owners])
    starts = np.cumsum([0, *(len(each.weights) for each in owners[:-1])])
    lengths = np.vecdot(points, points)
    across = np.array(
        [
            np.add.reduceat(
                user.weights @ _kernel(user.points, points, user.gamma, lengths) * weights, starts
            )
            for user in users
        ]
    )
    own, theirs = (np.array([inner_product(each, each) for each in side]) for side in (users, owners))
    return own[:, None] - 2 * across + theirs


def kernel_mean_distances(
    features: np.ndarray, users: Sequence[Task], owners: Sequence[Task], gamma: float
) -> np.ndarray:
    """The same between the tasks' whole rows, which an RKME approximates, less each user's own term.

    Tasks share their rows, so the kernel is computed once for each two classes.
    """
    asking, offered = _by_class(features, users), _by_class(features, owners)
    distances = np.zeros((len(users), len(owners)))
    for name, (rows, holders, weights) in offered.items():
        for other_rows, askers, other_weights in asking.values():
            across = other_weights @ _kernel(other_rows, rows, gamma) @ weights.T
            distances[np.ix_(askers, holders)] -= 2 * across
        for other, (other_rows, other_holders, other_weights) in offered.items():
            both, here, there = np.intersect1d(holders, other_holders, return_indices=True)
            if len(both) and name <= other:
                own = np.vecdot(weights[here] @ _kernel(rows, other_rows, gamma), other_weights[there])
                distances[:, both] += own if name == other else 2 * own
    return distances


def _by_class(features: np.ndarray, tasks: Sequence[Task]) -> dict[str, tuple[np.ndarray, ...]]:
    """For each class: its rows in use, the tasks that have it, and each row's weight in each of those."""
    held: dict[str, dict[int, np.ndarray]] = {}
    for place, task in enumerate(tasks):
        for name, rows in zip(task.classes, (task.rows[~task.second], task.rows[task.second]), strict=True):
            held.setdefault(name, {})[place] = rows
    found = {}
    for name, holders in held.items():
        used = np.unique(np.concatenate(list(holders.values())))
        weights = np.zeros((len(holders), len(used)), np.float32)
        for line, (place, rows) in zip(weights, holders.items(), strict=True):
            line[np.searchsorted(used, rows)] = 1 / len(tasks[place].rows)
        found[name] = features[used], np.array(list(holders)), weights
    return found


def _kernel(
    first: np.ndarray, second: np.ndarray, gamma: float, lengths: np.ndarray | None = None
) -> np.ndarray:
    exponents = (2 * gamma * first) @ second.T
    exponents -= gamma * np.vecdot(first, first)[:, None]
    exponents -= gamma * (np.vecdot(second, second) if lengths is None else lengths)
    return np.exp(exponents, out=exponents)

"""Which few learnwares, together, explain a user's data. Light to import."""

from collections.abc import Callable, Sequence

import numpy as np

from learnmart.specs.entries import Entry, Query
from learnmart.specs.hull import nearest_weights

MAX_MEMBERS = 5
MIN_WEIGHT = 0.03
# A member must take this fraction off the remaining distance.
_MIN_GAIN = 0.01
_TRIALS = 8


def blend(
    query: Query, first: Entry, near: Sequence[Entry], look: Callable[[np.ndarray], list[Entry]]
) -> list[tuple[int, float]]:
    """Keys and weights, heaviest first. Members join `first` one at a time, whichever helps most.

    `near` are the candidates. `look` finds more of them near a point, here what the members fail to explain.
    """
    view = query.view(first.layout)

    def offsets(entry: Entry) -> np.ndarray:
        return view.means_of(entry) - view.mean

    def solve(teams: list[list[Entry]]) -> list[tuple[np.ndarray, np.ndarray]]:
        stacks = [np.concatenate([offsets(entry) for entry in team]) for team in teams]
        weights = nearest_weights([stack @ stack.T / view.blocks for stack in stacks])
        return [(mix, mix @ stack) for mix, stack in zip(weights, stacks, strict=True)]

    members = [first]
    ((weights, residual),) = solve([members])
    candidates = {entry.key: entry for entry in near}
    while len(members) < MAX_MEMBERS:
        if residual @ residual > 3 * view.noise * view.blocks:
            candidates.update((entry.key, entry) for entry in look(view.mean - residual))
        others = [
            entry
            for entry in candidates.values()
            if entry.layout.compared == first.layout.compared and entry not in members
        ]
        others.sort(key=lambda entry: (-_promise(offsets(entry), residual), entry.key))
        trials = solve([[*members, entry] for entry in others[:_TRIALS]])
        best = min(range(len(trials)), key=lambda at: trials[at][1] @ trials[at][1], default=None)
        if best is None or trials[best][1] @ trials[best][1] >= (1 - _MIN_GAIN) * (residual @ residual):
            break
        members.append(others[best])
        weights, residual = trials[best]

    shares = np.add.reduceat(weights, np.cumsum([0, *(len(entry.counts) for entry in members[:-1])]))
    kept = [at for at in np.argsort(-shares, kind="stable") if shares[at] >= MIN_WEIGHT]
    return [(members[at].key, float(shares[at] / shares[kept].sum())) for at in kept]


def _promise(offsets: np.ndarray, residual: np.ndarray) -> float:
    """How much nearer the mix gets by moving towards each of these class means alone, added up."""
    steps = offsets - residual
    pull = np.maximum(-(steps @ residual), 0)
    return float((pull**2 / np.maximum(np.vecdot(steps, steps), 1e-12)).sum())

"""Which few learnwares, together, explain a user's data. Light to import."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from learnmart.data.schema import Schema
from learnmart.data.tasks import TASKS
from learnmart.encoders.spaces import BLOCK, GAP
from learnmart.search.comparison import Comparison, compare
from learnmart.search.entries import Entry, Layout, Query, View, joint_privacy
from learnmart.search.hull import nearest_weights, vertices
from learnmart.search.verdict import Verdict, explains, judge
from learnmart.specs.specification import Specification
from learnmart.specs.summary import cut

MAX_MEMBERS = 5
MIN_WEIGHT = 0.03
# Beside a learnware that explains the data, others are worth averaging up to this many times as far.
_AS_NEAR = 1.5
# A team that leaves more than this of its distance has found no other source, only noise.
_WORTH_COVERING = 2 / 3
# A further member must take this fraction off the remaining distance.
_MIN_GAIN = 0.01
_TRIALS = 6

Look = Callable[[np.ndarray], list[Entry]]


class Team(NamedTuple):
    """Learnwares, and the mix of all their class means that is nearest to the user's mean."""

    members: list[Entry]
    weights: np.ndarray
    residual: np.ndarray
    distance: float  # squared, less most of the privacy noise


def select_mixture(query: Query, ranked: Sequence[Comparison], look: Look) -> list[tuple[int, float]]:
    """Keys and weights, heaviest first. `look` finds the learnwares near a point, beyond those `ranked`."""
    first = ranked[0]
    if explains(query, first):
        return _equals(query, ranked)
    view, fits = query.view(first.entry.layout), judge(query, first)[0]
    # Looking again costs as much as the search did, and is worth it only when nothing fits.
    members, weights, _, distance = _cover(view, [each.entry for each in ranked], None if fits else look)
    if fits and distance > _WORTH_COVERING * first.hull:
        return _equals(query, ranked)
    shares = np.add.reduceat(weights, np.cumsum([0, *(len(entry.counts) for entry in members[:-1])]))
    kept = [at for at in np.argsort(-shares, kind="stable") if shares[at] >= MIN_WEIGHT]
    return [(members[at].key, float(shares[at] / shares[kept].sum())) for at in kept]


def judge_mixture(query: Specification, members: Sequence[tuple[Specification, Schema]]) -> Verdict:
    """Whether some mix of the members' classes fits the data. Each is a specification and its inputs."""
    for asked, summary in zip(query.by_space(), query.summaries, strict=False):
        own = [(whole.in_space(summary.space), inputs) for whole, inputs in members]
        user = Query(asked)
        entries = [Entry.of(at, each, inputs, None, None) for at, (each, inputs) in enumerate(own) if each]
        if entries := [entry for entry in entries if _compatible(entry, entries[0])]:
            return judge(user, _as_one(user, entries))
    return False, "They have no summary to compare with."


def _as_one(query: Query, entries: list[Entry]) -> Comparison:
    """As if a single learnware had all their classes."""
    first, view = entries[0], query.view(entries[0].layout)
    _, weights, _, distance = _best_team(view, [entries])
    means = np.concatenate([_over(first.layout, entry) for entry in entries])
    joined = replace(first, means=means, counts=sum((entry.counts for entry in entries), ()))
    errors = np.concatenate([each.errors for each in compare(query, entries)])
    added, forgiven = (weights @ joint_privacy(entries, len(view.mean)) @ weights).tolist()
    return Comparison(joined, errors, weights, added, added - forgiven, distance, distance, distance)


def _equals(query: Query, ranked: Sequence[Comparison]) -> list[tuple[int, float]]:
    """The first, and those for the same task that fit about as well, to be averaged."""
    first = ranked[0]
    others = [
        each.entry
        for each in ranked[1 : 2 * MAX_MEMBERS]
        if each.distance <= _AS_NEAR * first.distance
        and _same_question(each.entry, first.entry)
        and judge(query, each)[0]
    ]
    members = [first.entry, *others][:MAX_MEMBERS]
    return [(entry.key, 1 / len(members)) for entry in members]


def _cover(view: View, near: Sequence[Entry], look: Look | None) -> Team:
    """Members join the nearest learnware one by one, each time whichever helps most."""
    first, candidates = near[0], dict.fromkeys(near)
    team = _best_team(view, [[first]])
    while len(team.members) < MAX_MEMBERS:
        if look is not None:
            # The nearest may all repeat one part of the data, so look also where the members fall short.
            candidates.update(dict.fromkeys(look(view.mean - team.residual)))
        others = [entry for entry in candidates if _compatible(entry, first) and entry not in team.members]
        if not others:
            break
        promising = np.argsort(-_promise(view, others, team.residual), kind="stable")[:_TRIALS]
        larger = _best_team(view, [[*team.members, others[at]] for at in promising])
        if larger.distance >= team.distance - _MIN_GAIN * abs(team.distance):
            break
        team = larger
    return team


def _same_question(entry: Entry, first: Entry) -> bool:
    """Classifiers must share a class. Those whose classes were too small to name cannot show that they do."""
    shared = {*entry.classes} & {*first.classes} - {None}
    return _mixable(entry, first) and (bool(shared) or not TASKS[first.task].has_classes)


def _mixable(entry: Entry, first: Entry) -> bool:
    return entry.task == first.task and not TASKS[first.task].independent


def _compatible(entry: Entry, first: Entry) -> bool:
    return _mixable(entry, first) and (
        entry.layout is first.layout
        or {need.key for need in entry.layout.needs} >= set(first.layout.compared)
    )


def _offsets(view: View, entries: Sequence[Entry]) -> np.ndarray:
    return view.shared_part(np.concatenate([_over(view.layout, entry) for entry in entries])) - view.mean


def _over(layout: Layout, entry: Entry) -> np.ndarray:
    """The entry's means over another's columns, with gaps again in those that its owner left empty."""
    if entry.layout.compared == layout.compared:
        return entry.means
    places = {key: place for place, key in enumerate(entry.layout.compared)}
    gaps = np.tile(np.eye(BLOCK, dtype=np.float32)[GAP], (len(entry.means), 1))
    return cut(np.hstack([entry.means, gaps]), np.array([places.get(key, -1) for key in layout.compared]))


def _best_team(view: View, teams: list[list[Entry]]) -> Team:
    """The team whose joint hull is nearest, the nearest mix of its means, and what that leaves over."""
    stacks = [_offsets(view, team) for team in teams]
    real = vertices(np.array([len(stack) for stack in stacks]))
    grams = np.zeros((*real.shape, real.shape[1]))
    for gram, stack, team in zip(grams, stacks, teams, strict=True):
        gram[: len(stack), : len(stack)] = (
            stack @ stack.T / view.blocks - view.forgiven - joint_privacy(team, len(view.mean))[1]
        )
    weights = nearest_weights(grams, real)
    distances = np.einsum("na,nab,nb->n", weights, grams, weights)
    best = int(distances.argmin())
    mix = weights[best, real[best]]
    return Team(teams[best], mix, (mix @ stacks[best]).astype(np.float32), float(distances[best]))


def _promise(view: View, entries: Sequence[Entry], residual: np.ndarray) -> np.ndarray:
    """How much nearer the mix gets by moving towards each of an entry's class means alone, added up."""
    steps = _offsets(view, entries) - residual
    gains = np.maximum(-(steps @ residual), 0) ** 2 / np.maximum(np.vecdot(steps, steps), 1e-12)
    return np.add.reduceat(gains, np.cumsum([0, *(len(entry.counts) for entry in entries[:-1])]))

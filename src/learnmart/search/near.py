"""Table learnwares whose columns only almost match the query's. Light to import.

A fast pass scores every learnware by its columns' best likeness to any of the user's, in name and in values.
A mapping is then proposed for the first few.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from learnmart.data.schema import Column, name_key
from learnmart.mapping.names import meaning_of, words_of
from learnmart.mapping.profiles import Profile
from learnmart.mapping.proposal import Proposal, propose
from learnmart.search.entries import Entry, Query

MAX_NEAR = 50
_SPARE = 5
_CELLS_AT_ONCE = 2**18
# The squared distance between two blocks at which their values count as half alike.
_HALF_ALIKE = 0.03
# Abbreviations mostly keep a word's first letters.
_STEM = 3


class NearMatch(NamedTuple):
    """`distance` is the share of the model's importance that is absent, plus a usual column's distance."""

    key: int
    distance: float
    proposal: Proposal
    runs: bool  # as it is


class _Columns(NamedTuple):
    """Of one learnware, or of all of them end to end."""

    names: np.ndarray  # places in the index's list of names
    blocks: np.ndarray
    importance: np.ndarray


class NearIndex:
    """The columns of a fixed set of entries. It takes over what an `earlier` index knew of them."""

    def __init__(self, entries: Iterable[Entry], earlier: "NearIndex | None" = None) -> None:
        self._entries = [entry for entry in entries if entry.layout.compared]
        self._names: dict[str, int] = dict(earlier._names) if earlier else {}
        known = earlier._each if earlier else {}
        self._each: dict[Entry, _Columns] = {
            each: known.get(each) or self._columns(each) for each in self._entries
        }
        if self._entries:
            self._all = _Columns(*map(np.concatenate, zip(*self._each.values(), strict=True)))
            self._starts = np.cumsum([0, *(len(each.names) for each in self._each.values())])[:-1]
            self._keys = np.array([entry.key for entry in self._entries])
            self._terms: dict[str, int] = {}
            self._named = _term_matrix(list(self._names), self._terms, grow=True)

    def search(self, query: Query, k: int, allowed: np.ndarray | None) -> list[NearMatch]:
        """The `k` nearest learnwares of the user's subject that need a mapping."""
        if not self._entries:
            return []
        user = Profile.of(query.specification)
        scores = self._scores(user)
        order = np.lexsort((self._keys, -scores))
        order = order if allowed is None else order[np.isin(self._keys[order], allowed)]
        found = (
            _near_match(self._entries[at], query, user) for at in order[: min(k, MAX_NEAR) + _SPARE].tolist()
        )
        near = [each for each in found if each.proposal.related and each.proposal.guesses]
        return sorted(near, key=lambda each: each.distance)[:k]

    def _columns(self, entry: Entry) -> _Columns:
        profile = _profile(entry)
        names = [self._names.setdefault(name, len(self._names)) for name in entry.layout.names]
        return _Columns(np.array(names), profile.blocks.astype(np.float32), profile.importance)

    def _scores(self, user: Profile) -> np.ndarray:
        theirs = _term_matrix([column.name for column in user.columns], self._terms, grow=False).T.tocsr()
        blocks = user.blocks.astype(np.float32)
        lengths, best = np.square(blocks).sum(axis=1), np.empty(len(self._all.names), np.float32)
        alike = (self._named @ theirs).power(2)
        step = max(_CELLS_AT_ONCE // len(blocks), 1)
        for part in (slice(start, start + step) for start in range(0, len(best), step)):
            ours = self._all.blocks[part]
            apart = np.einsum("ij,ij->i", ours, ours) + lengths[:, None] - 2 * blocks @ ours.T
            likeness = _HALF_ALIKE / (_HALF_ALIKE + apart)
            named = alike[self._all.names[part]].tocoo()
            likeness[named.col, named.row] += named.data
            best[part] = likeness.max(axis=0)
        return np.add.reduceat(best * self._all.importance, self._starts)


def _term_matrix(names: Sequence[str], terms: dict[str, int], *, grow: bool) -> Any:
    """A sparse row for each name, of length one over all its terms, including any that `terms` lacks."""
    from scipy import sparse

    places, values, ends = [], [], [0]
    for name in names:
        own = {term for word in words_of(name) for term in (meaning_of(word), f"{word[:_STEM]}.")}
        held = [terms.setdefault(term, len(terms)) for term in own if grow or term in terms]
        places += held
        values += [1 / math.sqrt(len(own) or 1)] * len(held)
        ends.append(len(places))
    return sparse.csr_array((np.array(values, np.float32), places, ends), shape=(len(names), len(terms) or 1))


def _profile(entry: Entry) -> Profile:
    types = {need.key: need.type for need in entry.layout.needs}
    pairs = zip(entry.layout.compared, entry.layout.names, strict=True)
    columns = tuple(Column.model_construct(name=name, type=types.get(key, "category")) for key, name in pairs)
    return Profile.of_means(columns, entry.means, entry.counts, entry.privacy_noise)


def _near_match(entry: Entry, query: Query, user: Profile) -> NearMatch:
    needs = tuple(Column(name=need.name, type=need.type) for need in entry.layout.needs)
    owner = _profile(entry).over(needs)
    proposal = propose(owner, user)
    # Columns whose values the mapping may change cannot be compared as they are.
    unsettled = {each.rule.column for each in proposal.guesses if each.rule.converts or not each.sure}
    mapping = proposal.mapping
    apart = [
        np.square(block - user.blocks[user.places[name_key(mapping.rule(column.name).source)]]).sum()
        for block, column in zip(owner.blocks, needs, strict=True)
        if column.name not in unsettled
    ]
    distance = 1 - proposal.present + float(np.median(apart or [query.tolerance.related]))
    return NearMatch(entry.key, distance, proposal, not query.view(entry.layout).lacking)

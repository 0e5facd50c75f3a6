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
from learnmart.search.mapped import mapped
from learnmart.search.segments import Segment, entries_at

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
    """Of a segment's learnwares, end to end."""

    names: np.ndarray  # places in the index's list of names
    blocks: np.ndarray
    importance: np.ndarray
    starts: np.ndarray  # of each learnware's


class NearIndex:
    """The columns of a fixed set of segments. It takes over what an `earlier` index knew of them."""

    def __init__(self, segments: Iterable[Segment], earlier: "NearIndex | None" = None) -> None:
        self._names: dict[str, int] = dict(earlier._names) if earlier else {}
        known = earlier._columns if earlier else {}
        self._columns: dict[Segment, _Columns] = {
            each: known.get(each) or self._columns_of(each)
            for each in segments
            if each.entries[0].layout.compared
        }
        if self._columns:
            self._terms: dict[str, int] = {}
            self._named = _term_matrix(list(self._names), self._terms, grow=True)

    def search(self, query: Query, k: int, allowed: np.ndarray | None) -> list[NearMatch]:
        """The `k` nearest learnwares of the user's subject that need a mapping."""
        if not self._columns:
            return []
        user, segments = Profile.of(query.specification), list(self._columns)
        theirs = _term_matrix([column.name for column in user.columns], self._terms, grow=False).T.tocsr()
        alike, blocks = (self._named @ theirs).power(2), user.blocks.astype(np.float32)
        scores = np.concatenate([_scores(each, blocks, alike) for each in self._columns.values()])
        keys = np.concatenate([each.keys for each in segments])
        present = np.concatenate([each.alive for each in segments])
        present = present if allowed is None else present & np.isin(keys, allowed)
        order = np.lexsort((keys, -scores))
        first = entries_at(segments, order[present[order]][: min(k, MAX_NEAR) + _SPARE])
        found = (_near_match(entry, query, user) for entry in first)
        near = [each for each in found if each.proposal.related and each.proposal.guesses]
        return sorted(near, key=lambda each: each.distance)[:k]

    def _columns_of(self, segment: Segment) -> _Columns:
        names: list[int] = []
        blocks, importance, starts = [], [], []
        for entry in segment.entries:
            profile = _profile(entry)
            starts.append(len(names))
            names += [self._names.setdefault(name, len(self._names)) for name in entry.layout.names]
            blocks.append(profile.blocks.astype(np.float32))
            importance.append(profile.importance.astype(np.float32))
        values = [np.concatenate(blocks), np.concatenate(importance)]
        values = mapped(values) if segment.is_large else values
        return _Columns(np.array(names, np.int32), values[0], values[1], np.array(starts))


def _scores(columns: _Columns, blocks: np.ndarray, alike: Any) -> np.ndarray:
    """Each learnware's score, given the user's blocks and how alike each name is to each of the user's."""
    lengths, best = np.square(blocks).sum(axis=1), np.empty(len(columns.names))
    step = max(_CELLS_AT_ONCE // len(blocks), 1)
    for part in (slice(start, start + step) for start in range(0, len(best), step)):
        ours = columns.blocks[part]
        apart = np.einsum("ij,ij->i", ours, ours) + lengths[:, None] - 2 * blocks @ ours.T
        likeness = _HALF_ALIKE / (_HALF_ALIKE + apart)
        named = alike[columns.names[part]].tocoo()
        likeness[named.col, named.row] += named.data
        best[part] = likeness.max(axis=0)
    return np.add.reduceat(best * columns.importance, columns.starts)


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
    return Profile.of_means(columns, entry.means, entry.counts, entry.noise)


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

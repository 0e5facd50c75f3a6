"""Rank learnwares by their specifications, in memory. Light to import."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from learnmart.data.schema import Schema
from learnmart.errors import UsageError
from learnmart.search.comparison import Comparison, compare
from learnmart.search.entries import Entry, Query
from learnmart.search.mixture_selection import select_mixture
from learnmart.search.near import NearIndex, NearMatch
from learnmart.search.ranked import Ranked, Trust, merge, rank
from learnmart.search.scan import Scan, SegmentList
from learnmart.search.segments import Segment
from learnmart.search.sharpening import POOLED_MEANS
from learnmart.search.single_part import by_rkme, by_specnet, nearest
from learnmart.search.verdict import judge
from learnmart.specs.rkme.embedding import Rkme, similarity
from learnmart.specs.specification import Specification
from learnmart.specs.specnet.fusion import Calibration

Method = Literal["auto", "specnet", "summary", "rkme"]

MAX_LEFT_OUT = 5
# How many more than asked for are compared exactly, without SpecNet and with it.
_SPARE, _SPARE_FOR_FUSION = 15, 120
_MIXTURE_CANDIDATES = 25
_RAW_SIMILARITY_FITS = 0.9


class Match(NamedTuple):
    """A learnware that can run on the user's data."""

    key: int
    distance: float
    fits: bool
    reason: str


@dataclass(frozen=True)
class Ranking:
    """Matches, best first, and the close learnwares that lack columns, with those columns' names."""

    matches: list[Match]
    left_out: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)
    _select: Callable[[], list[tuple[int, float]]] = field(default=list, repr=False, compare=False)

    @cached_property
    def mixture(self) -> list[tuple[int, float]]:
        """Up to five keys that together explain the user's data, with weights. Found when first read."""
        return self._select()


class SpecIndex:
    """Specifications under integer keys. Any thread may change or search it."""

    def __init__(self) -> None:
        # A learnware has an entry in each of its spaces, in the order that it prefers them.
        self._homes: dict[int, tuple[SegmentList, ...]] = {}
        self._distinct_homes: dict[tuple[SegmentList, ...], tuple[SegmentList, ...]] = {}
        # By space, then by the number of classes and the spaces that the entries prefer to this one.
        self._lists: dict[tuple[str, int], dict[tuple[int, frozenset[str]], SegmentList]] = {}
        self._near, self._near_is_stale = NearIndex([]), False
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._homes)

    def add(
        self,
        key: int,
        specification: Specification,
        *,
        needs: Schema | None = None,
        score: float | None = None,
        rows: int | None = None,
    ) -> None:
        """Index a learnware, in place of any with this key.

        `needs` are the model's inputs. Its held-out `score`, from 0 to 1, and its `rows` break near ties.
        """
        if specification.summary is None:
            raise UsageError("A learnware's specification needs a summary. Make it from the model's data.")
        entries = [
            Entry.of(key, each, needs or each.inputs, score, rows) for each in specification.by_space()
        ]
        with self._lock:
            self._forget(key)
            homes = tuple(self._homes_for(entries))
            self._homes[key] = self._distinct_homes.setdefault(homes, homes)
            for entry, segments in zip(entries, homes, strict=True):
                segments.add(entry)

    def remove(self, key: int) -> None:
        """Forget a learnware, if it is there."""
        with self._lock:
            self._forget(key)

    def search(
        self,
        query: Specification,
        k: int = 10,
        *,
        allowed: np.ndarray | None = None,
        method: Method = "auto",
        calibrations: Mapping[str, Calibration] | None = None,
    ) -> Ranking:
        """The `k` nearest learnwares that can run on the query's data, among the `allowed` keys.

        A fast pass shortlists and the shortlist is compared exactly. Each learnware is compared in the
        first of its spaces that the query has too.
        """
        _check(query, method)
        if query.summary is None:
            assert query.rkme is not None
            return _search_raw(query.rkme, self._entries(allowed), k)
        users, calibrations = [Query(each) for each in query.by_space()], calibrations or {}
        scans = [(user, scan) for user in users if (scan := self._scan(user, users, allowed))]
        if not scans:
            return Ranking([])
        if method in ("specnet", "rkme") and any(scan.nearest(1) for _, scan in scans):
            # These distances do not depend on the summary's space, so one list holds all the learnwares.
            ranked = _by_part(users, self._entries(allowed), method, k, calibrations)
        else:
            trust = _trust(query, calibrations) if method == "auto" else None
            found = [rank(user, _shortlist(user, scan, k, trust), trust) for user, scan in scans]
            ranked = self._merged([each for each in found if each], k, trust)
        matches = [Match(each.entry.key, distance, *judge(user, each)) for user, each, distance in ranked[:k]]

        user, scan = next((each for each in scans if ranked and each[0] is ranked[0].user), scans[0])
        near = [each.comparison for each in ranked if each.user is user]
        left_out = _left_out(user, scan.nearest(4 * MAX_LEFT_OUT, runnable=False), near[:1])
        return Ranking(matches, left_out, lambda: _mixture(user, near, scan.segments, allowed))

    def near(
        self, query: Specification, k: int = 10, *, allowed: np.ndarray | None = None
    ) -> list[NearMatch]:
        """The `k` nearest table learnwares that would suit the query better, or at all, through a mapping."""
        if query.kind != "table" or query.summary is None:
            return []
        with self._lock:
            if self._near_is_stale:
                self._near = NearIndex(self._segments(), self._near)
            near, self._near_is_stale = self._near, False
        return near.search(Query(query), k, allowed)

    def segments(self) -> list[Segment]:
        """All that the index holds, as it holds it."""
        with self._lock:
            return self._segments()

    def _segments(self) -> list[Segment]:
        """In such an order that each learnware's entries come as it prefers them."""
        lists = [(len(group[1]), each) for space in self._lists.values() for group, each in space.items()]
        return [one for _, each in sorted(lists, key=lambda pair: pair[0]) for one in each.segments()]

    def _scan(self, user: Query, users: Sequence[Query], allowed: np.ndarray | None) -> Scan | None:
        offered = {each.space[0] for each in users}
        with self._lock:
            lists = self._lists.get(user.space, {}).items()
            segments = [
                one for (_, preferred), each in lists if not preferred & offered for one in each.segments()
            ]
        return Scan(segments, user, allowed) if segments else None

    def _merged(self, rankings: Sequence[list[Ranked]], k: int, trust: Trust | None) -> list[Ranked]:
        if len(rankings) < 2:
            return rankings[0] if rankings else []
        heads = [ranking[: k + _MIXTURE_CANDIDATES] for ranking in rankings]
        keys = [each.comparison.entry.key for head in heads for each in head]
        with self._lock:
            entries = {key: [each.get(key) for each in self._homes.get(key, ())] for key in keys}
        return merge(heads, entries, trust)

    def _forget(self, key: int) -> None:
        self._near_is_stale = True
        for segments in self._homes.pop(key, ()):
            segments.remove(key)

    def _homes_for(self, entries: Sequence[Entry]) -> Iterator[SegmentList]:
        for place, entry in enumerate(entries):
            group = len(entry.counts), frozenset(earlier.space[0] for earlier in entries[:place])
            yield self._lists.setdefault(entry.space, {}).setdefault(group, SegmentList())

    def _entries(self, allowed: np.ndarray | None) -> list[Entry]:
        """Those with a part other than the summary."""
        keys = None if allowed is None else set(allowed.tolist())
        entries = (entry for segment in self.segments() for entry in segment.living())
        return [
            each for each in entries if (each.specnet or each.rkme) and (keys is None or each.key in keys)
        ]


def _by_part(
    users: Sequence[Query], entries: Sequence[Entry], method: Method, k: int, preferred: Mapping[str, object]
) -> list[Ranked]:
    query, by_space = users[0].specification, {user.space: user for user in users}

    def runs(entry: Entry) -> bool:
        user = by_space.get(entry.space)
        return user is not None and not (view := user.view(entry.layout)).lacking and view.blocks > 0

    entries = list(filter(runs, entries))
    if method == "rkme":
        assert query.rkme is not None
        options = [by_rkme(entries, query.rkme, users[0])]
        advice = "an RKME. Owners add one when they publish; or search by the summary."
    else:
        spaces = sorted(query.specnet, key=lambda space: space not in preferred)
        options = [by_specnet(entries, space, np.array(query.specnet[space], np.float32)) for space in spaces]
        advice = "a vector in your SpecNet space. Owners can add one; or search by the summary."
    for distances in options:
        if found := [(by_space[entry.space], entry, at) for entry, at in nearest(entries, distances, k)]:
            return [Ranked(user, compare(user, [entry])[0], distance) for user, entry, distance in found]
    raise UsageError(f"No learnware that can run on your data has {advice}")


def _search_raw(rkme: Rkme, entries: Sequence[Entry], k: int) -> Ranking:
    matches = []
    for entry, distance in nearest(entries, by_rkme(entries, rkme, None), k):
        assert entry.rkme is not None
        alike = similarity(rkme, entry.rkme)
        fits = alike >= _RAW_SIMILARITY_FITS
        reason = f"Your values {'resemble' if fits else 'differ from'} the owner's, column for column"
        matches.append(Match(entry.key, distance, fits, f"{reason} (similarity {alike:.2f})."))
    return Ranking(matches)


def _check(query: Specification, method: Method) -> None:
    if method == "summary" and query.summary is None:
        raise UsageError("Your specification has no summary. Search with method 'rkme', or with the data.")
    if method == "rkme" and query.rkme is None:
        raise UsageError("Your specification has no RKME. Make it with one, or search by the summary.")
    if method == "specnet" and not query.specnet:
        raise UsageError(
            "Your specification has no SpecNet vector: that takes a generator for this data in the market "
            "and enough rows: about 2,000 with noise. Train one with `learnmart specnet train`, or search by "
            "the summary."
        )


def _trust(query: Specification, calibrations: Mapping[str, Calibration]) -> Trust | None:
    """The SpecNet space with the most say for this query: its name, the query's vector and its weight."""
    vectors = {space: np.array(query.specnet[space]) for space in calibrations if space in query.specnet}
    options = [(space, own, calibrations[space].weight(own, query.rows)) for space, own in vectors.items()]
    return max((each for each in options if each[2] > 0), key=lambda each: each[2], default=None)


def shortlist_length(classes: Sequence[int], k: int, *, fused: bool) -> int:
    """How many of the nearest by the fast pass are compared exactly, given their numbers of classes."""
    if fused:
        return k + _SPARE_FOR_FUSION
    return max(k, int((np.cumsum(classes) <= POOLED_MEANS).sum())) + _SPARE


def _shortlist(user: Query, scan: Scan, k: int, trust: Trust | None) -> list[Entry]:
    if trust is not None:
        return scan.nearest(k + _SPARE_FOR_FUSION)
    if not user.tolerance.same_class:
        return scan.nearest(k + _SPARE)
    entries = scan.nearest(k + _SPARE + POOLED_MEANS)
    return entries[: shortlist_length([len(entry.counts) for entry in entries], k, fused=False)]


def _left_out(
    user: Query, entries: list[Entry], best: Sequence[Comparison]
) -> list[tuple[int, tuple[str, ...]]]:
    """Those with most of their columns that fit, or beat the best match; any if nothing matched."""
    close = []
    for each in sorted(compare(user, entries), key=lambda each: (each.distance, each.entry.key)):
        view = user.view(each.entry.layout)
        mostly_there = 2 * len(view.lacking) <= len(each.entry.layout.needs)
        if not best or (mostly_there and (each.distance < best[0].distance or judge(user, each)[0])):
            close.append((each.entry.key, view.lacking))
    return close[:MAX_LEFT_OUT]


def _mixture(
    user: Query, ranked: Sequence[Comparison], segments: Sequence[Segment], allowed: np.ndarray | None
) -> list[tuple[int, float]]:
    # A mixture routes rows by its members' class means, which an inferred specification only guesses.
    ranked = [each for each in ranked if not each.entry.inferred]
    if not ranked:
        return []
    first = ranked[0].entry

    def look(point: np.ndarray) -> list[Entry]:
        found = Scan(segments, user.moved(first.layout, point), allowed).nearest(_MIXTURE_CANDIDATES)
        return [entry for entry in found if not entry.inferred]

    return select_mixture(user, ranked[:_MIXTURE_CANDIDATES], look)

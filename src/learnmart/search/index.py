"""Rank learnwares by their specifications, in memory. Light to import."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from learnmart.data.schema import Schema
from learnmart.errors import UsageError
from learnmart.search.comparison import (
    POOLED_MEANS,
    SAME_CLASS,
    Comparison,
    break_ties,
    compare,
    pooled_distances,
)
from learnmart.search.entries import Entry, Query
from learnmart.search.mixture_selection import blend
from learnmart.search.parts import Parts, vector_of
from learnmart.search.scan import Scan, Shelf
from learnmart.search.segments import Page
from learnmart.search.verdict import judge
from learnmart.specs.rkme.embedding import Rkme
from learnmart.specs.specification import Specification
from learnmart.specs.specnet.fusion import Calibration, fuse, specnet_distances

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
    _blend: Callable[[], list[tuple[int, float]]] = field(default=list, repr=False, compare=False)

    @cached_property
    def mixture(self) -> list[tuple[int, float]]:
        """Up to five keys that together explain the user's data, with weights. Found when first read."""
        return self._blend()


class SpecIndex:
    """Specifications under integer keys. Any thread may change or search it."""

    def __init__(self) -> None:
        self._entries: dict[int, Entry] = {}
        self._shelves: dict[tuple[str, int], dict[int, Shelf]] = {}
        self._parts: Parts | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: int) -> bool:
        return key in self._entries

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
        entry = Entry.of(key, specification, needs or specification.inputs, score, rows)
        with self._lock:
            self._forget(key)
            self._entries[key] = entry
            self._shelves.setdefault(entry.space, {}).setdefault(len(entry.counts), Shelf()).add(entry)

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
        exhaustive: bool = False,
    ) -> Ranking:
        """The `k` nearest learnwares that can run on the query's data, among the `allowed` keys.

        A fast pass shortlists and the shortlist is compared exactly; `exhaustive` compares them all.
        """
        _check(query, k, method)
        if query.summary is None:
            assert query.rkme is not None
            return self._search_raw(query.rkme, k, allowed)
        user, calibrations = Query(query), calibrations or {}
        with self._lock:
            pages = [page for shelf in self._shelves.get(user.space, {}).values() for page in shelf.pages()]
        if not pages:
            return Ranking([])
        scan = Scan(pages, user, allowed)
        if method in ("specnet", "rkme") and scan.nearest(1):
            ranked, distances = self._by_part(user, method, k, allowed, calibrations)
        else:
            trust = _trust(query, calibrations) if method == "auto" else None
            entries = scan.nearest(None) if exhaustive else _shortlist(user, scan, k, trust)
            ranked, distances = _by_summary(user, entries, trust)
        matches = [
            Match(each.entry.key, distance, *judge(user, each))
            for each, distance in zip(ranked[:k], distances[:k].tolist(), strict=True)
        ]
        left_out = _left_out(user, scan.nearest(4 * MAX_LEFT_OUT, runnable=False), ranked[:1])
        return Ranking(matches, left_out, lambda: _mixture(user, ranked, pages, allowed))

    def _forget(self, key: int) -> None:
        self._parts = None
        if (entry := self._entries.pop(key, None)) is not None:
            self._shelves[entry.space][len(entry.counts)].remove(key)

    def _optional_parts(self) -> Parts:
        with self._lock:
            self._parts = self._parts or Parts(self._entries.values())
            return self._parts

    def _by_part(
        self, user: Query, method: Method, k: int, allowed: np.ndarray | None, preferred: Mapping[str, object]
    ) -> tuple[list[Comparison], np.ndarray]:
        parts, query = self._optional_parts(), user.specification
        if method == "rkme":
            assert query.rkme is not None
            options = [parts.by_rkme(query.rkme, user)[:2]]
            advice = "an RKME. Owners add one when they publish; or search by the summary."
        else:
            spaces = sorted(query.specnet, key=lambda space: space not in preferred)
            options = [
                parts.by_specnet(space, np.array(query.specnet[space], np.float32)) for space in spaces
            ]
            advice = "a vector in your SpecNet space. Owners can add one; or search by the summary."
        for entries, distances in options:
            if places := _first(entries, distances, k, allowed, lambda entry: _runs(user, entry)):
                return compare(user, [entries[at] for at in places]), distances[places]
        raise UsageError(f"No learnware that can run on your data has {advice}")

    def _search_raw(self, rkme: Rkme, k: int, allowed: np.ndarray | None) -> Ranking:
        entries, distances, similarities = self._optional_parts().by_rkme(rkme, None)
        matches = []
        for at in _first(entries, distances, k, allowed, lambda _: True):
            fits = bool(similarities[at] >= _RAW_SIMILARITY_FITS)
            reason = f"Your values {'resemble' if fits else 'differ from'} the owner's, column for column"
            matches.append(
                Match(
                    entries[at].key,
                    float(distances[at]),
                    fits,
                    f"{reason} (similarity {similarities[at]:.2f}).",
                )
            )
        return Ranking(matches)


Trust = tuple[str, np.ndarray, float]


def _check(query: Specification, k: int, method: Method) -> None:
    if k < 1:
        raise UsageError(f"Ask for at least one learnware, not {k}.")
    if method not in get_args(Method):
        raise UsageError(f"There is no search method {method!r}. Choose from {', '.join(get_args(Method))}.")
    if method == "summary" and query.summary is None:
        raise UsageError("Your specification has no summary. Search with method 'rkme', or with the data.")
    if method == "rkme" and query.rkme is None:
        raise UsageError("Your specification has no RKME. Make it with one, or search by the summary.")
    if method == "specnet" and not query.specnet:
        raise UsageError(
            "Your specification has no SpecNet vector: that takes a generator for this data in the market, "
            "enough rows and no epsilon. Train one with `learnmart specnet train`, or search by the summary."
        )


def _trust(query: Specification, calibrations: Mapping[str, Calibration]) -> Trust | None:
    """The SpecNet space with the most say for this query: its name, the query's vector and its weight."""
    vectors = {space: np.array(query.specnet[space]) for space in calibrations if space in query.specnet}
    options = [(space, vector, calibrations[space].weight(vector)) for space, vector in vectors.items()]
    return max((each for each in options if each[2] > 0), key=lambda each: each[2], default=None)


def _shortlist(user: Query, scan: Scan, k: int, trust: Trust | None) -> list[Entry]:
    if trust is not None:
        return scan.nearest(k + _SPARE_FOR_FUSION)
    if user.specification.kind not in SAME_CLASS:
        return scan.nearest(k + _SPARE)
    entries = scan.nearest(k + _SPARE + POOLED_MEANS)
    pooled = int((np.cumsum([len(entry.counts) for entry in entries]) <= POOLED_MEANS).sum())
    return entries[: max(k, pooled) + _SPARE]


def _by_summary(
    user: Query, entries: list[Entry], trust: Trust | None
) -> tuple[list[Comparison], np.ndarray]:
    compared = compare(user, entries)
    compared = _sorted(compared, np.array([each.distance for each in compared]))[0]
    distances = pooled_distances(user, compared)
    if trust is not None:
        space, vector, weight = trust
        absent = np.full(len(vector), np.nan)
        held = [absent if (own := vector_of(each.entry, space, vector)) is None else own for each in compared]
        distances = fuse(distances, specnet_distances(vector, np.reshape(held, (-1, len(vector)))), weight)
    return _sorted(compared, distances)


def _sorted(compared: Sequence[Comparison], distances: np.ndarray) -> tuple[list[Comparison], np.ndarray]:
    distances = break_ties(distances, np.array([each.entry.handicap for each in compared]))
    order = np.lexsort((np.array([each.entry.key for each in compared]), distances))
    return [compared[at] for at in order.tolist()], distances[order]


def _runs(user: Query, entry: Entry) -> bool:
    return entry.space == user.space and not (view := user.view(entry.layout)).lacking and view.blocks > 0


def _first(
    entries: Sequence[Entry],
    distances: np.ndarray,
    k: int,
    allowed: np.ndarray | None,
    accept: Callable[[Entry], bool],
) -> list[int]:
    keys = np.array([entry.key for entry in entries], np.int64)
    order = np.lexsort((keys, distances))
    places: list[int] = []
    for at in order if allowed is None else order[np.isin(keys[order], allowed)]:
        if len(places) == k:
            break
        if accept(entries[at]):
            places.append(int(at))
    return places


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
    user: Query, ranked: Sequence[Comparison], pages: Sequence[Page], allowed: np.ndarray | None
) -> list[tuple[int, float]]:
    if not ranked:
        return []
    first = ranked[0].entry

    def look(point: np.ndarray) -> list[Entry]:
        return Scan(pages, user.moved(first.layout, point), allowed).nearest(_MIXTURE_CANDIDATES)

    return blend(user, ranked[:_MIXTURE_CANDIDATES], look)

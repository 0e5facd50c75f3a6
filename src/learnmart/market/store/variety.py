"""A search that one name, or one model under many names, cannot fill. Light to import."""

import functools
from collections.abc import Callable, Sequence

from learnmart.errors import FormatError, NotFoundError
from learnmart.market.protocol import MAX_HITS, Backend, Hit, Member, Reference, SearchRequest, SearchResult
from learnmart.market.store.chance import no_better_than_chance
from learnmart.market.store.ranking import Ranker
from learnmart.models.format.manifest import Score
from learnmart.specs.specification import Specification

FIRST_DEPTH, DEEPER = 2, 5
"""The plain search first goes this many times as deep as `k`, and then this many times deeper each time."""
AS_NEAR = 1.25
"""Of versions that do not fit, a newer one may lie this many times further off and still be taken."""


def varied_search(market: Backend, ranker: Ranker, request: SearchRequest) -> SearchResult:
    """The ranker's hits with each name and each model once, and those no better than chance last."""

    @functools.cache
    def newest(name: str) -> str | None:
        try:
            return market.listing(Reference(name)).ref
        except NotFoundError:  # yanked since the search
            return None

    @functools.cache
    def guesses(score: Score, classes: int, specification: str) -> bool:
        try:
            return no_better_than_chance(score, classes, Specification.from_bytes(market.blob(specification)))
        except (NotFoundError, FormatError):
            return False

    def by_chance(hit: Hit) -> bool:
        return hit.score is not None and guesses(hit.score, len(hit.classes), hit.specification)

    k, depth = request.k, min(FIRST_DEPTH * request.k, MAX_HITS)
    first = result = ranker.search(request._replace(k=depth))
    while True:
        hits = _choose(result.hits, k, by_chance)
        if len(result.hits) < depth or depth == MAX_HITS:
            break
        # Versions of the same data lie side by side, oldest first, so the newest may be just out of sight.
        cut_off = any(_as_near(result.hits[-1], hit) and newest(hit.name) != hit.ref for hit in hits)
        if len(hits) == k and not hits[-1].chance and not cut_off:
            break
        depth = min(DEEPER * depth, MAX_HITS)
        result = ranker.search(request._replace(k=depth, mixture=False))
    marked = [
        hit if newest(hit.name) == hit.ref else hit.model_copy(update={"superseded_by": newest(hit.name)})
        for hit in hits
    ]
    named = {hit.name for hit in hits}
    left_out = {Reference.parse(each.ref).name: each for each in first.left_out}
    kept = tuple(each for name, each in left_out.items() if name not in named)
    members = _members(first.mixture, result.hits, hits, by_chance)
    return first.model_copy(update={"hits": tuple(marked), "left_out": kept, "mixture": members})


def _members(
    mixture: Sequence[Member], ranked: Sequence[Hit], chosen: Sequence[Hit], by_chance: Callable[[Hit], bool]
) -> tuple[Member, ...]:
    """The mixture less any guessers, with each hit standing in for its copies and its versions that fit."""
    known = {hit.ref: hit for hit in ranked}
    skilled = [each for each in mixture if not (each.ref in known and by_chance(known[each.ref]))] or mixture
    real = [hit for hit in chosen if not hit.inferred]
    weights, total = dict[str, float](), sum(each.weight for each in skilled)
    for member in skilled:
        ref = member.ref
        if own := known.get(ref):
            alike = (
                hit
                for hit in real
                if hit.manifest == own.manifest or (hit.name == own.name and hit.fits and own.fits)
            )
            ref = next(alike, own).ref
        weights[ref] = weights.get(ref, 0) + member.weight / total
    return tuple(Member(ref=ref, weight=weight) for ref, weight in weights.items())


def _choose(ranked: Sequence[Hit], k: int, by_chance: Callable[[Hit], bool]) -> list[Hit]:
    names: dict[str, list[Hit]] = {}
    for hit in ranked:
        names.setdefault(hit.name, []).append(hit)
    taken: dict[str, Hit] = {}
    skilled: dict[str, Hit] = {}
    guessers: dict[str, Hit] = {}
    for hit in ranked:
        if len(skilled) == k:
            break
        if hit.name not in taken:
            versions = names[hit.name]
            taken[hit.name] = _version([each for each in versions if not by_chance(each)] or versions)
        if hit is taken[hit.name]:
            (guessers if by_chance(hit) else skilled).setdefault(hit.manifest, hit)
    return [*skilled.values(), *(hit.model_copy(update={"chance": True}) for hit in guessers.values())][:k]


def _version(versions: Sequence[Hit]) -> Hit:
    """The newest, unless the nearest suits the data or scored clearly better."""
    best = versions[0]
    as_good = [each for each in versions[1:] if _as_near(each, best) and not _scores_worse(each, best)]
    return max([best, *as_good], key=lambda hit: hit.version)


def _as_near(hit: Hit, best: Hit) -> bool:
    return hit.fits or (
        not best.fits and hit.partial <= best.partial and hit.distance <= AS_NEAR * best.distance
    )


def _scores_worse(hit: Hit, best: Hit) -> bool:
    if not (hit.score and best.score and hit.score.metric == best.score.metric):
        return False
    return bool(hit.score.interval and best.score.interval and hit.score.interval[1] < best.score.interval[0])

"""Whether a learnware fits, judged without looking at any other, and why. Light to import."""

import math

import numpy as np

from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.encoders.tolerance import USUAL
from learnmart.search.comparison import Comparison
from learnmart.search.entries import Query, View
from learnmart.specs.privacy import CONTRAST_NOISE

# In a wide table every column may drift a little, and one, such as the year, a lot.
_DRIFT_OF_ALL, _DRIFT_OF_ONE = 0.005, 0.15
_DEVIATIONS = 3
_NAMED_COLUMNS = 3
_LIKENESS = {
    "words": {
        "same": "Your texts use the same words as the owner's",
        "related": "Your texts share only some of their words with the owner's",
        "other": "Your texts use other words than the owner's",
    },
    "text": {
        "same": "Your texts are about the same things as the owner's",
        "related": "Your texts are related to the owner's, but differ in topic or style",
        "other": "Your texts are about other things than the owner's",
    },
    "image": {
        "same": "Your pictures look like the owner's",
        # A mean cannot tell sketches of the owner's things from photographs of other things.
        "related": "Your pictures partly resemble the owner's, as those of another style may",
        "other": "Your pictures look unlike the owner's, in style or in subject",
    },
}


def judge(query: Query, comparison: Comparison) -> tuple[bool, str]:
    """The verdict, and one sentence that gives its reason."""
    kind, layout = query.specification.kind, comparison.entry.layout
    view, tolerance = query.view(layout), query.tolerance.drift
    gap, excused = _unexplained(query, comparison)
    if kind == "table":
        tolerance = min(tolerance, _DRIFT_OF_ALL + _DRIFT_OF_ONE / view.blocks)
    if gap > math.hypot(tolerance, excused):
        if kind == "table":
            return False, f"Your values differ from the owner's, most in {_farthest(view, comparison)}."
        return False, _likeness(query, "related" if gap <= query.tolerance.related else "other", gap)
    if excused > query.tolerance.most_excused:
        noised = query.privacy_noise > 0 or comparison.entry.privacy_noise > 0
        return False, f"Too few rows{' for the privacy noise' if noised else ''} to tell whether it fits."
    if kind != "table":
        return True, _likeness(query, "same", gap)
    agreed = f"Your values resemble the owner's over {view.blocks} column{'s' * (view.blocks != 1)}"
    emptied = query.empty.intersection(layout.compared)
    if not emptied:
        return True, f"{agreed}."
    empty = _quoted([name for key, name in zip(layout.compared, layout.names, strict=True) if key in emptied])
    if 2 * len(emptied) >= len(layout.compared):
        return False, f"Too many of the columns that it reads are empty in your data: {empty}."
    return True, f"{agreed}; empty in your data: {empty}."


def explains(query: Query, comparison: Comparison) -> bool:
    """Stricter than fitting: whether the distance is no more than two samples of one source usually have."""
    gap, excused = _unexplained(query, comparison)
    return gap <= excused / 3


def remoteness(query: Query, comparison: Comparison) -> float:
    """The distance on a scale that all encoders of text, or of pictures, share. 1 is unrelated."""
    gap, own, usual = _unexplained(query, comparison)[0], query.tolerance, USUAL[query.specification.kind]
    marks = [0, own.drift, max(own.related, own.drift), 1, 2]
    return float(np.interp(gap, marks, [0, usual.drift, usual.related, 1, 2]))


def _likeness(query: Query, degree: str, gap: float) -> str:
    compared = "words" if query.space[0] == TEXT_SPACE else query.specification.kind
    return f"{_LIKENESS[compared][degree]} (similarity {np.clip(1 - gap, 0, 1):.2f})."


def _unexplained(query: Query, comparison: Comparison) -> tuple[float, float]:
    """The distance less its expected noise, and how much of that could still be chance."""
    entry, weights, kind = comparison.entry, comparison.weights, query.specification.kind
    view = query.view(entry.layout)
    noise = view.noise + float(weights**2 @ comparison.errors)
    variance = query.privacy_noise**2
    if entry.privacy_noise:
        # Mixes other than the owner's own draw on the differences between classes, which are noisier.
        spread = weights * entry.privacy_noise / entry.counts
        contrast = CONTRAST_NOISE * len(spread) ** 2 * float(spread.var())
        variance += float(spread @ spread) + contrast
        noise += contrast * query.space[1]
    # Privacy noise is spread evenly over all coordinates, so its size varies far less than a sample's.
    private = variance * query.space[1]
    margin = query.tolerance.margin
    if kind == "table":
        margin = max(margin, _DEVIATIONS / math.sqrt(view.blocks))
    excused = margin * max(noise - private, 0) + _DEVIATIONS * math.sqrt(2 / len(view.mean)) * private
    if kind == "table":
        return comparison.hull - noise, excused
    mix = weights @ entry.means
    lengths = float(view.mean @ view.mean + mix @ mix) - noise
    return ((comparison.hull - noise) / lengths, excused / lengths) if lengths > 0 else (0, math.inf)


def _farthest(view: View, comparison: Comparison) -> str:
    offsets = comparison.weights @ view.shared_part(comparison.entry.means) - view.mean
    gaps = np.square(offsets).reshape(view.blocks, -1).sum(axis=1).tolist()
    worst = sorted(range(view.blocks), key=gaps.__getitem__, reverse=True)[:_NAMED_COLUMNS]
    names = comparison.entry.layout.names
    return _quoted([names[view.shared[at]] for at in worst if gaps[at] >= gaps[worst[0]] / 3])


def _quoted(names: list[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_NAMED_COLUMNS])
    return listed if len(names) <= _NAMED_COLUMNS else f"{listed} and {len(names) - _NAMED_COLUMNS} more"

"""Whether a learnware fits, judged without looking at any other, and why. Light to import."""

import math

import numpy as np

from learnmart.data.names import counted, list_names
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.encoders.tolerance import USUAL
from learnmart.search.comparison import Comparison
from learnmart.search.entries import Query, View
from learnmart.search.noise import wobble

# In a wide table every column may drift a little, and one, such as the year, a lot.
_DRIFT_OF_ALL, _DRIFT_OF_ONE = 0.005, 0.15
_DEVIATIONS = 3
_NAMED_COLUMNS = 3
# What to say of data that is the same as the owner's, related to it, or neither.
_WORDS = (
    "Your texts use the same words as the owner's",
    "Your texts share only some of their words with the owner's",
    "Your texts use other words than the owner's",
)
_LIKENESS = {
    "text": (
        "Your texts are about the same things as the owner's",
        "Your texts are related to the owner's, but differ in topic or style",
        "Your texts are about other things than the owner's",
    ),
    "image": (
        "Your pictures look like the owner's",
        # A mean cannot tell sketches of the owner's things from photographs of other things.
        "Your pictures partly resemble the owner's, as those of another style may",
        "Your pictures look unlike the owner's, in style or in subject",
    ),
}

Verdict = tuple[bool, str]


def judge(query: Query, comparison: Comparison) -> Verdict:
    """The verdict, and one sentence that gives its reason."""
    judge_kind = _judge_table if comparison.entry.layout.compared else _judge_content
    return judge_kind(query, comparison, *_unexplained(query, comparison))


def explains(query: Query, comparison: Comparison) -> bool:
    """Stricter than fitting: whether the distance is no more than two samples of one source usually have."""
    gap, excused = _unexplained(query, comparison)
    return gap <= excused / _DEVIATIONS


def remoteness(query: Query, comparison: Comparison) -> float:
    """The distance on a scale that all encoders of text, or of pictures, share. 1 is unrelated."""
    gap, own, usual = _unexplained(query, comparison)[0], query.tolerance, USUAL[query.specification.kind]
    marks = [0, own.drift, max(own.related, own.drift), 1, 2]
    return float(np.interp(gap, marks, [0, usual.drift, usual.related, 1, 2]))


def _judge_table(query: Query, comparison: Comparison, gap: float, excused: float) -> Verdict:
    layout = comparison.entry.layout
    view = query.view(layout)
    tolerance = min(query.tolerance.drift, _DRIFT_OF_ALL + _DRIFT_OF_ONE / view.blocks)
    if gap > math.hypot(tolerance, excused):
        return False, f"Your values differ from the owner's, most in {_farthest(view, comparison)}."
    if excused > query.tolerance.most_excused:
        return _cannot_tell(query, comparison)
    agreed = f"Your values resemble the owner's over {counted(view.blocks, 'column')}"
    empty = [name for key, name in zip(layout.compared, layout.names, strict=True) if key in query.empty]
    if not empty:
        return True, f"{agreed}."
    named = list_names(empty, _NAMED_COLUMNS)
    if 2 * len(empty) >= len(layout.compared):
        return False, f"Too many of the columns that it reads are empty in your data: {named}."
    return True, f"{agreed}; empty in your data: {named}."


def _judge_content(query: Query, comparison: Comparison, gap: float, excused: float) -> Verdict:
    same, related, other = _WORDS if query.space[0] == TEXT_SPACE else _LIKENESS[query.specification.kind]
    similarity = f"(similarity {np.clip(1 - gap, 0, 1):.2f})."
    if gap > math.hypot(query.tolerance.drift, excused):
        return False, f"{related if gap <= query.tolerance.related else other} {similarity}"
    if excused > query.tolerance.most_excused:
        return _cannot_tell(query, comparison)
    return True, f"{same} {similarity}"


def _cannot_tell(query: Query, comparison: Comparison) -> Verdict:
    if query.privacy or comparison.privacy:
        return False, "Too few rows for the privacy noise to tell whether it fits."
    return False, "Too few rows to tell whether it fits."


def _unexplained(query: Query, comparison: Comparison) -> tuple[float, float]:
    """The distance less its expected noise, and how much of that could still be chance.

    A table's is per column. Others are set against the means' own lengths, and so are one less a cosine.
    """
    entry, view = comparison.entry, query.view(comparison.entry.layout)
    dimensions, margin = len(view.mean), query.tolerance.margin
    sampling = view.sampling + float(comparison.weights**2 @ comparison.errors)
    privacy = query.privacy + comparison.privacy
    gap = comparison.hull - sampling - comparison.privacy_kept - (query.privacy - view.forgiven)
    mix = comparison.weights @ view.shared_part(entry.means)
    lengths = float(view.mean @ view.mean + mix @ mix) / view.blocks - sampling - privacy
    # A noised count scales a whole mean. That is one direction, so its effect varies widely.
    miscounts = query.specification.noise.rows / query.rows, entry.noise.rows / sum(entry.counts)
    miscounted = math.hypot(*miscounts) ** 2 * max(lengths, 0) / 2
    # Privacy noise is spread evenly over all coordinates, so its size varies far less than a sample's.
    by_noise = _DEVIATIONS * math.hypot(wobble(dimensions) * privacy, wobble(1) * miscounted)
    if entry.layout.compared:
        margin = max(margin, _DEVIATIONS / math.sqrt(view.blocks))
        return gap - miscounted, math.hypot(margin * sampling, by_noise)
    if lengths <= 0:
        return 1, math.inf
    return (gap - miscounted) / lengths, math.hypot(margin * sampling, by_noise) / lengths


def _farthest(view: View, comparison: Comparison) -> str:
    offsets = comparison.weights @ view.shared_part(comparison.entry.means) - view.mean
    gaps = np.square(offsets).reshape(view.blocks, -1).sum(axis=1).tolist()
    worst = sorted(range(view.blocks), key=gaps.__getitem__, reverse=True)[:_NAMED_COLUMNS]
    names = comparison.entry.layout.names
    return list_names([names[view.shared[at]] for at in worst if gaps[at] >= gaps[worst[0]] / 3])

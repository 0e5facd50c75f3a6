"""Whether a learnware fits, judged without looking at any other, and why. Light to import."""

import math

import numpy as np

from learnmart.specs.comparison import Comparison
from learnmart.specs.entries import Query, View

# What may remain of the distance once noise is taken out. For text and pictures it is one less the cosine
# between the two means; for tables, the squared distance per column.
TOLERANCE = {"table": 0.02, "text": 0.1, "image": 0.1}
# Noise varies from sample to sample. This many of its expected sizes are excused on top of the first.
NOISE_MARGIN = {"table": 1.0, "text": 0.15, "image": 0.4}
# Past this, what is excused would let unrelated data through as well.
MOST_EXCUSED = {"table": 0.15, "text": 0.5, "image": 0.5}
_NAMED_COLUMNS = 3


def judge(query: Query, comparison: Comparison) -> tuple[bool, str]:
    """The verdict, and one sentence that gives its reason."""
    kind = query.specification.kind
    view = query.view(comparison.entry.layout)
    gap, noise = measure(query, comparison)
    excused = NOISE_MARGIN[kind] * noise
    if gap > TOLERANCE[kind] + min(excused, 1):
        if kind == "table":
            return False, f"Your values differ from the owner's, most in {_farthest(view, comparison)}."
        subject = "texts use other words than" if kind == "text" else "pictures show other things than"
        return False, f"Your {subject} the owner's (similarity {max(1 - gap, 0):.2f})."
    if excused > MOST_EXCUSED[kind]:
        noised = query.specification.privacy is not None or comparison.entry.privacy_noise > 0
        return False, f"Too few rows{' for the privacy noise' if noised else ''} to tell whether it fits."
    if kind != "table":
        subject = "texts use the same words as" if kind == "text" else "pictures look like"
        beyond = (
            f"similarity {min(1 - gap, 1):.2f}" if gap <= TOLERANCE[kind] else "as far as the rows can tell"
        )
        return True, f"Your {subject} the owner's ({beyond})."
    layout = comparison.entry.layout
    empty = _quoted([need.name for need in layout.needs if need.key in query.empty & set(layout.compared)])
    if len(view.unshared) >= view.blocks:
        return False, f"Too many of the columns that it reads are empty in your data: {empty}."
    agreed = f"Your values resemble the owner's over {view.blocks} column{'s' * (view.blocks != 1)}"
    return True, f"{agreed}; empty in your data: {empty}." if empty else f"{agreed}."


def measure(query: Query, comparison: Comparison) -> tuple[float, float]:
    """The distance that noise does not explain, and the noise, both on the scale of `TOLERANCE`."""
    view = query.view(comparison.entry.layout)
    noise = view.noise + float(comparison.weights**2 @ comparison.errors)
    if query.specification.kind == "table":
        return comparison.hull - noise, noise
    mix = comparison.weights @ comparison.entry.means
    lengths = float(view.mean @ view.mean + mix @ mix) - noise
    if lengths <= 0:
        return 0.0, math.inf
    return (comparison.hull - noise) / lengths, noise / lengths


def _farthest(view: View, comparison: Comparison) -> str:
    offsets = (comparison.weights @ view.means_of(comparison.entry) - view.mean).reshape(view.blocks, -1)
    gaps = np.vecdot(offsets, offsets)
    worst = [at for at in np.argsort(-gaps, kind="stable")[:_NAMED_COLUMNS] if gaps[at] >= gaps.max() / 3]
    layout = comparison.entry.layout
    names = {need.key: need.name for need in layout.needs}
    return _quoted([names.get(key, key) for key in (layout.compared[view.shared[at]] for at in worst)])


def _quoted(names: list[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_NAMED_COLUMNS])
    return listed if len(names) <= _NAMED_COLUMNS else f"{listed} and {len(names) - _NAMED_COLUMNS} more"

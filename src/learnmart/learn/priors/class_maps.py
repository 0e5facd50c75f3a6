"""How a model's classes meet the user's."""

from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Label, class_key, label_key

_SYNONYMS = {
    **dict.fromkeys(["yes", "y", "true", "t", "1", "positive", "pos"], "yes"),
    **dict.fromkeys(["no", "n", "false", "f", "0", "-1", "negative", "neg"], "no"),
}


def match_classes(theirs: Sequence[Label], ours: Sequence[Label]) -> np.ndarray:
    """For each of their classes, the position of ours that has the same name, or -1.

    Case, spaces, hyphens and underscores do not count. Between two pairs, yes, true and 1 are one name.
    """
    found = np.full(len(theirs), -1)
    spellings = [class_key(theirs, ours), label_key, _letters]
    if len(theirs) == len(ours) == 2:
        spellings.append(_yes_or_no)
    for spell in spellings:
        places = {spell(label): place for place, label in enumerate(ours) if place not in found}
        found = np.where(found < 0, [places.get(spell(label), -1) for label in theirs], found).astype(int)
    return found


def class_map(theirs: Sequence[Label], ours: Sequence[Label]) -> np.ndarray:
    """A first guess at P(our class | their class).

    Classes match by name. The others share the classes that are left, by position if they are as many.
    """
    found = match_classes(theirs, ours) if theirs else np.array([-1])
    guess = np.zeros((len(found), len(ours)))
    guess[found >= 0, found[found >= 0]] = 1
    unmatched, left = np.flatnonzero(found < 0), np.setdiff1d(np.arange(len(ours)), found)
    if theirs and len(unmatched) == len(left):
        guess[unmatched, left] = 1
    else:
        shared = left if len(left) else np.arange(len(ours))
        guess[np.ix_(unmatched, shared)] = 1 / len(shared)
    return guess


def name_overlap(theirs: Sequence[Label], ours: Sequence[Label] | None) -> float:
    """The share of our classes that a model knows by name; for regression, whether it gives values."""
    if ours is None:
        return float(not theirs)
    return len(set(match_classes(theirs, ours).tolist()) - {-1}) / len(ours)


def _letters(label: Label) -> str:
    key = label_key(label)
    # A leading hyphen is a minus sign.
    return key[:1] + key[1:].translate(str.maketrans("", "", " _-"))


def _yes_or_no(label: Label) -> str:
    return _SYNONYMS.get(key := label_key(label), key)

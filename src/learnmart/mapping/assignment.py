"""Which of the user's columns each of a model's is. Light to import.

Each pair gets log odds from its names and its values, and the best one-to-one assignment is taken.
"""

from typing import NamedTuple

import numpy as np

from learnmart.mapping.evidence import IMPOSSIBLE, ColumnEvidence
from learnmart.mapping.names import similarities
from learnmart.mapping.profiles import Profile

# The log odds of a match whose names have nothing in common, and of one whose names are the same.
_UNLIKE, _SAME = -4.0, 7.0
# Where half of the names match, the tables are kin, and the other columns are likelier to match too.
_KIN = 1.5
# Names this alike are trusted to show how far the population has shifted.
_ANCHOR = 0.8
_PLAUSIBLE = 0.35
# Past these many pairs, values are compared only for the likest names, and names only if they are equal.
_MOST_VALUES, _MOST_NAMES = 20_000, 250_000


class ColumnMatch(NamedTuple):
    """`pair` is the match's place in the evidence. `values` is the log of their likelihood ratio."""

    theirs: int
    pair: int
    likeness: float
    values: float
    confidence: float


def assign(
    owner: Profile, user: Profile, ours: list[int], theirs: list[int]
) -> tuple[dict[int, ColumnMatch], ColumnEvidence]:
    """Match these places of `owner` with these of `user`. Columns of one name always go together."""
    from scipy.optimize import linear_sum_assignment

    places = {user.columns[at].key: at for at in theirs}
    same = {at: places.pop(key) for at in ours if (key := owner.columns[at].key) in places}
    ours, theirs = [at for at in ours if at not in same], list(places.values())
    if len(ours) * len(theirs) > _MOST_NAMES:
        theirs = []
    alike = similarities([owner.columns[at].name for at in ours], [user.columns[at].name for at in theirs])
    rows, columns = np.unravel_index(np.argsort(-alike, axis=None, kind="stable")[:_MOST_VALUES], alike.shape)

    left = np.r_[list(same), np.array(ours)[rows]].astype(int)
    right = np.r_[list(same.values()), np.array(theirs)[columns]].astype(int)
    likeness = np.r_[np.ones(len(same)), alike[rows, columns]]
    evidence = ColumnEvidence(owner, user, left, right, likeness >= _ANCHOR)
    values = evidence.scores()

    # A model can look anything up as a category, but it cannot read words as numbers or dates.
    looked_up = np.array([owner.columns[at].type in ("category", "text") for at in left], bool)
    readable = looked_up | (values > IMPOSSIBLE)
    confidence = {pair: 1.0 for pair in range(len(same)) if readable[pair]}
    scores, pairs = np.full(alike.shape, IMPOSSIBLE), np.zeros(alike.shape, int)
    unlike = _UNLIKE + _KIN * min(2 * (likeness >= _ANCHOR).sum() / len(owner.columns), 1)
    scores[rows, columns] = (unlike + (_SAME - unlike) * likeness**1.6 + values)[len(same) :]
    pairs[rows, columns] = np.arange(len(same), len(left))
    rows, columns = linear_sum_assignment(-np.maximum(scores, 0))
    rows, columns = rows[scores[rows, columns] > 0], columns[scores[rows, columns] > 0]
    chosen, chances = pairs[rows, columns].tolist(), _confidence(scores, rows, columns).tolist()
    confidence.update(zip(chosen, chances, strict=True))
    matches = {
        int(left[pair]): ColumnMatch(int(right[pair]), pair, likeness.item(pair), values.item(pair), chance)
        for pair, chance in confidence.items()
        if chance >= _PLAUSIBLE
    }
    return matches, evidence


def _confidence(scores: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The chance of each chosen pair, against no match, another free column on either side, or a swap."""
    chosen = scores[rows, columns]
    crossed = np.maximum(scores[np.ix_(rows, columns)], 0)
    swaps = np.where(crossed + crossed.T > 0, crossed + crossed.T - chosen, IMPOSSIBLE)
    np.fill_diagonal(swaps, 0)  # this place stands for no match at all
    rivals = np.hstack(
        [swaps, np.delete(scores[rows], columns, axis=1), np.delete(scores[:, columns], rows, axis=0).T]
    )
    return 1 / (1 + np.exp(rivals - chosen[:, None]).sum(axis=1))

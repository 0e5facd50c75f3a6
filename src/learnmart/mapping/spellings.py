"""Which of the model's categories each of the user's codes stands for. Light to import."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from learnmart.data.mapping import code_key
from learnmart.mapping.names import similarities, truth_of

MOST_CODES = 300
"""Only this many of a column's commonest codes are compared, since the work grows with the square."""

# The likeness at which two codes may be one, and at which their shares need not agree too.
_ALIKE, _CLEARLY_ALIKE = 0.45, 0.7
# Codes with nothing alike are paired by how common they are, if they are few and not rare.
_MOST_BY_SHARE, _RARE = 8, 0.005
# Unknown codes in more rows than this are no stray values.
_FEW = 0.03


@dataclass(frozen=True)
class Spellings:
    """`values` respells the user's codes. Only their shares speak for those in `by_share`."""

    values: dict[str, str]
    by_share: tuple[str, ...]
    covered: float
    clear: bool
    evidence: float


def match_codes(models: Mapping[str, float], users: Mapping[str, float], noise: float) -> Spellings:
    """Pair codes, which come with their shares. `noise` is the expected error of 2 asin(√share)."""
    from scipy.optimize import linear_sum_assignment

    ours, theirs = list(models), list(users)
    shares = np.array(list(users.values()))
    alike = _likeness(theirs, ours)
    apart = 2 * (np.arcsin(np.sqrt(shares))[:, None] - np.arcsin(np.sqrt(list(models.values()))))
    as_common = np.clip(np.log(0.55 / noise) - 2 * np.log1p((apart / noise) ** 2 / 3), -2, 2.5)

    # Several spellings of the user's may be one of the model's, but mere likeness pairs codes one to one.
    paired = {int(row): int(alike[row].argmax()) for row in np.flatnonzero(alike.max(axis=1) >= 1)}
    known = [row for row in paired if alike[row].max() > 1]
    # Among codes that the model knows, one that it does not is new, unless it is common and so was the other.
    replaces = (shares > _FEW)[:, None] & (np.array(list(models.values())) > _RARE)
    respelled = shares[known].sum() < 0.5
    needed = np.where(replaces | respelled, _ALIKE, _CLEARLY_ALIKE)
    scores = np.where(alike >= needed, 9 * alike**2 + as_common + 1, 0)
    scores[list(paired)] = scores[:, list(paired.values())] = 0
    paired |= {
        int(i): int(j) for i, j in zip(*linear_sum_assignment(-scores), strict=True) if scores[i, j] > 0
    }
    spelled = list(paired)

    rare = _RARE if respelled else _FEW
    rows = [i for i in np.argsort(-shares).tolist() if i not in paired and shares[i] > rare]
    left = [j for j, name in enumerate(ours) if j not in paired.values() and models[name] > rare]
    left.sort(key=lambda j: -models[ours[j]])
    if not len(rows) == len(left) <= _MOST_BY_SHARE:  # then only one that outweighs all the others
        stands_out = _stands_out(shares[rows].tolist()) and _stands_out([models[ours[j]] for j in left])
        rows, left = (rows[:1], left[:1]) if stands_out else ([], [])
    if as_common[rows, left].sum() > 0:
        paired |= dict(zip(rows, left, strict=True))

    likeness = {row: min(alike[row, place], 1) for row, place in paired.items()}
    # Yes and no, or 1 and 2, are in many columns, so they say little about which one this is.
    telling = [row for row in spelled if truth_of(theirs[row]) is None and not theirs[row].isdecimal()]
    covered = float(shares[list(paired)].sum())
    commonest = sorted(paired, key=lambda row: -shares[row])[: min(len(paired) - 1, 3)]
    evidence = 7 * sum(shares[row] * likeness[row] for row in telling) + 1.5 * shares[spelled].sum()
    evidence += sum(as_common[row, paired[row]] for row in commonest) - 1 - 2 * (1 - covered)
    return Spellings(
        values={theirs[row]: ours[paired[row]] for row in sorted(paired) if row not in known},
        by_share=tuple(theirs[row] for row in paired if row not in spelled),
        covered=covered,
        clear=covered >= 1 - _FEW
        and all(likeness[row] >= _CLEARLY_ALIKE or as_common[row, paired[row]] > 0 for row in spelled),
        evidence=float(evidence),
    )


def _stands_out(shares: list[float]) -> bool:
    return bool(shares) and shares[0] > 2 * sum(shares[1:])


def _likeness(theirs: list[str], ours: list[str]) -> np.ndarray:
    """As for names, but 1 for two ways to say yes or no, and 2 where the model knows the code already."""
    alike = similarities(theirs, ours)
    truths = [np.array([truth_of(code) or "" for code in codes]) for codes in (theirs, ours)]
    # `F` is false beside `T`, but not beside `M`.
    if all({"0", "1"} <= set(each) or "" not in each for each in truths):
        both = (truths[0] != "")[:, None] & (truths[1] != "")
        alike = np.where(both, truths[0][:, None] == truths[1], alike)
    places = {_as_found(name): place for place, name in enumerate(ours)}
    for row, code in enumerate(theirs):
        if (place := places.get(_as_found(code))) is not None:
            alike[row, place] = 2
    return alike


def _as_found(code: str) -> str:
    # To a model that looks its categories up, TRUE is not 1.
    return code.casefold() if code.casefold() in ("true", "false") else code_key(code)

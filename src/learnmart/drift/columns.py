"""Drift in a table, column by column: codes that the model does not know, and values far from its summary.

An alarm needs a change that is both large and beyond chance, so neither few rows nor many raise one alone.
"""

import math
from collections import Counter
from statistics import NormalDist
from typing import Any

import numpy as np

from learnmart.data.columns import MISSING_MARKS, as_strings
from learnmart.data.dataset import Table
from learnmart.data.mapping import code_key
from learnmart.data.names import list_names
from learnmart.data.schema import Column, label_key
from learnmart.drift.chance import CHANCE, most_by_chance
from learnmart.drift.findings import TOO_NOISY, ColumnDrift
from learnmart.encoders.spaces import BLOCK, GAP
from learnmart.learn.features import MAX_CATEGORIES, MIN_ROWS
from learnmart.mapping.profiles import WAVES, Profile
from learnmart.mapping.tables import blocks_of, code_shares, owner_profile
from learnmart.models.model import Model
from learnmart.models.steps.spellings import Coder
from learnmart.models.vocabulary import known_categories
from learnmart.specs.specification import Specification

FAR = 0.2
"""The usual bar of the population stability index; for a bell curve, a move of 0.45 standard deviations."""

# Keeps a direction in which the sample hardly varies from counting for too much: a rare value may be missing
# from either side's rows, and the summary is rounded.
_UNSEEN_ROWS, _LEAST_VARIANCE = 2, 0.002
_NAMED_CODES = 5
_FEWEST_VALUES, _LEAST_MARKED = 10, 0.02
# With so much privacy noise on a coordinate, a move of `FAR` would pass, and even wholly other values.
_VISIBLE_NOISE, _MOST_NOISE = 0.02, 0.15


def table_findings(model: Model, own: Specification | None, rows: Table) -> dict[str, Any]:
    """The fields of a `Drift`, for a model and its `own` specification."""
    owner = owner_profile(model, own).over(rows.schema.columns)
    columns = _column_drift(owner, known_categories(model), rows, own.noise.rows / owner.rows if own else 0.0)
    unseen, notes = [column.name for column in columns if column.distance is None], []
    if owner.noise > _MOST_NOISE:
        notes = [f"{TOO_NOISY} Only codes are checked."]
    elif unseen:
        notes = [f"The model has no summary of {list_names(unseen)}, so only codes are checked there."]
    if _VISIBLE_NOISE < owner.noise <= _MOST_NOISE:
        notes.append(
            "The model's summary rests on few rows, so its privacy noise hides all but large changes."
        )
    reasons = [f"Column {each.name!r}: {each.reason}." for each in columns if each.drifted]
    return {"columns": columns, "reasons": reasons, "notes": notes}


def _column_drift(
    owner: Profile, known: dict[str, list[str]], rows: Table, miscount: float
) -> list[ColumnDrift]:
    """A finding for each of the owner's columns. `known` are the model's categories, by column key.

    `miscount` is the deviation of the noise on the owner's count of rows, as a share of that count.
    """
    blocks = blocks_of(rows, owner.columns)
    user = Profile(owner.columns, blocks.mean(axis=0, dtype=float), len(rows))
    distances, beyond_chance = _distances(owner, blocks, miscount)
    findings = []
    for at, column in enumerate(owner.columns):
        names = known.get(column.key, [])
        codes, share = _unknown_codes(rows, column, names, owner.rows, CHANCE / len(known or [0]))
        # A column that the owner left empty taught the model nothing, so nothing in it can mislead.
        compared = not owner.empty[at] and owner.noise <= _MOST_NOISE
        far = bool(compared and beyond_chance[at] and distances[at] > FAR)
        reason = _difference(owner, user, at, names, rows) if far else ""
        if compared and distances[at] > _LEAST_MARKED and column.type == "number":
            reason = _new_mark(owner.over((column,)), blocks[:, [at]], rows, miscount) or reason
        if codes:
            reason = f"{share:.0%} of rows hold codes that the model does not know: {list_names(codes, 3)}"
        findings.append(
            ColumnDrift(
                name=column.name,
                drifted=bool(reason),
                distance=round(float(distances[at]), 4) if compared else None,
                unknown_codes=tuple(codes[:_NAMED_CODES]),
                unknown_share=round(share, 4),
                reason=reason,
                empty_before=round(1 - float(owner.known[at]), 4) if compared else None,
                empty_now=round(1 - float(user.known[at]), 4),
            )
        )
    return findings


def _new_mark(owner: Profile, blocks: np.ndarray, rows: Table, miscount: float) -> str:
    """Names a value such as -999, far from the rest of the owner's one column, if it explains the change."""
    values = rows.numbers(owner.columns)[:, 0]
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < _FEWEST_VALUES:
        return ""
    for mark, others in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
        held = values == mark
        if held.sum() >= _FEWEST_VALUES and (
            mark < 0 <= others[0] or abs(others - mark).min() > np.ptp(others)
        ):
            (whole,), (rest,) = (_distances(owner, each, miscount)[0] for each in (blocks, blocks[~held]))
            # A value that the owner never saw adds about its share to the distance.
            if whole - rest > held.mean() / 2 > _LEAST_MARKED / 2:
                return f"{held.mean():.0%} of rows hold {mark:g}, which is far from the usual values"
    return ""


def code_changes(owner: Profile, at: int, names: list[str], rows: Table) -> list[tuple[str, float, float]]:
    """Each code of a column with its share of all the owner's rows and of these, gaps included."""
    estimated = code_shares(owner, at, names)[0] * owner.known[at]
    before, now = dict(zip(map(label_key, names), estimated.tolist(), strict=True)), Counter[str]()
    spelt = {label_key(name): name for name in names}
    for code, count in as_strings(rows.column(owner.columns[at].name)).value_counts()[::-1].items():
        if code.strip() not in MISSING_MARKS:
            now[label_key(code)] += count
            spelt[label_key(code)] = code
    return [(code, before.get(key, 0.0), now[key] / len(rows)) for key, code in spelt.items()]


def _distances(owner: Profile, blocks: np.ndarray, miscount: float) -> tuple[np.ndarray, np.ndarray]:
    """Hotelling's test of each column's mean block, with a ridge: the effect, and whether it is real."""
    mean = blocks.mean(axis=0, dtype=float)
    centred, apart = (blocks - mean.astype(np.float32)).transpose(1, 0, 2), mean - owner.blocks
    # New rows are expected to have later dates, so of dates only the gaps are compared.
    dated = np.array([column.type == "date" for column in owner.columns])
    centred[dated, :, GAP + 1 :] = apart[dated, GAP + 1 :] = 0
    sampling = 1 / len(blocks) + 1 / owner.rows
    covariances = (centred.transpose(0, 2, 1) @ centred).astype(float) / len(blocks) * sampling
    # A noised count scales the whole of the owner's mean.
    variances, axes = np.linalg.eigh(covariances + miscount**2 * mean[:, :, None] * mean[:, None, :])
    ridge = max(_UNSEEN_ROWS / min(len(blocks), owner.rows), _LEAST_VARIANCE)
    expected = variances + owner.noise**2
    weights = expected / (expected + ridge * sampling)
    along = np.einsum("cb,cba->ca", apart, axes) ** 2
    statistic = (along / (expected + ridge * sampling)).sum(axis=1)
    bar = most_by_chance(weights, CHANCE / len(owner.columns), largest=1)
    # The size of a change is measured against the rows' own spread, which noise must not widen.
    spreads = np.maximum(np.einsum("cba,cbd,cda->ca", axes, covariances, axes), 0) + ridge * sampling
    distances = np.maximum(((along - expected) / spreads).sum(axis=1), 0) * sampling
    if not owner.noise:
        return distances, statistic > bar
    # Noise alone can make a large distance, and over all of a block's coordinates it drowns a usual change.
    distances[statistic <= bar] = 0
    gaps = np.broadcast_to(np.eye(BLOCK)[GAP], mean.shape)
    for direction in (gaps, _moving(mean, covariances)):
        moved = np.square(np.vecdot(apart, direction))
        spread = np.einsum("cb,cbd,cd->c", direction, covariances, direction) + ridge * sampling
        by_noise = owner.noise**2 + np.square(miscount * np.vecdot(mean, direction))
        is_real = moved > (spread + by_noise) * NormalDist().inv_cdf(CHANCE / 4 / len(mean)) ** 2
        distances = np.maximum(distances, np.where(is_real, moved / spread * sampling, 0))
    return distances, distances > 0


def _moving(mean: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The unit direction in which each block moves when its values grow. They turn its slowest wave."""
    cosine, sine = BLOCK - 2 * WAVES, BLOCK - WAVES
    direction = covariances[:, sine] * mean[:, [cosine]] - covariances[:, cosine] * mean[:, [sine]]
    return direction / np.linalg.norm(direction, axis=1, keepdims=True).clip(1e-30)


def _unknown_codes(
    rows: Table, column: Column, names: list[str], owner_rows: int, chance: float
) -> tuple[list[str], float]:
    """The unknown codes, commonest first, and their share; none unless one is too common to be chance."""
    if not names or len(names) >= MAX_CATEGORIES:
        return [], 0.0
    counts = as_strings(rows.column(column.name)).value_counts()
    coder, keys = Coder(names), set(map(code_key, names))
    is_known = [
        coder.find(code) <= len(names)
        or code.strip() in MISSING_MARKS
        or (column.type == "number" and code_key(code) in keys)
        for code in counts.index
    ]
    unknown = counts[~np.array(is_known, bool)]
    if unknown.empty:
        return [], 0.0
    # A model does not keep what fewer than three rows hold. Could all but two of these rows be the user's?
    total, theirs = int(unknown.iloc[0]) + MIN_ROWS - 1, owner_rows / (owner_rows + len(rows))
    odds = sum(
        math.comb(total, held) * theirs**held * (1 - theirs) ** (total - held) for held in range(MIN_ROWS)
    )
    if odds * len(counts) > chance:
        return [], 0.0
    return unknown.index.tolist(), float(unknown.sum() / len(rows))


def _difference(owner: Profile, user: Profile, at: int, names: list[str], rows: Table) -> str:
    """The plainest thing that can be said of how a column has changed."""
    if abs(user.known[at] - owner.known[at]) > 0.1 or owner.columns[at].type == "date":
        return f"{1 - user.known[at]:.0%} of rows are empty, where the model saw {1 - owner.known[at]:.0%}"
    if names:
        code, before, now = max(code_changes(owner, at, names, rows), key=lambda one: abs(one[2] - one[1]))
        return f"{now:.0%} of rows are {code[:60]!r}, where the model saw about {before:.0%}"
    if owner.worded[at] or user.worded[at]:
        return "it holds other words than the model saw"
    if owner.noise > _VISIBLE_NOISE:  # through which the model's own centre cannot be read
        return f"it is typically {user.typical(at):g}, and has other values than the model saw"
    if owner.mostly_one_value[at] and user.typical(at) == owner.typical(at):
        return f"the rows that do not hold {owner.typical(at):g} have changed in number or in size"
    (_, centre, spread), (_, new_centre, new_spread) = owner.shape, user.shape
    if abs(new_centre[at] - centre[at]) > 0.2 * spread[at]:
        return f"it is typically {user.typical(at):g}, where the model saw {owner.typical(at):g}"
    if abs(widened := math.log(new_spread[at] / spread[at])) > 0.2:
        return f"it varies {'more' if widened > 0 else 'less'} than the model saw"
    return "it has the usual centre and spread, but other values than the model saw"

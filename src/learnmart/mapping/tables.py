"""The two sides of a mapping on the user's machine, where a model's categories and the rows are at hand."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from learnmart.data.columns import MISSING_MARKS, as_strings
from learnmart.data.dataset import Table
from learnmart.data.schema import MAX_NAME_LENGTH, Column, Schema
from learnmart.encoders.columns import ColumnEncoder
from learnmart.encoders.spaces import BLOCK, GAP
from learnmart.mapping.profiles import WAVES, Profile
from learnmart.mapping.spellings import MOST_CODES
from learnmart.models.model import Model
from learnmart.models.vocabulary import known_categories
from learnmart.specs.specification import Specification

SAMPLE_ROWS, SAMPLE_CELLS = 5_000, 500_000

_USUAL_ROWS = 1_000  # for a model that does not say how many it learnt from
_QUANTILES = (np.arange(200) + 0.5) / 200
# A column of numbers with no more distinct values than these may be codes.
_SMALL_NUMBERS = [str(number) for number in range(-1, 11)]


def sample_of(table: Table) -> Table:
    """Rows from all over the table, and always the same ones."""
    most = max(min(SAMPLE_ROWS, SAMPLE_CELLS // len(table.schema.columns)), 200)
    if len(table) <= most:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), most, replace=False)))


def blocks_of(table: Table, columns: tuple[Column, ...]) -> np.ndarray:
    """Each row's block for each of these columns, in their order."""
    encoded = ColumnEncoder().for_inputs(Schema(kind="table", columns=columns)).encode(table)
    places = np.argsort(sorted(range(len(columns)), key=lambda at: columns[at].key))
    return encoded.reshape(len(table), -1, BLOCK)[:, places]


def table_profile(table: Table, fewest_rows: int = 1) -> Profile:
    """The user's side. Codes that fewer than `fewest_rows` hold are left out."""
    rows, columns = sample_of(table), table.schema.columns
    profile = Profile(columns, blocks_of(rows, columns).mean(axis=0, dtype=float), len(rows))
    for at, column in enumerate(columns):
        if column.type == "date" or profile.empty[at]:
            continue
        cells = rows.column(column.name)
        if not profile.worded[at]:
            numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            if len(numbers := numbers[np.isfinite(numbers)]):
                profile.quantiles[at] = np.quantile(numbers, _QUANTILES, method="nearest")
        if cells.nunique() <= len(_SMALL_NUMBERS) or (profile.worded[at] and column.type == "category"):
            counts = as_strings(table.column(column.name)).value_counts().sort_index()
            counts = counts[~counts.index.str.strip().isin(MISSING_MARKS)]
            shares = (counts / counts.sum())[
                (counts >= fewest_rows) & (counts.index.str.len() < MAX_NAME_LENGTH)
            ]
            if len(shares):
                profile.codes[at] = shares.nlargest(MOST_CODES).to_dict()
    return profile


def owner_profile(model: Model, own: Specification | None) -> Profile:
    """A model's columns as its `own` specification describes them. Without one they all count as empty."""
    columns = model.manifest.inputs.columns
    if own is not None and own.summary is not None:
        return Profile.of(own).over(columns)
    empty = np.tile(np.eye(BLOCK)[GAP], (len(columns), 1))
    return Profile(
        columns, empty, model.manifest.rows or _USUAL_ROWS, importance=np.full(len(columns), 1 / len(columns))
    )


def model_profile(model: Model, own: Specification | None) -> Profile:
    """The owner's side: that, and the shares of the model's categories and of small whole numbers."""
    profile, columns = owner_profile(model, own), model.manifest.inputs.columns
    known, codes = known_categories(model), {}
    for at, column in enumerate(columns):
        if names := [name for name in known.get(column.key, ()) if len(name) < MAX_NAME_LENGTH]:
            shares, _ = code_shares(profile, at, names[: 10 * MOST_CODES])
            codes[at] = pd.Series(shares, names[: len(shares)]).nlargest(MOST_CODES).to_dict()
        elif column.type == "number" and not profile.empty[at] and profile.shape[1][at] < 3:
            shares, misfit = code_shares(profile, at, _SMALL_NUMBERS)
            if misfit < 0.01 + 5 * profile.noise and shares.max() > 0.005 + 2 * profile.noise:
                found = pd.Series(shares, _SMALL_NUMBERS)
                codes[at] = found[found > 0.005 + 2 * profile.noise].to_dict()
    return replace(profile, codes=codes)


def code_shares(profile: Profile, at: int, codes: list[str]) -> tuple[np.ndarray, float]:
    """The shares of these codes that best explain a column's block, and how much is left unexplained."""
    from scipy.optimize import nnls  # slow to import, and a check that finds no drift does without

    if profile.empty[at]:
        return np.full(len(codes), 1 / len(codes)), 1.0
    shares, misfit = nnls(_directions(tuple(codes)), np.append(profile.bodies[at], 1))
    return shares / max(shares.sum(), 1), float(misfit)


@lru_cache(maxsize=256)
def _directions(codes: tuple[str, ...]) -> np.ndarray:
    """A column for each code: its block's body, and a one, so that the shares add up."""
    column = Column(name="code", type="category")
    table = Table(pd.DataFrame({"code": codes}), Schema(kind="table", columns=(column,)))
    return np.vstack([blocks_of(table, (column,))[:, 0, -2 * WAVES :].T, np.ones(len(codes))])

"""Encoders of categories become lookup tables, filled in by running the encoder itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from learnmart.conversion.comparison import UNSEEN_CODE
from learnmart.conversion.flow import Conversion, Flow, refuse
from learnmart.data.columns import spell
from learnmart.data.schema import Column
from learnmart.models.checks import UNSEEN_CATEGORY
from learnmart.models.steps.base import dense
from learnmart.models.steps.table import lookup_step

MAX_CATEGORIES = 10_000


def add_lookup(
    conversion: Conversion, flow: Flow, categories: Sequence[Sequence[Any]], encode: Callable[[Any], Any]
) -> int:
    """The step that does what `encode` does, given that each output depends on one column alone.

    Where `encode` refuses a gap or an unseen value, the column's commonest category stands in.
    """
    if None in flow.columns or len(categories) != len(flow.columns):
        refuse("encodes something other than plain columns", "Keep empty columns and text out of the encoder")
    if sum(map(len, categories)) > MAX_CATEGORIES:
        refuse(
            f"knows over {MAX_CATEGORIES:,} categories", "Leave out ids, or set min_frequency on the encoder"
        )
    usual = [_commonest(flow.column(place)) for place in range(len(categories))]

    def outputs(place: int, values: list[Any]) -> sparse.csr_array:
        rows = np.array([usual] * len(values), object)
        rows[:, place] = values
        if not isinstance(flow.sample, pd.DataFrame):
            typed = rows.astype(float) if flow.sample.dtype.kind in "biuf" else rows
        else:
            # Encoders compare numbers only with numbers, and a lone gap must not look like one.
            kinds = {
                name: object if isinstance(v, str) else float
                for name, v in zip(flow.sample, usual, strict=True)
            }
            typed = pd.DataFrame(rows, columns=flow.sample.columns, dtype=object).astype(kinds)
        return sparse.csr_array(encode(typed), dtype=float)

    def tolerant(place: int, value: Any) -> sparse.csr_array:
        try:
            return outputs(place, [value])
        except (ValueError, TypeError):
            return outputs(place, [usual[place]])

    names: dict[Column, list[str]] = {}
    tables = []
    for place, column in enumerate(filter(None, flow.columns)):
        numeric = column.type == "number"
        known = [value for value in categories[place] if not pd.isna(value)]
        read = Column(name=column.name, type="number" if numeric else "category")
        names[read] = [
            spell(float(value) if numeric and not isinstance(value, str) else value) for value in known
        ]
        gap: Any = None if any(value is None for value in categories[place]) else np.nan
        if isinstance(flow.sample, pd.DataFrame):
            gap = conversion.gap_marks.get(flow.sample.columns[place], gap)
        unseen = UNSEEN_CATEGORY if isinstance(usual[place], str) else UNSEEN_CODE
        rows = [outputs(place, known)] if known else []
        tables.append(sparse.vstack([*rows, tolerant(place, gap), tolerant(place, unseen)], format="csr"))
    return conversion.blueprint.add(lookup_step(names, _own_outputs(tables), conversion.blueprint.part))


def _commonest(values: pd.Series) -> Any:
    counts = values.astype(object).value_counts(sort=False)
    return counts.idxmax() if len(counts) else np.nan


def _own_outputs(tables: list[sparse.csr_array]) -> sparse.csr_array:
    """Keep for each column the outputs that it moves, so that the columns' rows add up to the whole."""
    owners = np.zeros(tables[0].shape[1], int)
    for place, table in enumerate(tables):
        marked = table.copy()
        marked.data = np.nan_to_num(marked.data, nan=-1e300)
        owners[dense(marked.max(axis=0)).ravel() != dense(marked.min(axis=0)).ravel()] = place
    for place, table in enumerate(tables):
        table.data[owners[table.indices] != place] = 0
        table.eliminate_zeros()
    return sparse.vstack(tables, format="csr")

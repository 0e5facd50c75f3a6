"""Encoders of categories become lookup tables, filled in by running the encoder itself."""

import contextlib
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

    def outputs(cells: list[tuple[int, Any]]) -> sparse.csr_array:
        """For each place and value, what a usual row gives with that value in that column."""
        rows = np.array([usual] * len(cells), object)
        for row, (place, value) in enumerate(cells):
            rows[row, place] = value
        return sparse.csr_array(encode(_like(flow.sample, rows, usual)), dtype=float)

    def tolerant(values: list[Any]) -> sparse.csr_array:
        """The same for one value in each column. A call of the encoder is slow, so all are tried at once."""
        with contextlib.suppress(ValueError, TypeError):
            return outputs(list(enumerate(values)))
        found = [outputs([(0, usual[0])])] * len(values)
        for place, value in enumerate(values):
            with contextlib.suppress(ValueError, TypeError):
                found[place] = outputs([(place, value)])
        return sparse.vstack(found, format="csr")

    names: dict[Column, list[str]] = {}
    cells, gaps = [], []
    for place, column in enumerate(filter(None, flow.columns)):
        numeric = column.type == "number"
        known = [value for value in categories[place] if not pd.isna(value)]
        read = Column(name=column.name, type="number" if numeric else "category")
        names[read] = [
            spell(float(value) if numeric and not isinstance(value, str) else value) for value in known
        ]
        cells += [(place, value) for value in known]
        gap: Any = None if any(value is None for value in categories[place]) else np.nan
        if isinstance(flow.sample, pd.DataFrame):
            gap = conversion.gap_marks.get(flow.sample.columns[place], gap)
        gaps.append(gap)
    unseen = [UNSEEN_CATEGORY if isinstance(value, str) else UNSEEN_CODE for value in usual]
    rows = sparse.vstack(
        [*([outputs(cells)] if cells else []), tolerant(gaps), tolerant(unseen)], format="csr"
    )
    places = np.array([place for place, _ in cells] + 2 * list(range(len(usual))))
    tables = [rows[places == place] for place in range(len(usual))]
    return conversion.blueprint.add(lookup_step(names, _own_outputs(tables), conversion.blueprint.part))


def _like(sample: Any, rows: np.ndarray, usual: list[Any]) -> Any:
    """The rows in the form of the sample."""
    if not isinstance(sample, pd.DataFrame):
        return rows.astype(float) if sample.dtype.kind in "biuf" else rows
    # Encoders compare numbers only with numbers, and a lone gap must not look like one.
    kinds = {
        name: object if isinstance(value, str) or kind == "object" else float
        for (name, kind), value in zip(sample.dtypes.items(), usual, strict=True)
    }
    return pd.DataFrame(rows, columns=sample.columns, dtype=object).astype(kinds)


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

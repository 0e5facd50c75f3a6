"""Which row each value of a pandas Series belongs to: the one rule for labels, ids and answers.

Values go with rows by position, unless the rows came with an index and the Series has that index in another
order. Where neither reading is safe, the Series is refused.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import index_of
from learnmart.data.names import list_names
from learnmart.errors import DataError


def in_row_order(X: Any, values: Any, name: str = "labels", *, allow_missing: bool = False) -> Any:
    """`values` in the order of the rows of `X`. With `allow_missing`, a Series may leave rows out."""
    rows = index_of(X)
    if rows is None or not isinstance(values, pd.Series | pd.DataFrame) or rows.equals(values.index):
        return values
    own, complete = values.index, len(values) == len(rows)
    if own.is_unique and rows.is_unique and own.isin(rows).all() and (complete or allow_missing):
        may_be_reset = _is_numbered(own) or (complete and _is_numbered(rows))
        if may_be_reset and not rows[: len(own)].equals(own):
            raise DataError(
                f"The {name} and the rows have one index in two orders, and either may have been reset. To "
                f"pair by index, give the {name} with .reindex(X.index); by position, with .to_numpy()."
            )
        # As objects, whole numbers stay whole beside the gaps.
        return (values if complete else values.astype(object)).reindex(rows)
    # An index that was reset names no row, so position is all that there is to go by.
    if not complete or _is_numbered(own) or _is_numbered(rows):
        return values
    raise DataError(
        f"The index of the {name} is not that of the rows, so it is not clear which belong together. "
        f"Give both one index with no repeats or, to pair them by position, give the {name} with .to_numpy()."
    )


def positions_in(X: Any, index: pd.Index, asked: Collection[int] = ()) -> np.ndarray:
    """The positions in `X` of the rows that a Series with this `index` is about.

    `asked` are positions that the caller was given. An index made of those may mean positions, and not rows.
    """
    rows, way_out = index_of(X), "Give a dict from each row's position instead: dict(zip(rows, values))."
    could_be_positions = index.dtype.kind in "iu" and set(index) <= set(asked)
    if rows is None:
        if not could_be_positions and len(index):
            raise DataError(f"The rows came with no index, so a Series cannot name them. {way_out}")
        return index.to_numpy(np.intp)
    if not rows.is_unique:
        raise DataError(f"The index of the rows has repeats, so a Series cannot name them. {way_out}")
    positions = rows.get_indexer(index)
    if (positions < 0).any():
        raise DataError(f"The index of the rows lacks {list_names(list(index[positions < 0]), 3)}. {way_out}")
    if could_be_positions and not set(positions) <= set(asked):
        raise DataError(f"The index of this Series could be that of the rows, or their positions. {way_out}")
    return positions


def refuse_index_as_positions(X: Any, keys: Collection[Any]) -> None:
    """A dict of labels goes by position, but `Series.to_dict` keys one by the index, in its order."""
    rows = index_of(X)
    if rows is None or not rows.is_unique:
        return
    positions = rows.get_indexer(pd.Index(list(keys))).tolist()
    if -1 not in positions and positions == sorted(positions) and positions != list(keys):
        raise DataError(
            "The keys of the labels could be from the index of the rows, or their positions. To pair by "
            "index, give a Series; by position, a list with None for each row that has no label."
        )


def _is_numbered(index: pd.Index) -> bool:
    """Whether this is the index that pandas gives when it has none."""
    return index.equals(pd.RangeIndex(len(index)))

"""Several labels as a table with a column of 0 and 1 for each."""

from itertools import compress

import numpy as np
import pandas as pd

from learnmart.data.schema import label_key
from learnmart.data.tasks.label_sets import LabelSet, as_column
from learnmart.errors import DataError

_FLAGS = {"": -1, "0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1, "x": 1, "0.0": 0, "1.0": 1}


def sets_of_flags(table: pd.DataFrame) -> np.ndarray:
    """Each row's labels. A row that is all blank has no answer."""
    flags = table.map(lambda cell: _FLAGS.get("" if pd.isna(cell) is True else label_key(cell), 2)).to_numpy()
    if len(odd := table.columns[(flags == 2).any(axis=0)]):
        raise DataError(
            f"Column {odd[0]!r} is one label, so it must hold 0 or 1. Correct it, or leave it out."
        )
    names = table.columns.tolist()
    return as_column(LabelSet(compress(names, row == 1)) if row.max() >= 0 else None for row in flags)

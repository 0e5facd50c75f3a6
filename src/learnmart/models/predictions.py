"""A model's predictions as a table to save."""

import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.models.model import Model
from learnmart.models.outputs import Outputs


def prediction_table(model: Model, data: Dataset, coverage: float | None = None) -> pd.DataFrame:
    """A `prediction` column and, for a classifier, one probability per class.

    A model that abstains adds `review`. With `coverage`, a regression adds `low` and `high`.
    """
    columns = Outputs(model.manifest, coverage).columns(model.checked_outputs(data))
    rounded = {name: values.round(6) for name, values in columns.items() if name.startswith("probability_")}
    return pd.DataFrame(columns | rounded)

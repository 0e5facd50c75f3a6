"""A model's predictions as a table to save."""

import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.models import decisions
from learnmart.models.model import Model


def prediction_table(model: Model, data: Dataset, coverage: float | None = None) -> pd.DataFrame:
    """A `prediction` column and, for a classifier, one probability per class.

    A model that abstains adds `review`. With `coverage`, a regression adds `low` and `high`.
    """
    manifest = model.manifest
    if coverage is not None:
        values = model.predict(data)
        low, high = decisions.ranges(manifest, values, coverage).T
        return pd.DataFrame({"prediction": values, "low": low, "high": high})
    if model.manifest.task == "regression":
        return pd.DataFrame({"prediction": model.predict(data)})
    probabilities = model.predict_proba(data)
    names = [f"probability_{label}" for label in model.manifest.classes]
    table = pd.DataFrame(probabilities.astype(float).round(6), columns=names)
    places = decisions.predicted_places(manifest, probabilities)
    table.insert(0, "prediction", model.classes_[places])
    if manifest.abstention:
        table["review"] = decisions.for_review(manifest, probabilities)
    return table

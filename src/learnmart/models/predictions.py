"""A model's predictions as a table to save."""

from typing import Any

import pandas as pd

from learnmart.data.dataset import Dataset


def prediction_table(model: Any, data: Dataset) -> pd.DataFrame:
    """A `prediction` column and, for a classifier, one probability per class. Takes a mixture too."""
    if model.manifest.task == "regression":
        return pd.DataFrame({"prediction": model.predict(data)})
    probabilities = model.predict_proba(data)
    names = [f"probability_{label}" for label in model.manifest.classes]
    table = pd.DataFrame(probabilities.astype(float).round(6), columns=names)
    table.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
    return table

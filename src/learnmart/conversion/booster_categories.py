"""The pandas categories that a booster was trained with, which a file cannot state."""

import json
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from learnmart.conversion.flow import holds_numbers, refuse
from learnmart.data.columns import as_strings
from learnmart.data.names import list_names

# The categories of each categorical column, in the order of their codes, by the column's place.
Categories = dict[int, pd.Index]


def lightgbm_categories(booster: Any, frame: pd.DataFrame) -> Categories:
    """LightGBM lists the categories of each column that had them, but not which columns those were."""
    known = booster.pandas_categorical or []
    places = {
        place
        for place, (_, values) in enumerate(frame.items())
        if isinstance(values.dtype, pd.CategoricalDtype) or not holds_numbers(values)
    }
    if len(places) < len(known):
        declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
        places |= {place for place in declared or () if isinstance(place, int)}
    if known and len(places) != len(known):
        refuse(
            f"was trained with {len(known)} columns of categories, and the data does not show which",
            "Give a DataFrame whose columns have the types that they had in training",
        )
    return dict(zip(sorted(places), map(pd.Index, known), strict=False))


def xgboost_categories(booster: Any, frame: pd.DataFrame) -> Categories:
    places = [place for place, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not places:
        return {}
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"].get("model", {})
    stored = trees.get("cats", {}).get("enc")
    found = {}
    for place in places:
        values = frame.iloc[:, place]
        if stored and "offsets" in stored[place]:
            found[place] = _words(stored[place], values)
        elif stored:
            _, numbers = booster.get_categories(export_to_arrow=True).to_arrow()[place]
            found[place] = pd.Index(numbers.to_numpy())
        elif isinstance(values.dtype, pd.CategoricalDtype):  # before 3.1, XGBoost kept only the codes
            found[place] = values.cat.categories
        elif holds_numbers(values):
            continue
        else:
            refuse(
                f"does not record the categories of {str(values.name)!r}",
                "Give a DataFrame with the categorical types that it was trained on",
            )
        if len(strangers := values[values.notna() & (codes_among(found[place], values) < 0)].unique()):
            refuse(
                f"does not know {list_names(list(strangers))} in {str(values.name)!r}",
                "Give a DataFrame with the categorical types that it was trained on",
            )
    return found


def codes_among(known: pd.Index, values: pd.Series) -> np.ndarray:
    """Each value's place among the categories, or -1. A code is the same as `7`, `7.0` and `"7"`."""
    if known.dtype.kind in "biuf":
        return known.astype(float).get_indexer(
            pd.to_numeric(values.astype(object), errors="coerce").astype(float)
        )
    return pd.Index(as_strings(known.to_series())).get_indexer(as_strings(values))


def with_categories(frame: pd.DataFrame, categories: Categories) -> pd.DataFrame:
    """The frame with the types of training. A category that was not there becomes a gap."""
    typed = frame.copy(deep=False)
    for place, known in categories.items():
        typed.isetitem(place, pd.Categorical.from_codes(codes_among(known, frame.iloc[:, place]), known))
    return typed


def _words(stored: dict[str, list[int]], values: pd.Series) -> pd.Index:
    """XGBoost 3.1 and 3.2 count characters for bytes, which garbles `München` and all that follows it."""
    content = bytes(byte % 256 for byte in stored["values"])
    own = [str(name) for name in values.astype("category").cat.categories]
    counted = np.cumsum([0, *map(len, own)]).tolist()
    if counted == stored["offsets"] and "".join(own).encode().startswith(content):
        return pd.Index(own)
    return pd.Index([content[a:b].decode(errors="replace") for a, b in pairwise(stored["offsets"])])

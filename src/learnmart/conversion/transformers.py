"""Follow a pipeline's transformers, adding a step for each."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from learnmart.conversion.arithmetic import add_arithmetic
from learnmart.conversion.categories import add_lookup
from learnmart.conversion.flow import Conversion, Flow, refuse
from learnmart.conversion.vectorisers import add_terms

_ENCODERS = (OneHotEncoder, OrdinalEncoder, TargetEncoder)


def stages_of(stage: Any) -> list[Any]:
    """The stages in order, with nested pipelines laid flat and those that do nothing left out."""
    if isinstance(stage, Pipeline):
        return [inner for _, step in stage.steps for inner in stages_of(step)]
    if isinstance(stage, FrozenEstimator):
        return stages_of(stage.estimator)
    if hasattr(stage, "best_estimator_"):
        return stages_of(stage.best_estimator_)
    idle = (
        stage is None
        or isinstance(stage, str)
        or (isinstance(stage, FunctionTransformer) and stage.func is None)
    )
    # imbalanced-learn's samplers act only while fitting.
    return [] if idle or hasattr(stage, "fit_resample") else [stage]


def follow(conversion: Conversion, stages: Sequence[Any], flow: Flow) -> Flow:
    """The flow after these transformers."""
    while stages:
        taken, step = _first_step(conversion, stages, flow)
        flow, stages = Flow(_through(stages[:taken], flow.sample), step=step), stages[taken:]
    return flow


def _first_step(conversion: Conversion, stages: Sequence[Any], flow: Flow) -> tuple[int, int]:
    """How many of the stages the next step stands for, and that step."""
    first, second = stages[0], stages[1] if len(stages) > 1 else None
    if type(first) is CountVectorizer and type(second) is TfidfTransformer:
        return 2, add_terms(conversion, flow, first, second)
    if type(first) in (CountVectorizer, TfidfVectorizer):
        return 1, add_terms(conversion, flow, first)
    if isinstance(first, HashingVectorizer):
        refuse("holds a HashingVectorizer", "Use TfidfVectorizer")
    if isinstance(first, ColumnTransformer | FeatureUnion):
        return 1, _branches(conversion, first, flow)
    encoding = stages[: 2 if isinstance(first, SimpleImputer) else 1]
    if flow.step is None and isinstance(encoding[-1], _ENCODERS):
        marks = [] if pd.isna(mark := getattr(first, "missing_values", None)) else [mark]
        flags = len(first.indicator_.features_) if getattr(first, "add_indicator", False) else 0
        known = [[*each, *marks] for each in encoding[-1].categories_[: -flags or None]]
        return len(encoding), add_lookup(conversion, flow, known, lambda x: _through(encoding, x))
    return 1, add_arithmetic(conversion, first, flow)


def _through(stages: Sequence[Any], sample: Any) -> Any:
    return reduce(lambda values, stage: stage.transform(values), stages, sample)


def _branches(conversion: Conversion, union: Any, flow: Flow) -> int:
    if isinstance(union, FeatureUnion):
        branches = [(name, stage, flow) for name, stage in union.transformer_list if stage != "drop"]
    else:
        branches = [
            (name, stage, _narrowed(conversion, flow, union, name, chosen))
            for name, stage, chosen in union.transformers_
            if union.output_indices_[name].stop > union.output_indices_[name].start
        ]
    blueprint, blocks = conversion.blueprint, []
    for name, stage, branch in branches:
        block = conversion.numbers(follow(conversion, stages_of(stage), branch))
        if (weight := (union.transformer_weights or {}).get(name, 1)) != 1:
            block = blueprint.select(block, np.arange(blueprint.size(block)), weight)
        blocks.append(block)
    if not blocks:
        refuse("drops every column", "Keep at least one")
    return blueprint.join(blocks)


def _narrowed(conversion: Conversion, flow: Flow, union: ColumnTransformer, name: str, chosen: Any) -> Flow:
    places = np.array(union._transformer_to_input_indices[name])
    if isinstance(flow.sample, pd.DataFrame) and hasattr(union, "feature_names_in_"):
        # Columns that the pipeline drops need not be in the owner's data, so positions may have shifted.
        places = flow.sample.columns.get_indexer(union.feature_names_in_[places])
    return flow.narrowed(conversion.blueprint, places, flat=np.isscalar(chosen))

"""A first guess at a model's rows, from the model as its owner has it. Converting it takes some rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import pandas as pd

from learnmart.conversion.draft import Hints
from learnmart.conversion.flow import holds_numbers
from learnmart.conversion.onnx_graphs import read_graph
from learnmart.conversion.wrappers import Estimator, HubModel, OnnxModel, TextClassifier, TorchModel, Wrapper
from learnmart.data.schema import Kind
from learnmart.encoders.networks.hub import Repository
from learnmart.graphs.checks import inputs_of
from learnmart.market.inferring.rows import ROWS, Cells, spread

# Each column with values like the owner's, or with None where the model shows only that it holds numbers.
Guess = tuple[Kind, dict[str, Cells | None]]
_WORDS = pd.Series(np.resize(["some words that no model needs to know", "and a few more of them"], ROWS))


def first_guess(given: Wrapper, random: np.random.Generator) -> Guess:
    """The kind of data that a model takes and, for a table, its columns."""
    match given:
        case HubModel():
            return "image" if Repository(given.name).has("preprocessor_config.json") else "text", {}
        case TextClassifier():
            return "text", {}
        case OnnxModel() | TorchModel() if given.pixels is not None:
            return "image", {}
        case TorchModel():
            first = next((each.shape for each in given.module.parameters() if each.ndim > 1), (0, 0))
            if len(first) > 2:  # a convolution's
                return "image", {}
            return "table", dict.fromkeys(given.columns or _numbered(first[1]))
        case OnnxModel():
            return _of_graph(given)
    return _of_estimator(given, random)


def _of_graph(given: OnnxModel) -> Guess:
    inputs = {each.name: each.type.tensor_type for each in inputs_of(read_graph(given.graph))}
    worded = {name for name, each in inputs.items() if each.elem_type == onnx.TensorProto.STRING}
    if len(inputs) != 1:
        return "table", {name: Cells("category", _WORDS) if name in worded else None for name in inputs}
    shape = [side.dim_value for each in inputs.values() for side in each.shape.dim[1:]]
    if worded or len(shape) > 2:
        return "text" if worded else "image", {}
    return "table", dict.fromkeys(given.columns or _numbered(math.prod(shape)))


def _of_estimator(given: Estimator, random: np.random.Generator) -> Guess:
    from learnmart.conversion.boosters import categories_of, is_booster
    from learnmart.conversion.native_boosters import NativeBooster
    from learnmart.conversion.transformers import stages_of

    model = given.estimator
    if is_booster(model) and not hasattr(model, "get_params"):
        model = NativeBooster(model, Hints())
    names = list(getattr(model, "feature_names_in_", ()))
    if not names and any(hasattr(stage, "vocabulary_") for stage, _ in _readers(model, np.array([]))):
        return "text", {}
    if not names or names[0] == "Column_0":  # which LightGBM makes up for an array
        names = list(given.columns or _numbered(getattr(model, "n_features_in_", 0)))
    columns: dict[str, Cells | None] = dict.fromkeys(names)
    for stage, own in _readers(model, np.array(names, object)):
        columns |= zip(own, _cells_for(stage, random), strict=False)
    if is_booster(first := stages_of(model)[0]):
        for place, known in categories_of(first, pd.DataFrame(np.nan, [0], names)).items():
            columns[names[place]] = _categories(known, random)
    only_text = [cells and cells.type for cells in columns.values()] == ["text"]
    return ("text", {}) if only_text else ("table", columns)


def _readers(model: Any, names: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """The stages that see columns as they came, gaps aside, each with the names of its columns."""
    from sklearn.multiclass import OneVsRestClassifier

    from learnmart.conversion.transformers import stages_of

    for stage in stages_of(model):
        yield stage, names
        for name, branch, _ in getattr(stage, "transformers_", ()):
            yield from _readers(branch, names[stage._transformer_to_input_indices[name]])
        members = [member for _, member in getattr(stage, "transformer_list", ())]
        members += [pair.estimator for pair in getattr(stage, "calibrated_classifiers_", ())]
        members += [getattr(stage, "regressor_", None), getattr(stage, "_preprocessor", None)]
        members += stage.estimators_[:1] if isinstance(stage, OneVsRestClassifier) else []
        for member in (*members, *getattr(stage, "named_estimators_", {}).values()):
            yield from _readers(member, names)
        if not hasattr(stage, "statistics_"):
            return
        names = names[~pd.isna(stage.statistics_)]  # an imputer drops empty columns


def _cells_for(stage: Any, random: np.random.Generator) -> list[Cells]:
    if hasattr(stage, "vocabulary_"):
        return [Cells("text", _WORDS)]
    if hasattr(stage, "categories_"):
        return [_categories(known, random) for known in stage.categories_]
    if hasattr(stage, "data_min_"):
        centres, deviations = (stage.data_min_ + stage.data_max_) / 2, stage.data_range_ / 4
    elif getattr(stage, "center_", None) is not None and stage.scale_ is not None:
        centres, deviations = stage.center_, stage.scale_ / 1.35  # from a normal's quartiles
    elif getattr(stage, "var_", None) is not None and hasattr(stage, "mean_"):
        centres, deviations = stage.mean_, np.sqrt(stage.var_)
    elif hasattr(stage, "statistics_") and stage.statistics_.dtype.kind == "f":
        centres = stage.statistics_[~np.isnan(stage.statistics_)]
        deviations = np.abs(centres) / 4
    else:
        return []
    return [spread(centre, deviation, random) for centre, deviation in zip(centres, deviations, strict=True)]


def _categories(known: Any, random: np.random.Generator) -> Cells:
    cells = pd.Series(random.choice(np.asarray(known, object), ROWS)).infer_objects()
    return Cells("number" if holds_numbers(cells) else "category", cells)


def _numbered(count: int) -> list[str]:
    if not count:
        raise ValueError("it has no count of columns")
    return list(map(str, range(count)))

"""LightGBM and XGBoost, read from their own JSON dumps. Neither is imported unless the owner has it."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from learnmart.models.conversion.arithmetic import add_function
from learnmart.models.conversion.categories import add_lookup
from learnmart.models.conversion.flow import Conversion, Flow, refuse
from learnmart.models.trees import Tree, add_trees

_LOGISTIC = ("binary", "multiclass", "binary:logistic", "multi:softprob", "multi:softmax")
_LOGARITHMIC = ("poisson", "gamma", "tweedie", "count:poisson", "reg:gamma", "reg:tweedie")


def is_booster(model: Any) -> bool:
    return _library(model) in ("lightgbm", "xgboost")


def add_booster(conversion: Conversion, model: Any, flow: Flow) -> int:
    blueprint = conversion.blueprint
    scores, objective = (_lightgbm if _library(model) == "lightgbm" else _xgboost)(conversion, model, flow)
    if objective in _LOGARITHMIC:
        return add_function(conversion, scores, np.exp)
    if hasattr(model, "classes_"):
        return blueprint.probabilities(scores)
    return scores


class NativeBooster:
    """A `Booster` from `lightgbm.train` or `xgboost.train`, with the methods of an estimator."""

    def __init__(self, booster: Any) -> None:
        self.booster_, self.library = booster, _library(booster)
        if self.library == "lightgbm":
            objective = booster.dump_model(num_iteration=1).get("objective", "").split(" ")[0]
            outputs, names = booster.num_model_per_iteration(), booster.feature_name()
            self.n_features_in_ = booster.num_feature()
        else:
            learner = json.loads(booster.save_config())["learner"]
            objective, outputs = (
                learner["objective"]["name"],
                int(learner["learner_model_param"]["num_class"]),
            )
            names, self.n_features_in_ = booster.feature_names, booster.num_features()
        if names:
            self.feature_names_in_ = np.array(names, object)
        if objective in _LOGISTIC:
            self.classes_ = np.arange(max(outputs, 2))

    def predict_proba(self, X: Any) -> np.ndarray:
        values = self._outputs(X)
        return np.column_stack([1 - values, values]) if values.ndim == 1 else values

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1) if hasattr(self, "classes_") else self._outputs(X)

    def _outputs(self, X: Any) -> np.ndarray:
        return self.booster_.predict(X) if self.library == "lightgbm" else self.booster_.inplace_predict(X)


def _library(model: Any) -> str:
    return model.library if isinstance(model, NativeBooster) else type(model).__module__.split(".")[0]


def _coded(conversion: Conversion, flow: Flow, categories: dict[int, list[Any]]) -> int:
    """The flow as numbers, with these columns as positions among their categories, or NaN."""
    if not categories:
        return conversion.numbers(flow)
    if flow.step is not None:
        refuse(
            "is given categories by an earlier stage", "Give the booster the columns directly, or encode them"
        )
    blueprint, coded = conversion.blueprint, np.array(list(categories))
    others = np.setdiff1d(np.arange(len(flow.columns)), coded)

    def codes(frame: pd.DataFrame) -> np.ndarray:
        found = [pd.Index(known).get_indexer(frame.iloc[:, k]) for k, known in enumerate(categories.values())]
        return np.where(np.transpose(found) < 0, np.nan, np.transpose(found))

    blocks = [add_lookup(conversion, flow.narrowed(blueprint, coded), list(categories.values()), codes)]
    blocks += [conversion.numbers(flow.narrowed(blueprint, others))] if len(others) else []
    return blueprint.select(blueprint.join(blocks), np.argsort(np.concatenate([coded, others])))


def _lightgbm(conversion: Conversion, model: Any, flow: Flow) -> tuple[int, str]:
    dump = model.booster_.dump_model()
    objective, *settings = dump.get("objective", "custom").split(" ")
    factor = next((float(each[8:]) for each in settings if each.startswith("sigmoid:")), 1.0)
    outputs = dump["num_tree_per_iteration"]
    if dump["average_output"]:
        factor *= outputs / len(dump["tree_info"])
    categories = {}
    if known := dump["pandas_categorical"]:
        kinds = pd.DataFrame(flow.sample).dtypes
        places = [place for place, kind in enumerate(kinds) if isinstance(kind, pd.CategoricalDtype)]
        categories = dict(zip(places, known, strict=True))
    trees = [
        _lightgbm_tree(tree["tree_structure"], factor, number % outputs)
        for number, tree in enumerate(dump["tree_info"])
    ]
    return add_trees(
        conversion.blueprint, _coded(conversion, flow, categories), trees, np.zeros(outputs)
    ), objective


def _lightgbm_tree(root: dict[str, Any], factor: float, output: int) -> Tree:
    nodes, rows, categories = [root], [], {}
    for place, node in enumerate(nodes):  # the list grows as children are met
        if node.get("leaf_features") or node.get("missing_type") == "Zero":
            refuse("uses linear_tree or zero_as_missing", "Train it without that option")
        if "leaf_value" in node:
            rows.append((0, 0.0, -1, -1, False, [factor * node["leaf_value"]]))
            continue
        threshold = node["threshold"]
        if node["decision_type"] == "==":
            categories[place] = [int(code) for code in str(threshold).split("||")]
            threshold, gaps_go_left = 0.0, False
        else:
            # A feature that had no gaps in training takes them for zero.
            gaps_go_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((node["split_feature"], threshold, len(nodes), len(nodes) + 1, gaps_go_left, [0.0]))
        nodes += [node["left_child"], node["right_child"]]
    features, thresholds, left, right, gaps, values = map(np.array, zip(*rows, strict=True))
    return Tree(features, thresholds, left, right, gaps, values, output, categories)


def _xgboost(conversion: Conversion, model: Any, flow: Flow) -> tuple[int, str]:
    booster = model.booster_ if isinstance(model, NativeBooster) else model.get_booster()
    if not isinstance(model, NativeBooster) and hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    dump, objective = learner["gradient_booster"].get("model", {}), learner["objective"]["name"]
    # XGBoost 3.4 saves dart as gbtree, with a weight for each tree.
    plain = learner["gradient_booster"]["name"] == "gbtree" and "weight_drop" not in dump
    if not plain or not pd.isna(getattr(model, "missing", None)):
        refuse(
            "uses dart, gblinear or its own mark for gaps",
            "Use booster='gbtree' without dropout, and NaN for gaps",
        )
    trees = [
        _xgboost_tree(tree, output) for tree, output in zip(dump["trees"], dump["tree_info"], strict=True)
    ]
    base = np.full(
        max(dump["tree_info"]) + 1, json.loads(learner["learner_model_param"]["base_score"]), float
    )
    if objective == "binary:logistic":
        base = np.log(base / (1 - base))
    categories = {}
    if isinstance(flow.sample, pd.DataFrame) and "c" in (booster.feature_types or ()):
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        categories = {
            place: known.to_pylist() for place, (_, known) in enumerate(stored) if known is not None
        }
    scores = add_trees(
        conversion.blueprint,
        _coded(conversion, flow, categories),
        trees,
        np.log(base) if objective in _LOGARITHMIC else base,
        rounded=True,
        zero_is_gap=sparse.issparse(flow.sample),  # what a sparse matrix leaves out is missing to XGBoost
    )
    return scores, objective


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    gaps, conditions = np.array(tree["default_left"], bool), np.array(tree["split_conditions"], np.float32)
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    categories = {node: tree["categories"][start : start + size] for node, start, size in spans}
    # XGBoost sends the listed categories right, and tests numbers with "less than".
    turned = list(categories)
    left[turned], right[turned], gaps[turned] = right[turned], left[turned], ~gaps[turned]
    thresholds = np.nextafter(conditions.astype(np.float64), -np.inf)
    return Tree(
        np.array(tree["split_indices"]),
        thresholds,
        left,
        right,
        gaps,
        conditions[:, None],
        output,
        categories,
    )

"""LightGBM and XGBoost, read from their own JSON dumps. Neither is imported unless the owner has it."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from learnmart.conversion.arithmetic import add_function
from learnmart.conversion.booster_categories import (
    Categories,
    codes_among,
    lightgbm_categories,
    xgboost_categories,
)
from learnmart.conversion.categories import add_lookup
from learnmart.conversion.flow import SEVERAL_TARGETS, Conversion, Flow, refuse
from learnmart.conversion.native_boosters import NativeBooster, library_of
from learnmart.models.trees import Tree, add_trees

_LOGISTIC = ("binary", "cross_entropy", "binary:logistic", "reg:logistic")
_LOGARITHMIC = (
    *("poisson", "gamma", "tweedie"),
    *("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"),
)
_UNCONVERTED = ("cross_entropy_lambda", "sqrt", "binary:hinge")


def is_booster(model: Any) -> bool:
    return library_of(model) in ("lightgbm", "xgboost")


def add_booster(conversion: Conversion, model: Any, flow: Flow) -> int:
    blueprint = conversion.blueprint
    scores, objective = (_lightgbm if library_of(model) == "lightgbm" else _xgboost)(conversion, model, flow)
    if objective in _UNCONVERTED:
        refuse(f"has the objective {objective}", "Train it with a logistic or a plain regression objective")
    if objective in _LOGARITHMIC:
        return add_function(conversion, scores, np.exp)
    if hasattr(model, "classes_"):
        return blueprint.probabilities(scores, "sigmoid" if objective == "multiclassova" else "softmax")
    if objective in _LOGISTIC:  # a regression on shares
        return blueprint.select(blueprint.probabilities(scores), np.array([1]))
    return scores


def categories_of(model: Any, rows: Any) -> Categories:
    """The categories that the booster knows for the columns of these rows."""
    if not isinstance(rows, pd.DataFrame):
        return {}
    if library_of(model) == "lightgbm":
        return lightgbm_categories(model.booster_, rows)
    return xgboost_categories(_xgboost_booster(model), rows)


def _xgboost_booster(model: Any) -> Any:
    return model.booster_ if isinstance(model, NativeBooster) else model.get_booster()


def _coded(conversion: Conversion, model: Any, flow: Flow) -> int:
    """The flow as numbers, with each category as its position among those of training, or NaN."""
    categories = categories_of(model, flow.sample)
    if not categories:
        return conversion.numbers(flow)
    if flow.step is not None:
        refuse(
            "is given categories by an earlier stage", "Give the booster the columns directly, or encode them"
        )
    blueprint, coded = conversion.blueprint, np.array(list(categories))
    others = np.setdiff1d(np.arange(len(flow.columns)), coded)

    def codes(frame: pd.DataFrame) -> np.ndarray:
        found = [codes_among(known, frame.iloc[:, k]) for k, known in enumerate(categories.values())]
        return np.where(np.transpose(found) < 0, np.nan, np.transpose(found))

    names = [known.tolist() for known in categories.values()]
    blocks = [add_lookup(conversion, flow.narrowed(blueprint, coded), names, codes)]
    blocks += [conversion.numbers(flow.narrowed(blueprint, others))] if len(others) else []
    return blueprint.select(blueprint.join(blocks), np.argsort(np.concatenate([coded, others])))


def _lightgbm(conversion: Conversion, model: Any, flow: Flow) -> tuple[int, str]:
    dump = model.booster_.dump_model()
    objective, *settings = dump.get("objective", "custom").split(" ")
    factor = next((float(each[8:]) for each in settings if each.startswith("sigmoid:")), 1.0)
    outputs = dump["num_tree_per_iteration"]
    if dump["average_output"]:
        factor *= outputs / len(dump["tree_info"])
    trees = [
        _lightgbm_tree(tree["tree_structure"], factor, number % outputs)
        for number, tree in enumerate(dump["tree_info"])
    ]
    scores = add_trees(conversion.blueprint, _coded(conversion, model, flow), trees, np.zeros(outputs))
    return scores, "sqrt" if "sqrt" in settings else objective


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
    booster = _xgboost_booster(model)
    if hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    dump, objective = learner["gradient_booster"].get("model", {}), learner["objective"]["name"]
    # XGBoost 3.4 saves dart as gbtree, with a weight for each tree.
    plain = learner["gradient_booster"]["name"] == "gbtree" and "weight_drop" not in dump
    if not plain:
        refuse("uses dart or gblinear", "Use booster='gbtree' without dropout")
    if int(learner["learner_model_param"]["num_target"]) > 1:
        refuse("predicts several targets at once", SEVERAL_TARGETS)
    trees = [
        _xgboost_tree(tree, output) for tree, output in zip(dump["trees"], dump["tree_info"], strict=True)
    ]
    base = np.full(
        max(dump["tree_info"]) + 1, json.loads(learner["learner_model_param"]["base_score"]), float
    )
    if objective in _LOGISTIC:
        base = np.log(base / (1 - base))
    elif objective in _LOGARITHMIC:
        base = np.log(base)
    marks = [] if pd.isna(model.missing) else [model.missing]
    if sparse.issparse(flow.sample):  # what a sparse matrix leaves out is missing to XGBoost
        marks.append(0)
    source = _coded(conversion, model, flow)
    return add_trees(conversion.blueprint, source, trees, base, rounded=True, gap_marks=marks), objective


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    gaps, conditions = np.array(tree["default_left"], bool), np.array(tree["split_conditions"], np.float32)
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    categories = {node: tree["categories"][start : start + size] for node, start, size in spans}
    # XGBoost sends the listed categories right, and tests numbers with "less than".
    turned = list(categories)
    left[turned], right[turned], gaps[turned] = right[turned], left[turned], ~gaps[turned]
    thresholds = np.nextafter(conditions.astype(np.float64), -np.inf)
    features = np.array(tree["split_indices"])
    return Tree(features, thresholds, left, right, gaps, conditions[:, None], output, categories)

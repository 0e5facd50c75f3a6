"""scikit-learn's histogram boosting as an ONNX graph, with gaps, categories and exact thresholds.

skl2onnx takes seconds to import, rounds thresholds to single precision and knows no categories.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx

from learnmart.models.graphs import GraphWriter


def boosted_trees_graph(booster: Any, features: int) -> onnx.ModelProto:
    """The graph from features to raw scores, one for each tree of an iteration."""
    table: dict[str, list[Any]] = defaultdict(list)
    outputs = booster.n_trees_per_iteration_
    trees = [tree for iteration in booster._predictors for tree in iteration]
    for number, tree in enumerate(trees):
        _add_tree(table, number, tree, number % outputs)
    exact = {
        f"{name}_as_tensor": onnx.numpy_helper.from_array(np.array(table.pop(name), np.float64))
        for name in ("nodes_values", "target_weights")
    }
    graph = GraphWriter()
    scores = graph.add("TreeEnsembleRegressor", "x", domain="ai.onnx.ml", n_targets=outputs, **table, **exact)
    scores = graph.add("Add", scores, booster._baseline_prediction.astype(np.float32))
    return graph.finish({"x": [features]}, scores, outputs, takes=np.float64)


def _add_tree(table: dict[str, list[Any]], number: int, tree: Any, output: int) -> None:
    def append(prefix: str, **fields: Any) -> None:
        for name, value in {"treeids": number, **fields}.items():
            table[f"{prefix}_{name}"].append(value)

    def branch(place: int, mode: str, value: float, yes: int, no: int) -> None:
        append("nodes", nodeids=place, modes=mode, values=value, truenodeids=yes, falsenodeids=no)
        table["nodes_featureids"].append(node["feature_idx"])
        table["nodes_missing_value_tracks_true"].append(int(node["missing_go_to_left"]))

    spare = len(tree.nodes)
    for place, fields in enumerate(tree.nodes.tolist()):
        node = dict(zip(tree.nodes.dtype.names, fields, strict=True))
        if node["is_leaf"]:
            branch(place, "LEAF", 0, 0, 0)
            append("target", nodeids=place, ids=output, weights=node["value"])
        elif not node["is_categorical"]:
            branch(place, "BRANCH_LEQ", node["num_threshold"], node["left"], node["right"])
        else:
            # ONNX has no test for a set, so each category that goes left is one link of a chain.
            bits = np.unpackbits(
                tree.raw_left_cat_bitsets[node["bitset_idx"]].view(np.uint8), bitorder="little"
            )
            codes = np.flatnonzero(bits).tolist() or [-1]
            links = [place, *range(spare, spare + len(codes) - 1), node["right"]]
            spare += len(codes) - 1
            for code, link, following in zip(codes, links, links[1:], strict=False):
                branch(link, "BRANCH_EQ", code, node["left"], following)

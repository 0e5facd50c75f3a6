"""Ensembles of decision trees as ONNX graphs, with gaps, categories and thresholds in double precision.

The usual converters round thresholds and, for forests, send every gap one way; both change predictions.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from learnmart.graphs.writer import GraphWriter
from learnmart.models.blueprint import Blueprint


class Tree(NamedTuple):
    """One entry for each node, the root first. A row goes `left` if its feature is at most the threshold.

    A leaf has a negative `left`, and adds its row of `values` to the outputs from `first_output` on.
    At a node in `categories`, a row goes left if its feature is one of those listed.
    """

    features: np.ndarray
    thresholds: np.ndarray
    left: np.ndarray
    right: np.ndarray
    gaps_go_left: np.ndarray
    values: np.ndarray
    first_output: int = 0
    categories: Mapping[int, Sequence[int]] = {}


def add_trees(
    blueprint: Blueprint,
    source: int,
    trees: Sequence[Tree],
    base: np.ndarray,
    *,
    rounded: bool = False,
    gap_marks: Sequence[float] = (),
) -> int:
    """`base` plus the sum of the trees. A feature that equals one of `gap_marks` counts as a gap.

    With `rounded`, features are first rounded to single precision.
    """
    used = np.unique(np.concatenate([tree.features[tree.left >= 0] for tree in trees] + [[0]])).astype(int)
    if len(used) < blueprint.size(source) // 4:  # spares making a wide sparse input dense
        source = blueprint.select(source, used)
        trees = [tree._replace(features=np.searchsorted(used, tree.features)) for tree in trees]
    columns: dict[str, list[np.ndarray]] = defaultdict(list)
    for number, tree in enumerate(trees):
        for name, values in _attributes(_chained(tree), number).items():
            columns[name].append(values)
    table = {name: np.concatenate(pieces) for name, pieces in columns.items()}
    exact = {
        f"{name}_as_tensor": numpy_helper.from_array(table.pop(name).astype(np.float64))
        for name in ("nodes_values", "target_weights")
    }
    lists = {name: values.tolist() for name, values in table.items()}

    graph, x = GraphWriter(), "x"
    if rounded:
        x = graph.cast(x, np.float64)
    for mark in np.array(gap_marks, np.float32 if rounded else np.float64):
        x = graph.add("Where", graph.add("Equal", x, np.float64(mark)), np.float64(np.nan), x)
    total = graph.add("TreeEnsembleRegressor", x, domain="ai.onnx.ml", n_targets=len(base), **lists, **exact)
    total = graph.add("Add", graph.cast(total, np.float64), base.astype(np.float64))
    takes = np.float32 if rounded else np.float64
    return blueprint.graph(
        graph.finish({"x": [blueprint.size(source)]}, total, len(base), takes=takes, gives=np.float64),
        [source],
    )


def add_histogram_boosting(blueprint: Blueprint, source: int, booster: Any) -> int:
    """The raw scores of scikit-learn's HistGradientBoosting, whose categories are already numbered."""
    trees = []
    for iteration in booster._predictors:
        for output, tree in enumerate(iteration):
            nodes = tree.nodes
            members = np.unpackbits(tree.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
            splits = np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
            trees.append(
                Tree(
                    nodes["feature_idx"],
                    nodes["num_threshold"],
                    np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
                    nodes["right"],
                    nodes["missing_go_to_left"],
                    nodes["value"][:, None],
                    output,
                    {node: np.flatnonzero(members[nodes["bitset_idx"][node]]).tolist() for node in splits},
                )
            )
    return add_trees(blueprint, source, trees, booster._baseline_prediction.ravel())


def _chained(tree: Tree) -> Tree:
    """ONNX has no test for a set, so each further category that goes left gets a node of its own."""
    if not tree.categories:
        return tree
    nodes = [list(node) for node in zip(*tree[:6], strict=True)]
    tests = {}
    for place, members in tree.categories.items():
        original = list(nodes[place])
        for count, member in enumerate(members or [-1]):
            if count:
                nodes[place][3] = len(nodes)
                place = len(nodes)
                nodes.append(list(original))
            nodes[place][1] = member
            tests[place] = [member]
    features, thresholds, left, right, gaps, values = map(np.array, zip(*nodes, strict=True))
    return Tree(features, thresholds, left, right, gaps, values, tree.first_output, tests)


def _attributes(tree: Tree, number: int) -> dict[str, np.ndarray]:
    branch = tree.left >= 0
    modes = np.where(branch, "BRANCH_LEQ", "LEAF")
    modes[list(tree.categories)] = "BRANCH_EQ"
    weighty = tree.values != 0
    weighty[:, 0] = True
    leaves, outputs = np.nonzero(weighty & ~branch[:, None])
    return {
        "nodes_treeids": np.full(len(branch), number),
        "nodes_nodeids": np.arange(len(branch)),
        "nodes_modes": modes,
        "nodes_featureids": branch * tree.features.astype(int),
        "nodes_values": np.where(branch, tree.thresholds, 0),
        "nodes_truenodeids": branch * tree.left.astype(int),
        "nodes_falsenodeids": branch * tree.right.astype(int),
        "nodes_missing_value_tracks_true": branch * tree.gaps_go_left.astype(int),
        "target_treeids": np.full(len(leaves), number),
        "target_nodeids": leaves,
        "target_ids": outputs + tree.first_output,
        "target_weights": tree.values[leaves, outputs],
    }

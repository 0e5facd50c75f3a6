"""Find models that carry training rows inside them."""

from typing import Any, NoReturn

import numpy as np
from onnx import numpy_helper

from learnmart.conversion.inspection import estimators_in
from learnmart.data.dataset import Dataset, Table
from learnmart.errors import PrivacyError
from learnmart.graphs.checks import parse_graph, stores_rows
from learnmart.models.model import Model
from learnmart.models.steps.compute import Graph
from learnmart.models.steps.table import Numbers

# Where scikit-learn's neighbours, kernels and Gaussian processes keep rows.
_STORES = ("_fit_X", "support_vectors_", "X_train_", "X_fit_", "component_indices_")


def refuse_estimator_with_rows(estimator: Any) -> None:
    from learnmart.conversion.estimators import is_linear

    for part in estimators_in(estimator):
        # A linear SVM is converted to its weights alone, unless skl2onnx meets it inside an ensemble.
        if any(hasattr(part, store) for store in _STORES) and not is_linear(part):
            _refuse(f"Its {type(part).__name__} keeps")


def refuse_graphs_with_rows(model: Model, data: Dataset) -> None:
    """Look for operators that compare with stored rows, and for the owner's rows among the weights."""
    fed = [step.columns for step in model.manifest.steps if isinstance(step, Numbers)]
    blocks = [data.numbers(columns).astype(np.float32) for columns in fed if isinstance(data, Table)]
    for step in model.manifest.steps:
        if not isinstance(step, Graph):
            continue
        graph = parse_graph(model.parts[step.part]).graph
        for node in filter(stores_rows, graph.node):
            _refuse(f"Its {node.op_type} operator keeps")
        for tensor in graph.initializer:
            for rows in blocks:
                if len(tensor.dims) == 2 and _shares_rows(numpy_helper.to_array(tensor), rows):
                    _refuse("Its weights hold")


def _shares_rows(weights: np.ndarray, rows: np.ndarray) -> bool:
    for candidates in (weights, weights.T):
        if candidates.dtype.kind == "f" and candidates.shape[1] == rows.shape[1]:
            # Rows of zeros and ones turn up in weights by chance.
            stored = {row.tobytes() for row in candidates.astype(np.float32) if len(np.unique(row)) > 2}
            if stored and any(row.tobytes() in stored for row in rows):
                return True
    return False


def _refuse(subject: str) -> NoReturn:
    raise PrivacyError(
        f"The model would give data away. {subject} training rows, which anyone could read. "
        "Use another kind of model or, if the rows are public, insist with --allow-rows (allow_rows=True)."
    )

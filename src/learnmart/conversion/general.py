"""Every other scikit-learn stage, by way of skl2onnx."""

import copy
from typing import Any

import numpy as np
import onnx
from sklearn.base import is_classifier
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.preprocessing import KBinsDiscretizer

from learnmart.conversion.flow import Conversion, refuse
from learnmart.conversion.tidying import tidied
from learnmart.graphs.checks import check_graph
from learnmart.graphs.runtime import Session
from learnmart.graphs.writer import ML_OPSET, OPSET, GraphWriter
from learnmart.validation import one_line


def add_general(conversion: Conversion, stage: Any, source: int, size: int) -> int:
    """The step for a stage that takes numbers. A classifier without probabilities is sure of its choice."""
    blueprint = conversion.blueprint
    if isinstance(stage, KBinsDiscretizer) and stage.encode == "onehot":  # ONNX has no sparse form
        stage = copy.copy(stage).set_params(encode="onehot-dense")
    if not is_classifier(stage):
        output = 1 if isinstance(stage, KMeans | MiniBatchKMeans) and size > 1 else 0  # the distances
        return blueprint.graph(_graph(stage, blueprint.size(source), output), [source], size)
    if hasattr(stage, "predict_proba"):
        return blueprint.graph(_graph(stage, blueprint.size(source), 1), [source], size)
    stage = copy.copy(stage)
    stage.classes_ = np.arange(size)
    choice = blueprint.graph(_graph(stage, blueprint.size(source), 0), [source], 1)
    graph = GraphWriter()
    chosen = graph.cast(graph.add("Equal", "choice", np.arange(size, dtype=np.float32)), np.float32)
    return blueprint.graph(graph.finish({"choice": [1]}, chosen, size), [choice])


def _graph(stage: Any, features: int, output: int) -> onnx.ModelProto:
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

    # Many operators exist in single precision only, which shows when the graph is loaded.
    # A network has no thresholds to fall foul of, and is twice as fast in single precision.
    smooth = type(stage).__name__.startswith("MLP")
    for tensor in (FloatTensorType,) if smooth else (DoubleTensorType, FloatTensorType):
        try:
            return _loadable(stage, tensor([None, features]), output)
        except Exception as error:  # skl2onnx raises whatever its converter happens to meet
            reason = "" if "Unable to find" in str(error) else f" ({one_line(error)[:120]})"
    return refuse(
        f"holds a {type(stage).__name__}, which has no safe form{reason}",
        "Replace that stage, or publish without a model to have one trained",
    )


def _loadable(stage: Any, tensor: Any, output: int) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn

    options: dict[str, Any] = {"zipmap": False} if is_classifier(stage) else {}
    if type(stage).__name__.startswith(("KNeighbors", "KNN", "RadiusNeighbors", "GaussianProcess")):
        options["optim"] = "cdist"  # the default is a loop, which is not allowed to run
    graph = convert_sklearn(
        stage,
        name="learnmart",
        initial_types=[("x", tensor)],
        target_opset={"": OPSET, "ai.onnx.ml": ML_OPSET},
        options={id(stage): options} if options else None,
    )
    graph = tidied(graph, graph.graph.output[output].name)
    check_graph(graph.SerializeToString())
    Session(graph.SerializeToString(), threads=1)
    return graph

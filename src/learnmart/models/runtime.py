"""Run one ONNX graph with onnxruntime."""

import os
from collections.abc import Mapping

import numpy as np
import onnxruntime


class Session:
    """A loaded graph. Only its first output is used."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("LEARNMART_THREADS") or 0)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def run(self, feed: Mapping[str, np.ndarray]) -> np.ndarray:
        return self._session.run(None, feed)[0]

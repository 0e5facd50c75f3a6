"""ResNets (He et al., 2016) as transformers stores them."""

from typing import Any

import numpy as np

from learnmart.encoders.networks.checkpoint import Checkpoint
from learnmart.graphs.writer import GraphWriter


def resnet(graph: GraphWriter, weights: Checkpoint, pixels: str) -> tuple[str, int]:
    """The mean of each of the last stage's channels, and their number."""
    weights.setting("hidden_act", "relu")
    bottleneck = weights.setting("layer_type", "bottleneck", "basic") == "bottleneck"
    strided = 1 if bottleneck and not weights.config.get("downsample_in_bottleneck") else 0

    def layer(x: str, name: str, stride: int) -> str:
        return convolve(graph, weights, x, f"{name}.convolution", f"{name}.normalization", stride)

    x = graph.add("Relu", layer(pixels, "embedder.embedder", 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for stage, depth in enumerate(weights.config["depths"]):
        for block in range(depth):
            name = f"encoder.stages.{stage}.layers.{block}"
            stride = 2 if block == 0 and (stage or weights.config.get("downsample_in_first_stage")) else 1
            projects = f"{name}.shortcut.convolution.weight" in weights
            shortcut = layer(x, f"{name}.shortcut", stride) if projects else x
            for number in range(3 if bottleneck else 2):
                x = graph.add("Relu", x) if number else x
                x = layer(x, f"{name}.layer.{number}", stride if number == strided else 1)
            x = graph.add("Relu", graph.add("Add", x, shortcut))
    return graph.add("Flatten", graph.add("GlobalAveragePool", x)), int(weights.config["hidden_sizes"][-1])


def convolve(graph: GraphWriter, weights: Any, x: str, convolution: str, norm: str, stride: int = 1) -> str:
    """A padded convolution, with the batch normalisation that follows it folded in."""
    gain, shift, mean, variance = (
        weights[f"{norm}.{name}"].astype(np.float64)
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / np.sqrt(variance + 1e-5)
    kernel = (weights[f"{convolution}.weight"] * scale[:, None, None, None]).astype(np.float32)
    bias = (shift - mean * scale).astype(np.float32)
    return graph.add("Conv", x, kernel, bias, pads=[kernel.shape[-1] // 2] * 4, strides=[stride] * 2)

"""ResNet-18 (He et al., 2016; weights by Wightman et al., 2021), assembled for ONNX without torch."""

from collections.abc import Mapping
from functools import cache, partial
from importlib import resources

import numpy as np
from safetensors.numpy import load_file

from learnmart.encoders.networks import convolutions
from learnmart.encoders.networks.hub import SCHEME, WEIGHTS, Repository
from learnmart.encoders.pictures import ImageEncoder, levelled
from learnmart.encoders.pixels import Pixels
from learnmart.graphs.writer import GraphWriter

REPOSITORY = f"{SCHEME}timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf"
PIXELS = Pixels(
    width=64, height=64, interpolation="bicubic", mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)
)
DIMENSIONS = 512


@cache
def resnet_encoder() -> ImageEncoder:
    """ResNet-18 at 64 pixels. Its weights (47 MB) are downloaded once, at a pinned revision."""
    weights = load_file(Repository(REPOSITORY).path(WEIGHTS))
    # It is stored, not computed, because the last bits of a convolution differ between processors, and
    # the encoder's bytes must not. `python -m benchmarks.encoder_centre` derives it again.
    centre = np.array(
        resources.files(__package__).joinpath("resnet_centre.txt").read_text().split(), np.float32
    )
    return ImageEncoder.of(PIXELS, resnet_graph(weights, centre), DIMENSIONS, "resnet18")


def resnet_graph(weights: Mapping[str, np.ndarray], centre: np.ndarray) -> bytes:
    """The graph from pixels to unit rows, less the `centre` that all of the network's outputs share."""
    graph = GraphWriter()

    convolve = partial(convolutions.convolve, graph, weights)
    x = graph.add("Relu", convolve("pixels", "conv1", "bn1", stride=2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for block in (f"layer{layer}.{index}" for layer in (1, 2, 3, 4) for index in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        shortcut = x if stride == 1 else convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = graph.add("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", stride))
        x = graph.add("Relu", graph.add("Add", convolve(x, f"{block}.conv2", f"{block}.bn2"), shortcut))
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    x = graph.unit_rows(graph.add("Sub", levelled(graph, x), centre))
    return graph.finish({"pixels": (3, PIXELS.height, PIXELS.width)}, x, DIMENSIONS).SerializeToString()

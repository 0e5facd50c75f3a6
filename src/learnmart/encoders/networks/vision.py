"""ViT, DINOv2 and ResNet, as picture encoders and as classifiers."""

from __future__ import annotations

from math import isqrt
from typing import NamedTuple

import numpy as np

from learnmart.encoders.networks.checkpoint import Checkpoint, Finish, blaming
from learnmart.encoders.networks.convolutions import resnet
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.layers import LayerNames, Layers
from learnmart.encoders.networks.preprocessing import pixels_of
from learnmart.encoders.pixels import Pixels
from learnmart.graphs.writer import GraphWriter

FAMILIES = ("vit", "dinov2", "resnet")
PIXELS = "pixels"
# The parameter of Keys' cubic that torch uses, and DINOv2 was therefore trained with.
CUBIC = -0.75

_VIT = LayerNames(
    layer="encoder.layer.{}.",
    query="attention.attention.query",
    key="attention.attention.key",
    value="attention.attention.value",
    attention_output="attention.output.dense",
    attention_norm="layernorm_before",
    widen="intermediate.dense",
    narrow="output.dense",
    feed_forward_norm="layernorm_after",
    norm_first=True,
)
_DINOV2 = _VIT._replace(
    attention_norm="norm1",
    widen="mlp.fc1",
    narrow="mlp.fc2",
    feed_forward_norm="norm2",
    attention_scale="layer_scale1.lambda1",
    feed_forward_scale="layer_scale2.lambda1",
)


class PictureNetwork(NamedTuple):
    """A graph from the batch that `pixels` makes to [rows, dimensions]."""

    graph: bytes
    pixels: Pixels
    dimensions: int


def picture_network(repository: Repository, finish: Finish | None = None) -> PictureNetwork:
    """A transformer's class token or a ResNet's mean activations."""
    with blaming(repository):
        graph, weights = GraphWriter(), Checkpoint(repository, FAMILIES, "pictures")
        pixels = pixels_of(weights)
        rows, width = _features(graph, weights, pixels, with_patches=False)
        return _network(graph, finish(graph, rows) if finish else rows, pixels, width)


def picture_classifier(repository: Repository) -> PictureNetwork:
    """The scores of an image classifier's head, before any softmax or sigmoid."""
    with blaming(repository):
        graph, weights = GraphWriter(), Checkpoint(repository, FAMILIES, "pictures")
        weights.require_head("ForImageClassification")
        pixels = pixels_of(weights)
        rows, _ = _features(graph, weights, pixels, with_patches=weights.family == "dinov2")
        head = "classifier.1" if weights.family == "resnet" else "classifier"
        matrix, bias = weights[f"{head}.weight"], weights[f"{head}.bias"]
        return _network(graph, graph.add("Gemm", rows, matrix, bias, transB=1), pixels, len(bias))


def _network(graph: GraphWriter, output: str, pixels: Pixels, width: int) -> PictureNetwork:
    shape = (pixels.depth, pixels.height, pixels.width)
    return PictureNetwork(graph.to_bytes({PIXELS: shape}, output, width), pixels, width)


def _features(graph: GraphWriter, weights: Checkpoint, pixels: Pixels, with_patches: bool) -> tuple[str, int]:
    """One row for each picture, and its width. `with_patches` adds their mean after the class token."""
    if weights.family == "resnet":
        return resnet(graph, weights, PIXELS)
    weights.setting("use_swiglu_ffn", False)
    layers = Layers(graph, weights)
    tokens = _patches(layers, pixels.height, pixels.width)
    tokens = layers.norm(layers.encoder(tokens, _VIT if weights.family == "vit" else _DINOV2), "layernorm")
    if not with_patches:
        return layers.first_token(tokens), layers.width
    patches = graph.add("Slice", tokens, [1], [2**31], [1])
    mean = graph.add("ReduceMean", patches, [1], keepdims=0)
    return graph.add("Concat", layers.first_token(tokens), mean, axis=1), 2 * layers.width


def _patches(layers: Layers, height: int, width: int) -> str:
    """The class token and a token for each patch, with their positions added."""
    weights, add, patch = layers.weights, layers.graph.add, int(layers.weights.config["patch_size"])
    weights.refuse_if(
        height % patch or width % patch, f"has patches that do not fill {width} by {height} pixels"
    )
    (positions,) = weights["embeddings.position_embeddings"]
    grid = positions[1:].reshape(isqrt(len(positions) - 1), -1, layers.width).astype(np.float64)
    grid = _resample(_resample(grid, height // patch).swapaxes(0, 1), width // patch).swapaxes(0, 1)
    first = positions[:1] + weights["embeddings.cls_token"][0]
    added = np.concatenate([first, grid.reshape(-1, layers.width).astype(np.float32)])
    name = "embeddings.patch_embeddings.projection"
    x = add("Conv", PIXELS, weights[f"{name}.weight"], weights[f"{name}.bias"], strides=[patch] * 2)
    x = add("Transpose", add("Reshape", x, [0, layers.width, len(added) - 1]), perm=[0, 2, 1])
    return add("Add", add("Pad", x, [0, 1, 0, 0, 0, 0]), added)


def _resample(grid: np.ndarray, size: int) -> np.ndarray:
    """Bicubic interpolation along the first axis, as torch's with `align_corners=False`."""
    places = (np.arange(size) + 0.5) * (len(grid) / size) - 0.5
    result = np.zeros((size, *grid.shape[1:]))
    for step in (-1, 0, 1, 2):
        neighbours = np.floor(places) + step
        far = np.abs(places - neighbours)
        inner = ((CUBIC + 2) * far - (CUBIC + 3)) * far * far + 1
        outer = ((CUBIC * far - 5 * CUBIC) * far + 8 * CUBIC) * far - 4 * CUBIC
        values = grid[neighbours.astype(int).clip(0, len(grid) - 1)]
        result += np.where(far <= 1, inner, outer)[:, None, None] * values
    return result

"""ViT, DINOv2 and ResNet as picture encoders and as classifiers, and SigLIP as an encoder."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from learnmart.encoders.networks import siglip
from learnmart.encoders.networks.checkpoint import Checkpoint, blaming
from learnmart.encoders.networks.convolutions import resnet
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.layers import LayerNames, Layers
from learnmart.encoders.networks.patches import PIXELS, patch_tokens
from learnmart.encoders.networks.preprocessing import pixels_of
from learnmart.encoders.networks.recipe import AS_PUBLISHED, Recipe
from learnmart.encoders.pixels import Pixels
from learnmart.graphs.writer import GraphWriter

Finish = Callable[[GraphWriter, str], str]

FAMILIES = ("vit", "dinov2", "resnet")
ENCODER_FAMILIES = (*FAMILIES, "siglip")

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


def picture_network(
    repository: Repository, finish: Finish | None = None, recipe: Recipe = AS_PUBLISHED
) -> PictureNetwork:
    """A transformer's class token, SigLIP's pooled tokens or a ResNet's mean activations."""
    with blaming(repository):
        graph, weights = GraphWriter(), Checkpoint(repository, ENCODER_FAMILIES, "pictures", recipe)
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
    if weights.family == "siglip":
        return siglip.picture_tower(graph, weights, pixels)
    weights.setting("use_swiglu_ffn", False)
    layers = Layers(graph, weights)
    tokens = _patches(layers, pixels)
    tokens = layers.norm(layers.encoder(tokens, _VIT if weights.family == "vit" else _DINOV2), "layernorm")
    if not with_patches:
        return layers.first_token(tokens), layers.width
    patches = graph.add("Slice", tokens, [1], [2**31], [1])
    mean = graph.add("ReduceMean", patches, [1], keepdims=0)
    return graph.add("Concat", layers.first_token(tokens), mean, axis=1), 2 * layers.width


def _patches(layers: Layers, pixels: Pixels) -> str:
    """The class token and a token for each patch, with their positions added."""
    weights, add = layers.weights, layers.graph.add
    (positions,) = weights["embeddings.position_embeddings"]
    x, stretched = patch_tokens(layers, pixels, "embeddings.patch_embeddings.projection", positions[1:])
    first = positions[:1] + weights["embeddings.cls_token"][0]
    return add("Add", add("Pad", x, [0, 1, 0, 0, 0, 0]), np.concatenate([first, stretched]))

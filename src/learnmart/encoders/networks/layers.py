"""The layers of a transformer encoder, for text and pictures alike."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from math import pi, sqrt
from typing import NamedTuple

import numpy as np

from learnmart.encoders.networks import quantised
from learnmart.encoders.networks.checkpoint import Checkpoint
from learnmart.graphs.writer import GraphWriter

Writes = Callable[[], str]

ACTIVATIONS = ("gelu", "relu", "gelu_pytorch_tanh")


class LayerNames(NamedTuple):
    """What a family calls the weights of one layer. `layer` has a place for the layer's number."""

    layer: str
    query: str
    key: str
    value: str
    attention_output: str
    attention_norm: str
    widen: str
    narrow: str
    feed_forward_norm: str
    norm_first: bool = False
    attention_scale: str | None = None
    feed_forward_scale: str | None = None

    @property
    def projections(self) -> tuple[str, str, str]:
        return self.query, self.key, self.value


class Layers:
    """Adds a checkpoint's layers to a graph, in the forms that onnxruntime fuses."""

    def __init__(self, graph: GraphWriter, weights: Checkpoint) -> None:
        self.graph, self.weights = graph, weights
        # DistilBERT has names of its own for these.
        config, distilled = weights.config, weights.family == "distilbert"
        self.width = int(config["dim" if distilled else "hidden_size"])
        self.heads = int(config["n_heads" if distilled else "num_attention_heads"])
        self.depth = int(config["n_layers" if distilled else "num_hidden_layers"])
        self.activation = weights.setting("activation" if distilled else "hidden_act", *ACTIVATIONS)
        self.epsilon = float(config.get("layer_norm_eps", 1e-6 if weights.family == "dinov2" else 1e-12))
        # Queries, keys and values share their input.
        self._quantised = cache(partial(quantised.quantised_tokens, graph))

    def encoder(self, x: str, names: LayerNames, bias: str | None = None) -> str:
        """All the layers. `bias` is added to the scores of attention, to hide padding."""
        for number in range(self.depth):
            at = names.layer.format(number)
            inner = self.norm(x, at + names.attention_norm) if names.norm_first else x
            projections = (partial(self.linear, inner, at + each) for each in names.projections)
            inner = self.attention(projections, bias)
            scale = names.attention_scale and at + names.attention_scale
            x = self.graph.add("Add", self.linear(inner, at + names.attention_output, scale), x)
            if names.norm_first:
                inner = self.norm(x, at + names.feed_forward_norm)
            else:
                inner = x = self.norm(x, at + names.attention_norm)
            inner = self.activate(self.linear(inner, at + names.widen))
            scale = names.feed_forward_scale and at + names.feed_forward_scale
            x = self.graph.add("Add", self.linear(inner, at + names.narrow, scale), x)
            if not names.norm_first:
                x = self.norm(x, at + names.feed_forward_norm)
        return x

    def linear(self, x: str, name: str, scale: str | None = None) -> str:
        matrix = self.weights[f"{name}.weight"].T
        has_bias = f"{name}.bias" in self.weights
        bias = self.weights[f"{name}.bias"] if has_bias else np.zeros(matrix.shape[1], np.float32)
        if scale:
            matrix, bias = matrix * self.weights[scale], bias * self.weights[scale]
        return self.affine(x, matrix, bias)

    def affine(self, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        if self.weights.recipe.int8:
            return self.graph.add("Add", quantised.product(self.graph, self._quantised(x), matrix), bias)
        return self.graph.add("Add", self.graph.add("MatMul", x, np.ascontiguousarray(matrix)), bias)

    def norm(self, x: str, name: str) -> str:
        gain, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.graph.add("LayerNormalization", x, gain, shift, axis=-1, epsilon=self.epsilon)

    def first_token(self, tokens: str) -> str:
        return self.graph.add("Gather", tokens, 0, axis=1)

    def attention(self, projections: Iterable[Writes], bias: str | None = None) -> str:
        """Query, key and value are each written where first used: the order of nodes is part of a space."""
        query, key, value = projections
        add, size = self.graph.add, self.width // self.heads

        def by_head(projection: Writes, order: list[int]) -> str:
            split = add("Reshape", projection(), [0, 0, self.heads, size])
            return add("Transpose", split, perm=order)

        scores = add("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
        scores = add("Div", scores, np.float32(sqrt(size)))
        shares = add("Softmax", add("Add", scores, bias) if bias else scores, axis=3)
        mixed = add("Transpose", add("MatMul", shares, by_head(value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return add("Reshape", mixed, [0, 0, self.width])

    def activate(self, x: str) -> str:
        add = self.graph.add
        if self.activation == "relu":
            return add("Relu", x)
        if self.activation == "gelu":
            gate = add("Add", add("Erf", add("Div", x, np.float32(sqrt(2)))), np.float32(1))
            return add("Mul", add("Mul", x, gate), np.float32(0.5))
        cubic = add("Add", x, add("Mul", add("Pow", x, np.float32(3)), np.float32(0.044715)))
        gate = add("Add", add("Tanh", add("Mul", cubic, np.float32(sqrt(2 / pi)))), np.float32(1))
        return add("Mul", add("Mul", x, np.float32(0.5)), gate)

"""SigLIP (Zhai et al., 2023): two towers that give a picture and its caption nearly the same direction."""

import json
from functools import partial

import numpy as np

from learnmart.encoders.networks.checkpoint import Checkpoint, blaming
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.layers import LayerNames, Layers
from learnmart.encoders.networks.patches import patch_tokens
from learnmart.encoders.networks.recipe import AS_PUBLISHED, Recipe
from learnmart.encoders.networks.text import IDS, TextNetwork, text_graph
from learnmart.encoders.networks.vocabularies import lower_cased, tokenizer_of
from learnmart.encoders.pixels import Pixels
from learnmart.graphs.writer import GraphWriter

# What transformers takes where a tower's settings are silent.
_DEFAULTS = {
    "hidden_size": 768,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
    "patch_size": 16,
}
_LAYERS = LayerNames(
    layer="vision_model.encoder.layers.{}.",
    query="self_attn.q_proj",
    key="self_attn.k_proj",
    value="self_attn.v_proj",
    attention_output="self_attn.out_proj",
    attention_norm="layer_norm1",
    widen="mlp.fc1",
    narrow="mlp.fc2",
    feed_forward_norm="layer_norm2",
    norm_first=True,
)


def picture_tower(graph: GraphWriter, weights: Checkpoint, pixels: Pixels) -> tuple[str, int]:
    """One row for each picture, and its width."""
    layers = _tower(graph, weights, "vision_config")
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    x = graph.add("Add", *patch_tokens(layers, pixels, "vision_model.embeddings.patch_embedding", positions))
    tokens = layers.norm(layers.encoder(x, _LAYERS), "vision_model.post_layernorm")

    # A learnt probe attends to all the tokens.
    head = "vision_model.head."
    sources = graph.constant(weights[f"{head}probe"]), tokens, tokens
    matrices, biases = (
        np.split(weights[f"{head}attention.in_proj_{each}"], 3) for each in ("weight", "bias")
    )
    projections = (
        partial(layers.affine, source, matrix.T, bias)
        for source, matrix, bias in zip(sources, matrices, biases, strict=True)
    )
    x = layers.linear(layers.attention(projections), f"{head}attention.out_proj")
    inner = layers.activate(layers.linear(layers.norm(x, f"{head}layernorm"), f"{head}mlp.fc1"))
    return layers.first_token(graph.add("Add", x, layers.linear(inner, f"{head}mlp.fc2"))), layers.width


def caption_network(repository: Repository, recipe: Recipe = AS_PUBLISHED) -> TextNetwork:
    """The tower for text. It pads each text itself and hides nothing, as in training, so it needs no mask."""
    with blaming(repository):
        graph, weights = GraphWriter(), Checkpoint(repository, ["siglip"], "captions", recipe)
        add, layers, tokenizer = graph.add, _tower(graph, weights, "text_config"), tokenizer_of(repository)
        positions = weights["text_model.embeddings.position_embedding.weight"]
        pad_token = repository.json("tokenizer_config.json")["pad_token"]
        (pad,) = (
            each["id"] for each in json.loads(tokenizer)["added_tokens"] if each["content"] == pad_token
        )
        ids = add("Slice", add("Pad", IDS, [0, 0, 0, len(positions)], pad), [0], [len(positions)], [1])
        words = add("Gather", weights.half("text_model.embeddings.token_embedding.weight"), ids)
        x = add("Add", graph.cast(words, np.float32), positions)
        x = layers.encoder(x, _LAYERS._replace(layer="text_model.encoder.layers.{}."))
        last = layers.norm(add("Gather", x, -1, axis=1), "text_model.final_layer_norm")
        rows, width = layers.linear(last, "text_model.head"), len(weights["text_model.head.bias"])
        return TextNetwork(text_graph(graph, rows, width), lower_cased(tokenizer), len(positions), width)


def _tower(graph: GraphWriter, weights: Checkpoint, settings: str) -> Layers:
    weights.config = _DEFAULTS | weights.config.get(settings, {})
    return Layers(graph, weights)

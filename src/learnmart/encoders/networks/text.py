"""BERT and its relatives, as sentence encoders and as classifiers."""

import json
import re
from typing import Any, NamedTuple

import numpy as np

from learnmart.encoders.networks.checkpoint import Checkpoint, blaming
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.layers import LayerNames, Layers
from learnmart.encoders.networks.recipe import AS_PUBLISHED, Recipe
from learnmart.encoders.networks.vocabularies import lower_cased, prompted, tokenizer_of
from learnmart.graphs.writer import GraphWriter

IDS, MASK = "input_ids", "attention_mask"
# Far enough below any score that padding gets a share of exactly zero.
HIDDEN_SCORE = -10_000

_BERT = LayerNames(
    layer="encoder.layer.{}.",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    attention_output="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    widen="intermediate.dense",
    narrow="output.dense",
    feed_forward_norm="output.LayerNorm",
)
_DISTILBERT = LayerNames(
    layer="transformer.layer.{}.",
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    attention_output="attention.out_lin",
    attention_norm="sa_layer_norm",
    widen="ffn.lin1",
    narrow="ffn.lin2",
    feed_forward_norm="output_layer_norm",
)
_MPNET = _BERT._replace(
    query="attention.attn.q",
    key="attention.attn.k",
    value="attention.attn.v",
    attention_output="attention.attn.o",
    attention_norm="attention.LayerNorm",
)
_ROBERTA_HEAD = ("classifier.dense", "Tanh", "classifier.out_proj")
# For each family, its layers, and its classifier's first layer, activation and last layer.
FAMILIES = {
    "bert": (_BERT, ("pooler.dense", "Tanh", "classifier")),
    "distilbert": (_DISTILBERT, ("pre_classifier", "Relu", "classifier")),
    "roberta": (_BERT, _ROBERTA_HEAD),
    "xlm-roberta": (_BERT, _ROBERTA_HEAD),
    "camembert": (_BERT, _ROBERTA_HEAD),
    "mpnet": (_MPNET, _ROBERTA_HEAD),
}
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
# Every text of these must start with "query: ", which only their cards say.
_E5 = re.compile(r"(?:\A|[/\\])(?:multilingual-)?e5-(?:small|base|large)(?:-v2)?[/\\]?\Z")


class TextNetwork(NamedTuple):
    """A graph from token ids and a mask, both int64 of shape [rows, length], to [rows, dimensions].

    `window` is the greatest length, special tokens included. Padding goes at the end, and may be any id.
    """

    graph: bytes
    tokenizer: bytes
    window: int
    dimensions: int


def sentence_network(repository: Repository, recipe: Recipe = AS_PUBLISHED) -> TextNetwork:
    """The token vectors, pooled as sentence-transformers would or else averaged, and not normalised."""
    with blaming(repository):
        graph, weights = GraphWriter(), Checkpoint(repository, FAMILIES, "text", recipe)
        if recipe.prompt is None:
            prompt, settings = _prompt(repository), repository.json("sentence_bert_config.json")
            pooling = _pooling(weights, prompt)
        else:
            prompt, settings, pooling = recipe.prompt, {}, "mean"
        tokenizer, layers = tokenizer_of(repository), Layers(graph, weights)
        if settings.get("do_lower_case"):
            tokenizer = lower_cased(tokenizer)
        if prompt:
            tokenizer = prompted(tokenizer, prompt)
        window = _window(weights, recipe.window or settings.get("max_seq_length"))
        rows = _pool(layers, _tokens(layers, window), pooling)
        return TextNetwork(text_graph(graph, rows, layers.width), tokenizer, window, layers.width)


def text_classifier(repository: Repository) -> TextNetwork:
    """The scores of a sequence classifier's head, before any softmax or sigmoid."""
    with blaming(repository):
        graph, weights = GraphWriter(), Checkpoint(repository, FAMILIES, "text")
        weights.require_head("ForSequenceClassification")
        tokenizer, layers, window = tokenizer_of(repository), Layers(graph, weights), _window(weights)
        first, activation, last = FAMILIES[weights.family][1]
        rows = graph.add(activation, layers.linear(layers.first_token(_tokens(layers, window)), first))
        size = len(weights[f"{last}.weight"])
        return TextNetwork(text_graph(graph, layers.linear(rows, last), size), tokenizer, window, size)


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa and its heirs count positions from after the padding token, so 514 of them hold 512 tokens."""
    heirs = ("roberta", "camembert", "mpnet", "longformer", "data2vec-text", "xmod", "ibert")
    offset = any(name in str(config.get("model_type")) for name in heirs)
    return int(config.get("pad_token_id", 1)) + 1 if offset else 0


def positions_of(config: dict[str, Any]) -> int | None:
    """How many tokens the network has positions for, if its settings say."""
    count = config.get("max_position_embeddings")
    return None if count is None else int(count) - first_position(config)


def keeps_end(repository: Repository, tokenizer: bytes) -> bool:
    """Whether a classifier was trained on the end of a long text, and not on its start."""
    side = repository.json("tokenizer_config.json").get("truncation_side")
    return str(side or (json.loads(tokenizer).get("truncation") or {}).get("direction")).lower() == "left"


def _prompt(repository: Repository) -> str:
    settings = repository.json("config_sentence_transformers.json")
    if name := settings.get("default_prompt_name"):
        return str(settings["prompts"][name])
    return "query: " if _E5.search(repository.name) else ""


def _window(weights: Checkpoint, trained: int | None = None) -> int:
    positions = positions_of(weights.config) or 512  # transformers' default
    stated = trained or weights.repository.json("tokenizer_config.json").get("model_max_length")
    return int(min(positions, stated or positions))


def _tokens(layers: Layers, window: int) -> str:
    """A vector for each token."""
    graph, weights, add = layers.graph, layers.weights, layers.graph.add
    weights.setting("position_embedding_type", "absolute", None)
    weights.setting("is_decoder", False)
    # The table is most of a multilingual model, and half precision moves a unit vector by about 1e-4.
    words = graph.cast(add("Gather", weights.half("embeddings.word_embeddings.weight"), IDS), np.float32)
    positions = weights["embeddings.position_embeddings.weight"][first_position(weights.config) :][:window]
    if (types := "embeddings.token_type_embeddings.weight") in weights:
        positions = positions + weights[types][0]
    length = add("Gather", add("Shape", IDS), 1)
    places = add("Range", 0, length, 1)
    x = layers.norm(add("Add", words, add("Gather", positions, places)), "embeddings.LayerNorm")
    present = graph.cast(add("Unsqueeze", add("Unsqueeze", MASK, [1]), [2]), np.float32)
    bias = add("Mul", add("Sub", np.float32(1), present), np.float32(HIDDEN_SCORE))
    if weights.family == "mpnet":
        bias = add("Add", bias, _distance_bias(layers, places, window))
    return layers.encoder(x, FAMILIES[weights.family][0], bias)


def _distance_bias(layers: Layers, places: str, window: int) -> str:
    """MPNet's score for each head and pair of tokens, by their distance (Song et al., 2020)."""

    def bucket(ahead: int) -> int:
        # Distances under 8 have a bucket each, and then each doubling has two, in whole-number arithmetic.
        far = abs(ahead)
        return 16 * (ahead > 0) + (far if far < 8 else min(7 + (far * far // 64).bit_length(), 15))

    add = layers.graph.add
    buckets = [bucket(ahead) for ahead in range(1 - window, window)]
    table = layers.weights["encoder.relative_attention_bias.weight"][buckets].T
    ahead = add("Sub", places, add("Unsqueeze", places, [1]))
    return add("Gather", table, add("Add", ahead, window - 1), axis=1)


def _pooling(weights: Checkpoint, prompt: str) -> str:
    repository, modes = weights.repository, ["mean"]
    for module in repository.json("modules.json", list):
        kind = module["type"].rpartition(".")[2]
        known = kind in ("Pooling", "Normalize") or (kind == "Transformer" and not module["path"])
        weights.refuse_if(not known or ".." in module["path"], f"has a {kind[:40]} module of its own")
        if kind == "Pooling":
            repository.path(file := f"{module['path']}/config.json")
            settings = repository.json(file)
            weights.refuse_if(prompt and not settings.get("include_prompt", True), "pools without its prompt")
            # Older releases of sentence-transformers write a flag for each mode, and newer ones its name.
            flags = [key[13:] for key, on in settings.items() if key.startswith("pooling_mode_") and on]
            named = settings.get("pooling_mode") or [_POOLINGS.get(flag, flag) for flag in flags]
            modes = [named] if isinstance(named, str) else named
    pooling = " and ".join(modes)
    weights.refuse_if(
        pooling not in _POOLINGS.values(), f"pools by {pooling[:60]!r}, not by mean, cls or max"
    )
    return pooling


def _pool(layers: Layers, tokens: str, pooling: str) -> str:
    if pooling == "cls":
        return layers.first_token(tokens)
    add = layers.graph.add
    present = add("Unsqueeze", layers.graph.cast(MASK, np.float32), [2])
    if pooling == "max":
        hidden = add("Mul", add("Sub", np.float32(1), present), np.float32(HIDDEN_SCORE))
        return add("ReduceMax", add("Add", tokens, hidden), [1], keepdims=0)
    total = add("ReduceSum", add("Mul", tokens, present), [1], keepdims=0)
    return add("Div", total, add("Max", add("ReduceSum", present, [1], keepdims=0), np.float32(1)))


def text_graph(graph: GraphWriter, output: str, width: int) -> bytes:
    return graph.to_bytes({IDS: ["length"], MASK: ["length"]}, output, width, takes=np.int64)

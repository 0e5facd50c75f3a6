"""Built graphs against what transformers gave (see record.py), and the refusals."""

import json

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.quantised import quantised_weights
from learnmart.encoders.networks.recipe import Recipe
from learnmart.encoders.networks.text import keeps_end, sentence_network, text_classifier
from learnmart.encoders.networks.tokens import Tokenizer
from learnmart.encoders.networks.vision import picture_classifier, picture_network
from learnmart.encoders.networks.vocabularies import tokenizer_of
from learnmart.errors import ModelError
from learnmart.graphs.checks import check_graph
from learnmart.graphs.runtime import Session
from learnmart.graphs.writer import GraphWriter
from learnmart.storage import digest
from tests.networks.samples import (
    PICTURE_FAMILIES,
    PINNED,
    RECORDED,
    SIDES,
    TEXT_FAMILIES,
    TEXTS,
    TOKENIZERS,
    changed,
    pictures,
)

EXPECTED = load_file(RECORDED / "outputs.safetensors")
# The table of words is stored in half precision, which has eleven bits.
TEXT_TOLERANCE = 2e-3
# Stored vectors are only comparable with those of the very same graph: never update these.
DIGESTS = {
    "tiny bert": "0ba09cf3a94f9f9c",
    "tiny distilbert": "558ad8e39a5209ba",
    "tiny roberta": "48a027f7f4d9a33b",
    "tiny xlm-roberta": "30a5e64345646edc",
    "tiny mpnet": "9f6e4104a08d3b31",
    "tiny vit": "6b6a192e1583e8e5",
    "tiny dinov2": "ade640e909b7dc2a",
    "tiny resnet": "cf4a7fee347909cb",
    "tiny resnet-basic": "7b2fb1a0b0377057",
    "english": "c94d11319cffb877",
    "multilingual": "1e5a18e97d69e8d9",
    "dinov2-126": "c37c1b371be9e8e4",
    "dinov2-224": "012e471ea80db7c6",
}


def read(network, texts=TEXTS):
    assert check_graph(network.graph) == 2
    session, tokenizer = Session(network.graph, threads=1), Tokenizer(network.tokenizer)
    return session.run(
        tokenizer.batch(tokenizer.ids(texts, tokenizer.room(network.window))), network.dimensions
    )


def look(network):
    assert check_graph(network.graph) == 1
    batch = network.pixels.apply(pictures())
    return Session(network.graph, threads=1).run([batch], network.dimensions)


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_each_family_of_text_networks_agrees_with_transformers(family):
    repository = Repository(RECORDED / family)
    encoder, classifier = sentence_network(repository), text_classifier(repository)
    assert encoder.window == classifier.window == 150
    np.testing.assert_allclose(read(encoder), EXPECTED[f"{family}/mean"], atol=TEXT_TOLERANCE)
    np.testing.assert_allclose(read(classifier), EXPECTED[f"{family}/scores"], atol=TEXT_TOLERANCE)
    assert digest(encoder.graph + encoder.tokenizer)[:16] == DIGESTS[f"tiny {family}"]


@pytest.mark.parametrize("family", PICTURE_FAMILIES)
def test_each_family_of_picture_networks_agrees_with_transformers(family):
    repository = Repository(RECORDED / family)
    encoder, classifier = picture_network(repository), picture_classifier(repository)
    np.testing.assert_allclose(look(encoder), EXPECTED[f"{family}/rows"], atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(look(classifier), EXPECTED[f"{family}/scores"], atol=1e-4, rtol=1e-4)
    assert digest(encoder.graph)[:16] == DIGESTS[f"tiny {family}"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "window"), [("english", 256), ("multilingual", 128)])
def test_real_sentence_encoders_agree_with_transformers(name, window):
    repository = Repository("@".join(PINNED[name]))
    network = sentence_network(repository)
    assert (network.window, network.dimensions, repository.license) == (window, 384, "apache-2.0")
    np.testing.assert_allclose(read(network), EXPECTED[name], atol=TEXT_TOLERANCE)
    assert digest(network.graph)[:16] == DIGESTS[name]


@pytest.mark.slow
@pytest.mark.parametrize("side", SIDES)
def test_dinov2_agrees_with_transformers_at_any_size(side, tmp_path):
    repository = Repository("@".join(PINNED["dinov2"]))
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(repository.path(name))
    sizes = {"size": {"shortest_edge": side * 8 // 7}, "crop_size": {"height": side, "width": side}}
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps(repository.json("preprocessor_config.json") | sizes)
    )
    network = picture_network(Repository(tmp_path))
    np.testing.assert_allclose(look(network), EXPECTED[f"dinov2-{side}"], atol=1e-3)
    assert digest(network.graph)[:16] == DIGESTS[f"dinov2-{side}"]


@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_real_tokenizers_pass_the_checks_and_agree_with_transformers(name):
    tokenizer = Tokenizer(tokenizer_of(Repository(name)))
    ids, _ = tokenizer.batch(tokenizer.ids(TEXTS, tokenizer.room(32)))
    np.testing.assert_array_equal(ids, EXPECTED[name])


def test_a_text_gets_the_same_vector_whatever_shares_its_batch():
    network = sentence_network(Repository(RECORDED / "mpnet"))
    np.testing.assert_allclose(read(network, TEXTS[:1]), read(network)[:1], atol=1e-5)


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_eight_bits_are_near_and_as_independent_of_the_batch(family):
    network = sentence_network(Repository(RECORDED / family), Recipe(int8=True))
    assert 1e-4 < np.abs(read(network) - EXPECTED[f"{family}/mean"]).max() < 0.05
    texts = ["ant", "bee", "cow"]
    alone = np.concatenate([read(network, [text]) for text in texts])
    np.testing.assert_allclose(alone, read(network, texts), atol=1e-6)


def test_no_two_neighbouring_weights_overflow_sixteen_bits():
    matrix = np.random.default_rng(0).uniform(-1, 1, (64, 50)).astype(np.float32)
    whole, scales = quantised_weights(matrix)
    assert np.abs(whole[::2].astype(int) + whole[1::2]).max() * 255 < 2**15
    assert (np.abs(whole * scales - matrix) <= scales * 0.501).all()


PROMPTS = {"prompts": {"ask": "the cow ", "tell": "bee "}, "default_prompt_name": "ask"}


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_the_default_prompt_opens_every_text(tmp_path, family):
    folder = changed(family, tmp_path, {"config_sentence_transformers.json": PROMPTS})
    by_hand = read(sentence_network(Repository(RECORDED / family)), ["the cow a fox"])
    np.testing.assert_allclose(read(sentence_network(Repository(folder)), ["a fox"]), by_hand, atol=1e-6)


def test_e5_gets_the_prompt_that_only_its_card_names(tmp_path):
    folder = changed("bert", tmp_path).rename(tmp_path / "e5-base-v2")
    by_hand = read(sentence_network(Repository(RECORDED / "bert")), ["query: a fox"])
    np.testing.assert_allclose(read(sentence_network(Repository(folder)), ["a fox"]), by_hand, atol=1e-6)


@pytest.mark.parametrize("lower", [False, True])
def test_text_is_put_in_lower_case_where_the_repository_says(tmp_path, lower):
    folder = changed("roberta", tmp_path, {"sentence_bert_config.json": {"do_lower_case": lower}})
    loud, quiet = read(sentence_network(Repository(folder)), ["THE FOX", "the fox"])
    assert np.allclose(loud, quiet) == lower


@pytest.mark.parametrize(
    ("side", "direction", "kept"), [("left", "Right", True), (None, "Left", True), ("right", "Left", False)]
)
def test_the_side_of_truncation_is_read_as_transformers_reads_it(tmp_path, side, direction, kept):
    folder = changed("mpnet", tmp_path, {"tokenizer_config.json": {"truncation_side": side}})
    assert (
        keeps_end(Repository(folder), json.dumps({"truncation": {"direction": direction}}).encode()) == kept
    )


def test_tokens_are_neither_cut_nor_padded_unless_asked():
    definition = json.loads((RECORDED / "mpnet" / "tokenizer.json").read_bytes())
    definition["truncation"] = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
    tokenizer = Tokenizer(json.dumps(definition).encode())
    assert list(map(len, tokenizer.ids(["the " * 1000, "", "the ?"]))) == [1000, 0, 2]
    assert (tokenizer.before, tokenizer.after, tokenizer.ids(["the " * 1000], 3)) == ([2], [3], [[5, 5, 5]])
    assert tokenizer.ids(["the " * 1000 + "a b"], 3, last=True) == [[5, 6, 7]]


@pytest.mark.parametrize(
    ("pooling", "settings"),
    [
        ("cls", {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}),
        ("max", {"pooling_mode": "max"}),
    ],
)
def test_pooling_follows_the_repository(tmp_path, pooling, settings):
    modules = [{"type": "sentence_transformers.models.Pooling", "path": "pool"}]
    folder = changed("bert", tmp_path, {"modules.json": modules, "pool/config.json": settings})
    np.testing.assert_allclose(
        read(sentence_network(Repository(folder))), EXPECTED[f"bert/{pooling}"], atol=TEXT_TOLERANCE
    )


def test_weights_of_half_precision_and_old_names_are_read(tmp_path):
    folder = changed("bert", tmp_path)
    weights = load_file(folder / "model.safetensors")
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): values.astype(
            ml_dtypes.bfloat16
        )
        for name, values in weights.items()
    }
    save_file(old, folder / "model.safetensors")
    np.testing.assert_allclose(read(sentence_network(Repository(folder))), EXPECTED["bert/mean"], atol=0.05)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"config.json": {"model_type": "gpt2"}}, "of type 'gpt2'.*bert, distilbert"),
        ({"config.json": {"auto_map": {"AutoModel": "code.Model"}}}, "code of its own"),
        ({"config.json": {"hidden_act": "swish"}}, "hidden_act 'swish'"),
        ({"config.json": {"position_embedding_type": "relative_key"}}, "position_embedding_type"),
        ({"config.json": {"num_hidden_layers": 3}}, "lacks the weights encoder.layer.2"),
        ({"config.json": {"hidden_size": "wide"}}, "damaged"),
        ({"config.json": b"{"}, "config.json of .* is damaged"),
        ({"config.json": None}, "has no config.json"),
        ({"model.safetensors": None, "pytorch_model.bin": b"pickle"}, "a pickle such as"),
        ({"model.safetensors": b"version https://git-lfs"}, "damaged"),
        ({"vocab.txt": None}, "no tokenizer.json"),
        ({"tokenizer_config.json": {"tokenizer_class": "BertJapaneseTokenizer"}}, "no tokenizer.json"),
        ({"tokenizer.json": {"model": {"dropout": 0.1}}}, "tokenizer is random"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2"}]}, "a Dense module"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, files, complaint):
    with pytest.raises(ModelError, match=complaint):
        sentence_network(Repository(changed("bert", tmp_path, files)))


def test_pictures_must_be_whole_patches(tmp_path):
    folder = changed("dinov2", tmp_path, {"preprocessor_config.json": {"crop_size": 18}})
    with pytest.raises(ModelError, match="do not fill 18 by 18"):
        picture_network(Repository(folder))


@given(st.lists(st.lists(st.integers(0, 40), max_size=3), max_size=4), st.sampled_from(["f2", "f4", "i8"]))
def test_the_lean_way_to_write_a_graph_gives_protobufs_own_bytes(shapes, dtype):
    graph, x = GraphWriter(), "x"
    for shape in shapes:
        x = graph.add("Add", x, np.random.default_rng(0).integers(99, size=shape).astype(dtype).T)
    assert graph.to_bytes({"x": [1]}, x, 1) == graph.finish({"x": [1]}, x, 1).SerializeToString()

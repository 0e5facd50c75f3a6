"""Hugging Face classifiers by name and by folder, as users meet them."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import expit, softmax

import learnmart
from learnmart.errors import ModelError
from learnmart.market.importing import import_models
from tests.models.graphs import graph
from tests.networks.hub_server import COMMIT
from tests.networks.samples import RECORDED, TEXTS, changed, pictures

EXPECTED = load_file(RECORDED / "outputs.safetensors")
NAMES = ["ant", "bee", "cow"]
CREDIT = f"hf://acme/tiny@{COMMIT}"
NOTES = [f"the {a} note of {b} {a}" for a in ("red", "green", "blue", "grey") for b in "abcdefghijklmno"]


@pytest.fixture
def market(tmp_path):
    with learnmart.Market(tmp_path / "market") as market:
        yield market


@pytest.fixture
def notes(tmp_path):
    pd.DataFrame({"text": NOTES, "animal": NAMES * 20}).to_csv(tmp_path / "notes.csv", index=False)
    return tmp_path / "notes.csv"


def with_one_score(tmp_path, **config):
    folder = changed("mpnet", tmp_path, {"config.json": {"id2label": {"0": "LABEL_0"}, **config}})
    weights = load_file(folder / "model.safetensors")
    head = {name: values[:1] for name, values in weights.items() if "out_proj" in name}
    save_file(weights | head, folder / "model.safetensors")
    return folder


def exported(tmp_path, inputs, summed, **config):
    """An ONNX export whose one score is the sum of one of its inputs."""
    folder = changed("mpnet", tmp_path, {"config.json": {"problem_type": "regression", **config}})
    signature = ", ".join(f"int64[N, T] {name}" for name in inputs.split())
    body = f"values = Cast<to=1>({summed})\n logits = ReduceSum(values, axes)"
    onnx.save(
        graph(body, f"({signature}) => (float[N, 1] logits)", "int64[1] axes = {1}"), folder / "model.onnx"
    )
    return folder


def test_a_name_gives_a_model_with_its_own_classes_and_licence(hub, market, tmp_path):
    market.load("hf://acme/tiny").save(tmp_path / "tiny.lw")
    model = learnmart.Model.load(tmp_path / "tiny.lw")
    assert (model.ref, model.license, model.classes_.tolist()) == (CREDIT, "mit", NAMES)
    np.testing.assert_allclose(model.predict_proba(TEXTS), softmax(EXPECTED["mpnet/scores"], 1), atol=1e-3)


@pytest.mark.slow
def test_publishing_by_name_keeps_the_licence_and_the_credit(hub, run, notes):
    result = run("publish", "me/tiny", notes, "--label", "animal", "--model", "hf://acme/tiny", "--json")
    listing = json.loads(result.stdout)
    assert (listing["license"], listing["sources"]) == ("mit", [{"name": CREDIT, "license": "mit"}])
    for name, output in (("me/tiny", "published.csv"), (CREDIT, "named.csv"), (hub.folder, "folder.csv")):
        assert run("predict", name, notes, "--text", "text", "-o", output).exit_code == 0
        pd.testing.assert_frame_equal(pd.read_csv(output), pd.read_csv("published.csv"))
    scores = json.loads(
        run("evaluate", "hf://acme/tiny", notes, "--label", "animal", "--json", "--independent").stdout
    )
    assert scores["accuracy"] == pytest.approx((pd.read_csv("named.csv")["prediction"] == NAMES * 20).mean())


@pytest.mark.slow
def test_importing_by_name_needs_no_rows_and_takes_the_card(hub, market):
    (hub.folder / "README.md").write_text("---\nlicense: mit\n---\n# Tiny\n\nNames the animal in a note.\n")
    first, second = import_models(market, ["hf://acme/missing", "hf://acme/tiny"], "public")
    listing = market.show(second.ref)
    assert (first.state, listing.ref, listing.inferred) == ("failed", "public/tiny@1", True)
    assert (listing.description, listing.license) == ("Names the animal in a note.", "mit")
    assert market.load(listing.ref).predict(NOTES).tolist() == market.load(CREDIT).predict(NOTES).tolist()


@pytest.mark.slow
def test_adapting_by_name_credits_the_model(hub, run, tmp_path, market):
    agreeing = pd.DataFrame({"text": NOTES, "animal": market.load("hf://acme/tiny").predict(NOTES)})
    agreeing.to_csv("notes.csv", index=False)
    result = run(
        *("adapt", "notes.csv", "--model", "hf://acme/tiny", "--oracle", "animal", "-o", "mine.lw"),
        *("--classes", "ant,bee,cow", "--budget", 6),
    )
    assert result.exit_code == 0, result.output
    sources = learnmart.Model.load("mine.lw").manifest.sources
    assert [(source.name, source.license) for source in sources] == [(CREDIT, "mit")]


@pytest.mark.parametrize("family", ["vit", "resnet"])
def test_a_picture_classifier_prepares_pictures_its_own_way(market, family):
    model = market.load(RECORDED / family)
    assert model.classes_.tolist() == NAMES
    np.testing.assert_allclose(
        model.predict_proba(pictures()), softmax(EXPECTED[f"{family}/scores"], 1), atol=1e-4
    )


def test_a_model_of_another_kind_of_data_is_refused(market):
    with pytest.raises(ModelError, match="takes pictures"):
        market.publish("me/vit", NOTES, NAMES * 20, model=RECORDED / "vit")


def test_repeated_names_are_numbered_and_a_label_may_be_a_synonym(market, tmp_path):
    names = {"0": "crane", "1": "tench, Tinca tinca", "2": "Crane"}
    folder = changed("bert", tmp_path, {"config.json": {"id2label": names}})
    assert market.load(folder).classes_.tolist() == ["Crane (2)", "crane (0)", "tench, Tinca tinca"]
    listing = market.publish("me/birds", NOTES, ["Tench", "crane (0)"] * 30, model=folder)
    assert listing.classes == ("crane (0)", "Tench", "Crane (2)")
    renamed = learnmart.HubModel(folder, classes=NAMES)
    assert market.publish("me/animals", NOTES, NAMES * 20, model=renamed).classes == tuple(NAMES)


def test_a_multi_label_head_gives_each_label_its_own_probability(market, tmp_path):
    folder = changed("mpnet", tmp_path, {"config.json": {"problem_type": "multi_label_classification"}})
    several, one = market.load(folder), market.load(changed("mpnet", tmp_path / "one", {}))
    chances = several.predict_proba(NOTES)
    odds = chances / (1 - chances)
    assert several.manifest.task == "multilabel"
    assert odds / odds.sum(axis=1, keepdims=True) == pytest.approx(one.predict_proba(NOTES), abs=1e-5)


@pytest.mark.parametrize("problem", ["regression", None])
def test_a_regression_head_gives_its_number(market, tmp_path, problem):
    folder = with_one_score(tmp_path, problem_type=problem)
    market.publish("me/stars", NOTES, [1, 2, 3, 4, 5] * 12, model=folder)
    for model in market.load(folder), market.load("me/stars"):
        np.testing.assert_allclose(model.predict(TEXTS), EXPECTED["mpnet/scores"][:, 0], atol=2e-3)


def test_a_lone_score_with_two_classes_is_a_logit(market, tmp_path):
    market.publish("me/either", NOTES, [0, 1] * 30, model=with_one_score(tmp_path))
    probabilities = market.load("me/either").predict_proba(TEXTS)
    np.testing.assert_allclose(probabilities[:, 1], expit(EXPECTED["mpnet/scores"][:, 0]), atol=1e-3)


def test_a_regression_of_several_numbers_is_refused(market, tmp_path):
    with pytest.raises(ModelError, match="predicts 3 numbers"):
        market.load(changed("bert", tmp_path, {"config.json": {"problem_type": "regression"}}))


@pytest.mark.parametrize(
    ("summed", "family", "short", "long"),
    [
        ("segment_ids", "bert", 0, 0),
        ("position_ids", "bert", 0 + 1 + 2, sum(range(10))),
        ("position_ids", "roberta", 2 + 3 + 4, sum(range(2, 10))),
        ("input_mask", "roberta", 3, 8),
    ],
)
def test_each_input_of_an_export_gets_its_own_values(market, tmp_path, summed, family, short, long):
    inputs = "segment_ids position_ids input_ids input_mask"
    folder = exported(tmp_path, inputs, summed, model_type=family, max_position_embeddings=10)
    market.load(folder).save(tmp_path / "export.lw")
    assert learnmart.Model.load(tmp_path / "export.lw").predict(["the", "the " * 99]).tolist() == [
        short,
        long,
    ]


def test_an_export_with_inputs_of_unknown_use_is_refused(market, tmp_path):
    with pytest.raises(ModelError, match="not clear which takes what"):
        market.load(exported(tmp_path, "first second", "first"))


def test_an_export_with_damaged_settings_is_refused(market, tmp_path):
    with pytest.raises(ModelError, match="damaged"):
        market.load(exported(tmp_path, "input_ids", "input_ids", max_position_embeddings="many"))


def test_the_hubs_export_serves_where_no_graph_can_be_built(hub, market, tmp_path):
    made = exported(tmp_path, "input_ids attention_mask", "attention_mask", model_type="deberta-v2")
    for name in "model.onnx", "config.json":
        (hub.folder / name).write_bytes((made / name).read_bytes())
    assert market.load("hf://acme/tiny").predict(["the the"]).tolist() == [4]


def test_a_model_that_is_no_classifier_is_refused_before_its_weights_are_fetched(hub, run, notes):
    config = json.loads((hub.folder / "config.json").read_bytes()) | {"architectures": ["MPNetForMaskedLM"]}
    (hub.folder / "config.json").write_text(json.dumps(config))
    result = run("predict", "hf://acme/tiny", notes, "-o", "out.csv")
    assert result.exit_code == 4
    assert "is a MPNetForMaskedLM" in result.stderr
    assert not any("safetensors" in request for request in hub.requests)


@pytest.mark.slow
def test_evaluating_and_adapting_match_labels_to_synonyms(run, tmp_path, market):
    names = {"0": "emmet, ant", "1": "bee, Apis", "2": "cow, Bos taurus"}
    folder = changed("mpnet", tmp_path, {"config.json": {"id2label": names}})
    texts = [text + note for text in TEXTS for note in NOTES[::5]]
    predicted = market.load(RECORDED / "mpnet").predict(texts)
    pd.DataFrame({"text": texts, "animal": predicted}).to_csv("rows.csv", index=False)
    result = run("evaluate", folder, "rows.csv", "--label", "animal", "--json")
    assert json.loads(result.stdout)["accuracy"] == 1
    result = run(
        "adapt", "rows.csv", "--model", folder, "--classes", "ant,bee,cow", "--budget", 0, "-o", "m.lw"
    )
    assert "'emmet, ant' is taken as 'ant', and so on for 2 more" in result.stderr

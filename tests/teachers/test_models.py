"""Models as teachers. `make test` runs this file once more, with transformers on its path."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from learnmart.data.dataset import as_dataset
from learnmart.errors import DataError, ModelError, UsageError
from learnmart.learn.teachers import models
from tests.models.building import train_model
from tests.networks.samples import RECORDED

TEXTS = ["great and lovely", "awful and broken", "lovely great thing", "broken awful thing"] * 5
LABELS = ["good", "bad"] * 10
NLI = {"0": "contradiction", "1": "neutral", "2": "entailment"}


@pytest.fixture(scope="module")
def model():
    return train_model(as_dataset(TEXTS), np.array(LABELS), task="classification")


def likeliest(said):
    return [max(each, key=each.get) for each in said]


def test_a_small_model_is_asked_about_every_row(consult, model, tmp_path):
    model.save(tmp_path / "old.lw")
    for given, name in ((model.replace(ref="acme/tone@1"), "acme/tone@1"), (tmp_path / "old.lw", "old.lw")):
        teacher, said = consult(given, TEXTS, calls=3)
        assert (teacher.name, likeliest(said)) == (name, LABELS)
    with pytest.raises(DataError, match="takes text"):
        consult(model, pd.DataFrame({"a": [1, 2], "b": [3, 4]}))


def test_a_large_model_has_a_budget_and_is_not_asked_twice(consult, model, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path))
    monkeypatch.setattr(models, "LARGE_BYTES", 0)
    assert likeliest(consult(model, TEXTS, calls=3)[1]) == LABELS[:3]
    assert "3 calls so far" in capsys.readouterr().err
    assert likeliest(consult(model, TEXTS, calls=3)[1]) == LABELS[:3] and not capsys.readouterr().err


@pytest.mark.parametrize(
    ("architecture", "weights", "classes", "error", "message"),
    [
        ("BartForSequenceClassification", "pytorch_model.bin", ["good", "bad"], ModelError, "a pickle"),
        ("BartForCausalLM", "model.safetensors", ["good", "bad"], ModelError, "no classifier"),
        ("BartForSequenceClassification", "model.safetensors", ["c1", "c2"], UsageError, "--class-file"),
    ],
)
def test_what_cannot_teach_is_refused_before_it_is_loaded(
    consult, tmp_path, architecture, weights, classes, error, message
):
    config = {"model_type": "bart", "architectures": [architecture], "id2label": NLI}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / weights).touch()
    with pytest.raises(error, match=message):
        consult(tmp_path, TEXTS, classes)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_an_entailment_model_judges_names_and_descriptions(consult, tmp_path, task):
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    config = transformers.AutoConfig.from_pretrained(
        RECORDED / "roberta", id2label=NLI, initializer_range=0.5
    )
    config.label2id = {name: int(place) for place, name in NLI.items()}
    network = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(RECORDED / "roberta")
    for each in (network, tokenizer):
        each.save_pretrained(tmp_path)
    texts, described = ["a goal", "salt " * 3_000, ""], {"c2": ["{food}"]}
    said = consult(tmp_path, texts, ["team_sports", "c2"], task, descriptions=described)[1]

    claims = ["This example is {food}.", "This example is team sports."]
    scores = network(**tokenizer(texts[:1] * 2, claims, padding=True, return_tensors="pt")).logits
    expected = (
        scores[:, 2].softmax(0) if task == "classification" else (scores[:, 2] - scores[:, 0]).sigmoid()
    )
    assert list(said[0].values()) == pytest.approx(expected.tolist(), abs=0.002)
    assert said[1] and said[2] is None


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "cat"), [(None, 0.007), ("multi_label_classification", 0.5)])
def test_a_family_that_has_no_graph_runs_in_transformers(consult, tmp_path, problem, cat):
    transformers = pytest.importorskip("transformers")
    sizes = {"num_stages": 1, "hidden_sizes": [8], "depths": [1], "id2label": {0: "cat", 1: "dog, hound"}}
    network = transformers.ConvNextForImageClassification(
        transformers.ConvNextConfig(**sizes, problem_type=problem)
    )
    network.classifier.weight.data[:] = 0
    network.classifier.bias.data[1] = 5
    network.save_pretrained(tmp_path)
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 32}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    pictures = [Image.new("RGB", (40, 40), colour) for colour in ("red", "blue")]
    assert consult(tmp_path, pictures, ["cat", "dog"])[1] == [{"cat": cat, "dog": 0.993}] * 2

"""Exports, run by bare onnxruntime."""

import subprocess
import sys
import unicodedata

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import learnmart
from learnmart.conversion.wrappers import TextClassifier
from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.encoders.pictures import ImageEncoder
from learnmart.errors import ConflictError, ModelError
from learnmart.graphs.writer import GraphWriter
from learnmart.mapping.models import apply_mapping
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.decisions import Abstention, Margins
from tests.deploy.support import assert_exports, bare, onnxruntime
from tests.models.building import convert_model, train_model
from tests.models.recipes import logistic
from tests.models.samples import bands, people, pictures, reviews
from tests.models.test_onnx_files import classifier_folder

InferenceSession = onnxruntime.InferenceSession
FRAME, AMOUNT = people(seed=2, gaps=True)
CELLS = FRAME.fillna({"city": ""})
ODD = [
    "",
    " ",
    "GREAT!! not\tgood",
    "Nai\u0308ve CAFÉ",
    "don’t ｇｏｏｄ",
    "数据 数据好 ｶﾞｽ",
    "ΟΔΟΣ Straße 😀good",
]


def test_a_table_has_one_input_for_each_column_and_only_standard_operators(adapted, tmp_path):
    found = bare(adapted, tmp_path)(CELLS)
    assert list(found) == ["label", "probabilities"]
    assert found["label"].tolist() == adapted.predict(FRAME).tolist()
    np.testing.assert_allclose(found["probabilities"], adapted.predict_proba(FRAME), atol=1e-5)
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert {each.name for each in graph.input} == set(FRAME)
    assert {node.domain for node in graph.node} <= {"", "ai.onnx.ml"}


def test_categories_are_found_in_any_spelling_that_the_model_finds(tmp_path):
    names = ["Gold plus", "Straße", "café", "7", "007", "12", "a.b", "İzmir", "m²", "ｶﾞｽ Ａ", "ﬁne™", "한글"]
    rows = pd.DataFrame({"value": names * 20})
    model = train_model(rows, np.tile(np.arange(12) * 1.5, 20))
    odd = [" GOLD \u00a0Plus ", "STRASSE", "CAFE\u0301", "07", "0012", "axb", "İZMIR", " ", "new", *names]
    odd += ["M2", "㎡", "ガス a", "カ\u3099ス\u3000A", "FINEtm", "１２", unicodedata.normalize("NFD", "한글")]
    found = bare(model, tmp_path)({"value": odd})["value_"][:, 0]
    assert found == pytest.approx(model.predict(pd.DataFrame({"value": odd})), abs=1e-5)


@pytest.mark.slow
def test_dates_and_a_column_of_text(tmp_path):
    texts, labels = reviews()
    frame = FRAME[:150].assign(
        note=[f"{text} {text}" for text in texts], day=pd.date_range("2020", periods=150, freq="37h")
    )
    frame.loc[3, ["day", "note"]] = None
    model = train_model(frame, labels)
    assert {"dates", "words"} <= {step.op for step in model.manifest.steps}
    assert_exports(model, frame, tmp_path)


def test_the_mapping_is_inside(table_model, tmp_path):
    rules = (
        ColumnRule(column="age", source="months", scale=1 / 12),
        ColumnRule(column="city", source="town", values={"1": "Oslo", "L": "Lima"}),
        ColumnRule(column="level", source="grade", values={"none": 0, "some": 1}),
        ColumnRule(column="plan", fill="basic"),
    )
    model = apply_mapping(table_model, ColumnMapping(rules=rules))
    rows = {"months": [300, 700, np.nan, 400], "town": ["TRUE", " l", "Pune", ""], "income": [1, 2, 3, 4]}
    rows["grade"] = ["None", "SOME", "3", "what"]
    expected = model.predict_proba(pd.DataFrame(rows))
    np.testing.assert_allclose(bare(model, tmp_path)(rows)["probabilities"], expected, atol=1e-5)


def test_the_threshold_abstention_and_intervals_are_inside(table_model, regression_model, tmp_path):
    abstention = Abstention(cutoff=0.8, error=0.1, level=0.9, rows=100)
    model = table_model.replace(threshold=0.1, positive="mid", abstention=abstention)
    found = bare(model, tmp_path)(CELLS)
    assert found["label"].tolist() == model.predict(FRAME).tolist() != table_model.predict(FRAME).tolist()
    assert found["review"].tolist() == model.abstains(FRAME).tolist()
    model = regression_model.replace(margins=Margins(edges=(5.0,), widths={0.9: (0.5, 2.0)}, rows=200))
    found = bare(model, tmp_path, coverage=0.9)(CELLS)
    np.testing.assert_allclose(
        np.hstack([found["low"], found["high"]]), model.predict_interval(FRAME), atol=1e-4
    )


@pytest.mark.parametrize(("opset", "rows"), [(11, "N"), (18, "3"), (21, "N")])
def test_a_stored_graph_of_any_age_or_batch_size_is_taken_in(opset, rows, tmp_path):
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    text = f"g (float[{rows}, 2] x) => (float[{rows}, 2] y) {{ y = Softmax(x) }}"
    onnx.save(onnx.parser.parse_model(header + text), tmp_path / "given.onnx")
    table = FRAME[["age", "level"]] / [30, 1]
    assert_exports(
        convert_model(tmp_path / "given.onnx", table, table.age < table.level), table[:7], tmp_path
    )


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    texts, labels = reviews()
    model = train_model([*texts, *[" ".join(ODD)] * 5], [*labels, *["good"] * 5])
    return model, bare(model, tmp_path_factory.mktemp("words"))


@pytest.mark.slow
@given(st.lists(st.lists(st.sampled_from([*ODD, "good", ".", "\n", "é"])).map(" ".join), min_size=1))
def test_words_are_tokenised_in_the_graph(words, texts):
    model, run = words
    np.testing.assert_allclose(run({"text": texts})["probabilities"], model.predict_proba(texts), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"ngram_range": (1, 3), "stop_words": "english", "strip_accents": "unicode", "norm": "l1"},
        {"token_pattern": r"\b[a-z]\w{2,4}\b", "lowercase": False, "binary": True, "ngram_range": (2, 2)},
        {"token_pattern": r"\S+", "sublinear_tf": True},
        {"analyzer": "char", "ngram_range": (1, 3)},
        {"analyzer": "char_wb", "ngram_range": (4, 5), "strip_accents": "ascii"},
    ],
)
def test_scikit_learns_vectorisers_are_too(options, tmp_path):
    texts, labels = reviews()
    pipeline = make_pipeline(TfidfVectorizer(**options), logistic()).fit(
        [*texts, *ODD], [*labels, *labels[:7]]
    )
    assert_exports(convert_model(pipeline, texts, labels), [*reviews(seed=1)[0], *ODD], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "box"])
@pytest.mark.parametrize(
    "more", [{}, {"shorter_side": 9, "channels": "bgr"}, {"channels": "grey", "channels_last": True}]
)
def test_pictures_of_any_size_are_scaled_exactly_as_pillow_does(interpolation, more, tmp_path):
    pixels = learnmart.Pixels(width=8, height=6, interpolation=interpolation, mean=(0.5,), **more)
    size, graph, blueprint = 48 * pixels.depth, GraphWriter(), Blueprint()
    shape = (6, 8, 1) if pixels.channels_last else (3, 6, 8)
    flat = graph.finish({"x": shape}, graph.add("Flatten", "x"), size).SerializeToString()
    random = np.random.default_rng(0)
    total = blueprint.linear(blueprint.encoder(ImageEncoder.of(pixels, flat, size)), random.normal(size=size))
    sizes = [(1, 1), (6, 8), (5, 300), (301, 7), *random.integers(2, 90, (12, 2))]
    rows = [Image.fromarray(random.integers(0, 256, (*each, 3), np.uint8)) for each in sizes]
    assert_exports(blueprint.build(total, task="regression"), rows, tmp_path)


def test_a_picture_model_takes_bytes(image_model, tmp_path):
    path, picture = learnmart.export(image_model, tmp_path / "m.onnx").path, pictures()[0][0]
    _, found = InferenceSession(path).run(None, {"image": np.asarray(picture)[None]})
    np.testing.assert_allclose(found, image_model.predict_proba([picture]), atol=1e-5)


@pytest.mark.parametrize("length", ["T", 8])
def test_a_text_classifier_gets_a_folder_with_its_tokenizer(length, tmp_path):
    model = convert_model(TextClassifier(classifier_folder(tmp_path, length), max_tokens=8), *reviews())
    path = assert_exports(model, ["GREATly, great", "", "awful " * 50], tmp_path / "out")
    assert sorted(each.name for each in path.iterdir()) == ["example.py", "model.onnx", "tokenizer.json"]
    assert learnmart.export(model, path).path == path
    (path / "notes.txt").write_text("mine")
    with pytest.raises(ConflictError, match="holds other files"):
        learnmart.export(model, path)


def test_a_classifier_that_was_trained_on_the_ends_of_texts_reads_those(tmp_path):
    (classifier_folder(tmp_path) / "tokenizer_config.json").write_text('{"truncation_side": "left"}')
    model = convert_model(TextClassifier(tmp_path, max_tokens=8), *reviews())
    texts = ["awful " * 500 + "great " * 6]
    assert model.predict(texts).tolist() == ["good"]
    assert_exports(model, texts, tmp_path / "out")


@pytest.mark.slow
def test_sentence_vectors_beside_words_and_the_ten_line_example(text_model, tmp_path):
    blueprint = Blueprint()
    encoder = learnmart.encoders.registry.open_encoder("english")
    features = blueprint.join([blueprint.encoder(encoder), blueprint.model(text_model)])
    scores = blueprint.linear(features, 3 * np.random.default_rng(0).normal(size=(386, 2)))
    model = blueprint.build(blueprint.probabilities(scores), task="classification", classes=["no", "yes"])
    texts = ["RT @ann: a great film https://t.example/x", " @ann www.a.example ", " ".join(reviews(30)[0])]
    script = assert_exports(model, texts, tmp_path) / "example.py"
    assert len(script.read_text().splitlines()) == 10 and "learnmart" not in script.read_text()
    printed = subprocess.run(
        [sys.executable, script, texts[0]], capture_output=True, text=True, check=True
    ).stdout
    shares = np.array(printed.splitlines()[1].strip("[]").split(), float)
    np.testing.assert_allclose(shares, model.predict_proba(texts[:1])[0], atol=1e-4)


def test_what_cannot_be_exported_is_refused_by_name(tmp_path):
    pipeline = make_pipeline(TfidfVectorizer(token_pattern=r"\w{2,3}"), logistic()).fit(*reviews())
    with pytest.raises(ModelError, match=r"token pattern .*2,3.*learnmart host"):
        learnmart.export(convert_model(pipeline, *reviews()), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_disagrees_is_not_written(table_model, tmp_path, monkeypatch):
    run = InferenceSession.run

    def misread_ages(session, outputs, feed, *options):
        return run(session, outputs, feed | {"age": feed["age"] + 1} if "age" in feed else feed, *options)

    monkeypatch.setattr(InferenceSession, "run", misread_ages)
    with pytest.raises(ModelError, match="differs from it by"):
        learnmart.export(table_model, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


KILLED = """
import os, pathlib, sys, learnmart
pathlib.Path.rename = lambda *_: os._exit(9)
learnmart.export(learnmart.Model.load(sys.argv[1]), sys.argv[2], format="mlflow")
"""


@pytest.mark.slow
def test_what_a_killed_export_left_goes_with_the_next_write(table_model, tmp_path):
    table_model.save(tmp_path / "m.lw")
    (folder := tmp_path / "out").mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "m.lw", folder / "m"]).returncode == 9
    assert list(folder.rglob("model.onnx"))
    learnmart.export(table_model, folder / "m", format="mlflow")
    assert [each.name for each in folder.iterdir()] == ["m"]


def test_an_export_guesses_at_unknown_codes_only_if_told_to(table_model, tmp_path):
    renamed = CELLS.assign(plan="Starter")
    with pytest.raises(Exception, match=r"none of the codes in 'plan'.*--allow-unknown-codes"):
        bare(table_model, tmp_path)(renamed)
    insisting = table_model.allowing_unknown_codes()
    for model, rows in ((insisting, renamed), (table_model, renamed[:10])):
        found = bare(model, tmp_path)(rows)["probabilities"]
        np.testing.assert_allclose(found, insisting.predict_proba(rows), atol=1e-5)


def test_the_command_compares_on_the_users_rows(table_model, run, tmp_path):
    table_model.save(tmp_path / "mine.lw")
    FRAME.assign(band=bands(AMOUNT)).to_csv("rows.csv", index=False)
    assert "On 300 of your rows" in run("export", "mine.lw", "-o", "mine.onnx", "--data", "rows.csv").output
    assert (tmp_path / "mine.onnx").is_file()
    assert run("export", "mine.lw", "-o", "mine.lw").exit_code == 2

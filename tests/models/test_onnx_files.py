import json

import numpy as np
import onnx
import pytest
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from learnmart.conversion.wrappers import OnnxModel, TextClassifier
from learnmart.errors import ModelError, PrivacyError, UsageError
from learnmart.models.checks import trial_run
from tests.models.building import convert_model
from tests.models.graphs import graph
from tests.models.recipes import exported, forest, logistic
from tests.models.samples import NUMBERS, bands, people, pictures, reviews

FRAME, AMOUNT = people()
LABELS = bands(AMOUNT, 3)
ARRAY = FRAME[NUMBERS].to_numpy(np.float32)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("learner", [logistic, forest])
def test_a_classifier_brings_its_own_class_names(learner, zipmap, tmp_path):
    original = make_pipeline(learner()).fit(ARRAY, LABELS.astype(str))
    onnx.save(exported(original, ARRAY, options={"zipmap": zipmap}), tmp_path / "model.onnx")
    model = convert_model(tmp_path / "model.onnx", FRAME[NUMBERS])
    assert model.classes_.tolist() == ["low", "mid", "top"]
    assert model.manifest.agreement.same == 1
    np.testing.assert_allclose(model.predict_proba(FRAME), original.predict_proba(ARRAY), atol=1e-4)


def test_one_input_takes_the_columns_that_are_named_for_it():
    original = Ridge().fit(ARRAY, AMOUNT)
    with pytest.raises(ModelError, match="takes 3 values, but the data has 5"):
        convert_model(exported(original, ARRAY), FRAME)
    model = convert_model(OnnxModel(exported(original, ARRAY), columns=NUMBERS), FRAME)
    np.testing.assert_allclose(model.predict(FRAME), original.predict(ARRAY), rtol=1e-4)
    assert np.isfinite(model.predict(FRAME.assign(age=np.nan))).all()


def test_several_inputs_find_their_columns_by_name():
    frame = FRAME.rename(columns={"income": "income (k)"})
    steps = make_column_transformer(
        (StandardScaler(), ["income (k)"]), (OneHotEncoder(), ["city", "plan"]), (OneHotEncoder(), ["level"])
    )
    original = make_pipeline(steps, logistic()).fit(frame, LABELS)
    kinds = {
        "income (k)": FloatTensorType,
        "city": StringTensorType,
        "plan": StringTensorType,
        "level": Int64TensorType,
    }
    model = convert_model(
        exported(original, initial_types=[(name, kind([None, 1])) for name, kind in kinds.items()]),
        frame,
        LABELS,
    )
    np.testing.assert_allclose(model.predict_proba(frame), original.predict_proba(frame), atol=1e-4)
    trial_run(model.manifest, model.parts)


def test_a_graph_of_text_loads_without_an_american_locale():
    texts, labels = reviews()
    original = make_pipeline(TfidfVectorizer(), logistic()).fit(texts, labels)
    model = convert_model(
        exported(original, initial_types=[("text", StringTensorType([None, 1]))]), texts, labels
    )
    assert np.mean(model.predict(texts) == original.predict(texts)) > 0.95


def test_one_output_is_a_probability_or_a_value_as_the_labels_say():
    logit = graph("y = Sub(x, middle)", weights="float middle = {50}")
    ages = FRAME[["age"]]
    assert convert_model(logit, ages, ages.age > 50).predict(ages).tolist() == (ages.age > 50).tolist()
    assert convert_model(logit, ages, AMOUNT).predict(ages).tolist() == (ages.age - 50).tolist()
    with pytest.raises(UsageError, match="Give labels"):
        convert_model(logit, ages)


@pytest.mark.parametrize(
    ("shape", "axes"), [("N, 3, 8, 8", "2, 3"), ("1, 8, 8, 3", "1, 2"), ("7, 3, 6, 9", "2, 3")]
)
def test_a_graph_of_pictures_gives_its_size_layout_and_batch(shape, axes):
    colours = graph(
        "y = ReduceMean<keepdims=0>(x, axes)",
        f"(float[{shape}] x) => (float[M, 3] y)",
        f"int64[2] axes = {{{axes}}}",
    )
    images, labels = pictures()
    names = ["red", "green", "blue"]
    with pytest.raises(UsageError, match="--pixels"):
        convert_model(OnnxModel(colours, classes=names), images, labels)
    with pytest.raises(ModelError, match="several labels"):  # each colour's share is between 0 and 1
        convert_model(OnnxModel(colours, classes=names, pixels={"divide_by": 255}), images, labels)
    model = convert_model(OnnxModel(colours, classes=names, pixels={"divide_by": 1}), images, labels)
    assert model.score(images, labels) == 1
    with pytest.raises(ModelError, match="name the model's classes"):
        convert_model(OnnxModel(colours, pixels={"mean": [0.5]}), images, labels)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_rows_inside_a_graph_are_found():
    with pytest.raises(PrivacyError, match="SVMClassifier"):
        convert_model(exported(SVC().fit(ARRAY, LABELS == "low"), ARRAY), ARRAY)
    copied = graph("y = MatMul(x, rows)", "(float[N, 3] x) => (float[N, 2] y)")
    copied.graph.initializer.append(onnx.numpy_helper.from_array(ARRAY[:2].T, "rows"))
    with pytest.raises(PrivacyError, match="weights hold"):
        convert_model(copied, ARRAY)


def test_two_exports_of_one_model_are_one_model():
    original = logistic().fit(ARRAY / 10, LABELS)
    first, second = (convert_model(exported(original, ARRAY), ARRAY / 10) for _ in range(2))
    assert first.manifest == second.manifest


WORDS = ["[UNK]", "[CLS]", "[SEP]", "great", "awful", "##ly"]


def classifier_folder(folder, length="T", **changes):
    """A classifier that counts "great" against "awful", laid out as Hugging Face's exporter does."""
    counting = graph(
        """scores = Gather(table, input_ids)
        mask = Cast<to=1>(attention_mask)
        logits = Einsum<equation="ntc,nt->nc">(scores, mask)""",
        f"(int64[N, {length}] attention_mask, int64[N, {length}] input_ids) => (float[N, 2] logits)",
        "float[6, 2] table = {0.1, 0, 0, 0, 0, 0.5, 0, 1, 1, 0, 0, 0}",
    )
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    definition = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    onnx.save(counting, folder / "model.onnx")
    (folder / "tokenizer.json").write_text(json.dumps(definition | changes))
    (folder / "config.json").write_text(json.dumps({"id2label": {"1": "GOOD", "0": "BAD"}}))
    return folder


@pytest.mark.parametrize("length", ["T", 8])
def test_a_text_classifier_tokenises_cuts_and_names_its_classes(length, tmp_path):
    model = convert_model(TextClassifier(classifier_folder(tmp_path, length), max_tokens=8), *reviews())
    assert model.classes_.tolist() == ["bad", "good"]
    probabilities = model.predict_proba(["GREATly, great", "", "awful " * 50, "\ud800"])
    np.testing.assert_allclose(np.diff(np.log(probabilities[:3])).ravel(), [2.4, 0.5, -5.5], atol=1e-5)


@pytest.mark.parametrize(
    "stage",
    [
        {
            "pre_tokenizer": {
                "type": "Split",
                "pattern": {"Regex": "(a+)+$"},
                "behavior": "Removed",
                "invert": False,
            }
        },
        {"normalizer": {"type": "Replace", "pattern": {"String": "a"}, "content": "aaaaaaaa"}},
        {"normalizer": {"type": "Sequence", "normalizers": [{"type": "ByteLevel"}] * 9}},
        {"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAA" + "xxxx" * 99 + "=="}},
        {"post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}] * 999}},
    ],
)
def test_a_tokenizer_that_could_hang_is_refused(stage, tmp_path):
    with pytest.raises(ModelError, match="its tokenizer"):
        convert_model(classifier_folder(tmp_path, **stage), *reviews())

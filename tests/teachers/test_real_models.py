"""Teachers that are real, for `make test-teachers`: a chat model in llama.cpp, and an entailment model."""

import pandas as pd
import pytest
from PIL import Image

from learnmart import LanguageModel, Model, errors
from tests.teachers.llama_cpp import PROGRAM, llama_server

if not PROGRAM.is_file():
    pytest.skip("`make test-teachers` runs these", allow_module_level=True)
pytest.importorskip("gguf")
pytestmark = pytest.mark.slow

KEY, CLASSES = "a-key-for-tests", ["cooking", "football"]
TEXTS = ["Boil the pasta, and add salt and garlic.", "The striker scored a goal in the football match."]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama"), KEY) as running:
        yield running


@pytest.fixture
def ask(consult, address, monkeypatch, tmp_path):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LEARNMART_TEACHER_KEY", KEY)

    def opinions(X=TEXTS, classes=CLASSES, task="classification", instructions=""):
        return consult(LanguageModel(address, "small", instructions=instructions), X, classes, task)[1]

    return opinions


def test_replies_are_classes_with_their_probabilities(ask):
    pasta, goal = ask()
    assert sum(pasta.values()) == pytest.approx(1, abs=0.002) and 0 < pasta["cooking"] < 1
    assert goal["football"] > pasta["football"]


def test_the_server_holds_replies_to_several_labels_or_a_number(ask):
    assert None not in ask(task="multilabel")
    flats = pd.DataFrame({"rooms": [2, 5]})
    assert None not in ask(flats, (), "regression", "Say how many rooms the flat has.")


def test_a_row_too_long_for_the_model_is_a_gap(ask):
    assert [each is None for each in ask([TEXTS[0], "1 2 3 " * 600, TEXTS[1]])] == [False, True, False]


def test_a_wrong_key_and_a_model_without_vision_stop_clearly(ask, monkeypatch):
    with pytest.raises(errors.ModelError, match="cannot see pictures"):
        ask([Image.new("RGB", (8, 8))])
    monkeypatch.setenv("LEARNMART_TEACHER_KEY", "another")
    with pytest.raises(errors.AuthenticationError):
        ask()


def test_the_command_pays_once(run, address, monkeypatch, tmp_path):
    monkeypatch.setenv("LEARNMART_TEACHER_KEY", KEY)
    texts = [f"{text} It was on day {day}." for day in range(6) for text in TEXTS]
    pd.DataFrame({"text": texts, "truth": CLASSES * 6}).to_csv(tmp_path / "rows.csv", index=False)
    command = f"adapt rows.csv --oracle truth --budget 4 --encoder words -o m.lw --teacher {address}".split()
    assert "It has 'model.gguf'" in run(*command).stderr
    assert "small: 12 calls and " in run(*command, "--teacher-model", "small").stderr
    again = run(*command, "--teacher-model", "small")
    assert "small has an opinion on 100% of the rows" in again.stdout and "calls" not in again.stderr
    assert "teacher small" in Model.load(tmp_path / "m.lw").manifest.source_weights


def test_a_large_entailment_model_judges_names_and_descriptions(consult):
    texts = ["The striker scored twice.", "Add salt and boil the pasta.", ""]
    described = {"c2": ["cooking {food}"]}
    said = consult("hf://facebook/bart-large-mnli", texts, ["team_sports", "c2"], descriptions=described)[1]
    assert said[0]["team_sports"] > 0.5 and said[1]["c2"] > 0.5 and said[2] is None

"""Downloading, against a Hub of our own."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.recipe import Recipe
from learnmart.encoders.networks.text import sentence_network
from learnmart.encoders.pretrained import built_in
from learnmart.encoders.spaces import ENGLISH_SPACE
from learnmart.errors import LimitError, ModelError, NotFoundError, UnavailableError, UsageError
from learnmart.progress import showing_progress
from tests.networks.hub_server import COMMIT
from tests.networks.samples import changed


def downloads(hub):
    return {request.rpartition("/")[2] for request in hub.requests if request.startswith("GET /acme")}


def test_the_size_is_known_first_and_only_data_is_downloaded(hub):
    repository = Repository("hf://acme/tiny")
    large = ("model.safetensors", "tokenizer.json")
    assert repository.missing_bytes() == sum((hub.folder / name).stat().st_size for name in large)
    assert (repository.commit, repository.license, downloads(hub)) == (
        COMMIT,
        "mit",
        {"config.json", "README.md"},
    )
    assert sentence_network(repository) == sentence_network(Repository(hub.folder))
    assert (repository.missing_bytes(), downloads(hub)) == (0, {"config.json", "README.md", *large})


def test_a_pinned_revision_once_downloaded_touches_no_network(hub):
    first = sentence_network(repository := Repository(f"acme/tiny@{COMMIT}"))
    assert repository.license == "mit"
    hub.requests.clear()
    again = Repository(f"hf://acme/tiny@{COMMIT}")
    assert (again.missing_bytes(), again.license, sentence_network(again)) == (0, "mit", first)
    assert hub.requests == []


def test_what_was_downloaded_serves_while_the_hub_is_down(hub):
    first = sentence_network(Repository("acme/tiny"))
    hub.fault = 503
    assert sentence_network(Repository("acme/tiny")) == first


def test_a_cache_that_another_program_filled_in_part_is_never_guessed_at(hub, tmp_path, monkeypatch):
    first = sentence_network(Repository("acme/tiny"))
    stated = sentence_network(Repository("acme/tiny"), recipe := Recipe(window=64, prompt=""))
    hub.fault, held = 503, tmp_path / "other" / "models--acme--tiny"
    shutil.copytree(Path(constants.HF_HUB_CACHE, held.name), held, ignore=shutil.ignore_patterns("trees"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(held.parent))
    with pytest.raises(UnavailableError, match="only part of acme/tiny"):
        sentence_network(Repository(f"acme/tiny@{COMMIT}"))
    assert sentence_network(Repository(f"acme/tiny@{COMMIT}"), recipe) == stated

    # sentence-transformers notes each file that it asked for in vain.
    (held / ".no_exist" / COMMIT).mkdir(parents=True)
    for name in ("modules", "sentence_bert_config", "config_sentence_transformers", "tokenizer_config"):
        (held / ".no_exist" / COMMIT / f"{name}.json").touch()
    assert sentence_network(Repository(f"acme/tiny@{COMMIT}")) == first


def test_a_built_in_encoder_whose_files_differ_is_refused(hub):
    with pytest.raises(UnavailableError, match="not those of the Hub"):
        built_in(ENGLISH_SPACE, f"acme/tiny@{COMMIT}", Recipe(prompt=""), "english")


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("fault", [503, "silence"])
def test_a_hub_that_does_not_answer_is_asked_once(hub, monkeypatch, fault, listed):
    monkeypatch.setattr("learnmart.encoders.networks.hub.ANSWER_SECONDS", 0.3)
    if listed:
        assert Repository(f"acme/tiny@{COMMIT}").has("config.json")
    hub.fault, hub.requests = fault, []
    with pytest.raises(UnavailableError, match="Cannot download acme/tiny"):
        sentence_network(Repository(f"acme/tiny@{COMMIT}"))
    assert len(hub.requests) == 1


def test_offline_mode_asks_nothing(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UnavailableError, match="offline"):
        Repository("acme/tiny").missing_bytes()
    assert hub.requests == []


@pytest.mark.parametrize("name", ["acme/other", "acme/tiny@v9"])
def test_a_model_that_is_not_there_is_named(hub, name):
    with pytest.raises(NotFoundError, match=name):
        sentence_network(Repository(name))


@pytest.mark.parametrize("name", ["hf://", "hf://a/b/c", "./missing", "a/b@", "a/b c", "a/b@x/../../y"])
def test_a_name_that_is_neither_an_id_nor_a_folder_is_refused(name):
    with pytest.raises(UsageError, match="hf://ORG/NAME"):
        Repository(name)


def test_weights_that_could_not_be_used_are_not_downloaded(hub, monkeypatch):
    monkeypatch.setattr("learnmart.encoders.networks.hub.MAX_WEIGHTS_BYTES", 1000)
    with pytest.raises(LimitError, match="smaller model"):
        sentence_network(Repository("acme/tiny"))
    shutil.rmtree(constants.HF_HUB_CACHE)
    (hub.folder / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(ModelError, match="llama"):
        sentence_network(Repository("acme/tiny"))
    assert "model.safetensors" not in downloads(hub)


@pytest.mark.parametrize("shown", [False, True])
def test_a_download_has_a_bar_when_bars_are_on(hub, monkeypatch, capsys, shown):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with showing_progress(shown):
        Repository("acme/tiny").path("model.safetensors")
    drawn = capsys.readouterr().err
    assert "100%" in drawn if shown else drawn == ""


@pytest.mark.parametrize(
    ("card", "named"),
    [
        (b"---\nlicense: other\nlicense_name: acme-1\n---\n", "acme-1"),
        (b"---\n: [\n---\n", None),
        (b"Hi", None),
    ],
)
def test_a_folder_has_the_licence_of_its_card(tmp_path, card, named):
    assert Repository(changed("bert", tmp_path, {"README.md": card})).license == named

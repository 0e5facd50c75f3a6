"""Fine-tuning through `ActiveReuse`, with tiny networks whose last layer hides what the labels are about."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import learnmart
from learnmart import ActiveReuse, Market, Model
from learnmart.encoders.definitions import SentenceDefinition
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.text import IDS, MASK, text_graph
from learnmart.encoders.networks.vocabularies import tokenizer_of
from learnmart.encoders.pictures import ImageEncoder
from learnmart.encoders.pixels import Pixels
from learnmart.encoders.sentences import SentenceEncoder
from learnmart.errors import MissingExtraError, PrivacyError, UsageError
from learnmart.graphs.writer import GraphWriter
from learnmart.specs.specification import Specification
from learnmart.storage import digest
from tests.networks.samples import RECORDED

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

WIDTH = 8


def _hiding(graph, rows, width):
    """A layer that passes over the first of its inputs. Its weights are small, so that they soon change."""
    matrix = np.random.default_rng(0).normal(0, 1e-3, (width, WIDTH)).astype(np.float32)
    matrix[0] = 0
    return graph.add("MatMul", rows, matrix)


def _colours():
    """An encoder that is blind to red."""
    graph = GraphWriter()
    means = graph.add("Flatten", graph.add("GlobalAveragePool", "pixels"))
    content = graph.to_bytes({"pixels": (3, 32, 32)}, graph.unit_rows(_hiding(graph, means, 3)), WIDTH)
    return ImageEncoder.of(Pixels(width=32, height=32, mean=(0.5,)), content, WIDTH, "colours")


def _pictures(count, seed=0):
    colours = np.random.default_rng(seed).integers(0, 256, (count, 3))
    return [Image.new("RGB", (4, 4), tuple(each.tolist())) for each in colours], colours[:, 0]


def _warmth(red):
    # "warm" comes first, so the session's classes are not in the model's order.
    return np.where(red > 127, "warm", "cold")


def _session(count=600, labels=_warmth, **options):
    pictures, red = _pictures(count)
    return ActiveReuse(pictures, labels=labels(red), encoder=_colours(), **options)


@pytest.fixture(scope="module")
def tuned():
    return _session(classes=["warm", "cold"]).model(fine_tune=True)


def test_it_learns_what_the_frozen_encoder_cannot_see(capsys):
    reuse, (pictures, red) = _session(classes=["warm", "cold"]), _pictures(200, 1)
    assert reuse.model().score(pictures, _warmth(red)) < 0.65
    assert reuse.model(fine_tune=True).score(pictures, _warmth(red)) > 0.85
    said = capsys.readouterr().err
    assert "Fine-tuning colours takes " in said
    assert "Kept the fine-tuned model. On 120 held-out answers, tuning took accuracy from 0." in said


def test_text_is_tuned_and_exported(tmp_path):
    # The network reads the first letter, and cannot tell "a" from "n", nor "m" from "z".
    graph, rng = GraphWriter(), np.random.default_rng(0)
    table = rng.normal(size=(58, 6)).astype(np.float32)
    table[:, 0], table[19:32, 1:] = np.where(np.arange(58) < 19, 1, -1), table[6:19, 1:]
    first = graph.add("Gather", graph.add("Gather", table, graph.add("Mul", IDS, MASK)), 1, axis=1)
    parts = (
        text_graph(graph, _hiding(graph, first, 6), WIDTH),
        tokenizer_of(Repository(str(RECORDED / "bert"))),
    )
    names = dict(zip(("graph", "tokenizer"), map(digest, parts), strict=True))
    definition = SentenceDefinition(
        **names, dimensions=WIDTH, window=16, most_windows=1, neutral_texts=("a", "b")
    )
    encoder = SentenceEncoder(definition, {digest(each): each for each in parts}.__getitem__, "letters")
    texts = [" ".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(3, 9))) for _ in range(600)]
    labels = np.array(["early" if text[0] <= "m" else "late" for text in texts])
    reuse = ActiveReuse(texts[:500], labels=labels[:500], encoder=encoder)
    model = reuse.model(fine_tune=True)
    assert model.score(texts[500:], labels[500:]) > max(0.9, reuse.model().score(texts[500:], labels[500:]))
    assert learnmart.export(model, tmp_path / "letters.onnx", X=texts[500:]).agreement.same == 1


def test_numbers_far_from_zero_are_tuned_and_keep_their_intervals():
    reuse, (pictures, red) = _session(labels=lambda red: 1e9 + red, task="regression"), _pictures(200, 1)
    frozen, model = reuse.model(), reuse.model(fine_tune=True)
    errors = [np.abs(each.predict(pictures) - 1e9 - red).mean() for each in (frozen, model)]
    assert errors[1] < 0.7 * errors[0]
    low, high = model.predict_interval(pictures).T - 1e9
    assert np.mean((low <= red) & (red <= high)) > 0.8
    assert np.mean(high - low) < 0.8 * np.diff(frozen.predict_interval(pictures)).mean()


def test_a_teacher_teaches_what_its_student_cannot_see():
    # Blue settles a third of the rows, so the labels trust the student. Red settles the others.
    def kinds(pictures):
        red, _, blue = np.array([each.getpixel((0, 0)) for each in pictures]).T
        return np.where(blue > 170, "blue", _warmth(red))

    (pictures, _), (others, _) = _pictures(1_500), _pictures(200, 1)
    labels = [*kinds(pictures[:60]), *[None] * 1_440]
    alone, taught = (
        ActiveReuse(pictures, labels=labels, teachers=teachers, encoder=_colours()).model(fine_tune=True)
        for teachers in ([], [pd.Series(kinds(pictures), name="old")])
    )
    assert taught.score(others, kinds(others)) > alone.score(others, kinds(others)) + 0.1


def test_the_command_tunes_and_labels_with_the_tuned_model(run, tmp_path):
    learnmart.register_encoder(_colours())
    (tmp_path / "rows").mkdir()
    pictures, red = _pictures(500)
    names = [f"rows/{row}.png" for row in range(500)]
    for name, picture in zip(names, pictures, strict=True):
        picture.save(tmp_path / name)
    pd.DataFrame({"image": names, "kind": [*_warmth(red[:400]), *[None] * 100]}).to_csv(
        "rows.csv", index=False
    )
    command = "adapt rows.csv --label kind --budget 0 --fine-tune -o m.lw --export-labels all.csv --encoder"
    refused = run(*command.split(), "pixels")
    assert refused.exit_code and "the encoder pixels is none" in refused.stderr
    result = run(*command.split(), "colours")
    assert "Kept the fine-tuned model" in result.stderr and "--fine-tune" not in result.output
    assert np.mean(pd.read_csv("all.csv")["label"][400:] == _warmth(red[400:])) > 0.8
    again = ["adapt", "rows.csv", "--budget", 0, "-o", "m.lw"]
    assert "m.lw is fine-tuned" in run(*again).stderr and run(*again, "--overwrite").exit_code == 0


def test_the_frozen_model_is_kept_where_held_out_answers_are_against_the_tuned(capsys):
    from learnmart.adapt.fine_tuning import _held_out

    reuse, (pictures, red) = _session(), _pictures(600)
    held = _held_out(reuse._now())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("learnmart.adapt.fine_tuning._held_out", lambda now: held)
        red[held] = 255 - red[held]
        reuse = ActiveReuse(pictures, labels=_warmth(red), encoder=_colours())
        assert reuse.model(fine_tune=True).manifest == reuse.model().manifest
    assert "Kept the frozen model. On 120 held-out answers" in capsys.readouterr().err


def test_too_few_answers_keep_the_frozen_model(capsys):
    reuse = _session(49)
    assert reuse.model(fine_tune=True).manifest == reuse.model().manifest
    assert "Kept the frozen model: it takes 50 answers" in capsys.readouterr().err


def test_the_file_predicts_and_exports_without_torch(tuned, tmp_path):
    tuned.save(tmp_path / "tuned.lw")
    script = (
        "import json, sys, learnmart; from PIL import Image; model = learnmart.Model.load('tuned.lw');"
        "learnmart.export(model, 'tuned.onnx');"
        "said = model.predict([Image.new('RGB', (4, 4), (red, 20, 200)) for red in (0, 255)]);"
        "print(json.dumps([*said, 'torch' in sys.modules]))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout) == ["cold", "warm", False]


def test_it_is_published_and_found_in_the_untuned_space(tuned, tmp_path):
    space, (pictures, _) = _colours().space, _pictures(300, 1)
    assert Specification.from_bytes(tuned.specification).summary.space == tuned.encoder.space == space
    assert tuned.manifest.score is None  # the session's estimate is the frozen model's
    with Market(tmp_path / "market") as market:
        market.publish("acme/warmth", model=tuned)
        assert [each.space for each in market.encoders()] == [space]
        (hit,) = market.search(pictures)
        assert (market.load(hit.ref).predict(pictures) == tuned.predict(pictures)).all()


def test_a_class_that_the_network_learnt_from_under_ten_rows_is_not_published(tmp_path):
    reuse = _session(labels=lambda red: np.where(np.arange(len(red)) < 10, "rare", _warmth(red)))
    with Market(tmp_path / "market") as market:
        market.publish("acme/frozen", model=reuse.model())
        with pytest.raises(PrivacyError, match="under 10 labelled rows"):
            market.publish("acme/tuned", model=reuse.model(fine_tune=True))


def test_the_next_month_is_tuned_on_every_month_and_does_not_grow(tmp_path):
    _session(state=tmp_path / "may.answers.json").save(tmp_path / "may.lw", fine_tune=True)
    pictures, red = _pictures(100, 1)
    assert Model.load(tmp_path / "may.lw").score(pictures, _warmth(red)) > 0.85
    june = ActiveReuse(pictures, previous=tmp_path / "may.lw", state=tmp_path / "june.answers.json")
    assert "The earlier model was fine-tuned" in june.status().advice
    model = june.model(fine_tune=True)
    assert model.score(pictures, _warmth(red)) > 0.85
    assert len(model.manifest.steps) <= len(Model.load(tmp_path / "may.lw").manifest.steps)


def test_what_cannot_be_tuned_is_refused(monkeypatch):
    table = ActiveReuse(pd.DataFrame({"x": np.linspace(0, 1, 60)}), labels=["a", "b"] * 30)
    with pytest.raises(UsageError, match="for a table leave fine-tuning out"):
        table.model(fine_tune=True)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"learnmart\[torch\]"):
        _session(60).model(fine_tune=True)


def test_the_advice_names_fine_tuning_only_where_a_level_model_still_errs():
    assert "--fine-tune" in _session().status().advice
    assert "--fine-tune" not in _session(200).status().advice
    pictures, _ = _pictures(600)
    green = _warmth(np.array([each.getpixel((0, 0))[1] for each in pictures]))
    assert "--fine-tune" not in ActiveReuse(pictures, labels=green, encoder=_colours()).status().advice

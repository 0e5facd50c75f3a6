"""Class names, class maps and models as priors, through the public surface."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import brier_score_loss, f1_score, r2_score, roc_auc_score

import learnmart
from learnmart.adapt import growing_pool
from learnmart.data.dataset import as_dataset
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import ENCODERS
from learnmart.errors import UsageError
from learnmart.learn.priors.names import as_words
from learnmart.learn.training import train_model
from learnmart.models.model import encoders_of

TOPICS = {
    "card_arrival": ["card", "arrival", "post", "envelope"],
    "LostPhone": ["lost", "phone", "stolen", "mobile"],
    "exchange rate": ["exchange", "rate", "euro", "dollar"],
}
FILLER = [f"word{number}" for number in range(40)]


class Meanings(Encoder):
    """A sentence encoder in small: the words of one topic point the same way. It counts what it encodes."""

    name, kind, space, dimensions, costly, rows = "meanings", "text", "meanings-1", 32, True, 0

    def __init__(self):
        rng = np.random.default_rng(0)
        self.words = {word: rng.normal(size=32) for word in FILLER}
        for words, centre in zip(TOPICS.values(), rng.normal(size=(3, 32)), strict=True):
            self.words |= {word: centre + 0.7 * rng.normal(size=32) for word in words}

    def encode_batch(self, rows):
        self.rows += len(rows)
        sums = np.array(
            [sum((self.words.get(word, 0) for word in text.split()), np.ones(32)) for text in rows.texts]
        )
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)


MEANINGS = Meanings()


@pytest.fixture(autouse=True, scope="module")
def _registered():
    learnmart.register_encoder(MEANINGS)
    yield
    del ENCODERS["meanings"]


def messages(rows, shares=None):
    rng = np.random.default_rng(0)
    labels = rng.choice(list(TOPICS), rows, p=shares)
    return [" ".join([*rng.choice(TOPICS[label], 2), *rng.choice(FILLER, 4)]) for label in labels], labels


def right(reuse, labels):
    return np.mean(reuse.predictions() == labels)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("card_arrival", "card arrival"),
        ("CardArrival", "card arrival"),
        ("ATMFee", "atm fee"),
        ("rec.sport.hockey", "rec sport hockey"),
        ("猫", "猫"),
        *((name, "") for name in ("c17", 0, "LABEL_1", True, "yes", "B")),
    ],
)
def test_names_are_read_as_words(name, words):
    assert as_words(name) == words


@pytest.mark.parametrize("shares", [None, [0.8, 0.15, 0.05]])
def test_names_predict_with_no_labels_and_the_saved_model_agrees(shares, tmp_path):
    texts, labels = messages(400, shares)
    reuse = learnmart.ActiveReuse(texts, [], classes=list(TOPICS), encoder="meanings")
    assert right(reuse, labels) > 0.9
    reuse.model().save(tmp_path / "mine.lw")
    assert learnmart.Model.load(tmp_path / "mine.lw").predict(texts).tolist() == reuse.predictions().tolist()


def test_descriptions_speak_for_names_that_say_nothing():
    texts, labels = messages(300)
    codes = np.array([f"c{list(TOPICS).index(label)}" for label in labels])
    described = {"c0": "card in the post", "c1": ["stolen mobile", "lost phone"], "c2": "euro rate"}
    with pytest.raises(UsageError, match="would know nothing"):
        learnmart.ActiveReuse(texts, classes=list(described), encoder="meanings").model()
    assert right(learnmart.ActiveReuse(texts, classes=described, encoder="meanings"), codes) > 0.9
    with pytest.raises(UsageError, match="described by 3"):
        learnmart.ActiveReuse(texts, classes={"c0": 3, "c1": None})


def test_names_that_mislead_cost_nothing_once_labels_arrive(answer):
    texts, labels = messages(300)
    places, scores = np.array([list(TOPICS).index(label) for label in labels]), []
    for names in (np.roll(list(TOPICS), 1), np.array(["c0", "c1", "c2"])):
        reuse = learnmart.ActiveReuse(texts, classes=names.tolist(), encoder="meanings")
        answer(reuse, names[places], 12)
        scores.append(right(reuse, names[places]))
    assert scores[0] > scores[1] - 0.02 > 0.9


@pytest.mark.slow
def test_a_large_pool_starts_on_a_sample_and_resumes_exactly(monkeypatch, answer, tmp_path):
    for name, value in {"WHOLE_POOL": 100, "FEWEST_LAST": 100, "LAST_SECONDS": 1}.items():
        monkeypatch.setattr(growing_pool, name, value)
    texts, labels = messages(1_000)
    options = {"classes": list(TOPICS), "encoder": "meanings", "state": tmp_path / "answers.json"}
    before, reuse = MEANINGS.rows, learnmart.ActiveReuse(texts, **options)
    answer(reuse, labels, 10)
    reuse.tell({row: labels[row] for row in range(5)})
    model = reuse.model()
    assert MEANINGS.rows - before < 250
    resumed = learnmart.ActiveReuse(texts, **options)
    assert (resumed.ask(5), resumed.model().parts) == (reuse.ask(5), model.parts)
    assert right(reuse, labels) > 0.9
    assert model.predict(texts[500:]).tolist().count("LostPhone") > 100
    assert len(set(reuse.ask(300))) == 300


@pytest.mark.slow
def test_the_first_question_waits_for_few_rows_and_the_model_is_made_from_all(monkeypatch, answer):
    monkeypatch.setattr(MEANINGS, "seconds_per_row", lambda data: 0.2)
    monkeypatch.setattr(growing_pool, "_read_ahead", lambda *_: None)
    texts, labels = messages(600)
    before, reuse = MEANINGS.rows, learnmart.ActiveReuse(texts, classes=list(TOPICS), encoder="meanings")
    assert reuse.ask() and MEANINGS.rows - before < 60
    answer(reuse, labels, 12)
    assert reuse.status().labels_used == 12 and 96 <= MEANINGS.rows - before < 250
    assert right(reuse, labels) > 0.9


@pytest.mark.slow
def test_reading_ahead_changes_no_question_and_no_model(monkeypatch, answer):
    monkeypatch.setattr(MEANINGS, "seconds_per_row", lambda data: 0.2)
    (texts, labels), runs = messages(600), []
    for _ in range(2):
        reuse = learnmart.ActiveReuse(texts, classes=list(TOPICS), encoder="meanings")
        answer(reuse, labels, 12)
        runs.append((reuse.ask(3), reuse.model().parts))
        monkeypatch.setattr(growing_pool, "_read_ahead", lambda *_: None)
    assert runs[0] == runs[1]


class Lengths(Encoder):
    """It knows nothing of topics."""

    name, kind, space, dimensions = "lengths", "text", "lengths-1", 8

    def encode_batch(self, rows):
        return np.eye(8, dtype=np.float32)[[len(text) % 8 for text in rows.texts]]


@pytest.mark.slow
def test_an_adapted_model_keeps_only_the_encoders_that_earn_their_cost(answer):
    learnmart.register_encoder(Lengths())
    texts, labels = messages(300)
    reuse = learnmart.ActiveReuse(texts, classes=list(TOPICS), encoder="meanings,lengths")
    answer(reuse, labels, 40)
    assert [each.name for each in encoders_of([reuse.model()])] == ["meanings"]
    assert right(reuse, labels) > 0.9


def test_the_adapted_model_runs_a_shared_encoder_once_for_each_row(answer):
    texts, labels = messages(300)
    source = train_model(as_dataset(texts[200:]), labels[200:], encoder=MEANINGS)
    reuse = learnmart.ActiveReuse(texts[:200], [source, source], encoder="meanings")
    answer(reuse, labels, 5)
    model, before = reuse.model(), MEANINGS.rows
    model.predict(texts)
    assert model.manifest.sources and MEANINGS.rows - before == len(texts)


@pytest.mark.slow
def test_the_english_encoder_knows_what_names_mean():
    texts = ["will it rain tomorrow", "wake me at seven", "how hot is it outside", "ring at 6 am please"]
    reuse = learnmart.ActiveReuse(texts, [], classes=["weather_forecast", "SetAlarm"], encoder="english")
    assert reuse.predictions().tolist() == ["weather_forecast", "SetAlarm"] * 2


@pytest.fixture(scope="module")
def churn():
    X, y = make_classification(700, 8, class_sep=1.5, random_state=1)
    return X[300:], y[300:], train_model(as_dataset(X[:300]), y[:300])


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), (True, False), ("TRUE", "false")])
def test_yes_true_and_one_are_one_class(churn, yes, no):
    X, y, model = churn
    reuse = learnmart.ActiveReuse(X, [model], classes=[yes, no])
    assert right(reuse, np.where(y, yes, no)) > 0.85
    assert str(reuse.status().class_maps[0]) == f"0 = {no}, 1 = {yes}"


def test_a_guessed_map_says_so_and_the_first_labels_settle_it(churn, answer):
    X, y, model = churn
    reuse, truth = (
        learnmart.ActiveReuse(X, [model], classes=["left", "stayed"]),
        np.where(y, "left", "stayed"),
    )
    assert reuse.class_maps[0].guessed
    with pytest.raises(UsageError, match="says 0, which is none of your classes"):
        reuse.model()
    answer(reuse, truth, 6)
    assert str(reuse.class_maps[0]) == "0 = stayed (from your labels), 1 = left (from your labels)"
    assert right(reuse, truth) > 0.85


def test_a_given_map_holds_from_the_start(churn):
    X, y, model = churn
    reuse = learnmart.ActiveReuse(
        X, [model], classes=["left", "stayed"], class_map={"1": "left", 0: "stayed"}
    )
    assert not reuse.class_maps[0].guessed and right(reuse, np.where(y, "left", "stayed")) > 0.85
    for wrong, message in (({2: "left"}, "no model's class"), ({1: "gone"}, "one of your classes")):
        with pytest.raises(UsageError, match=message):
            learnmart.ActiveReuse(X, [model], classes=["left", "stayed"], class_map=wrong)


@pytest.mark.slow
def test_labels_do_not_spoil_a_good_model_of_a_rare_class(answer):
    X, y = make_classification(6000, 20, weights=[0.96], class_sep=0.7, flip_y=0.02, random_state=0)
    model = train_model(as_dataset(X[:2000]), y[:2000])
    reuse = learnmart.ActiveReuse(X[2000:3000], [model])
    asked = answer(reuse, y[2000:], 50)
    before, after = (each.predict_proba(X[3000:])[:, 1] for each in (model, reuse.model()))
    assert roc_auc_score(y[3000:], after) > roc_auc_score(y[3000:], before) - 0.01
    assert brier_score_loss(y[3000:], after) < 1.03 * brier_score_loss(y[3000:], before)
    assert y[2000:][asked].mean() > 2 * y.mean()


@pytest.mark.slow
def test_probabilities_follow_the_users_class_shares(answer):
    X, y = make_classification(6000, 8, class_sep=0.6, n_clusters_per_class=1, random_state=3)
    model = train_model(as_dataset(X[:1000]), y[:1000])
    mine = 1000 + np.flatnonzero((y[1000:] == 0) | (np.arange(5000) % 10 == 0))
    reuse = learnmart.ActiveReuse(X[mine], [model])
    answer(reuse, y[mine], 60)
    before, after = (
        each.predict_proba(X[mine])[:, 1].mean() - y[mine].mean() for each in (model, reuse.model())
    )
    assert abs(after) < before / 3


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "origin"), [(10, 1.7e9), (1e-12, 0), (1e20, 0)])
@pytest.mark.parametrize("models", [1, 0])
def test_regression_is_exact_far_from_zero_and_in_any_unit(answer, unit, origin, models):
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(300, 2)), columns=["a", "b"])
    y = unit * X["a"].to_numpy() + origin
    reuse = learnmart.ActiveReuse(
        X, [train_model(as_dataset(X), y, task="regression")] * models, task="regression"
    )
    answer(reuse, y, 20)
    assert r2_score(y, reuse.model().predict(X)) > (0.9999 if models else 0.99)


@pytest.mark.parametrize("change", ["rename", "merge"])
def test_a_class_keeps_what_its_old_name_knew(change):
    texts, labels = messages(300)
    reuse = learnmart.ActiveReuse(texts, classes=list(TOPICS), encoder="meanings")
    old = ["card_arrival"] if change == "rename" else ["card_arrival", "LostPhone"]
    reuse.labeller().merge_classes(old, "c17")
    assert right(reuse, np.where(np.isin(labels, old), "c17", labels)) > 0.85


class Keyword(learnmart.Prior):
    """It knows a text only by the first word of some topic."""

    name, classes = "a keyword", ("c0", "c1", "c2")

    def __init__(self, shift):
        self.words = np.roll([words[0] for words in TOPICS.values()], shift)

    def scores(self, rows, positions):
        found = np.array([[word in text.split() for word in self.words] for text in rows.texts], float)
        return np.where(found.any(axis=1, keepdims=True), found, np.nan)


@pytest.mark.slow
def test_a_prior_from_outside_with_gaps_is_weighed_and_named(answer):
    texts, labels = messages(300)
    codes = np.array([f"c{list(TOPICS).index(label)}" for label in labels])
    wrong = Keyword(1)
    wrong.name = "a wrong keyword"
    reuse = learnmart.ActiveReuse(texts, classes=Keyword.classes, teachers=[Keyword(0)], encoder="meanings")
    assert right(reuse, codes) > 0.9  # though it has an opinion on under half of the rows
    reuse = learnmart.ActiveReuse(
        texts, classes=Keyword.classes, teachers=[wrong, Keyword(0)], encoder="meanings"
    )
    answer(reuse, codes, 12)
    weights = {each.name: each.weight for each in reuse.status().reliance}
    # The wrong one keeps a little, since the labels can learn which class each of its own stands for.
    assert weights["a keyword"] > max(0.3, 2 * weights["a wrong keyword"])
    assert np.mean(reuse.model().predict(texts) == codes) > 0.9


@pytest.mark.slow
def test_a_rare_class_is_found_from_its_name_and_then_by_its_word(answer):
    scores = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        labels = np.where(rng.random(800) < 0.04, "card_arrival", "other")
        cues = np.where(labels == "other", "", rng.choice(["card", "word99", "card word99"], 800))
        texts = [f"{' '.join(rng.choice(FILLER, 4))} {cue}" for cue in cues]
        reuse = learnmart.ActiveReuse(texts, classes=["card_arrival", "other"], encoder="meanings", seed=seed)
        assert 0 < np.mean(reuse.predictions() == "card_arrival") < 0.3
        answer(reuse, labels, 40)
        assert list(reuse.answers.values()).count("card_arrival") >= 8  # chance would find two
        scores.append(f1_score(labels, reuse.model().predict(texts), pos_label="card_arrival"))
    assert np.median(scores) > 0.85  # about one run in ten needs more labels to learn the second word


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_a_word_near_a_lone_name_counts_though_the_rest_of_the_row_drowns_it(task):
    rng = np.random.default_rng(0)
    found = rng.random(600) < 0.05
    texts = [" ".join([*rng.choice(FILLER, 30), "envelope" if each else ""]) for each in found]
    classes = ["card_arrival", "other"]
    model = learnmart.ActiveReuse(texts, classes=classes, task=task, encoder="meanings").model()
    by_vector = MEANINGS.encode(as_dataset(texts)) @ MEANINGS.encode_names(["card arrival"])[0]
    assert roc_auc_score(found, model.predict_proba(texts)[:, 0]) > roc_auc_score(found, by_vector) + 0.08


@pytest.mark.slow
def test_a_wrong_teacher_does_not_keep_the_names_from_their_centres(answer):
    rng, names = np.random.default_rng(0), [f"topic{letter}" for letter in "abcdefghijklmnopqrst"]
    encoder, labels = Meanings(), rng.integers(20, size=600)
    encoder.name = encoder.space = "twenty"
    for name, centre in zip(names, rng.normal(size=(20, 32)), strict=True):
        encoder.words |= {f"{name}{n}": centre + 0.5 * rng.normal(size=32) for n in range(30)}
        encoder.words[name] = centre + 1.7 * rng.normal(size=32)  # a name is only roughly right
    texts = [" ".join(f"{names[label]}{n}" for n in rng.integers(30, size=2)) for label in labels]
    truth, flipped, scores = np.array(names)[labels], np.array(names)[labels - 1], []
    learnmart.register_encoder(encoder)
    for teachers in ([], [flipped]):
        reuse = learnmart.ActiveReuse(texts, classes=names, teachers=teachers, encoder=encoder)
        answer(reuse, truth, 12)
        scores.append(np.mean(reuse.model().predict(texts) == truth))
    assert scores[1] > scores[0] - 0.06


@pytest.mark.parametrize("rows", [49, 60, 107])
def test_a_word_that_every_row_has_teaches_nothing(answer, rows):
    texts, labels = messages(rows)
    reuse = learnmart.ActiveReuse([f"dear {text}" for text in texts], classes=list(TOPICS), encoder="words")
    answer(reuse, labels, 12)
    assert np.isfinite(reuse.model().predict_proba(texts)).all()

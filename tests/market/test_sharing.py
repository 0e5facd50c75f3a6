"""What leaves a machine hides each row: specifications have noise, and no class rests on a few rows."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import learnmart
from learnmart import Market, Specification
from learnmart.data.dataset import Texts
from learnmart.errors import DataError, LearnmartWarning, PrivacyError, UsageError
from learnmart.evaluation.repeats import training_rows_among
from learnmart.market.protocol import TokenRequest
from learnmart.models.format.manifest import Source
from learnmart.server.app import create_app
from learnmart.server.running import serving
from tests.specs.samples import patients

X, Y = patients(0, 180)
NUMBERS = X[["Age", "dose", "pulse"]]
RARE = np.where(np.arange(180) < 9, "rare", Y)
RELEASED = Path(__file__).parents[1] / "compatibility" / "fadd312"


@pytest.fixture
def local(tmp_path):
    with Market(tmp_path / "market") as opened:
        yield opened


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """Stands for a model in which `rare` rests on one labelled row."""
    market = Market(tmp_path_factory.mktemp("public"))
    model = market.load(
        market.publish("a/b", NUMBERS, RARE, LogisticRegression().fit(NUMBERS, RARE), exact=True).ref
    )
    sources = (Source(name="acme/triage@1", license="MIT"),)
    return model.replace(smallest_class=1, sources=sources, specification=market.specify(NUMBERS).to_bytes())


def test_what_is_published_or_kept_has_noise_and_is_the_same_again(local):
    listing = local.publish("a/b", X, Y)
    assert Specification.from_bytes(local.load("a/b").specification).privacy and local.specify(X).privacy
    assert local.publish("a/b", X, Y).ref == listing.ref
    assert local.specify(X, exact=True).privacy is None


def test_a_search_of_a_folder_is_exact_and_its_query_goes_nowhere(local, tmp_path):
    query = local.search(X).query
    assert (query.privacy, query.rows) == (None, 180)
    with pytest.raises(PrivacyError, match="cannot be saved or sent"):
        query.save(tmp_path / "query.json")
    assert not (tmp_path / "query.json").exists()
    assert local.search(X, epsilon=1).query.privacy.epsilon == 1


@pytest.mark.slow
def test_a_server_is_sent_noise_unless_the_rows_are_called_public(local, monkeypatch):
    local.publish("a/b", X, Y)
    received, search = [], local.backend.search
    monkeypatch.setattr(
        local.backend, "search", lambda query, *a, **k: received.append(query) or search(query, *a, **k)
    )
    old = Specification.load(RELEASED / "table.spec.json")
    unsendable = [(old, {}), (X, {"method": "rkme"}), (Market(local.location).search(X).query, {})]
    with serving(create_app(local.backend)) as url, Market(url) as remote:
        for query, options in unsendable:
            with pytest.raises(PrivacyError):
                remote.search(query, **options)
        assert received == []
        remote.search(X[::-1])
        remote.shortlist(X, 1).further(5)
        assert len(received) >= 3 and all(each.privacy for each in received)
        assert np.ptp([each.summary.mean for each in received], axis=0).max() < 1e-3
        remote.search(old, exact=True)
        remote.search(remote.specify(X, exact=True))
        remote.shortlist(X, 1, exact=True).further(5)
        assert [each.privacy for each in received[-4:]] == [None] * 4


@pytest.mark.parametrize("own", [False, True])
def test_a_class_of_a_few_rows_is_refused_however_often_they_are_repeated(local, own):
    rows = np.r_[np.arange(180), np.tile(np.arange(9), 5)]
    table, labels = NUMBERS.iloc[rows].reset_index(drop=True), RARE[rows]
    model = LogisticRegression().fit(table, labels) if own else None
    with pytest.raises(PrivacyError, match=r"labelled 'rare'.* Merge .* --exact"):
        local.publish("a/b", table, labels, model)
    assert list(local.listings()) == []


def test_unlabelled_rows_need_not_show_every_class_of_the_model(local):
    model = DecisionTreeClassifier(random_state=0).fit(NUMBERS, np.where(np.arange(180) < 12, "rare", Y))
    assert local.publish("a/b", NUMBERS[9:], model=model).classes == ("ill", "rare", "well")


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    market = Market(tmp_path_factory.mktemp("served"))
    with market, serving(create_app(market.backend)) as address, Market(address) as client:
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("given", ["labels", "rows", "nothing"])
@pytest.mark.parametrize(
    ("vectoriser", "is_safe"),
    [
        (TfidfVectorizer(), False),
        (TfidfVectorizer(min_df=2), False),
        (CountVectorizer(), False),
        (CountVectorizer(min_df=3), True),
        (TfidfVectorizer(max_features=8), True),
        (CountVectorizer(vocabulary=["good", "bad"]), True),
    ],
)
def test_a_vocabulary_with_a_word_of_one_or_two_rows_is_not_sent(local, remote, vectoriser, is_safe, given):
    labels = ["good", "bad"] * 30
    texts = [f"{label} ward{at % 5} bed{at % 11}" for at, label in enumerate(labels)]
    texts[:2] = ["good for smithson and jones", "bad for smithson"]
    model = make_pipeline(vectoriser, LogisticRegression()).fit(texts, labels)
    data = {"labels": (Texts(texts), labels), "rows": (Texts(texts),), "nothing": ()}[given]
    with nullcontext() if is_safe else pytest.raises(PrivacyError, match=r"min_df=3.* --allow-rows"):
        assert b"smithson" not in b"".join(remote.prepare("a/b", *data, model=model).parts.values())
    if given == "labels" and not is_safe:
        assert remote.prepare("a/b", *data, model=model, allow_rows=True).specification.privacy
        assert local.prepare("a/b", *data, model=model).specification.privacy


@pytest.mark.slow
def test_a_vocabulary_that_its_owner_insisted_on_can_be_respecified(local):
    labels = ["good", "bad"] * 30
    texts = [f"{label} patient{at}" for at, label in enumerate(labels)]
    local.publish("a/b", model=make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels))
    token = local.backend.create_token(TokenRequest(role="operator")).secret
    with serving(create_app(local.backend)) as address, Market(address, token) as owner:
        assert not owner.respecify("a/b", Texts(texts)).inferred


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [OneHotEncoder(min_frequency=3), TargetEncoder()])
def test_a_category_of_one_or_two_rows_is_not_sent(local, remote, encoder):
    def prepared(market, smithsons, **options):
        rows = NUMBERS.assign(doctor=["smithson"] * smithsons + ["jones"] * (180 - smithsons))
        reader = make_column_transformer((encoder, ["doctor"]), remainder="passthrough")
        model = make_pipeline(reader, DecisionTreeClassifier(random_state=0)).fit(rows, Y)
        return market.prepare("a/b", rows, Y, model, **options)

    with pytest.raises(PrivacyError, match=r"'doctor'.* 'smithson'.* --allow-rows"):
        prepared(remote, 2)
    assert prepared(remote, 3) and prepared(remote, 2, allow_rows=True) and prepared(local, 2)


def test_equal_rows_are_different_people_where_the_columns_have_few_values(local):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": random.choice(["f", "m"], 300), "deck": random.choice(["a", "b", "c"], 300)})
    assert local.publish("a/b", rows, np.where(rows["sex"] == "f", "saved", "lost")).score.value == 1


def test_labels_that_are_none_of_a_finished_models_classes_are_refused(local):
    local.publish("a/b", model=DecisionTreeClassifier(random_state=0).fit(NUMBERS, (Y == "ill") * 1))
    with pytest.raises(DataError, match="but the labels are 'ill', 'well'"):
        local.respecify("a/b", NUMBERS, Y)
    assert not local.respecify("a/b", NUMBERS, (Y == "ill") * 1.0).inferred


def test_an_adapted_model_with_a_small_class_needs_rows(local, adapted):
    for model in (adapted, adapted.replace(smallest_class=None, rows=29)):
        with pytest.raises(PrivacyError, match=r"publish OWNER/NAME DATA --model FILE\.lw"):
            local.publish("me/mine", model=model)
    assert local.prepare("me/mine", model=adapted, exact=True).parts == adapted.parts
    assert local.prepare("me/mine", model=adapted.replace(smallest_class=10)).parts == adapted.parts


def test_given_rows_it_is_refitted_without_its_small_classes(local, adapted):
    with pytest.warns(LearnmartWarning, match="a copy was fitted .* leaves out .* 'rare'"):
        listing = local.publish("me/mine", NUMBERS, model=adapted)
    copy, fresh = local.load(listing.ref), patients(0, seed=1)[0]
    assert (listing.classes, listing.score, listing.sources) == (
        ("ill", "well"),
        None,
        adapted.manifest.sources,
    )
    assert not copy.parts.keys() & adapted.parts.keys()
    assert np.mean(copy.predict(fresh) == adapted.predict(fresh)) > 0.9
    with pytest.raises(PrivacyError, match="too few to fit a copy"):
        local.publish("me/mine", NUMBERS[:15], model=adapted)


def test_the_exact_specification_in_a_released_file_is_made_again_or_called_public(local):
    model = learnmart.Model.load(RELEASED / "adapted.lw").replace(smallest_class=10)
    with pytest.raises(PrivacyError, match=r"has no noise.*DATA --model"):
        local.prepare("me/mine", model=model)
    again = local.prepare("me/mine", pd.read_csv(RELEASED / "reviews.csv")["text"], model=model)
    assert again.specification.privacy and again.parts == model.parts
    assert local.prepare("me/mine", model=model, exact=True).specification.privacy is None


def test_labels_go_with_their_rows_and_training_rows_give_no_score(local):
    own = LogisticRegression().fit(NUMBERS, Y)
    named, labels = NUMBERS.set_axis(range(1, 181)), pd.Series(Y, range(1, 181))
    aligned = local.prepare("a/b", named, labels.sample(frac=1, random_state=0), own)
    assert aligned.specification == local.prepare("a/b", NUMBERS, Y, own).specification
    fresh, truth = patients(0, 50, seed=1)
    listing = local.publish(
        "a/b",
        NUMBERS,
        Y,
        own,
        test=(pd.concat([NUMBERS, fresh[list(NUMBERS)]], ignore_index=True), np.r_[Y, truth]),
    )
    assert listing.score.rows == 50
    assert training_rows_among(local.load("a/b"), learnmart.data.dataset.as_dataset(NUMBERS)).all()
    with pytest.raises(DataError):
        local.publish("a/b", NUMBERS, Y, own, test=(NUMBERS, Y))


@pytest.mark.slow
def test_a_folder_of_splits_is_learnt_from_its_training_split_alone(run):
    random = np.random.default_rng(0)
    for split, rows in {"train": 80, "val": 20, "test": 60}.items():
        for row in range(rows):
            path = Path("mail", split, "ab"[row % 2], f"{row}.txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(" ".join(f"word{n}" for n in random.integers(300, size=30)))
    published = run("publish", "a/b", "mail", "--json")
    listing = json.loads(published.stdout)
    assert "Learning from 'train' alone, and scoring on 'test'" in published.stderr
    assert (listing["rows"], listing["score"]["rows"]) == (80, 60)
    evaluated = json.loads(run("evaluate", "a/b", "mail/test", "--json").stdout)
    assert evaluated["accuracy"] == pytest.approx(listing["score"]["value"], abs=1e-3)
    assert evaluated["accuracy"] < 0.7


def test_a_token_crosses_a_network_unencrypted_only_by_choice(monkeypatch):
    with pytest.raises(UsageError, match=r"LEARNMART_ALLOW_HTTP=market\.invalid"):
        _ = Market("http://market.invalid", token="secret").backend
    monkeypatch.setenv("LEARNMART_ALLOW_HTTP", "other.invalid,market.invalid")
    Market("http://market.invalid", token="secret").backend.close()

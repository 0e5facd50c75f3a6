"""The Python surface of a market, beyond what the contract suite asks of every back end."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import learnmart
from learnmart.demo import digits, story
from learnmart.encoders.pictures import pixel_encoder
from tests.samples import patients, reviews


@pytest.fixture
def local(tmp_path):
    with learnmart.Market(tmp_path / "market") as opened:
        yield opened


@pytest.fixture(scope="module")
def clinics(tmp_path_factory):
    with learnmart.Market(tmp_path_factory.mktemp("clinics")) as opened:
        for site in range(3):
            rows = patients(site)
            opened.publish(f"clinic/site{site}", rows.drop(columns="label"), rows["label"])
        yield opened


def test_an_owners_pipeline_predicts_the_same_from_the_market(local):
    own, mine = reviews(), reviews(seed=1)["text"].tolist()
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(own["text"], own["label"])
    local.publish("acme/reviews", own["text"], own["label"], model=pipeline)
    (hit,) = local.search(mine)
    assert (hit.ref, hit.name, hit.fits) == ("acme/reviews@1", "acme/reviews", True)
    assert local.load(hit.name).predict_proba(mine) == pytest.approx(pipeline.predict_proba(mine), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("007", "7"), (1.0, 2.0)])
def test_labels_come_back_with_their_type(local, classes):
    rows = patients()
    X, y = rows[["pressure", "dose"]].to_numpy(), [classes[int(ill)] for ill in rows["label"] == "ill"]
    local.publish("a/b", X, y)
    predicted = local.load("a/b").predict(X).tolist()
    assert {(type(label), label) for label in predicted} == {(type(label), label) for label in classes}


def test_columns_that_a_model_does_not_use_are_not_published(local):
    rows = patients()
    model = LogisticRegression().fit(rows[["pressure"]], rows["label"])
    submission = local.prepare("a/b", rows.drop(columns="label"), rows["label"], model)
    assert [column.name for column in submission.specification.inputs.columns] == ["pressure"]


@pytest.mark.slow
@given(st.permutations(["age", "pressure", "dose", "ward", "label"]), st.integers(10, 120), st.booleans())
def test_column_order_case_and_pieces_do_not_change_a_search(clinics, order, size, shout):
    rows = patients(1, seed=1)
    changed = rows[order].rename(columns=str.upper if shout else str)
    hits = clinics.search(changed[start : start + size] for start in range(0, len(rows), size))
    expected = clinics.search(rows.drop(columns="label"))
    assert [(hit.ref, hit.fits) for hit in hits] == [(hit.ref, hit.fits) for hit in expected]
    assert [hit.distance for hit in hits] == pytest.approx([hit.distance for hit in expected], abs=1e-4)


def test_a_few_rows_search_a_local_market_but_make_no_file(clinics):
    few = patients(2, rows=4, seed=1)
    assert clinics.search(few)[0].name == "clinic/site2"
    with pytest.raises(learnmart.LearnmartError, match="10"):
        clinics.specify(few)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda market: market.search(patients(), k=0), "at least one"),
        (lambda market: market.search(patients(), colour="red"), "no option 'colour'"),
        (lambda market: market.search(patients(), kind="sound"), "kind"),
        (lambda market: market.search(patients(), method="magic"), "magic"),
        (lambda market: market.search([]), "no rows"),
        (lambda market: market.publish("a/b", patients()), "labels"),
        (lambda market: market.publish("a/b", patients(), ["ill", "well"]), "120 rows but 2 labels"),
        (lambda market: market.publish("a/b", model=LogisticRegression()), "with some rows"),
        (lambda market: market.load("../../etc"), "OWNER/NAME"),
    ],
)
def test_mistakes_are_named(clinics, call, cause):
    with pytest.raises(learnmart.LearnmartError, match=cause):
        call(clinics)


@pytest.mark.slow
def test_a_new_generator_strands_nothing_and_owners_can_catch_up(local):
    story.fill(local)
    corpus, owners, users = digits.deal()
    retrained = learnmart.train_generator(corpus.pictures, corpus.labels, encoder=pixel_encoder(), steps=20)
    local.install_generator(retrained)
    mine, own = users.only("01").pictures, owners.only("01")
    assert local.search(mine)[0].ref == "survey/bits@1"

    assert local.respecify("survey/bits", own.pictures, own.labels).ref == "survey/bits@1"
    assert [hit.ref for hit in local.search(mine, method="specnet")] == ["survey/bits@1"]
    assert np.mean(local.load("survey/bits").predict(mine) == users.only("01").labels) > 0.95

"""Results as DataFrames, and what their cells leave out. tests/browser shows them in JupyterLab."""

import copy
import pickle

import pytest

import learnmart
from tests.browser.support import reviews
from tests.churn import customers

pytestmark = pytest.mark.slow

TEXTS, LABELS = reviews("tools", seed=3)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    with learnmart.Market(tmp_path_factory.mktemp("results")) as market:
        market.publish("acme/books", *reviews("books"), exact=True, license="MIT")
        market.publish("acme/churn", *customers(), exact=True)
        yield market


def test_hits_and_a_model_are_a_line_each(market):
    hits = market.search(TEXTS)
    assert hits.to_frame()[["ref", "distance", "license"]].values.tolist() == [
        ["acme/books@1", hits[0].distance, "MIT"]
    ]
    assert market.load("acme/books").to_frame().loc[0, "classes"] == ("bad", "good")
    nothing = market.search(TEXTS, owner="nobody")
    assert list(nothing.to_frame()) == list(hits.to_frame()) and "None can run" in nothing._repr_html_()


def test_a_status_is_its_estimates_in_turn():
    X, y = customers(200)
    reuse = learnmart.ActiveReuse(X, classes=sorted(set(y)))
    assert reuse.status().to_frame().empty and "None yet" in reuse.status()._repr_html_()
    reuse.tell({row: y[row] for row in reuse.ask(30)})
    status = reuse.status()
    assert status.to_frame().iloc[-1][["labels", "value"]].tolist() == [30, status.score.value]


def test_a_status_shows_a_guess_at_a_models_classes(market):
    reuse = learnmart.ActiveReuse(TEXTS, [market.load("acme/books")], classes=["c1", "c2"])
    assert "bad = c1 (a guess)" in reuse.status()._repr_html_()


def test_drift_is_a_line_for_each_column(market):
    rows = customers(400, seed=1)[0]
    table = learnmart.check_drift(market.load("acme/churn"), rows.assign(age=rows["age"] * 9)).to_frame()
    assert table.loc[table["drifted"], "name"].tolist() == ["age"]


def test_no_cell_or_pickle_holds_a_row(market):
    model = market.load("acme/books")
    found = learnmart.check_drift(model, TEXTS)
    assert found.drifted
    for result in (found, learnmart.evaluate(model, TEXTS, LABELS[::-1])):
        assert "<svg" in result._repr_html_() and "torque" not in result._repr_html_()
        assert b"torque" not in pickle.dumps(result)
        assert pickle.loads(pickle.dumps(result)) == result
        assert copy.deepcopy(result).to_frame().equals(result.to_frame())
        assert "learnmart" in copy.deepcopy(result)._repr_html_()

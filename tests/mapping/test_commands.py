"""A table that only almost matches, from search to an adapted model."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score
from starlette.testclient import TestClient

from learnmart import ActiveReuse, LearnmartWarning, Market, Model, propose_mapping
from learnmart.models.disclosure import describe_model
from learnmart.server.app import create_app
from learnmart.server.running import serving
from tests.churn import customers, exported
from tests.harness.markets import operator_token

ROWS, LEFT = customers(500, seed=1)
MINE = exported(ROWS)


def auc(model, rows=MINE):
    return roc_auc_score(LEFT == "left", model.predict_proba(rows)[:, 0])


@pytest.fixture
def run(run, churn_market, monkeypatch):
    monkeypatch.setenv("LEARNMART_MARKET", churn_market.location)
    MINE.assign(churn=LEFT).to_csv("mine.csv", index=False)
    return run


def test_search_says_that_near_matches_exist_and_lists_them_when_asked(run):
    plain = run("search", "mine.csv", "--label", "churn", "--json")
    assert json.loads(plain.stdout)["hits"] == []
    assert "Near matches exist, which need your columns mapped: acme/churn@1. Add --partial" in plain.stderr
    listed = run("search", "mine.csv", "--label", "churn", "--partial").stdout
    assert all(words in listed for words in ("monthly_fee", "× 0.01", "Fahrenheit to Celsius", "no 'Region'"))


@pytest.mark.slow
def test_near_matches_rank_by_the_importance_that_is_present(tmp_path):
    table, left = customers()
    wine = load_wine(return_X_y=True, as_frame=True)
    with Market(tmp_path) as market:
        market.publish(
            "a/needs-contract",
            table[["Contract", "tenure", "age", "MonthlyCharges", "SupportCalls", "PaperlessBilling"]],
            left,
            exact=True,
        )
        market.publish(
            "b/needs-region", table[["Region", "tenure", "age", "MonthlyCharges"]], left, exact=True
        )
        market.publish("c/wine", *wine, exact=True)
        mine = ROWS.drop(columns=["Contract", "Region"])
        assert market.search(mine) == []
        assert [hit.name for hit in market.search(mine, partial=True)] == [
            "b/needs-region",
            "a/needs-contract",
        ]
        market.publish("d/runs", table[["tenure", "age"]], left, exact=True)
        market.yank("b/needs-region")
        hits = market.search(mine, partial=True)
        assert [(hit.name, hit.fits, hit.partial) for hit in hits] == [
            ("d/runs", True, False),
            ("a/needs-contract", False, True),
        ]
        assert hits[1].proposal.absent == ["Contract"]
        assert [hit.name for hit in market.search(mine, partial=True, owner="d")] == ["d/runs"]


@pytest.mark.slow
def test_a_server_finds_the_same_near_matches(churn_market):
    with (
        serving(create_app(churn_market.backend)) as url,
        Market(url, operator_token(Path(churn_market.location))) as remote,
    ):
        assert remote.search(MINE, partial=True, exact=True) == churn_market.search(MINE, partial=True) != []


def test_the_results_page_shows_each_guess_as_text(churn_market):
    query = churn_market.specify(MINE.rename(columns={"monthly_fee": "monthly <b>fee"})).to_bytes()
    page = TestClient(create_app(churn_market.backend)).post("/search", files={"file": query}).text
    assert all(words in page for words in ("Near matches", "days to months", "<span>map.toml</span>"))
    assert "monthly &lt;b&gt;fee" in page


def test_predict_guesses_nothing_and_names_the_command(run):
    refused = run("predict", "acme/churn", "mine.csv", "-o", "out.csv")
    assert refused.exit_code == 3
    assert "'MonthlyCharges'" in refused.stderr
    assert "`learnmart map acme/churn mine.csv -o map.toml`" in refused.stderr
    assert not Path("out.csv").exists()


@pytest.mark.slow
def test_a_map_is_written_corrected_and_used(run, churn):
    assert (
        "days to months" in run("map", "acme/churn", "mine.csv", "--label", "churn", "-o", "map.toml").stdout
    )
    written = Path("map.toml").read_text()
    assert not re.search("^scale", written, re.MULTILINE)
    Path("map.toml").write_text(re.sub("^# (scale|offset) =", r"\1 =", written, flags=re.MULTILINE))
    predicted = run("predict", "acme/churn", "mine.csv", "--map", "map.toml", "-o", "out.csv")
    assert "Warning" not in predicted.stderr
    scores = json.loads(
        run("evaluate", "acme/churn", "mine.csv", "--label", "churn", "--map", "map.toml", "--json").stdout
    )
    assert scores["auc"] == pytest.approx(auc(churn, ROWS), abs=0.01)
    assert roc_auc_score(LEFT == "left", pd.read_csv("out.csv").iloc[:, 1]) == pytest.approx(
        scores["auc"], abs=1e-3
    )

    Path("map.toml").write_text(Path("map.toml").read_text().replace("scale = 0.01\n", "scale = 0.1\n"))
    assert (
        "Warning: Column 'MonthlyCharges'"
        in run("predict", "acme/churn", "mine.csv", "--map", "map.toml").stderr
    )
    assert "may hold your corrections" in run("map", "acme/churn", "mine.csv", "-o", "map.toml").stderr
    adapted = run(
        "adapt", "mine.csv", "--oracle", "churn", "--budget", 0, "--map", "map.toml", "-o", "m.lw", "--json"
    )
    (guesses,) = (each["guesses"] for each in json.loads(adapted.stdout)["proposals"].values())
    assert {"column": "MonthlyCharges", "source": "monthly_fee", "scale": 0.1} in [
        each["rule"] for each in guesses
    ]


@pytest.mark.slow
def test_an_export_takes_the_users_columns(run):
    run("map", "acme/churn", "mine.csv", "--label", "churn", "-o", "map.toml")
    assert (
        run("export", "acme/churn", "--map", "map.toml", "--data", "mine.csv", "-o", "m.onnx").exit_code == 0
    )
    assert {each.name for each in onnx.load("m.onnx").graph.input} == set(MINE) - {"loyalty_points"}


@pytest.mark.slow
def test_adapt_uses_near_matches_and_its_model_takes_the_users_table(run, churn):
    result = run("adapt", "mine.csv", "--oracle", "churn", "--budget", 10, "-o", "mine.lw")
    assert all(words in result.stderr for words in ("monthly_fee", "1 year → one year", "Region"))
    model = Model.load("mine.lw")
    assert set(model.feature_names_in_) == set(MINE)
    assert auc(model) > auc(churn, ROWS) - 0.04
    assert [source.name for source in model.manifest.sources] == ["acme/churn@1"]
    assert any("Your codes in 'contract'" in line for line in describe_model(model))
    assert "Warning" not in run("predict", "mine.lw", "mine.csv", "-o", "out.csv").stderr


@pytest.mark.slow
def test_the_labels_choose_between_doubtful_mappings(churn):
    # Nothing in these codes says which is which, and their shares point the wrong way.
    rows, left = customers(3000, seed=2)
    kept = rows["Contract"].ne("Two year") & (rows["Contract"].eq("One year") | (rows.index % 4 == 0))
    rows, left = rows[kept], left[kept]
    mine = rows.assign(Contract=rows["Contract"].map({"Month-to-month": "A", "One year": "B"}))
    table, labels = customers()
    two = table["Contract"].ne("Two year")
    model = Market().load(Market().publish("acme/two", table[two], labels[two], exact=True).ref)
    reuse = ActiveReuse(mine, [model], labels=dict(enumerate(left[:200])))
    first, second = reuse.status().reliance
    assert second.name == "acme/two@1 (second choice of mapping)"
    assert second.weight > first.weight


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """A model that reviews amounts over 100, and a table whose amounts are a hundred times its owner's."""
    random, market = np.random.default_rng(0), Market(tmp_path_factory.mktemp("orders"))
    table = pd.DataFrame({"amount": random.lognormal(4, 0.6, 1200), "items": random.poisson(3, 1200)})
    large = np.where(table["amount"] > 100, "review", "pass")
    listing = market.publish("acme/orders", table[:800], large[:800], exact=True)
    return market.load(listing.ref), table[800:].assign(amount=table["amount"] * 100)


def test_larger_amounts_are_taken_as_they_are(orders):
    model, mine = orders
    assert (ActiveReuse(mine, [model]).predictions() == model.predict(mine)).all()


@pytest.mark.parametrize("limit", [100, 10_000], ids=["larger amounts", "cents"])
def test_labels_tell_larger_amounts_from_another_unit(orders, limit):
    model, mine = orders
    truth = np.where(mine["amount"] > limit, "review", "pass")
    assert not propose_mapping(model, mine).mapping
    reuse = ActiveReuse(mine, [model], labels=dict(enumerate(truth[:20])))
    assert (reuse.predictions() == truth).mean() > 0.93


def test_a_model_of_another_subject_is_left_out(churn):
    X, y = load_wine(return_X_y=True, as_frame=True)
    with pytest.warns(LearnmartWarning, match="Leaving out acme/churn@1.*another subject"):
        reuse = ActiveReuse(X, [churn], labels=dict(enumerate(y[::9])), classes=[0, 1, 2])
    alone = ActiveReuse(X, labels=dict(enumerate(y[::9])), classes=[0, 1, 2])
    np.testing.assert_array_equal(reuse.predictions(), alone.predictions())


def test_an_adapted_model_names_no_code_that_few_rows_hold(churn):
    mine = ROWS.assign(Region=ROWS["Region"].mask(ROWS.index == 0, "north."))
    assert ActiveReuse(mine, [churn]).proposals == {}

"""`evaluate` with a second model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

from learnmart import LearnmartWarning, Market, evaluate, tune
from learnmart.errors import UsageError
from tests.evaluation.samples import payments

X, y = payments(600, 1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    market, (rows, labels) = Market(tmp_path_factory.mktemp("market")), payments(1_000, 0)
    late = np.where(rows["hour"] > 1, "late", labels)
    fits = {
        "new": (rows, labels, LogisticRegression()),
        "old": (rows[["hour"]], labels, LogisticRegression()),
        "three": (rows, late, LogisticRegression()),
        "amount": (rows, 3 * rows["size"] + rows["hour"], LinearRegression()),
        "rough": (rows[["size"]], 3 * rows["size"] + rows["hour"], LinearRegression()),
    }
    return {
        name: market.load(market.publish(f"acme/{name}", data, truth, learner.fit(data, truth)).ref)
        for name, (data, truth, learner) in fits.items()
    }


def test_each_side_has_the_scores_that_it_gets_alone(models):
    new, old = evaluate(models["new"], X, y, against=models["old"]), evaluate(models["old"], X, y)
    found = new.comparison
    assert (found.against, found.metric, found.verdict) == ("acme/old@1", "auc", "better")
    assert len(found.scores) == 7 and found.scores["log_loss"].verdict == "better"
    for name, one in found.scores.items():
        assert (one.model, one.other) == pytest.approx((getattr(new, name), getattr(old, name)))
    back = evaluate(models["old"], X, y, against=models["new"]).comparison
    assert back.verdict == "worse" and (back.gains, back.losses) == (found.losses, found.gains)
    assert back.scores["auc"].interval == pytest.approx([-end for end in found.scores["auc"].interval[::-1]])


def test_the_differing_rows_follow_each_models_threshold(models):
    keen = tune(models["new"], X, y, cost=10)
    found = evaluate(keen, X, y, against=models["new"]).comparison
    table, ours, theirs = found.table(), keen.predict(X), models["new"].predict(X)
    assert table["row"].tolist() == np.flatnonzero(ours != theirs).tolist() != []
    assert (table["model"] == "fraud").all() and table["truth"].tolist() == y[table["row"]].tolist()
    assert found.gains - found.losses == (ours == y).sum() - (theirs == y).sum()
    assert found.verdict == "unclear" and found.scores["auc"].difference == 0


def test_a_class_that_one_lacks_is_its_mistake_whatever_the_order_of_classes(models):
    late = np.where(X["hour"] > 1, "late", y)
    with pytest.warns(LearnmartWarning, match="acme/new@1 never predicts 'late'"):
        found = evaluate(models["three"], X, late, against=models["new"], positive="late").comparison
    assert found.scores["accuracy"].other == pytest.approx(models["new"].score(X, late))
    assert found.verdict == "better" and found.shared_rows == (late != "late").sum()
    shared = late != "late"
    expected = metrics.log_loss(late[shared], models["new"].predict_proba(X[shared]))
    assert found.scores["log_loss"].other == pytest.approx(expected)


def test_pairing_shows_a_gain_that_two_intervals_hide(models):
    truth = 3 * X["size"] + X["hour"] + np.random.default_rng(0).normal(0, 3.5, len(X))
    new, old = (
        evaluate(models["amount"], X, truth, against=models["rough"]),
        evaluate(models["rough"], X, truth),
    )
    assert new.intervals["rmse"][1] > old.intervals["rmse"][0]
    assert new.comparison.scores["rmse"].verdict == new.comparison.scores["r2"].verdict == "better"
    assert new.comparison.scores["r2"].other == pytest.approx(old.r2)
    table = new.comparison.table()
    lead = (table["other"] - table["truth"]).abs() - (table["model"] - table["truth"]).abs()
    assert lead.abs().is_monotonic_decreasing and (lead > 0).equals(table["winner"] == "model")
    same = evaluate(models["amount"], X[:1], truth[:1], against=models["amount"]).comparison
    assert (same.verdict, same.differing) == ("unclear", ())
    with pytest.raises(UsageError, match="no score in common"):
        evaluate(models["amount"], X, truth, against=models["new"])


def test_the_command_prints_reports_and_writes_the_differences(run, models):
    for name in ("new", "old"):
        models[name].save(f"{name}.lw")
    X.assign(status=y, ref=[f"<b>{row}" for row in range(len(X))]).to_csv("checked.csv", index=False)
    command = ("evaluate", "new.lw", "checked.csv", "--label", "status", "--id", "ref")
    text = run(*command, "--against", "old.lw", "--differences", "rows.csv", "--report", "r.html").stdout
    scores = json.loads(run(*command, "--against", "old.lw", "--json").stdout)
    assert "This model is better than old.lw, by AUC for fraud." in text and scores["auc"] > 0.85
    assert pd.read_csv("rows.csv").to_dict("records") == scores["comparison"]["differing"] != []
    page = Path("r.html").read_text()
    assert "Where they differ" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert "comparison" not in json.loads(run(*command, "--json").stdout)
    assert "--against" in run(*command, "--differences", "rows.csv").stderr
    assert run(*command, "--against", "old.lw", "--report", "old.lw").exit_code == 2

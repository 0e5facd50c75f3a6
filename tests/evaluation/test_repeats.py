"""Rows that a model learnt from never score it, and copies narrow no interval."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from learnmart import LearnmartWarning, Market, evaluate, tune
from learnmart.data.dataset import as_dataset
from learnmart.errors import DataError
from learnmart.models.training_rows import remember_rows


def noise(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"]), random.choice(["x", "y"], rows)


def categories(rows, seed, levels=3):
    """Four columns, of which `b` mostly follows `a`. With few levels, equal rows occur by nature."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(levels, size=(rows, 4)), columns=list("abcd"))
    X["b"] = X["b"].where(random.random(rows) < 0.3, X["a"])
    return X, np.where(random.random(rows) < 0.2 + 0.6 * (X["a"] == 0), "x", "y")


def memorising(folder, X, y):
    with Market(folder) as market:
        tree = DecisionTreeClassifier(random_state=0).fit(X, y)
        model = market.load(market.publish("acme/x", X, y, tree, exact=True, allow_rows=True).ref)
    remember_rows(model, as_dataset(X))
    return model


def joined(*parts):
    return pd.concat([X for X, _ in parts], ignore_index=True), np.concatenate([y for _, y in parts])


TRAINING, NEW = noise(300, 0), noise(200, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return memorising(tmp_path_factory.mktemp("market"), *TRAINING)


def test_training_rows_are_left_out_of_scores_and_thresholds(model):
    with pytest.warns(LearnmartWarning, match="300 of the 500 rows are among the training rows") as warned:
        scores = evaluate(model, *joined(TRAINING, NEW))
        tuned = tune(model, *joined(TRAINING, NEW), cost=1.5)
    assert len(warned) == 2 and scores.accuracy < 0.6
    assert scores == evaluate(model, *NEW).model_copy(update={"seen_rows": 300})
    assert tuned.manifest == tune(model, *NEW, cost=1.5).manifest


@pytest.mark.parametrize("in_table", [False, True])
def test_a_training_text_in_another_case_is_a_training_row(tmp_path, in_table):
    X, y = noise(60, 0)
    texts = X["a"].map("The Reading Was {:.6f} On That Day".format)
    forms = [X.assign(a=each) if in_table else each.tolist() for each in (texts, texts.str.lower())]
    with Market(tmp_path) as market:
        model = market.load(market.publish("acme/x", forms[0], y).ref)
    with pytest.raises(DataError, match="60 of the 60 rows"):
        evaluate(model, forms[1], y)


def test_training_rows_alone_are_refused_unless_they_are_declared_independent(model):
    X, y = TRAINING
    with pytest.raises(DataError, match=r"100 of the 100 rows.*--independent"):
        evaluate(model, X[["b", "a"]][:100].assign(extra=1), y[:100])
    with pytest.raises(DataError, match="300 of the 305 rows"):
        tune(model, *joined(TRAINING, noise(5, 1)), max_error=0.05)
    assert evaluate(model, X, y, independent=True).accuracy == 1


def test_a_comparison_uses_rows_that_neither_learnt_from_and_keeps_their_numbers(model, run, tmp_path):
    other = memorising(tmp_path, *noise(100, 2))
    model.save("ours.lw")
    other.save("theirs.lw")
    X, y = joined(TRAINING, noise(100, 2), NEW)
    X.assign(label=y).to_csv("rows.csv", index=False)
    outputs = "--report", "r.html", "--differences", "d.csv", "--json"
    result = run("evaluate", "ours.lw", "rows.csv", "--label", "label", "--against", "theirs.lw", *outputs)
    assert (json.loads(result.stdout)["rows"], json.loads(result.stdout)["seen_rows"]) == (200, 400)
    differing = 400 + np.flatnonzero(model.predict(NEW[0]) != other.predict(NEW[0]))
    assert pd.read_csv("d.csv")["row"].tolist() == differing.tolist()
    assert f"Row {differing[0]}<" in (tmp_path / "r.html").read_text()
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("d.csv", "r.html")} == {0o600}


def test_copies_narrow_no_interval_and_support_no_promise(model):
    once, repeated = (evaluate(model, *joined(*[NEW] * times), against=model) for times in (1, 4))
    assert (repeated.rows, repeated.copied_rows, repeated.accuracy) == (800, 600, once.accuracy)
    for name, interval in once.intervals.items():
        assert repeated.intervals[name] == pytest.approx(interval, rel=0.01), name
    assert repeated.classes[0].intervals == once.classes[0].intervals
    assert repeated.comparison.scores["auc"].interval == pytest.approx(once.comparison.scores["auc"].interval)
    with pytest.raises(DataError, match="takes 22 rows"):
        tune(model, *joined(*[noise(20, 3)] * 10), recall=0.9)


def test_a_training_set_of_copies_does_not_pass_for_rows_that_repeat_by_nature(tmp_path):
    X, y = noise(100, 4)
    X["b"] = X["b"] > 0
    model = memorising(tmp_path, *joined(*[(X, y)] * 4))
    with pytest.raises(DataError, match="training rows"):
        evaluate(model, *joined(*[(X[:50], y[:50])] * 4))


@pytest.mark.parametrize("levels", [2, 3, 6])
@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_rows_that_are_equal_by_nature_all_count(tmp_path, levels):
    training = categories(1_000, 0, levels)
    model = memorising(tmp_path, *training)
    for seed, rows in enumerate([30, 300, 3_000], 1):
        scores = evaluate(model, *categories(rows, seed, levels))
        assert scores.rows == rows and scores.copied_rows <= 5
    assert evaluate(model, *joined(*[categories(200, 5, levels)] * 3)).copied_rows >= 400
    with pytest.raises(DataError, match="1,000 of the 1,000 rows"):
        evaluate(model, *training)


def test_a_leak_shows_among_rows_that_are_often_equal(tmp_path):
    X, y = categories(1_000, 0, 6)
    with pytest.raises(DataError, match="training rows"):
        evaluate(memorising(tmp_path, X, y), X[:300], y[:300])

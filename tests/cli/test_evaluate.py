import io
import json
from pathlib import Path

import pandas as pd
import pytest

from tests.evaluation.samples import payments
from tests.models.samples import people

CHECKED = ("acme/fraud", "checked.csv", "--label", "status")


@pytest.fixture
def published(run):
    for seed, name in enumerate(["train.csv", "checked.csv"]):
        X, y = payments(800, seed)
        X.assign(status=y).to_csv(name, index=False)
    return run("publish", "acme/fraud", "train.csv", "--label", "status", "--test", "checked.csv")


@pytest.mark.slow
def test_a_score_is_shown_with_its_interval_and_its_rows(run, published):
    scores = json.loads(run("evaluate", *CHECKED, "--json").stdout)
    low, high = scores["intervals"]["accuracy"]
    shown = f"{round(scores['accuracy'], 4):.3f} accuracy ({low:.2f} to {high:.2f}, 800 rows)"
    for result in (
        published,
        run("list"),
        run("show", "acme/fraud"),
        run("search", "train.csv", "--label", "status"),
    ):
        assert shown in result.stdout


def test_evaluate_leads_with_a_metric_that_suits_uneven_classes(run, published):
    assert json.loads(run("evaluate", *CHECKED, "--json").stdout)["auc"] > 0.85
    text = run("evaluate", *CHECKED, "--report", "report.html").stdout
    assert text.splitlines()[2].strip().startswith("AUC for fraud") and "The classes are uneven" in text
    assert (
        "Predicted fraud" in text
        and "Came true" in text
        and "Worst mistakes" in Path("report.html").read_text()
    )
    chosen = run("evaluate", *CHECKED, "--metric", "average-precision", "--positive", "ok").stdout
    assert chosen.splitlines()[2].strip().startswith("Average precision for ok")
    assert run("evaluate", *CHECKED, "--report", "checked.csv").exit_code == 2


@pytest.mark.slow
def test_predict_follows_what_tune_stored(run, published):
    assert "its recall 0.9" in run("tune", *CHECKED, "--recall", 0.85, "-o", "keen.lw").stdout
    report = json.loads(run("tune", *CHECKED, "--max-error", 0.05, "-o", "careful.lw", "--json").stdout)
    keen, careful = (
        pd.read_csv(io.StringIO(run("predict", name, "checked.csv").stdout))
        for name in ("keen.lw", "careful.lw")
    )
    assert (keen["prediction"] == "fraud").sum() > 2 * (careful["prediction"] == "fraud").sum()
    assert "review" not in keen and (~careful["review"]).sum() == report["scores"]["answered"]["rows"] < 800
    assert run("tune", "keen.lw", *CHECKED[1:], "--cost", 2, "-o", "keen.lw").exit_code == 2


@pytest.mark.slow
def test_a_regression_gives_intervals_when_asked(run):
    X, amount = people()
    X.assign(amount=amount).to_csv("people.csv", index=False)
    run("publish", "acme/amount", "people.csv", "--label", "amount")
    new, amount = people(seed=1)
    new.to_csv("new.csv", index=False)
    table = pd.read_csv(io.StringIO(run("predict", "acme/amount", "new.csv", "--interval", 0.9).stdout))
    assert 0.85 < ((table["low"] < amount) & (amount < table["high"])).mean() < 0.98
    command = "evaluate", "acme/amount", "people.csv", "--label", "amount"
    assert "among the training rows" in run(*command).stderr
    assert "prediction intervals held" in run(*command, "--independent").stdout


@pytest.mark.slow
def test_adapt_says_which_metric_it_chose_and_takes_another(run, published):
    adapt = ("adapt", "checked.csv", "--oracle", "status", "--budget", 24, "-o", "mine.lw")
    result = run(*adapt)
    assert "uneven, so the metric is AUC for fraud" in result.stdout and "Estimated AUC" in result.stdout
    assert json.loads(run(*adapt, "--json").stdout)["estimate"]["metric"] == "accuracy"
    assert "Estimated F1" in run(*adapt, "--metric", "f1", "--positive", "fraud").stdout
    assert json.loads(run("evaluate", "mine.lw", *CHECKED[1:], "--json").stdout)["metric"] == "f1"


@pytest.mark.slow
def test_a_confusion_table_that_will_not_fit_gives_the_commonest_confusions(run, monkeypatch):
    names = [f"a class called {number}" for number in range(11)]
    table = pd.DataFrame({"x": [row / 20 for row in range(220)], "label": sorted(names * 20)})
    table.to_csv("train.csv", index=False)
    table.assign(x=table["x"] + 0.33).to_csv("later.csv", index=False)
    assert run("publish", "acme/many", "train.csv", "--label", "label", "--exact").exit_code == 0
    for width, is_whole in ((80, False), (400, True)):
        monkeypatch.setenv("COLUMNS", str(width))
        text = run("evaluate", "acme/many", "later.csv", "--label", "label").stdout
        assert ("Predicted a class called 3" in text) == is_whole and "True class" in text
        rows = [line for line in text.partition("True class")[2].splitlines()[:-1] if "called" in line]
        assert max(map(len, rows)) <= width
